"""Small questions about a libcst node: its literal value, its operands and the statement that it is in."""

import ast
from collections import defaultdict
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.tree import Site, cached_per_site, dotted

from .words import label

_SIGNS: dict[type[cst.CSTNode], str] = {
    cst.Add: "+", cst.Subtract: "-", cst.Multiply: "*", cst.Divide: "/", cst.FloorDivide: "//",
    cst.Power: "**", cst.MatrixMultiply: "@", cst.Modulo: "%", cst.BitAnd: "&", cst.BitOr: "|",
    cst.BitXor: "^", cst.LeftShift: "<<", cst.RightShift: ">>", cst.AddAssign: "+=",
    cst.SubtractAssign: "-=", cst.MultiplyAssign: "*=", cst.DivideAssign: "/=",
}  # fmt: skip


def number(site: Site) -> float | None:
    node = site.node
    if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Minus):
        value = number(site.child("expression"))
        return None if value is None else -value
    is_literal = isinstance(node, (cst.Integer, cst.Float)) and len(node.value) < 40
    return ast.literal_eval(node.value) if is_literal else None  # type: ignore[attr-defined]


def integer(site: Site) -> int | None:
    value = number(site)
    return value if isinstance(value, int) else None


def string(site: Site) -> str | None:
    return site.node.raw_value if isinstance(site.node, cst.SimpleString) else None


def constant(site: Site) -> str:
    """Returns "True", "False" or "None" if the node is that constant, or else ""."""
    node = site.node
    return node.value if isinstance(node, cst.Name) and node.value in ("True", "False", "None") else ""


def attribute(site: Site) -> str:
    """Returns "b" for `a.b`, and "" for any other kind of node."""
    return site.node.attr.value if isinstance(site.node, cst.Attribute) else ""


def sign(site: Site | None) -> str:
    """Returns the operator of a binary operation or augmented assignment, such as "+" or "*="."""
    if site and isinstance(site.node, (cst.BinaryOperation, cst.AugAssign)):
        return _SIGNS.get(type(site.node.operator), "")
    return ""


def sides(site: Site) -> tuple[Site, Site]:
    return site.children[0], site.children[-1]


def complemented(site: Site) -> Site | None:
    """Returns `d` for `1 - d`."""
    return sides(site)[1] if sign(site) == "-" and number(sides(site)[0]) == 1 else None


def items(site: Site) -> list[Site]:
    """Returns the elements of a tuple or list display, or none if one of them is starred."""
    elements = site.each("elements") if isinstance(site.node, (cst.Tuple, cst.List)) else []
    is_plain = all(isinstance(element.node, cst.Element) for element in elements)
    return [element.child("value") for element in elements] if is_plain else []


def targets(site: Site | None) -> list[Site]:
    """Returns the targets of an assignment."""
    if site and isinstance(site.node, cst.Assign):
        return [target.child("target") for target in site.each("targets")]
    return site.each("target") if site and isinstance(site.node, (cst.AnnAssign, cst.AugAssign)) else []


@cached_per_site
def code(site: Site) -> str:
    """Returns a key that is equal for expressions that differ only in layout."""
    node = site.node
    own = node.raw_value if isinstance(node, cst.SimpleString) else getattr(node, "value", "")
    return f"{type(node).__name__}({own if isinstance(own, str) else ''}{','.join(map(code, site.children))})"


def statement_of(site: Site) -> Site:
    kinds = (cst.BaseSmallStatement, cst.BaseCompoundStatement, cst.Module)
    return next(outer for outer, _ in site.upwards() if isinstance(outer.node, kinds))


def is_bracketed(site: Site) -> bool:
    return isinstance(site.node, cst.BaseExpression) and bool(site.node.lpar)


def is_compared(site: Site) -> bool:
    return isinstance(site.parent_node, (cst.Comparison, cst.ComparisonTarget))


@cached_per_site
def _by_label(region: Site) -> dict[str, list[Site]]:
    found = defaultdict(list)
    for site in region.walk():
        if site.field not in ("attr", "keyword"):
            found[label(site)].append(site)
    return found


def occurrences(region: Site, value: Site) -> Iterator[Site]:
    alike = (site for site in _by_label(region).get(label(value), ()) if type(site.node) is type(value.node))
    return (site for site in alike if code(site) == code(value))


@cached_per_site
def start(site: Site) -> int:
    return site.tree.span(site.node)[0]


def is_incidental(site: Site) -> bool:
    """Whether the site is in an assertion, error, message or annotation, and so affects no result."""
    for outer, _ in site.upwards():
        node = outer.node
        if isinstance(node, (cst.Assert, cst.Raise, cst.FormattedString, cst.Annotation)):
            return True
        if isinstance(node, cst.Call) and dotted(node.func) == "print":
            return True
        if isinstance(node, cst.If) and outer is not site and _only_raises(node):
            return statement_of(site) is outer
    return False


def _only_raises(node: cst.If) -> bool:
    first = node.body.body[0]
    return isinstance(first.body[0] if isinstance(first, cst.SimpleStatementLine) else first, cst.Raise)
