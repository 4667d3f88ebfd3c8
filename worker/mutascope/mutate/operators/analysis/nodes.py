"""Small questions about a piece of code: its words, its value, its neighbours."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import libcst as cst

from mutascope.mutate.names import enclosing
from mutascope.mutate.tree import Site, cached_per_site, dotted

_SIGNS: dict[type[cst.CSTNode], str] = {
    cst.Add: "+", cst.Subtract: "-", cst.Multiply: "*", cst.Divide: "/", cst.FloorDivide: "//",
    cst.Power: "**", cst.MatrixMultiply: "@", cst.Modulo: "%", cst.BitAnd: "&", cst.BitOr: "|",
    cst.BitXor: "^", cst.LeftShift: "<<", cst.RightShift: ">>", cst.AddAssign: "+=",
    cst.SubtractAssign: "-=", cst.MultiplyAssign: "*=", cst.DivideAssign: "/=",
}  # fmt: skip


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(4096)
def split(name: str) -> tuple[str, ...]:
    """`biasCorrection_2` as bias, correction, 2."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name))


@cached_per_site
def label(site: Site) -> str:
    """The name that a value goes by: `eps` for `self.eps`, `group["eps"]` and `eps[0]`."""
    node = site.node
    if isinstance(node, cst.Name):
        return node.value
    if isinstance(node, cst.Attribute):
        return label(site.child("value")) if node.attr.value == "data" else node.attr.value
    if isinstance(node, cst.Subscript):
        index = node.slice[0].slice
        if isinstance(index, cst.Index) and isinstance(index.value, cst.SimpleString):
            return index.value.raw_value
        return label(site.child("value"))
    return ""


def words(site: Site) -> frozenset[str]:
    return frozenset(split(label(site)))


@cached_per_site
def all_words(site: Site) -> frozenset[str]:
    """Of every name in it."""
    names = (inner.node.value for inner in site.walk() if isinstance(inner.node, cst.Name))
    return frozenset(word for name in names for word in split(name))


def context_words(site: Site) -> frozenset[str]:
    """Of the names of the functions and classes around it."""
    nodes = (outer.node for outer, _ in site.upwards())
    names = (node.name.value for node in nodes if isinstance(node, (cst.FunctionDef, cst.ClassDef)))
    return frozenset(word for name in names for word in split(name))


def base_words(site: Site) -> frozenset[str]:
    """Of the bases of the class around it."""
    owner = enclosing(site, cst.ClassDef)
    return frozenset[str]().union(*map(all_words, owner.each("bases") if owner else ()))


def function_name(site: Site) -> str:
    function = enclosing(site, cst.FunctionDef)
    return dotted(function.child("name").node) if function else ""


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
    """The word True, False or None, if it is one."""
    node = site.node
    return node.value if isinstance(node, cst.Name) and node.value in ("True", "False", "None") else ""


def sign(site: Site | None) -> str:
    """Of a binary operation or an augmented assignment."""
    if site and isinstance(site.node, (cst.BinaryOperation, cst.AugAssign)):
        return _SIGNS.get(type(site.node.operator), "")
    return ""


def sides(site: Site) -> tuple[Site, Site]:
    return site.children[0], site.children[-1]


def items(site: Site) -> list[Site]:
    """Of a tuple or a list that is written out."""
    elements = site.each("elements") if isinstance(site.node, (cst.Tuple, cst.List)) else []
    is_plain = all(isinstance(element.node, cst.Element) for element in elements)
    return [element.child("value") for element in elements] if is_plain else []


def targets(site: Site | None) -> list[Site]:
    """What a statement assigns to."""
    if site and isinstance(site.node, cst.Assign):
        return [target.child("target") for target in site.each("targets")]
    return site.each("target") if site and isinstance(site.node, (cst.AnnAssign, cst.AugAssign)) else []


@cached_per_site
def code(site: Site) -> str:
    """Equal for two expressions that differ only in layout."""
    node = site.node
    own = node.raw_value if isinstance(node, cst.SimpleString) else getattr(node, "value", "")
    return f"{type(node).__name__}({own if isinstance(own, str) else ''}{','.join(map(code, site.children))})"


def statement_of(site: Site) -> Site:
    kinds = (cst.BaseSmallStatement, cst.BaseCompoundStatement, cst.Module)
    return next(outer for outer, _ in site.upwards() if isinstance(outer.node, kinds))


def is_bracketed(site: Site) -> bool:
    return isinstance(site.node, cst.BaseExpression) and bool(site.node.lpar)


def stands_alone(site: Site) -> bool:
    return isinstance(site.parent_node, cst.Expr)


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
    """Checks, messages and types, where a mutant would not stand for a wrong result."""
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
