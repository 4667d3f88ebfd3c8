"""Operators that drop the masking of padding or of future positions."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site

from ..analysis.calls import CallSite, call_at, called, chain, origin
from ..analysis.kinds import ValueKind, kind, may_be_array
from ..analysis.nodes import complemented, constant, number, occurrences, sides, sign, targets
from ..analysis.words import all_words, label, words
from ..call_edits import bypass, default_of, drop
from ..edits import keep, replace, skip, text
from .decorator import ARITHMETIC, ml_operator
from .layers import can_drop, is_forwarded_to
from .scales import factors, without_factor

_FILLS = ("masked_fill", "masked_fill_")
_MASKING_KEYWORDS = ("is_causal", "causal", "ignore_index", "padding_idx", "where")
_REDUCING = ("mean", "sum", "max", "min", "std", "var")


def is_mask(site: Site) -> bool:
    if inverse := complemented(site):
        return is_mask(inverse)
    inner = origin(site)
    if isinstance(inner.node, cst.Comparison):
        is_padding = bool(all_words(inner) & {"pad", "padding", "ignore", "lengths"})
        return is_mask(inner.child("left")) or is_padding
    is_named = _is_mask_name(label(inner)) and kind(inner) in (ValueKind.ARRAY, ValueKind.UNKNOWN)
    is_counted = any(call.name in (*_REDUCING, "size", "numel", "any", "all") for call in chain(site))
    return is_named and not is_counted


def _is_mask_name(name: str) -> bool:
    return bool(re.fullmatch(r"(\w*_)?masks?(_f|_float|_expanded|_\dd|\d)?|\w*[a-z]Mask|valid", name))


@ml_operator(
    "drop-mask",
    "layers",
    "Padding or future positions take part in attention or in a loss.",
    (*ARITHMETIC, cst.Assign),
    ("scores.masked_fill(mask, -1e9).softmax(-1)", "scores.softmax(-1)"),
    ("jnp.where(mask, scores, -jnp.inf)", "scores"),
    ("(loss * mask).sum()", "loss.sum()"),
    ("scores[~mask] = -np.inf", "pass"),
    ("F.scaled_dot_product_attention(q, k, v, attn_mask=mask)", "F.scaled_dot_product_attention(q, k, v)"),
    ("F.cross_entropy(x, y, ignore_index=pad)", "F.cross_entropy(x, y)"),
)
def _drop_mask(site: Site) -> Iterator[Edit]:
    call = call_at(site)
    if isinstance(site.node, cst.Assign):
        if _selects(targets(site)[0]) and _is_filler(site.child("value")):
            yield skip(site)
    elif sign(site) in ("+", "+="):
        value, mask = sides(site)
        mask = next((each for each in sides(mask) if is_mask(each)), mask) if sign(mask) == "*" else mask
        if is_mask(mask) and not is_mask(value) and number(value) is None:
            yield from without_factor(site, value)
    elif call and call.name in _FILLS and call.is_on_arrays:
        yield from bypass(call)
    elif call and call.name in ("where", "select") and call.is_on_arrays and len(call.operands) == 3:
        first, second, third = call.operands
        condition, values = (second, (first, third)) if call.receiver else (first, (second, third))
        kept = [each for each in values if not _is_filler(each)]
        fillers = (each for each in values if each not in kept)
        is_hiding = any(all_words(each) & {"inf", "finfo"} or "inf" in text(each) for each in fillers)
        if kept and (is_mask(condition) or is_hiding):
            yield keep(site, kept[0])
    elif masked := [value for value, factor in factors(site) if is_mask(factor) and not is_mask(value)]:
        if not _is_filler(masked[0]) and sign(site) not in ("/", "/=") and may_be_array(masked[0]):
            yield from without_factor(site, masked[0])
    elif call:
        yield from _unmask(call)


def _selects(site: Site) -> bool:
    indices = [each for element in site.each("slice") for each in element.children[0].each("value")]
    return isinstance(site.node, cst.Subscript) and any(map(is_mask, indices))


def _is_filler(site: Site) -> bool:
    named = words(origin(site)) & {"inf", "neg", "min", "fill", "ignore", "pad", "nan"}
    is_made = called(site, "zeros_like", "full_like", "ones_like", "tensor", "zeros", "full")
    return bool(named or is_made) or kind(site) is ValueKind.NUMBER


def _unmask(call: CallSite) -> Iterator[Edit]:
    if call.name in _REDUCING and call.is_on_arrays and call.subject and _selects(call.subject):
        yield keep(call.subject, call.subject.child("value"))
    if call.name == "set" and call.receiver and _selects(call.receiver) and label(call.receiver) == "at":
        yield keep(call.site, call.receiver.child("value").child("value"))
    if not is_forwarded_to(call):
        return
    for keyword, value in call.keywords.items():
        is_own = keyword not in ("where", "ignore_index", "padding_idx") or call.is_on_arrays
        # a boolean option, such as `random_mask`
        if kind(value) is ValueKind.NUMBER and _is_mask_name(keyword):
            continue
        hides = is_own and (_is_mask_name(keyword) or keyword in _MASKING_KEYWORDS)
        if hides and constant(value) not in ("None", "False") and can_drop(call, keyword, value):
            yield drop(value, keyword)
    for value in call.operands[1 + bool(call.receiver) :]:
        default = default_of(value)
        may_be_none = default is not None and constant(default) == "None" and not call.library
        if is_mask(value) and (call.name.endswith("attention") or (may_be_none and not _is_checked(value))):
            yield replace(value, "None", variant=label(value))


def _is_checked(mask: Site) -> bool:
    """Whether an enclosing condition tests the mask, which suggests that the callee cannot take None."""
    branches = (outer for outer, _ in mask.upwards() if isinstance(outer.node, (cst.If, cst.IfExp)))
    return any(any(occurrences(each.child("test"), mask)) for each in branches)
