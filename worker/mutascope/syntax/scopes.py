"""Finds the imports, bindings and scopes of a file, and looks names up in them by Python's rules.

`Import`, `Binding` and `Scope` hold for any kind of tree. `CodeScope` reads them from an `ast` tree, and
`mutate.names` from a libcst tree.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeVar

from mutascope.syntax.queries import DefinitionNode, FunctionNode, line_of, place_of

N = TypeVar("N", bound=ast.AST)
#: The types of the nodes that bind a name, and of those that are assigned to one.
SiteT = TypeVar("SiteT")
ValueT = TypeVar("ValueT")
_WITHOUT_CHILDREN = frozenset({ast.Name, ast.Constant, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef})


class Import(NamedTuple):
    """One item of `from module import name as alias`. The name is empty for `import module as alias`."""

    module: str
    name: str
    alias: str | None
    #: The number of dots before the module of a relative import.
    level: int

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def bound(self) -> str:
        """The name that the import binds, or `*`."""
        return self.alias or self.name or self.package

    @property
    def target(self) -> str:
        """The dotted name that `bound` refers to, not counting `level`. For `*`, that is the module."""
        if self.name:
            return self.module if self.name == "*" else f"{self.module}.{self.name}"
        return self.module if self.alias else self.package


def import_of(statement: ast.AST, alias: ast.alias) -> Import:
    if isinstance(statement, ast.ImportFrom):
        return Import(statement.module or "", alias.name, alias.asname, statement.level)
    return Import(alias.name, "", alias.asname, 0)


class Binding(NamedTuple, Generic[SiteT, ValueT]):
    #: Where the name is bound: a parameter, definition, assignment, loop or import.
    site: SiteT
    #: The expression that is assigned to the name, if there is one.
    value: ValueT | None = None
    imported: Import | None = None


class Scope(Generic[SiteT, ValueT]):
    def __init__(self, parent: Self | None, is_class: bool) -> None:
        self.parent, self.is_class = parent, is_class
        around = (parent, *parent.outer) if parent else ()
        #: The scopes around this one whose names it can see, the nearest first. A class's names are not seen.
        self.outer: list[Self] = [each for each in around if not each.is_class]

    @cached_property
    def bindings(self) -> dict[str, list[Binding[SiteT, ValueT]]]:
        """Each name's bindings in source order. Star imports are listed under `*`."""
        return defaultdict(list)

    def holder(self, name: str) -> Self | None:
        """Returns the scope that defines `name` as seen from here."""
        for scope in (self, *self.outer):
            if name in scope.bindings:
                return scope
        return None


CodeBinding = Binding[ast.AST, ast.expr]


@dataclass(frozen=True, eq=False)
class FileLines:
    path: str
    lines: list[str]

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""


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


class CodeScope(Scope[ast.AST, ast.expr]):
    """A module, class or function of an `ast` tree. Its lambdas and comprehensions count as part of it."""

    def __init__(self, file: FileLines, node: ast.Module | DefinitionNode, parent: Self | None) -> None:
        super().__init__(parent, isinstance(node, ast.ClassDef))
        self.file, self.node = file, node
        self.name: str = getattr(node, "name", "")
        self.line: int = getattr(node, "lineno", 1)
        self.decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        self.is_function = isinstance(node, FunctionNode)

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
    def children(self) -> dict[ast.AST, "CodeScope"]:
        """The scope of each function and class that is defined here, by its node, in source order."""
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        nodes: list[Any] = [node for kind in kinds for node in self.body.all(kind)]
        return {node: CodeScope(self.file, node, self) for node in sorted(nodes, key=line_of)}

    @cached_property
    def definitions(self) -> list["CodeScope"]:
        return list(self.children.values())

    @cached_property
    def parameters(self) -> list[ast.arg]:
        if not isinstance(self.node, FunctionNode):
            return []
        given = self.node.args
        starred = filter(None, (given.vararg, given.kwarg))
        return [*given.posonlyargs, *given.args, *given.kwonlyargs, *starred]

    @cached_property
    def bindings(self) -> dict[str, list[CodeBinding]]:
        found: dict[str, list[CodeBinding]] = defaultdict(list)
        for argument in (*self.parameters, *self.body.all(ast.arg)):
            found[argument.arg].append(Binding(argument))
        for name in self.body.all(ast.Name):
            if not isinstance(name.ctx, ast.Load):
                found[name.id].append(Binding(name, self._assigned(name)))
        for alias in self.body.all(ast.alias):
            imported = import_of(self.body.parents[alias], alias)
            found[imported.bound].append(Binding(alias, None, imported))
        for child in self.definitions:
            found[child.name].append(Binding(child.node))
        for bindings in found.values():
            bindings.sort(key=lambda binding: place_of(binding.site))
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
    def uses(self) -> set[str]:
        """The names that the body reads."""
        return {name.id for name in self.body.all(ast.Name) if isinstance(name.ctx, ast.Load)}

    @cached_property
    def use_lines(self) -> dict[str, list[int]]:
        """The lines that read each name, in the body or in the headers of the definitions in it."""
        found = defaultdict(list)
        for piece in (self.body, *(each.header for each in self.definitions)):
            for name in piece.all(ast.Name):
                if isinstance(name.ctx, ast.Load):
                    found[name.id].append(name.lineno)
        return found

    @cached_property
    def owner(self) -> "CodeScope | None":
        """The nearest class around this scope."""
        return self.parent.owner if self.parent and not self.parent.is_class else self.parent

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


def module_scope(path: str, tree: ast.Module) -> CodeScope:
    return CodeScope(FileLines(path, []), tree, None)


def scopes_in(scope: CodeScope) -> Iterator[CodeScope]:
    yield scope
    for inner in scope.definitions:
        yield from scopes_in(inner)
