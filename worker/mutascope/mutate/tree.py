"""A libcst tree whose nodes know their parents and their place in the original text."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import Any, TypeVar

import libcst as cst

from mutascope.report.lines import Lines, split_lines
from mutascope.syntax import libcst_compat

T = TypeVar("T")

#: The fields of a compound statement that hold other statements.
BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")
_LAYOUT = re.compile(
    r"whitespace|^(lpar|rpar|[lr]bracket|[lr]brace|comma|semicolon|colon|first_colon|second_colon|dot)$"
    r"|^(header|footer|leading_lines|lines_after_decorators|indent)$"
)


@cache
def _meaningful_fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind) if not _LAYOUT.search(field.name))


@cache
def _is_node(kind: type) -> bool:
    return issubclass(kind, cst.CSTNode)


class UnreliableColumns(Exception):
    """libcst prints this line differently from the file, so its columns cannot be trusted."""


class Site:
    """A node, and the field of its parent that holds it."""

    __slots__ = ("children", "field", "node", "parent", "tree")

    def __init__(self, tree: "Tree", node: cst.CSTNode, parent: "Site | None", field: str) -> None:
        self.tree, self.node, self.parent, self.field = tree, node, parent, field
        self.children: list[Site] = []

    def upwards(self) -> Iterator[tuple["Site", str]]:
        """This site and its ancestors, each with the field that leads down to this site."""
        site = self
        yield site, ""
        while site.parent:
            yield site.parent, site.field
            site = site.parent

    def walk(self) -> Iterator["Site"]:
        stack = [self]
        while stack:
            site = stack.pop()
            yield site
            stack.extend(reversed(site.children))

    def child(self, field: str) -> "Site":
        return next(child for child in self.children if child.field == field)

    def each(self, field: str) -> list["Site"]:
        return [child for child in self.children if child.field == field]

    def first(self, field: str) -> "Site | None":
        return next(iter(self.each(field)), None)

    def enclosing(self, *kinds: type[cst.CSTNode]) -> "Site | None":
        """The nearest ancestor of one of these kinds."""
        return next((up for up, field in self.upwards() if field and isinstance(up.node, kinds)), None)

    @property
    def parent_node(self) -> cst.CSTNode | None:
        return self.parent.node if self.parent else None

    @property
    def stands_alone(self) -> bool:
        """Whether this expression is a whole statement."""
        return isinstance(self.parent_node, cst.Expr)


class Tree:
    def __init__(self, text: str) -> None:
        self.source = Lines(text)
        #: The cache of `cached_per_site`.
        self.memory: dict[tuple[object, Site], Any] = {}
        # libcst mishandles mixed line endings and form feeds, so remove them. `_offset` maps positions back.
        plain = re.sub(r"(?m)^[ \t]*\f", "", re.sub(r"\r\n?", "\n", text))
        module = libcst_compat.parse_module(plain)
        self._ranges, code = libcst_compat.positions_and_code(module)
        self._printed = split_lines(code)
        self.root = Site(self, module, None, "")
        for site in self.root.walk():
            for field in _meaningful_fields(type(site.node)):
                value = getattr(site.node, field)
                for node in value if isinstance(value, (list, tuple)) else (value,):
                    kind: type = type(node)
                    if _is_node(kind):
                        site.children.append(Site(self, node, site, field))

    def close(self) -> None:
        """Breaks the tree's reference cycles, which the garbage collector would be slow to find."""
        for site in list(self.root.walk()):
            site.children.clear()
        self.memory.clear()
        del self.root

    def rows(self, node: cst.CSTNode) -> tuple[int, int]:
        found = self._ranges[node]
        return found.start.line, found.end.line

    def span(self, node: cst.CSTNode, parentheses: bool = False) -> tuple[int, int]:
        first = last = node
        if parentheses and isinstance(node, cst.BaseExpression) and node.lpar:
            first, last = node.lpar[0], node.rpar[-1]
        start, end = self._ranges[first].start, self._ranges[last].end
        return self._offset(start.line, start.column), self._offset(end.line, end.column)

    def text(self, node: cst.CSTNode) -> str:
        start, end = self.span(node)
        return self.source.text[start:end]

    def comments(self) -> Iterator[tuple[int, str]]:
        return ((at.start.line, node.value) for node, at in self._ranges.items() if type(node) is cst.Comment)

    def _offset(self, line: int, column: int) -> int:
        if line > min(len(self._printed), len(self.source.lines)):
            raise UnreliableColumns
        printed, real = self._printed[line - 1][:column], self.source.lines[line - 1]
        if real.startswith(printed):
            return self.source.starts[line - 1] + column
        # The two lines can differ only in white space, so align them by their other characters.
        wanted = "".join(printed.split())
        ends = [match.end() for match in re.finditer(r"\S", real)]
        if not "".join(real.split()).startswith(wanted):
            raise UnreliableColumns
        if wanted and not printed[-1].isspace():
            return self.source.starts[line - 1] + ends[len(wanted) - 1]
        if len(wanted) == len(ends):
            raise UnreliableColumns
        return self.source.starts[line - 1] + ends[len(wanted)] - 1


def cached_per_site(find: Callable[[Site], T]) -> Callable[[Site], T]:
    """Caches a function of a site for the life of the tree, since many operators ask the same."""

    @wraps(find)
    def recall(site: Site) -> T:
        memory, key = site.tree.memory, (find, site)
        if key not in memory:
            memory[key] = find(site)
        found: T = memory[key]
        return found

    return recall


def dotted(node: cst.CSTNode | None) -> str:
    """Returns "a.b.c" for `a.b().c`, and "" for anything that is not a chain of names."""
    if isinstance(node, cst.Name):
        return node.value
    if isinstance(node, cst.Attribute):
        return f"{dotted(node.value)}.{node.attr.value}"
    return dotted(node.func) if isinstance(node, cst.Call) else ""


def assigned_names(node: cst.CSTNode) -> list[str]:
    if isinstance(node, cst.Assign):
        return [dotted(target.target) for target in node.targets]
    return [dotted(node.target)] if isinstance(node, (cst.AnnAssign, cst.AugAssign)) else []


def decorator_lines(site: Site) -> tuple[int, int]:
    """Returns the span of the whole lines that a decorator takes up."""
    source = site.tree.source
    first = site.tree.rows(site.node)[0]
    last = source.position(site.tree.span(site.child("decorator").node, parentheses=True)[1]).line
    return source.starts[first - 1], source.starts[last]
