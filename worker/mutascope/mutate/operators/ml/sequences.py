"""Operators that cut data wrongly: at the end of a window, at the last batch, or one position off."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import bindings
from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site, cached_per_site
from mutascope.text import vocabulary

from ..analysis import array_names
from ..analysis.calls import CallSite, array_call, call_at, called
from ..analysis.kinds import ValueKind, in_ml_file, is_array, kind, may_be_array
from ..analysis.nodes import code, constant, integer, items, number, occurrences, sides, sign, statement_of
from ..analysis.words import all_words, label, words
from ..call_edits import add
from ..edits import LOOSE, NOT, PRODUCT, UNARY, flip, keep, level, offset, replace, span, splice, text
from .decorator import ml_operator

_SIZED = (
    r"(window|win|frame|fragment|chunk|segment|block|patch|kernel|seq|context|crop)_?(size|len|length|width)"
)
_WINDOW = re.compile(rf"(\w*_)?({_SIZED}|window|win)s?")
_STRIDE = re.compile(r"(\w*_)?(strides?|hop(_size|_len|_length)?|(frame|fragment|window)_(step|shift))")


def _is_named(pattern: re.Pattern[str], site: Site) -> bool:
    cast = called(site, "int")
    site = cast.operands[0] if cast and cast.operands else site
    is_match = bool(pattern.fullmatch(label(site).lower()))
    return is_match and kind(site) in (ValueKind.NUMBER, ValueKind.UNKNOWN)


def _is_window(site: Site) -> bool:
    """Whether this is a window size: it is named so, or is a plain `size` beside a stride."""
    if label(site) not in ("size", "length", "width"):
        return _is_named(_WINDOW, site)
    if not isinstance(site.node, cst.Name):
        return False
    region = statement_of(site).first("iter") or statement_of(site)
    looped = (binding.site.first("iter") for inner in region.walk() for binding in bindings(inner))
    return any(each and all_words(each) & {"step", "stride", "hop"} for each in (region, *looped))


def _subtracts_window(site: Site) -> bool:
    if sign(site) == "-" and _is_window(sides(site)[1]):
        return True
    return sign(site) in ("+", "-", "//") and _subtracts_window(sides(site)[0])


def _cuts_data(site: Site) -> bool:
    """Whether the site is in array code, or in code that names `drop_last` or a window and a stride."""
    if in_ml_file(site):
        return True
    region = site.enclosing(cst.FunctionDef) or site.tree.root
    return "drop_last" in site.tree.source.text or _names_both(region)


@cached_per_site
def _names_both(region: Site) -> bool:
    names = {inner.node.value for inner in region.walk() if isinstance(inner.node, cst.Name)}
    return any(map(_WINDOW.fullmatch, names)) and any(map(_STRIDE.fullmatch, names))


@ml_operator(
    "window-boundary",
    "data",
    "The last window is lost, or windows are one sample short or too far apart.",
    (cst.BinaryOperation, cst.Slice, cst.Call, cst.ComparisonTarget),
    ("range(0, n - window + 1, stride)", "range(0, n - window, stride)"),
    ("range(0, n - window, stride)", "range(0, n - window + 1, stride)"),
    ("np.arange(0, end, hop)", "np.arange(0, end, hop + 1)"),
    ("count = 1 + (n - frame_length) // hop", "count = (n - frame_length) // hop"),
    ("np.copy(x[i : i + window])", "np.copy(x[i : i + window - 1])"),
    ("x.unfold(-1, size, step)", "x.unfold(-1, size, size)"),
    anywhere=True,
)
def _window_boundary(site: Site) -> Iterator[Edit]:
    found = list(_boundaries(site))
    return iter(found if found and _cuts_data(site) else ())


def _boundaries(site: Site) -> Iterator[Edit]:
    if sign(site) in ("+", "-"):
        left, right = sides(site)
        if site.parent and sign(site.parent) == "//" and integer(sides(site.parent)[1]) == 2:
            return  # halving a window centres it, and is no boundary
        is_reach = sign(site) == "-" and _is_window(left) and sign(site.parent) in ("-", "-=")
        if integer(right) == 1 and (is_reach or (sign(site) == "+" and _subtracts_window(left))):
            yield keep(site, left)
        elif integer(left) == 1 and sign(site) == "+" and _subtracts_window(right):
            yield keep(site, right)
    elif isinstance(site.node, cst.Slice):
        for upper in site.each("upper"):
            if site.each("lower") and sign(upper) == "+" and _is_window(sides(upper)[1]):
                yield offset(upper, "- 1")
    elif isinstance(site.node, cst.ComparisonTarget) and site.parent:
        relation, compared = site.child("operator"), (site.parent.child("left"), site.child("comparator"))
        other = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}.get(site.tree.text(relation.node))
        if other and any(sign(each) in ("+", "-") and _is_window(sides(each)[1]) for each in compared):
            yield Edit(site.tree.span(relation.node), other)
    elif call := _range_at(site):
        end = call.operands[min(1, len(call.operands) - 1)]
        if sign(end) == "-" and _is_window(sides(end)[1]):
            yield offset(end, "+ 1", "end")
        step = call.argument(2, "step")
        if step and (_is_named(_STRIDE, step) or _is_window(step)):
            yield offset(step, "+ 1", "step")
    elif (call := array_call(site, "unfold")) and call.receiver:
        size, step = call.argument(2, "size"), call.argument(3, "step")
        if size and step:
            yield offset(step, "+ 1") if code(size) == code(step) else replace(step, text(size, LOOSE))


def _range_at(site: Site) -> CallSite | None:
    call = called(site, "range", "arange")
    return call if call and call.operands and (call.library or call.full == "builtins.range") else None


_BATCH = re.compile(r"(\w*_)?(batch_?size|bs|num_replicas)")
_DROP_LAST = re.compile(r"_?drop_(last|remainder|incomplete)(_batch)?")


@ml_operator(
    "drop-last",
    "data",
    "A short last batch is dropped where it should be kept, or the reverse.",
    (cst.Call, cst.Name, cst.Attribute, cst.BinaryOperation),
    ("Loader(data, drop_last=True)", "Loader(data, drop_last=False)"),
    ("torch.utils.data.DataLoader(data, 8)", "torch.utils.data.DataLoader(data, 8, drop_last=True)"),
    ("if self.drop_last: f()", "if False: f()"),
    ("np.ones(len(data) // batch_size)", "np.ones(-(-len(data) // batch_size))"),
    ("np.ceil(n / batch_size)", "n // batch_size"),
    ("np.arange(0, n, batch_size)", "np.arange(0, n - batch_size + 1, batch_size)"),
    anywhere=True,
)
def _drop_last(site: Site) -> Iterator[Edit]:
    if call := call_at(site):
        flags = [value for keyword, value in call.keywords.items() if _DROP_LAST.fullmatch(keyword)]
        yield from map(flip, flags)
        if not flags and _cuts_data(site):
            yield from _keeping_the_rest(call)
    elif sign(site) == "//":
        count, size = sides(site)
        if not _is_named(_BATCH, size) or not _cuts_data(site):
            return
        if not any(occurrences(count, size)):
            if all_words(count) & {"len", "n", "num", "samples", "total", "length", "shape"}:
                yield replace(site, f"-(-{text(count, UNARY)} // {text(size, UNARY)})", UNARY)
        elif sign(count) == "-" and integer(sides(count)[1]) == 1 and sign(rounded := sides(count)[0]) == "+":
            yield from (keep(count, each) for each in sides(rounded) if code(each) != code(size))
    elif site.field in ("test", "expression", "left", "right") and _DROP_LAST.fullmatch(label(site)):
        is_negated = site.parent is not None and level(site.parent) == NOT and site.parent.field == "test"
        test = site.parent if is_negated and site.parent else site
        if test.field == "test" or isinstance(site.parent_node, (cst.BooleanOperation, cst.UnaryOperation)):
            yield from (Edit(span(test), value, value) for value in ("False", "True"))


def _keeping_the_rest(call: CallSite) -> Iterator[Edit]:
    if call.full.startswith("torch.utils.data.") and call.name in ("DataLoader", "DistributedSampler"):
        size = call.argument(1, "batch_size")
        if call.name != "DataLoader" or (size and constant(size) != "None" and integer(size) != 1):
            yield from add(call, "drop_last=True")
    elif call.name == "ceil" and len(call.operands) == 1 and sign(call.operands[0]) == "/":
        count, size = sides(call.operands[0])
        if any(_is_named(pattern, size) for pattern in (_BATCH, _STRIDE, _WINDOW)):
            yield replace(call.site, f"{text(count, PRODUCT)} // {text(size, UNARY)}", PRODUCT)
    elif _range_at(call.site) and len(call.operands) == 3:
        _, end, step = call.operands
        if _is_named(_BATCH, step) and not any(occurrences(end, step)):
            yield offset(end, f"- {text(step)} + 1")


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
        call = array_call(site, "roll")
        if call and (shift := call.argument(1, "shifts", "shift")):
            yield from _reverse(shift)
        return
    indexed = site.parent.parent if site.parent else None
    if not indexed or site.each("step") or not _is_sequence(indexed):
        return
    lower, upper = site.first("lower"), site.first("upper")
    first, last = integer(lower) if lower else 0, integer(upper) if upper else 0
    # Each edit keeps the slice's length, since another length would only crash.
    if first == 1 and not upper:
        yield replace(site, ":-1")
    elif first == 0 and last == -1:
        yield replace(site, "1:")
    elif first == 1 and last == -1:
        yield replace(site, "2:")
    elif lower and upper and sign(lower) == sign(upper) == "+" and integer(sides(lower)[1]) == 1:
        start = keep(lower, sides(lower)[0])
        end = keep(upper, sides(upper)[0]) if integer(sides(upper)[1]) == 1 else offset(upper, "- 1")
        yield splice(site, (start.span, start.replacement), (end.span, end.replacement))


def _is_sequence(indexed: Site) -> bool:
    owner = indexed.child("value")
    if len(indexed.each("slice")) > 1:
        is_likely = in_ml_file(owner) or bool(words(owner) & array_names.ARRAY_WORDS)
        return kind(indexed) is ValueKind.ARRAY and is_likely
    is_likely = bool(words(owner) & _SEQUENCES) or sign(indexed.parent) in ("-", "/")
    return (is_likely and in_ml_file(owner) and may_be_array(owner)) or is_array(owner)


def _reverse(shift: Site) -> Iterator[Edit]:
    shift = next(iter(items(shift)), shift)
    if isinstance(shift.node, cst.UnaryOperation) and isinstance(shift.node.operator, cst.Minus):
        yield keep(shift, shift.child("expression"))
    elif number(shift) != 0 and kind(shift) is not ValueKind.OTHER:
        yield replace(shift, f"-{text(shift, UNARY)}", UNARY)
