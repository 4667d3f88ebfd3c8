"""Resolves names through imports, aliases and base classes. Only test code is read."""

import ast
import builtins
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from mutascope.lint.analysis.layout import ProjectLayout, folders_above, is_testing_name
from mutascope.syntax import parse
from mutascope.syntax.queries import chain
from mutascope.syntax.scopes import CodeBinding, CodeScope, FileLines, Import
from mutascope.syntax.source import SourceFile, Unreadable

_MAX_HOPS = 40
_STARTS_CODE = re.compile(r"\s*(?:[#@\"']|(?:async|class|def|from|if|import|try|with)\b|[\w.]+\s*[=(\[])")


class NameOrigin(Enum):
    LIBRARY = auto()
    PRODUCT = auto()
    #: Test code that is missing or unreadable.
    TESTS = auto()
    #: A variable, or an attribute of one.
    LOCAL = auto()


class ExternalName(NamedTuple):
    """A name whose definition is not read, such as a function of a library."""

    name: str
    origin: NameOrigin


class AssignedValue(NamedTuple):
    """An assignment in a module or a class."""

    scope: CodeScope
    node: ast.expr


Target = CodeScope | AssignedValue | ExternalName
_UNKNOWN_BASE = ExternalName("", NameOrigin.LOCAL)


def origin_of(target: Target) -> NameOrigin | None:
    return target.origin if isinstance(target, ExternalName) else None


def scopes_among(targets: Iterable[Target]) -> list[CodeScope]:
    return [each for each in targets if isinstance(each, CodeScope)]


class NameResolver:
    def __init__(self, files: Mapping[str, bytes], layout: ProjectLayout) -> None:
        self._files, self.layout = files, layout
        self.module = functools.cache(self._module)
        self._members: dict[tuple[CodeScope, str, tuple[str, ...]], list[Target]] = {}
        self._lineages: dict[CodeScope, list[CodeScope | ExternalName]] = {}
        self._hops = 0
        #: Maps the path of each unreadable file to the reason.
        self.unreadable: dict[str, str] = {}

    def _module(self, path: str) -> CodeScope | None:
        try:
            return _read(path, self._files[path]) if path in self.layout else None
        except Unreadable as error:
            self.unreadable[path] = str(error)
            return None

    def targets(self, scope: CodeScope, node: ast.AST, attributes: Sequence[str] = ()) -> list[Target]:
        """Return all that a dotted name, followed by `attributes`, may refer to, the likeliest first.

        The list is never empty.
        """
        head, rest = chain(node)
        rest += attributes
        if not isinstance(head, ast.Name):
            return [ExternalName(".".join(["", *rest]), NameOrigin.LOCAL)]
        name, holder = head.id, scope.holder(head.id)
        spelled = ".".join([name, *rest])
        if not holder and hasattr(builtins, name):
            return [ExternalName(spelled, NameOrigin.LIBRARY)]
        if found := self.member(holder or scope.module, name, rest):
            return found
        if holder:
            return [ExternalName(spelled, NameOrigin.LOCAL)]
        is_missing = NameOrigin.TESTS in map(origin_of, self.member(scope.module, "*"))
        return [ExternalName(spelled, NameOrigin.TESTS if is_missing else NameOrigin.LIBRARY)]

    def dotted(self, scope: CodeScope, node: ast.AST) -> str:
        """The full name of a library's object, such as `numpy.allclose`. Empty for anything else."""
        target = self.targets(scope, node)[0]
        return target.name if isinstance(target, ExternalName) and target.origin is NameOrigin.LIBRARY else ""

    def member(self, scope: CodeScope, name: str, rest: Sequence[str] = ()) -> list[Target]:
        key = scope, name, tuple(rest)
        if key not in self._members and self._hops < _MAX_HOPS:
            self._members[key] = []  # a placeholder that ends circular imports
            self._hops += 1
            try:
                self._members[key] = self._find_member(scope, name, rest)
            finally:
                self._hops -= 1
        return self._members.get(key, [])

    def _find_member(self, scope: CodeScope, name: str, rest: Sequence[str]) -> list[Target]:
        if bindings := scope.bindings.get(name):
            found = [target for each in bindings[::-1] for target in self._bound(scope, each, rest)]
            if scope.is_function and len(found) < len(bindings):
                found.insert(0, ExternalName(".".join([name, *rest]), NameOrigin.LOCAL))
            # List definitions and imports first. An assignment to the name is usually a wrapper or fallback.
            return sorted(dict.fromkeys(found), key=lambda target: isinstance(target, AssignedValue))
        stars = (each.imported for each in scope.bindings.get("*", ()) if each.imported)
        starred = (each for star in stars for each in self._imported(scope, star, [name, *rest]))
        return [each for each in starred if origin_of(each) in (None, NameOrigin.LIBRARY)]

    def _bound(self, scope: CodeScope, binding: CodeBinding, rest: Sequence[str]) -> list[Target]:
        if binding.imported:
            return self._imported(scope, binding.imported, rest)
        if child := scope.children.get(binding.site):
            found = self.attribute(child, rest[0], rest[1:]) if child.is_class and rest else []
            return found or [child]
        if binding.value is None:
            return []
        aliased = self.targets(scope, binding.value, rest)
        known = [each for each in aliased if origin_of(each) is not NameOrigin.LOCAL]
        return known if scope.is_function else [*known, AssignedValue(scope, binding.value)]

    def _imported(self, scope: CodeScope, imported: Import, rest: Sequence[str]) -> list[Target]:
        path, level = scope.file.path, imported.level
        parts = [part for part in (*imported.target.split("."), *rest) if part not in ("", "*")]
        if level:
            return self.within([*folders_above(path), *[None] * level][level - 1], parts, NameOrigin.TESTS)
        otherwise = NameOrigin.TESTS if is_testing_name(parts[0]) else NameOrigin.LIBRARY
        return self.within(self.layout.root_of(parts[0], path), parts, otherwise)

    def within(self, root: str | None, parts: Sequence[str], otherwise: NameOrigin) -> list[Target]:
        """Resolve a dotted name, starting from a folder of the project."""
        name = ".".join(parts)
        for count in range(len(parts), -1 if otherwise is NameOrigin.TESTS else 0, -1):
            if root is not None and (path := self.layout.module(root, parts[:count])):
                if not self.layout.is_test_code(path):
                    return [ExternalName(name, NameOrigin.PRODUCT)]
                module, rest = self.module(path), parts[count:]
                if module and not rest:
                    return [module]
                found = self.member(module, rest[0], rest[1:]) if module else []
                return found or [ExternalName(name, NameOrigin.TESTS)]
        return [ExternalName(name, otherwise)]

    def attribute(self, owner: CodeScope, name: str, rest: Sequence[str] = ()) -> list[Target]:
        """A class's own or inherited member."""
        for base in self.lineage(owner):
            if isinstance(base, CodeScope) and name in base.bindings:
                return self.member(base, name, rest)
        return []

    def lineage(self, owner: CodeScope, depth: int = 0) -> list[CodeScope | ExternalName]:
        """The class and its bases, in the order in which members are looked up."""
        if owner not in self._lineages:
            self._lineages[owner] = [owner]  # a placeholder that ends circular inheritance
            found: list[CodeScope | ExternalName] = []
            for node in getattr(owner.node, "bases", ()):
                named = node.value if isinstance(node, ast.Subscript) else node
                targets = self.targets(owner.parent or owner, named)
                base = next((each for each in targets if each is not owner), None)
                if isinstance(base, CodeScope) and base.is_class and depth < _MAX_HOPS:
                    found += self.lineage(base, depth + 1)
                else:
                    found.append(base if isinstance(base, ExternalName) else _UNKNOWN_BASE)
            # A base that two classes share comes after both, as in Python's method resolution order.
            self._lineages[owner] = [owner, *list(dict.fromkeys(found[::-1]))[::-1]]
        return self._lineages[owner]

    def classes(self, owner: CodeScope) -> list[CodeScope]:
        return scopes_among(self.lineage(owner))

    def unread_bases(self, owner: CodeScope) -> list[ExternalName]:
        return [base for base in self.lineage(owner) if isinstance(base, ExternalName)]


def _read(path: str, data: bytes) -> CodeScope:
    """Decode and parse a file. Raises Unreadable."""
    lines = re.split(r"\r\n?|\n", SourceFile.decode(path, data).text)
    try:
        return CodeScope(FileLines(path, lines), _parse(lines), None)
    except Unreadable:
        start = next((index for index, line in enumerate(lines) if _STARTS_CODE.match(line)), len(lines))
        # Pasted code may have a title or a Markdown fence. Blank such lines, to keep the line numbers.
        code = ["" if index < start or line.startswith("```") else line for index, line in enumerate(lines)]
        if code == lines or not any(code):
            raise
    return CodeScope(FileLines(path, lines), _parse(code), None)


def _parse(lines: list[str]) -> ast.Module:
    try:
        return parse("\n".join(lines))
    except SyntaxError as error:
        raise Unreadable(f"line {error.lineno}: {error.msg}" if error.lineno else error.msg) from None
