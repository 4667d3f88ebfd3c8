"""Rewrites test code so that its comparisons pass through the watcher.

Nodes are marked before pytest rewrites the assertions and tapped after it, so failures read as always.
"""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator
from typing import Any

#: The watcher's name among the builtins. No source can spell it.
NAME = "@mutascope"
#: What one side of `<` is: the distance between two values, or the size of one.
DISTANCE, SIZE = "distance", "size"

_COMPARING = re.compile(r"assert|close|almost|approx|equal|near|gradcheck|gradgradcheck", re.IGNORECASE)
_ORDERING = re.compile(r"less|greater", re.IGNORECASE)
_MAGNITUDES = {"abs", "fabs", "absolute", "norm", "vector_norm", "matrix_norm", "square", "pow", "hypot"}
_DISTANCES = re.compile(r"(^|_)(err(or)?|diff(erence)?|delta|dist(ance)?|resid(ual)?|r?mse|mae|l1)s?(_|$)")
_COMPILED = re.compile(r"compile|script|jit|optimize")
_OPERATORS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def _word(node: ast.AST) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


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
        self._aliases.update(
            each.asname for each in node.names if each.asname and _COMPARING.search(each.name)
        )

    def visit_FunctionDef(self, node: Any) -> None:
        decorators = (_word(inner) for each in node.decorator_list for inner in ast.walk(each))
        if node.name not in ("forward", "backward") and not any(map(_COMPILED.fullmatch, decorators)):
            outer, self._assigned = self._assigned, dict(self._assigned)
            self.generic_visit(node)
            self._assigned = outer

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Assign(self, node: ast.Assign) -> None:
        self.generic_visit(node)
        source = node.value
        if isinstance(source, ast.Call) and _word(source.func) in ("partial", "staticmethod") and source.args:
            source = source.args[0]
        for target in node.targets:
            if _COMPARING.search(_word(source)) or _word(source) in self._aliases:
                self._aliases.add(_word(target))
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
            return  # its result is dropped
        self.visit(call)
        # A comparer may come under any name from a fixture or another module. The watcher will tell.
        is_bare = isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and len(call.args) > 1
        if is_bare or hasattr(call, "tap"):
            call.tap = (self.site(call), True, *getattr(call, "tap", ())[2:])

    def visit_Call(self, node: Any) -> None:
        name = _word(node.func)
        is_comparing = bool(_COMPARING.search(name)) or name in self._aliases
        if (is_comparing or self._is_checking) and (node.args or node.keywords):
            is_ordering = _ORDERING.search(name) and len(node.args) > 1
            node.tap = (self.site(node), False, *(self._measured(*node.args[:2]) if is_ordering else ()))
        for child in ast.iter_child_nodes(node):
            self._visit_check(child) if name.startswith("assert") else self.visit(child)

    def visit_Compare(self, node: ast.Compare) -> None:
        self.generic_visit(node)
        kind = type(node.ops[0])
        if len(node.ops) == 1 and kind in _OPERATORS:
            measured = () if kind is ast.Eq else self._measured(node.left, node.comparators[0])
            if self._is_checking or DISTANCE in measured:
                node.ops = [_marked(kind, (self.site(node), _OPERATORS[kind], *measured))]

    def _measured(self, left: ast.expr, right: ast.expr) -> tuple[Any, ...]:
        """Which side is held to a tolerance, what it measures, and the number of its subtraction."""
        for side, expression in enumerate((left, right)):
            nodes = list(self._expanded(expression, set()))
            has_magnitude = any(
                _word(getattr(node, "func", None) or node) in _MAGNITUDES
                or isinstance(getattr(node, "op", None), ast.Pow)
                for node in nodes
            )
            minus = next((node for node in nodes if isinstance(getattr(node, "op", None), ast.Sub)), None)
            if has_magnitude and minus:
                if not hasattr(minus.op, "tap"):
                    minus.op = _marked(ast.Sub, (next(self.numbers),))
                return side, DISTANCE, *minus.op.tap
            named = (_word(node).lower() for node in ast.walk(expression))
            if any(map(_DISTANCES.search, named)):
                return side, DISTANCE
            if has_magnitude:
                return side, SIZE
        return ()

    def _expanded(self, expression: ast.expr, followed: set[str]) -> Iterator[Any]:
        """Its nodes, then those of the plain arithmetic that its variables stand for."""
        names = []
        for node in ast.walk(expression):
            yield node
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
                return
            names += [node.id] if isinstance(node, ast.Name) else []
        for name in names:
            if name in self._assigned and name not in followed and len(followed) < 4:
                followed.add(name)
                if _is_reduction(self._assigned[name]):
                    yield from self._expanded(self._assigned[name], followed)


def _is_reduction(node: ast.expr) -> bool:
    """Not the result of some model, which merely took a difference as its input."""
    calls = (_word(inner.func) for inner in _outside_subtraction(node) if isinstance(inner, ast.Call))
    plain = {"max", "amax", "mean", "sum", "item", "float", "sqrt", "detach", "cpu", "numpy", "median"}
    return all(name in _MAGNITUDES or name in plain for name in calls)


def _outside_subtraction(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(getattr(node, "op", None), ast.Sub):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _outside_subtraction(child)


def _marked(kind: type, tap: tuple[Any, ...]) -> Any:
    """The parser shares its operator nodes. pytest builds new expressions, but keeps their operators."""
    operator = kind()
    operator.tap = tap
    return operator


class Tapper(ast.NodeTransformer):
    def __init__(self, marker: Marker) -> None:
        self._marker = marker

    def visit_Assign(self, node: Any) -> Any:
        is_pytests = _word(node.targets[0]).startswith("@py_assert") and isinstance(node.value, ast.Call)
        if is_pytests and not hasattr(node.value, "tap") and (node.value.args or node.value.keywords):
            node.value.tap = self._marker.site(node), False
        return self.generic_visit(node)

    def visit_Call(self, node: Any) -> Any:
        self.generic_visit(node)
        if hasattr(node, "tap"):
            node.func = _through("function", node.tap, node.func, node.func)
            del node.tap  # pytest may use one node twice
        return node

    def visit_Compare(self, node: Any) -> Any:
        self.generic_visit(node)
        tap = getattr(node.ops[0], "tap", None)
        return _through("compare", tap, node, node.left, *node.comparators) if tap else node

    def visit_BinOp(self, node: Any) -> Any:
        self.generic_visit(node)
        tap = getattr(node.op, "tap", None)
        return _through("subtract", tap[0], node, node.left, node.right) if tap else node


def _through(method: str, tap: Any, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    watcher, constant = ast.Name(NAME, ast.Load()), ast.Constant(tap)
    function = ast.Attribute(watcher, method, ast.Load())
    call = ast.Call(function, [constant, *arguments], [])
    for node in (watcher, constant, function, call):
        ast.copy_location(node, place)
    return call
