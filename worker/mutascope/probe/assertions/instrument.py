"""Rewrites test code as it is imported, so that its comparisons pass through the watcher.

Nodes are marked before pytest rewrites assertions and replaced afterwards, to keep its failure messages.
"""

from __future__ import annotations

import ast
import builtins
import itertools
import re
import sys
import zlib
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, Callable

from ..compat import pytest_internals
from ..imports import Spec, find_elsewhere
from ..system import os
from .distances import Distance, distance, is_minus, word

#: The watcher is stored in `builtins` under this name. It is no identifier, so it cannot clash.
NAME = "@mutascope"

_COMPARING = re.compile(r"assert|close|almost|approx|equal|near|gradcheck|gradgradcheck", re.IGNORECASE)
_ORDERING = re.compile(r"less|greater", re.IGNORECASE)
_COMPILED = re.compile(r"compile|script|jit|optimize")
_OPERATORS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq"}


class Marker(ast.NodeVisitor):
    def __init__(self, tree: ast.Module, path: str) -> None:
        self.path, self.numbers = path, itertools.count()
        self._is_checking = False
        self._assigned: dict[str, ast.expr] = {}
        self._aliases: set[str] = set()
        self.visit(tree)

    def site(self, node: Any) -> str:
        return f"{self.path}:{node.lineno}:{next(self.numbers)}"

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        comparing = [each for each in node.names if _COMPARING.search(each.name)]
        self._aliases.update(each.asname for each in comparing if each.asname)

    def visit_FunctionDef(self, node: Any) -> None:
        decorators = (word(inner) for each in node.decorator_list for inner in ast.walk(each))
        if node.name not in ("forward", "backward") and not any(map(_COMPILED.fullmatch, decorators)):
            outer, self._assigned = self._assigned, dict(self._assigned)
            self.generic_visit(node)
            self._assigned = outer

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Assign(self, node: ast.Assign) -> None:
        self.generic_visit(node)
        source = node.value
        if isinstance(source, ast.Call) and word(source.func) in ("partial", "staticmethod") and source.args:
            source = source.args[0]
        for target in node.targets:
            if _COMPARING.search(word(source)) or word(source) in self._aliases:
                self._aliases.add(word(target))
            if isinstance(target, ast.Name):
                self._assigned[target.id] = node.value

    def visit_Assert(self, node: ast.Assert) -> None:
        self._visit_check(node.test)

    def _visit_check(self, node: ast.AST) -> None:
        outer, self._is_checking = self._is_checking, True
        self.visit(node)
        self._is_checking = outer

    def visit_Expr(self, node: ast.Expr) -> None:
        call: Any = node.value
        if isinstance(call, ast.Compare):
            return  # a bare `a < b` statement checks nothing
        self.visit(call)
        # A comparison function may come under any name, so the watcher identifies it at run time.
        is_bare = isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and len(call.args) > 1
        if is_bare or hasattr(call, "mark"):
            call.mark = (self.site(call), True, *getattr(call, "mark", ())[2:])

    def visit_Call(self, node: Any) -> None:
        name = word(node.func)
        is_comparing = bool(_COMPARING.search(name)) or name in self._aliases
        if (is_comparing or self._is_checking) and (node.args or node.keywords):
            is_ordering = _ORDERING.search(name) and len(node.args) > 1
            found = distance(node.args[0], node.args[1], self._assigned) if is_ordering else None
            node.mark = (self.site(node), False, *self._numbered(found))
        for child in ast.iter_child_nodes(node):
            self._visit_check(child) if name.startswith("assert") else self.visit(child)

    def visit_Compare(self, node: ast.Compare) -> None:
        self.generic_visit(node)
        kind, (*_, left, right) = type(node.ops[-1]), (node.left, *node.comparators)
        found = None if kind is ast.Eq else distance(left, right, self._assigned)
        if len(node.ops) == 2 and found is None and is_minus(left):  # -t < a - b < t
            found = Distance(0, True, minus=left)
        # Instrumenting `a < b < c` evaluates `c` even if `a < b` is false, so `c` must have no side effects.
        is_plain = len(node.ops) == 1 or (len(node.ops) == 2 and not any(map(_is_call, ast.walk(right))))
        is_wanted = self._is_checking or (found and found.is_difference)
        if kind in _OPERATORS and is_plain and is_wanted and type(node.ops[0]) in _OPERATORS:
            node.ops[-1] = _marked(kind, (self.site(node), _OPERATORS[kind], *self._numbered(found)))

    def _numbered(self, found: Distance | None) -> tuple[Any, ...]:
        """Replace the subtraction's node by a number, so that the distance can be a compiled constant."""
        if found and found.minus:
            if not hasattr(found.minus.op, "mark"):
                found.minus.op = _marked(ast.Sub, (next(self.numbers),))
            found = found._replace(minus=found.minus.op.mark[0])
        return tuple(found or ())


def _is_call(node: ast.AST) -> bool:
    return isinstance(node, (ast.Call, ast.NamedExpr, ast.Subscript))


def _marked(kind: type, mark: tuple[Any, ...]) -> Any:
    """Mark a copy of an operator node. pytest's rewriting builds new expressions but keeps operators."""
    operator = kind()
    operator.mark = mark
    return operator


class Instrumenter(ast.NodeTransformer):
    def __init__(self, marker: Marker) -> None:
        self._marker = marker

    def visit_Assign(self, node: Any) -> Any:
        is_pytests = word(node.targets[0]).startswith("@py_assert") and isinstance(node.value, ast.Call)
        if is_pytests and not hasattr(node.value, "mark") and (node.value.args or node.value.keywords):
            node.value.mark = self._marker.site(node), False
        return self.generic_visit(node)

    def visit_Call(self, node: Any) -> Any:
        self.generic_visit(node)
        if hasattr(node, "mark"):
            node.func = _through("function", node.mark, node.func, node.func)
            del node.mark  # pytest may put one node in the tree twice, and it must be wrapped only once
        return node

    def visit_Compare(self, node: Any) -> Any:
        self.generic_visit(node)
        mark = getattr(node.ops[-1], "mark", None)
        if mark and len(node.ops) == 2:
            operator = _OPERATORS[type(node.ops[0])]
            return _through("between", (operator, mark), node, node.left, *node.comparators)
        return _through("compare", mark, node, node.left, *node.comparators) if mark else node

    def visit_BinOp(self, node: Any) -> Any:
        self.generic_visit(node)
        mark = getattr(node.op, "mark", None)
        return _through("subtract", mark[0], node, node.left, node.right) if mark else node


def _through(method: str, mark: Any, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    watcher, constant = ast.Name(NAME, ast.Load()), ast.Constant(mark)
    function = ast.Attribute(watcher, method, ast.Load())
    call = ast.Call(function, [constant, *arguments], [])
    for node in (watcher, constant, function, call):
        ast.copy_location(node, place)
    return call


def install(root: str, paths: list[str], watcher: object) -> None:
    """Instrument the files at `paths` when they are imported, by pytest or by Python itself."""
    setattr(builtins, NAME, watcher)
    finder = _Finder(root, paths)
    sys.meta_path.insert(0, finder)  # pytest's own hook goes ahead of this, and loads test modules

    def instrument(tree: ast.Module, file: Any, rewrite: Callable[[], None]) -> None:
        path = finder.watched(file)
        try:
            marker = Marker(tree, path) if path else None
        except RecursionError:
            marker = None
        rewrite()
        if marker:
            Instrumenter(marker).visit(tree)

    pytest_internals.around_rewrite(instrument, f"instrumented-{zlib.crc32(ascii(paths).encode()):x}")


class _Finder:
    def __init__(self, root: str, paths: list[str]) -> None:
        self._root, self._paths = root, set(paths)
        modules = (path.removesuffix("/__init__.py") for path in paths)
        self._names = {os.path.basename(module).removesuffix(".py") for module in modules}

    def watched(self, file: str | None) -> str:
        path = os.path.relpath(os.path.realpath(file), self._root) if file else ""
        return path if path in self._paths else ""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Spec | None:
        spec = find_elsewhere(self, name, path, target) if name.rpartition(".")[2] in self._names else None
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and self.watched(spec.origin):
            spec.loader = _Loader(name, spec.origin, self.watched(spec.origin))
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, relative: str) -> None:
        super().__init__(name, file)
        self._relative = relative

    def get_code(self, fullname: str) -> CodeType:
        """Compile without the bytecode cache, because other processes must not load instrumented code."""
        tree = ast.parse(self.get_data(self.path), self.path)
        Instrumenter(Marker(tree, self._relative)).visit(tree)
        return compile(tree, self.path, "exec", dont_inherit=True)
