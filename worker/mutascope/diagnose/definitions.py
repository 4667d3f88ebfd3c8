"""Indexes the project's functions, classes and constants, and the names by which code refers to them."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from mutascope.syntax import try_parse
from mutascope.syntax.queries import DefinitionNode, FunctionNode, chain
from mutascope.syntax.scopes import import_of
from mutascope.text import decode

_DEFINING = re.compile(rb"^[ \t]*(?:async +)?(?:def|class) +(\w+)|^(\w+) *[:=]", re.MULTILINE)


@dataclass(eq=False)
class Definition:
    path: str
    name: str
    node: ast.stmt
    owner: "Definition | None" = None
    members: list["Definition"] = field(default_factory=list)

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, FunctionNode)

    @property
    def qualified(self) -> str:
        return f"{self.owner.qualified}.{self.name}" if self.owner else self.name

    @property
    def rows(self) -> range:
        first = min(node.lineno for node in (self.node, *getattr(self.node, "decorator_list", ())))
        return range(first, (self.node.end_lineno or first) + 1)

    @functools.cached_property
    def body(self) -> frozenset[int]:
        """The lines of the function's body, or of the bodies of the class's methods."""
        if isinstance(self.node, FunctionNode):
            # If the body is on the line of the `def`, coverage cannot tell a call from the definition.
            return frozenset(range(self.node.body[0].lineno, self.rows.stop))
        return frozenset[int]().union(*(member.body for member in self.members))


class Mention(NamedTuple):
    name: str
    line: int
    #: The module that the name is imported from: "" if it is not imported, and None for `obj.name`.
    module: str | None


class Definitions:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self.tree = functools.cache(self._tree)
        self.lines = functools.cache(self._lines)
        self.of = functools.cache(self._of)
        self._imports = functools.cache(self._imports_of)

    def _tree(self, path: str) -> ast.Module:
        return try_parse(self._files.get(path, b"")) or ast.Module([], [])

    def _lines(self, path: str) -> list[str]:
        # Python may run a file with a stray byte in a comment, and its other lines must not be lost.
        return re.split(r"\r\n?|\n", decode(self._files.get(path, b""), "replace"))

    def holds(self, path: str, word: str) -> bool:
        return word.encode() in self._files.get(path, b"")

    def code(self, path: str, line: int) -> str:
        return "".join(self.lines(path)[line - 1 : line]).strip()[:200]

    def _of(self, path: str) -> list[Definition]:
        return list(_definitions(path, self.tree(path), None))

    def at(self, path: str, line: int) -> Definition | None:
        """Return the innermost definition at this line that is not nested in a function."""
        found, inner = None, self.of(path)
        while each := next((each for each in inner if line in each.rows), None):
            found, inner = each, each.members
        return found

    def named(self, mention: Mention, origin: str) -> list[Definition]:
        """The top-level definitions that a name in the file `origin` may stand for."""
        if mention.module is None:
            return []
        paths = [origin] if mention.module == "" else self._homes.get(mention.name, [])
        modules = set(mention.module.split("."))
        nearest = [path for path in paths if PurePosixPath(path).stem in modules] or paths
        return [each for path in nearest for each in self.of(path) if each.name == mention.name]

    def functions_named(self, name: str) -> list[ast.AST]:
        """Every function and method of the project that has this name."""
        nodes = (node for path in self._homes.get(name, ()) for node in ast.walk(self.tree(path)))
        return [node for node in nodes if isinstance(node, FunctionNode) and node.name == name]

    def registered(self, word: str) -> list[Definition]:
        """The classes that a string such as "adam_w" may stand for."""
        names = self._spellings.get(word.replace("_", "").replace("-", "").lower(), ())
        return [each for name in names for each in self.named(Mention(name, 0, "*"), "") if each.is_class]

    def mentions(self, path: str, nodes: Iterable[ast.AST]) -> Iterator[Mention]:
        """Yield the names that these nodes use, except for those imported from other libraries."""
        imports = self._imports(path)
        for node in (inner for outer in nodes for inner in ast.walk(outer)):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                module, name = imports.get(node.id, ("", node.id))
                if module is not None:
                    yield Mention(name, node.lineno, module)
                if "*" in imports and module == "":
                    yield Mention(name, node.lineno, imports["*"][0])
            elif isinstance(node, ast.Attribute):
                head, attributes = chain(node.value)
                module, name = imports.get(head.id if isinstance(head, ast.Name) else "", ("", ""))
                if module is not None:
                    yield Mention(node.attr, node.end_lineno or node.lineno, None)
                if module:
                    dotted = ".".join([module, name, *attributes])
                    yield Mention(node.attr, node.end_lineno or node.lineno, dotted)
            elif isinstance(node, ast.BinOp | ast.Subscript):
                yield Mention("__", node.lineno, None)

    def _imports_of(self, path: str) -> dict[str, tuple[str | None, str]]:
        """Map each imported name to its module and its name there. The module is None outside the project."""
        found: dict[str, tuple[str | None, str]] = {}
        for node in ast.walk(self.tree(path)):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                each = import_of(node, alias)
                if each.level or each.package in self._packages:
                    found[each.bound] = each.module or ".", each.name
                elif each.name != "*":
                    found[each.bound] = None, each.name
        return found

    @functools.cached_property
    def _packages(self) -> set[str]:
        found = set()
        for path in map(PurePosixPath, self._files):
            tops = (each for each in (path, *path.parents) if f"{each.parent}/__init__.py" not in self._files)
            found |= {path.parts[0], next(tops, path).stem}
        return found

    @functools.cached_property
    def _homes(self) -> dict[str, list[str]]:
        """Map each name to the files that define it. A regex finds them, so that few files need parsing."""
        homes = defaultdict(list)
        for path, data in self._files.items():
            for name in {function or constant for function, constant in _DEFINING.findall(data)}:
                homes[name.decode()].append(path)
        return homes

    @functools.cached_property
    def _spellings(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in filter(lambda name: name[0].isupper(), self._homes):
            found[name.replace("_", "").lower()].append(name)
        return found


def _definitions(path: str, scope: ast.AST, owner: Definition | None) -> Iterator[Definition]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, DefinitionNode):
            found = Definition(path, node.name, node, owner)
            if isinstance(node, ast.ClassDef):
                found.members = list(_definitions(path, node, found))
            yield found
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = (each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
            yield from (Definition(path, name, node, owner) for name in names)
        elif not isinstance(node, ast.expr):
            yield from _definitions(path, node, owner)
