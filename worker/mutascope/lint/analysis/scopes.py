"""Parses a test file, and indexes the nodes and names of each module, class and function in it."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from mutascope.syntax import parse
from mutascope.syntax.queries import DefinitionNode, FunctionNode
from mutascope.syntax.source import SourceFile, Unreadable

_STARTS_CODE = re.compile(r"\s*(?:[#@\"']|(?:async|class|def|from|if|import|try|with)\b|[\w.]+\s*[=(\[])")


@dataclass(frozen=True, eq=False)
class ParsedFile:
    path: str
    lines: list[str]
    tree: ast.Module

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""


def read(path: str, data: bytes) -> ParsedFile:
    """Decode and parse a file. Raises Unreadable."""
    lines = re.split(r"\r\n?|\n", SourceFile.decode(path, data).text)
    try:
        return ParsedFile(path, lines, _parse(lines))
    except Unreadable:
        start = next((index for index, line in enumerate(lines) if _STARTS_CODE.match(line)), len(lines))
        # Pasted code may have a title or a Markdown fence. Blank such lines, to keep the line numbers.
        code = ["" if index < start or line.startswith("```") else line for index, line in enumerate(lines)]
        if code == lines or not any(code):
            raise
    return ParsedFile(path, lines, _parse(code))


def _parse(lines: list[str]) -> ast.Module:
    try:
        return parse("\n".join(lines))
    except SyntaxError as error:
        raise Unreadable(f"line {error.lineno}: {error.msg}" if error.lineno else error.msg) from None


N = TypeVar("N", bound=ast.AST)
_DEFINITIONS = frozenset({ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef})
_WITHOUT_CHILDREN = frozenset({ast.Name, ast.Constant, *_DEFINITIONS})


class NodeIndex:
    """An index of some code's nodes. Nested functions and classes are listed, but not their contents."""

    def __init__(self, roots: Iterable[ast.AST]) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        stack = list(roots)[::-1]
        while stack:
            node = stack.pop()
            self._by_kind[type(node)].append(node)
            if type(node) in _WITHOUT_CHILDREN:
                continue
            for field in node._fields[::-1]:
                value = getattr(node, field, None)
                if type(value) is list:
                    for child in value[::-1]:
                        if isinstance(child, ast.AST):
                            self.parents[child] = node
                            stack.append(child)
                elif isinstance(value, ast.AST) and value._fields:
                    self.parents[value] = node
                    stack.append(value)

    def all(self, kind: type[N]) -> list[N]:
        return self._by_kind.get(kind, [])

    def above(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Yield `(parent, child)` for each step from `node` up to the root."""
        while parent := self.parents.get(node):
            yield parent, node
            node = parent

    def statement(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, ast.stmt) and node in self.parents:
            node = self.parents[node]
        return node


class NameBinding(NamedTuple):
    #: A name that is stored to, a parameter, a definition or an import's alias.
    node: ast.AST
    #: The assigned expression, if the binding is a plain assignment.
    value: ast.expr | None = None


class CodeScope:
    def __init__(
        self, file: ParsedFile, node: ast.Module | DefinitionNode, parent: "CodeScope | None" = None
    ) -> None:
        self.file, self.node, self.parent = file, node, parent
        self.name: str = getattr(node, "name", "")
        self.line: int = getattr(node, "lineno", 1)
        self.decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        self.is_class = isinstance(node, ast.ClassDef)
        self.is_function = isinstance(node, FunctionNode)
        self._children: dict[ast.AST, CodeScope] = {}

    def child(self, node: DefinitionNode) -> "CodeScope":
        if node not in self._children:
            self._children[node] = CodeScope(self.file, node, self)
        return self._children[node]

    @cached_property
    def body(self) -> NodeIndex:
        return NodeIndex(self.node.body)

    @cached_property
    def header(self) -> NodeIndex:
        """The decorators, default values and bases. Their names are resolved in the parent scope."""
        if isinstance(self.node, FunctionNode):
            defaults = filter(None, (*self.node.args.defaults, *self.node.args.kw_defaults))
            return NodeIndex([*self.decorators, *defaults])
        return NodeIndex([*self.decorators, *getattr(self.node, "bases", ())])

    @cached_property
    def definitions(self) -> list["CodeScope"]:
        body = self.body
        nodes: list[DefinitionNode] = [
            *body.all(ast.FunctionDef),
            *body.all(ast.AsyncFunctionDef),
            *body.all(ast.ClassDef),
        ]
        return [self.child(node) for node in sorted(nodes, key=lambda node: node.lineno)]

    @cached_property
    def parameters(self) -> list[ast.arg]:
        if not isinstance(self.node, FunctionNode):
            return []
        given = self.node.args
        starred = filter(None, (given.vararg, given.kwarg))
        return [*given.posonlyargs, *given.args, *given.kwonlyargs, *starred]

    @cached_property
    def bindings(self) -> dict[str, list[NameBinding]]:
        """Each name's bindings in source order. Star imports are listed under `*`."""
        found: dict[str, list[NameBinding]] = {}
        for argument in (*self.parameters, *self.body.all(ast.arg)):
            found.setdefault(argument.arg, []).append(NameBinding(argument))
        for name in self.body.all(ast.Name):
            if not isinstance(name.ctx, ast.Load):
                found.setdefault(name.id, []).append(NameBinding(name, self._assigned(name)))
        for alias in self.body.all(ast.alias):
            found.setdefault(alias.asname or alias.name.partition(".")[0], []).append(NameBinding(alias))
        for child in self.definitions:
            found.setdefault(child.name, []).append(NameBinding(child.node))
        for bindings in found.values():
            bindings.sort(key=lambda binding: place_of(binding.node))
        return found

    def _assigned(self, name: ast.Name) -> ast.expr | None:
        parent = self.body.parents.get(name)
        if isinstance(parent, ast.Assign | ast.AnnAssign):
            return parent.value
        match parent and self.body.parents.get(parent):
            case ast.Assign(value=ast.Tuple(elts=values)) if isinstance(parent, ast.Tuple):
                is_starred = any(isinstance(each, ast.Starred) for each in (*values, *parent.elts))
                if len(values) == len(parent.elts) and not is_starred:
                    return values[parent.elts.index(name)]
        return None

    @cached_property
    def uses(self) -> dict[str, list[ast.Name]]:
        return _by_id(name for name in self.body.all(ast.Name) if isinstance(name.ctx, ast.Load))

    @cached_property
    def header_uses(self) -> dict[str, list[ast.Name]]:
        """The uses of names in the headers of the functions and classes that this scope defines."""
        return _by_id(name for each in self.definitions for name in each.header.all(ast.Name))

    def holder(self, name: str) -> "CodeScope | None":
        """Return the scope that defines `name` as seen from here."""
        scope: CodeScope | None = self
        while scope and (name not in scope.bindings or (scope.is_class and scope is not self)):
            scope = scope.parent
        return scope

    @cached_property
    def module(self) -> "CodeScope":
        return self.parent.module if self.parent else self

    @cached_property
    def remarks(self) -> str:
        """The scope's docstring and comments as one lower-case string, to search for the author's intent."""
        lines = self.file.lines[self.line - 1 : getattr(self.node, "end_lineno", None)]
        comments = (line.partition("#")[2] for line in lines)
        return " ".join(" ".join([ast.get_docstring(self.node) or "", *comments]).lower().split())

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """The statements of the body, without the docstring."""
        match self.node.body:
            case [ast.Expr(value=ast.Constant(value=str())), *rest]:
                return rest
        return self.node.body


def _by_id(names: Iterable[ast.Name]) -> dict[str, list[ast.Name]]:
    found: dict[str, list[ast.Name]] = {}
    for name in names:
        found.setdefault(name.id, []).append(name)
    return found


def line_of(node: ast.AST) -> int:
    return getattr(node, "lineno", 0)


def place_of(node: ast.AST) -> tuple[int, int]:
    """Return the line and the column, which also orders statements that share a line."""
    return line_of(node), getattr(node, "col_offset", 0)
