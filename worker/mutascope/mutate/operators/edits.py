"""Builds edits of expressions that preserve precedence, comments, commas and line endings."""

import re

import libcst as cst

from mutascope.mutate.operators import Edit
from mutascope.mutate.operators.analysis.nodes import constant, is_bracketed, sign
from mutascope.mutate.tree import Site, cached_per_site
from mutascope.syntax import try_parse

Span = tuple[int, int]

#: Precedence levels. A higher one binds more tightly.
LOOSE, NOT, SUM, PRODUCT, UNARY, POWER, ATOM = 1, 5, 11, 12, 13, 14, 17
_BINARY = {
    "|": 7, "^": 8, "&": 9, "<<": 10, ">>": 10, "+": SUM, "-": SUM, "**": POWER,
    **dict.fromkeys(("*", "/", "//", "%", "@"), PRODUCT),
}  # fmt: skip
_LEVELS: dict[type[cst.CSTNode], int] = {
    cst.Yield: 0, cst.Tuple: 0, cst.NamedExpr: 0, cst.GeneratorExp: 0, cst.Lambda: LOOSE, cst.IfExp: 2,
    cst.Comparison: 6, cst.Await: 15, cst.Integer: 16, cst.Float: 16,
}  # fmt: skip
_SLOTS: dict[type[cst.CSTNode], int] = {
    cst.Attribute: ATOM, cst.Subscript: ATOM, cst.Call: ATOM, cst.Await: 16, cst.Comparison: 7,
    cst.ComparisonTarget: 7, cst.StarredElement: 7, cst.StarredDictElement: 7, cst.IfExp: 3,
    cst.CompFor: 3, cst.CompIf: 3,
}  # fmt: skip


def level(site: Site) -> int:
    """Returns the expression's precedence level, ignoring its own parentheses."""
    node = site.node
    if isinstance(node, cst.BinaryOperation):
        return _BINARY[sign(site)]
    if isinstance(node, cst.BooleanOperation):
        return 3 if isinstance(node.operator, cst.Or) else 4
    if isinstance(node, cst.UnaryOperation):
        return NOT if isinstance(node.operator, cst.Not) else UNARY
    return _LEVELS.get(type(node), ATOM)


def _demand(site: Site) -> int:
    """Returns the lowest precedence that a replacement can have without new parentheses."""
    return 0 if is_bracketed(site) else _slot(site)


def _slot(site: Site) -> int:
    if not (parent := site.parent):
        return 0
    if sign(parent) == "**":
        return POWER + 1 if site.field == "left" else UNARY
    if isinstance(parent.node, (cst.BinaryOperation, cst.BooleanOperation, cst.UnaryOperation)):
        return level(parent) + (site.field == "right")
    return _SLOTS.get(type(parent.node), LOOSE)


def span(site: Site) -> Span:
    """Returns the span of a site, including its parentheses."""
    return site.tree.span(site.node, parentheses=True)


def text(site: Site, at_least: int = 0) -> str:
    """Returns the site's code, in parentheses if its precedence is too low or its lines need them."""
    written = site.tree.source.text[slice(*span(site))]
    is_safe = is_bracketed(site) or (level(site) >= at_least and _holds_together(written))
    return written if is_safe else f"({written})"


def _holds_together(written: str) -> bool:
    if "\n" not in written and "\r" not in written:
        return True
    tree = try_parse(written)
    return tree is not None and len(tree.body) == 1


@cached_per_site
def _comments(root: Site) -> list[Span]:
    """Returns the span of each comment, including the line break and indentation after it."""
    source, found = root.tree.source, []
    for row, comment in root.tree.comments():
        at = source.starts[row - 1] + source.lines[row - 1].rfind(comment)
        if match := re.compile(r"[^\r\n]*(\r\n?|\n)[ \t]*").match(source.text, at):
            found.append(match.span())
    return sorted(found)


def comments_in(site: Site, region: Span, kept: str = "") -> str:
    """Returns the comments in a region that is being replaced, except those already in `kept`."""
    source = site.tree.source.text
    if "#" not in source[slice(*region)]:
        return ""
    found = (source[low:high] for low, high in _comments(site.tree.root) if region[0] <= low < region[1])
    return "".join(f"  {comment}" for comment in found if comment.strip() not in kept)


def replace(site: Site, new: str, binds: int = ATOM, variant: str = "") -> Edit:
    region = site.tree.span(site.node)
    if comments := comments_in(site, region, new):
        return Edit(region, f"({comments}{new})", variant)
    return Edit(region, f"({new})" if binds < _demand(site) else new, variant)


def splice(site: Site, *pieces: tuple[Span, str]) -> Edit:
    """Combines changes into one edit. An insertion includes the token before it, to avoid an empty span."""
    source, ordered = site.tree.source.text, sorted(pieces, key=lambda piece: piece[0])
    first = done = ordered[0][0][0]
    if first == ordered[-1][0][1]:
        before = re.search(r"(\w+\.?|\S)\s*\Z", source[max(0, first - 80) : first])
        first = done = first - len(before[0] if before else "")
    parts = []
    for (low, high), new in ordered:
        parts += [source[done:low], new]
        done = high
    return Edit((first, done), "".join(parts))


def keep(site: Site, inner: Site, variant: str = "") -> Edit:
    """Replaces an expression by one of its subexpressions."""
    (low, high), (first, last) = site.tree.span(site.node), span(inner)
    needs_no_parentheses = level(inner) >= max(_slot(site), POWER) or is_bracketed(inner)
    if is_bracketed(site) and _is_one_line(site) and needs_no_parentheses:
        return Edit(span(site), text(inner), variant)
    new = text(inner, _demand(site))
    before, after = comments_in(site, (low, first)), comments_in(site, (last, high))
    if before or after:
        return Edit((low, high), f"({before}{new}{after})", variant)
    if len(new) == last - first and (first == low or last == high):
        return Edit((last, high) if first == low else (low, first), "", variant)
    return Edit((low, high), new, variant)


def extend(site: Site, suffix: str) -> Edit:
    """Appends a method call such as `.detach()`, adding parentheses if needed."""
    low, high = span(site)
    if level(site) == ATOM or is_bracketed(site):
        return splice(site, ((high, high), suffix))
    return Edit((low, high), f"{text(site, ATOM)}{suffix}")


def wrap(site: Site, function: str, rest: str = "", variant: str = "") -> Edit:
    inner = site.tree.text(site.node)
    return Edit(site.tree.span(site.node), f"{function}({inner}{rest})", variant)


def swap(one: Site, other: Site) -> Edit:
    def moved(place: Site, value: Site) -> tuple[Span, str]:
        new = _bare(value, _slot(place)) if _is_one_line(value) else text(value, _slot(place))
        return span(place), new

    return splice(one, moved(one, other), moved(other, one))


def _is_one_line(site: Site) -> bool:
    return not re.search(r"[\r\n]", site.tree.source.text[slice(*span(site))])


def skip(site: Site) -> Edit:
    """Replaces a statement by `pass`. The edit equals that of `drop-call`, so the two are merged."""
    return Edit(span(site), "pass")


def flip(site: Site) -> Edit:
    if constant(site) in ("True", "False"):
        return replace(site, str(constant(site) == "False"))
    if level(site) == NOT:
        return keep(site, site.child("expression"))
    return replace(site, f"not {_bare(site, NOT)}", NOT)


def _bare(site: Site, at_least: int) -> str:
    written = site.tree.text(site.node)
    return written if level(site) >= at_least else f"({written})"


def offset(site: Site, tail: str, variant: str = "") -> Edit:
    """Appends a term such as `+ 1`, adding parentheses if needed."""
    return replace(site, f"{_bare(site, SUM)} {tail}", SUM, variant)
