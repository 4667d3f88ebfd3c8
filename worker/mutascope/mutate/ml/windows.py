"""The ends of sliding windows, and the short last batch."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.arguments import add
from mutascope.mutate.ml.calls import Call, array_call, call_at, called
from mutascope.mutate.ml.declaring import ml_operator
from mutascope.mutate.ml.rewrite import (
    LOOSE,
    NOT,
    PRODUCT,
    UNARY,
    flip,
    keep,
    level,
    offset,
    replace,
    span,
    text,
)
from mutascope.mutate.ml.syntax import all_words, code, constant, integer, label, occurrences, sides, sign
from mutascope.mutate.ml.values import Kind, in_ml_file, kind
from mutascope.mutate.names import enclosing
from mutascope.mutate.tree import Site, remembered

_SIZED = (
    r"(window|win|frame|fragment|chunk|segment|block|patch|kernel|seq|context|crop)_?(size|len|length|width)"
)
_WINDOW = re.compile(rf"(\w*_)?({_SIZED}|window|win)s?")
_STRIDE = re.compile(r"(\w*_)?(strides?|hop(_size|_len|_length)?|(frame|fragment|window)_(step|shift))")
_BATCH = re.compile(r"(\w*_)?(batch_?size|bs|num_replicas)")
_DROP_LAST = re.compile(r"_?drop_(last|remainder|incomplete)(_batch)?")


def _is(pattern: re.Pattern[str], site: Site) -> bool:
    cast = called(site, "int")
    site = cast.operands[0] if cast and cast.operands else site
    return bool(pattern.fullmatch(label(site).lower())) and kind(site) in (Kind.NUMBER, Kind.UNKNOWN)


def _subtracts_window(site: Site) -> bool:
    if sign(site) == "//":
        return _subtracts_window(sides(site)[0])
    return sign(site) in ("+", "-") and (
        (sign(site) == "-" and _is(_WINDOW, sides(site)[1])) or _subtracts_window(sides(site)[0])
    )


def _cuts_data(site: Site) -> bool:
    """Outside array code, only where a window and a stride are named together."""
    if in_ml_file(site):
        return True
    region = enclosing(site, cst.FunctionDef) or site.tree.root
    return "drop_last" in site.tree.source.text or _names_both(region)


@remembered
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
        is_reach = sign(site) == "-" and _is(_WINDOW, left) and sign(site.parent) in ("-", "-=")
        if integer(right) == 1 and (is_reach or (sign(site) == "+" and _subtracts_window(left))):
            yield keep(site, left)
        elif integer(left) == 1 and sign(site) == "+" and _subtracts_window(right):
            yield keep(site, right)
    elif isinstance(site.node, cst.Slice):
        for upper in site.each("upper"):
            if site.each("lower") and sign(upper) == "+" and _is(_WINDOW, sides(upper)[1]):
                yield offset(upper, "- 1")
    elif isinstance(site.node, cst.ComparisonTarget) and site.parent:
        relation, compared = site.child("operator"), (site.parent.child("left"), site.child("comparator"))
        other = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}.get(site.tree.text(relation.node))
        if other and any(sign(each) in ("+", "-") and _is(_WINDOW, sides(each)[1]) for each in compared):
            yield Edit(site.tree.span(relation.node), other)
    elif call := _range(site):
        end = call.operands[min(1, len(call.operands) - 1)]
        if sign(end) == "-" and _is(_WINDOW, sides(end)[1]):
            yield offset(end, "+ 1", "end")
        if (step := call.argument(2, "step")) and (_is(_STRIDE, step) or _is(_WINDOW, step)):
            yield offset(step, "+ 1", "step")
    elif (call := array_call(site, "unfold")) and call.receiver:
        size, step = call.argument(2, "size"), call.argument(3, "step")
        if size and step:
            yield offset(step, "+ 1") if code(size) == code(step) else replace(step, text(size, LOOSE))


def _range(site: Site) -> Call | None:
    call = called(site, "range", "arange")
    return call if call and call.operands and (call.library or call.full == "builtins.range") else None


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
        if not _is(_BATCH, size) or not _cuts_data(site):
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


def _keeping_the_rest(call: Call) -> Iterator[Edit]:
    if call.full.startswith("torch.utils.data.") and call.name in ("DataLoader", "DistributedSampler"):
        size = call.argument(1, "batch_size")
        if call.name != "DataLoader" or (size and constant(size) != "None" and integer(size) != 1):
            yield from add(call, "drop_last=True")
    elif call.name == "ceil" and len(call.operands) == 1 and sign(share := call.operands[0]) == "/":
        if any(_is(pattern, sides(share)[1]) for pattern in (_BATCH, _STRIDE, _WINDOW)):
            yield replace(
                call.site, f"{text(sides(share)[0], PRODUCT)} // {text(sides(share)[1], UNARY)}", PRODUCT
            )
    elif _range(call.site) and len(call.operands) == 3:
        _, end, step = call.operands
        if _is(_BATCH, step) and not any(occurrences(end, step)):
            yield offset(end, f"- {text(step)} + 1")
