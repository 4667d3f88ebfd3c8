"""Finds the lines and functions that must run for a mutant to have an effect, to match it with coverage."""

from dataclasses import dataclass

import libcst as cst

from mutascope.mutate.tree import BLOCKS, Site, assigned_names, dotted

_HEADED = (cst.BaseCompoundStatement, cst.MatchCase, cst.ExceptHandler, cst.ExceptStarHandler)
_PLAIN_VALUES = (
    cst.BaseNumber, cst.SimpleString, cst.Tuple, cst.Element, cst.UnaryOperation, cst.BaseUnaryOp,
    cst.BinaryOperation, cst.BaseBinaryOp,
)  # fmt: skip


@dataclass(frozen=True)
class Placement:
    #: The qualified name of the enclosing function or class.
    function: str
    #: First and last line. The mutant can only act when one of these lines runs.
    lines: tuple[int, int]
    #: For each enclosing function, innermost first: `co_firstlineno`, and its body's first and last line.
    scopes: tuple[tuple[int, int, int], ...]
    #: True in a literal default of a function that is not nested. The mutant then acts only in calls of it.
    is_default: bool
    #: The name that a constant or a decorated definition binds.
    binds: str
    #: Python 3.9 optimises this statement away, so that its line is never reported.
    is_optimised_away: bool


def locate(site: Site, edited: tuple[int, int] | None = None) -> Placement:
    """Places a mutant. `edited` is the line range of an edit that may extend past the site's statement."""
    if isinstance(site.node, cst.SimpleString) and site.stands_alone:
        site = site.enclosing(cst.FunctionDef) or site  # a docstring takes effect when its `def` runs
    if isinstance(site.node, cst.SimpleStatementLine):
        site = site.children[0]
    tree = site.tree
    names: list[str] = []
    scopes = []
    lines = default_of = None
    binds, is_optimised_away = "", False
    for outer, field in site.upwards():
        node = outer.node
        if isinstance(node, (cst.FunctionDef, cst.ClassDef)):
            names.insert(0, node.name.value)
        if isinstance(node, cst.FunctionDef) and field == "body":
            scopes.append(_scope(outer))
        if lines is not None:
            continue
        if isinstance(node, cst.BaseSmallStatement):
            lines, binds = tree.rows(node), next(iter(assigned_names(node)), "")
            is_optimised_away = isinstance(node, (cst.Break, cst.Continue))
        elif isinstance(node, _HEADED):
            lines = _header(outer)
            binds = dotted(getattr(node, "name", None))
            is_optimised_away = isinstance(node, (cst.If, cst.While)) and _is_literal(outer.child("test"))
            if isinstance(node, cst.FunctionDef) and field == "params" and _in_literal_default(site):
                default_of = _scope(outer)
    if edited and not (lines and lines[0] <= edited[0] and edited[1] <= lines[1]):
        rows = (*edited, *(lines or ()))
        lines, default_of = (min(rows), max(rows)), None
    assert lines is not None
    if default_of and not scopes:
        return Placement(".".join(names), default_of[1:], (default_of,), True, binds, False)
    return Placement(".".join(names), lines, tuple(scopes), False, binds, is_optimised_away)


def _header(site: Site) -> tuple[int, int]:
    rows = [row for child in site.children if child.field not in BLOCKS for row in site.tree.rows(child.node)]
    rows.append(site.tree.rows(site.node)[0])
    return min(rows), max(rows)


def _scope(function: Site) -> tuple[int, int, int]:
    return (_header(function)[0], *function.tree.rows(function.child("body").node))


def _in_literal_default(site: Site) -> bool:
    return any(outer.field == "default" and _is_literal(outer) for outer, _ in site.upwards())


def _is_literal(site: Site) -> bool:
    return all(
        isinstance(inner.node, _PLAIN_VALUES) or dotted(inner.node) in ("True", "False", "None")
        for inner in site.walk()
    )
