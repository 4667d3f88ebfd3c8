"""Recognises the names of accelerators, and messages that say that one is needed."""

import re

_DEVICE = r"(?:cuda|cudnn|nccl|nvidia|rocm|triton|mps|xla|(?:multi)?gpus?|[hintx]pus?|mlus?|accelerators?)"
#: The words that may stand before the device, as in "needs at least 2 working GPUs".
_FILLER = (
    r"(?:(?:an?|the|any|at|least|more|than|\d+|one|two|four|multi|multiple|several|working|available"
    r"|pytorch|torch|apple|intel|amd) ){0,5}"
)
_NEEDED = re.compile(
    r"(?:\b(?:needs?|requires?|without|missing|lack of|not compiled with|not on|cannot access)"
    r"|\b(?:(?:runs?|works?|supported) only|only (?:runs?|works?|supported)) (?:on|with)|^only(?: on| for)?)"
    rf" {_FILLER}{_DEVICE}\b"
    rf"|\bno {_FILLER}{_DEVICE}\b(?! (?:support|implementation|kernel))"
    rf"|\b{_DEVICE} (?:(?:devices?|backend|runtime|is|are) )*"
    r"(?:only(?: tests?)?$|required|needed|unavailable|not (?:available|found|installed))"
)


def is_accelerator(word: str) -> bool:
    return bool(re.fullmatch(_DEVICE, word))


def says_accelerator_is_needed(message: str) -> bool:
    """True for "requires a GPU" and "No TPU", but not for "broken on CUDA", which admits to a fault."""
    first_line = message.strip().partition("\n")[0][:500]
    return bool(_NEEDED.search(" ".join(re.findall("[a-z0-9]+", first_line.lower()))))
