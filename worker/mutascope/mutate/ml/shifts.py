"""Sequences that are out of step by one position."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml import lexicon
from mutascope.mutate.ml.calls import array_call
from mutascope.mutate.ml.declaring import ml_operator
from mutascope.mutate.ml.rewrite import UNARY, keep, offset, replace, splice, text
from mutascope.mutate.ml.syntax import integer, items, number, sides, sign, vocabulary, words
from mutascope.mutate.ml.values import Kind, in_ml_file, is_array, kind, may_be_array
from mutascope.mutate.tree import Site

_SEQUENCES = vocabulary("seq sequence batch tgt trg src rewards values returns dones data chunk")


@ml_operator(
    "shift-labels",
    "data",
    "Inputs and targets are shifted the wrong way, so that a model sees what it should predict.",
    (cst.Slice, cst.Call),
    ("F.nll_loss(x, labels[:, 1:])", "F.nll_loss(x, labels[:, :-1])"),
    ("logits[..., :-1, :].contiguous()", "logits[..., 1:, :].contiguous()"),
    ("np.copy(tokens[i + 1 : i + 1 + n])", "np.copy(tokens[i : i + 1 + n - 1])"),
    ("jnp.roll(labels, -1, axis=1)", "jnp.roll(labels, 1, axis=1)"),
    anywhere=True,
)
def _shift_labels(site: Site) -> Iterator[Edit]:
    if isinstance(site.node, cst.Call):
        if (call := array_call(site, "roll")) and (shift := call.argument(1, "shifts", "shift")):
            yield from _reverse(shift)
        return
    indexed = site.parent.parent if site.parent else None
    if not indexed or site.each("step") or not _is_sequence(indexed):
        return
    lower, upper = (next(iter(site.each(field)), None) for field in ("lower", "upper"))
    first, last = integer(lower) if lower else 0, integer(upper) if upper else 0
    # Each keeps the length, since another would only crash.
    if first == 1 and not upper:
        yield replace(site, ":-1")
    elif first == 0 and last == -1:
        yield replace(site, "1:")
    elif first == 1 and last == -1:
        yield replace(site, "2:")
    elif lower and upper and sign(lower) == sign(upper) == "+" and integer(sides(lower)[1]) == 1:
        is_last = integer(sides(upper)[1]) == 1
        edits = (
            keep(lower, sides(lower)[0]),
            keep(upper, sides(upper)[0]) if is_last else offset(upper, "- 1"),
        )
        yield splice(site, *((edit.span, edit.replacement) for edit in edits))


def _is_sequence(indexed: Site) -> bool:
    owner = indexed.child("value")
    if len(indexed.each("slice")) > 1:
        return kind(indexed) is Kind.ARRAY and (in_ml_file(owner) or bool(words(owner) & lexicon.ARRAY_WORDS))
    is_likely = bool(words(owner) & _SEQUENCES) or sign(indexed.parent) in ("-", "/")
    return (is_likely and in_ml_file(owner) and may_be_array(owner)) or is_array(owner)


def _reverse(shift: Site) -> Iterator[Edit]:
    shift = next(iter(items(shift)), shift)
    if isinstance(shift.node, cst.UnaryOperation) and isinstance(shift.node.operator, cst.Minus):
        yield keep(shift, shift.child("expression"))
    elif number(shift) != 0 and kind(shift) is not Kind.OTHER:
        yield replace(shift, f"-{text(shift, UNARY)}", UNARY)
