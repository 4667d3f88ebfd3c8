"""The ends of sliding windows."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.calls import Call, array_call, called
from mutascope.mutate.ml.declaring import ml_operator
from mutascope.mutate.ml.rewrite import (
    LOOSE,
    keep,
    offset,
    replace,
    text,
)
from mutascope.mutate.ml.syntax import (
    all_words,
    code,
    integer,
    label,
    sides,
    sign,
    statement_of,
)
from mutascope.mutate.ml.values import Kind, in_ml_file, kind
from mutascope.mutate.names import bindings, enclosing
from mutascope.mutate.tree import Site, remembered

_SIZED = (
    r"(window|win|frame|fragment|chunk|segment|block|patch|kernel|seq|context|crop)_?(size|len|length|width)"
)
WINDOW = re.compile(rf"(\w*_)?({_SIZED}|window|win)s?")
STRIDE = re.compile(r"(\w*_)?(strides?|hop(_size|_len|_length)?|(frame|fragment|window)_(step|shift))")


def is_named(pattern: re.Pattern[str], site: Site) -> bool:
    cast = called(site, "int")
    site = cast.operands[0] if cast and cast.operands else site
    return bool(pattern.fullmatch(label(site).lower())) and kind(site) in (Kind.NUMBER, Kind.UNKNOWN)


def _is_window(site: Site) -> bool:
    """By its name, or because it is a plain size beside a stride."""
    if label(site) not in ("size", "length", "width"):
        return is_named(WINDOW, site)
    statement = statement_of(site)
    region = statement.child("iter") if isinstance(statement.node, cst.For) else statement
    looped = (
        each for inner in region.walk() for binding in bindings(inner) for each in binding.site.each("iter")
    )
    return isinstance(site.node, cst.Name) and any(
        all_words(each) & {"step", "stride", "hop"} for each in (region, *looped)
    )


def _subtracts_window(site: Site) -> bool:
    if sign(site) == "//":
        return _subtracts_window(sides(site)[0])
    return sign(site) in ("+", "-") and (
        (sign(site) == "-" and _is_window(sides(site)[1])) or _subtracts_window(sides(site)[0])
    )


def cuts_data(site: Site) -> bool:
    """Outside array code, only where a window and a stride are named together."""
    if in_ml_file(site):
        return True
    region = enclosing(site, cst.FunctionDef) or site.tree.root
    return "drop_last" in site.tree.source.text or _names_both(region)


@remembered
def _names_both(region: Site) -> bool:
    names = {inner.node.value for inner in region.walk() if isinstance(inner.node, cst.Name)}
    return any(map(WINDOW.fullmatch, names)) and any(map(STRIDE.fullmatch, names))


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
    return iter(found if found and cuts_data(site) else ())


def _boundaries(site: Site) -> Iterator[Edit]:
    if sign(site) in ("+", "-"):
        left, right = sides(site)
        if site.parent and sign(site.parent) == "//" and integer(sides(site.parent)[1]) == 2:
            return  # it centres something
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
    elif call := range_at(site):
        end = call.operands[min(1, len(call.operands) - 1)]
        if sign(end) == "-" and _is_window(sides(end)[1]):
            yield offset(end, "+ 1", "end")
        if (step := call.argument(2, "step")) and (is_named(STRIDE, step) or _is_window(step)):
            yield offset(step, "+ 1", "step")
    elif (call := array_call(site, "unfold")) and call.receiver:
        size, step = call.argument(2, "size"), call.argument(3, "step")
        if size and step:
            yield offset(step, "+ 1") if code(size) == code(step) else replace(step, text(size, LOOSE))


def range_at(site: Site) -> Call | None:
    call = called(site, "range", "arange")
    return call if call and call.operands and (call.library or call.full == "builtins.range") else None
