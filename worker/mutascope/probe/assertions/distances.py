"""Recognises a hand-written tolerance, such as `(a - b).abs().max() < t`, in source."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_MAGNITUDES = {"abs", "fabs", "absolute", "norm", "vector_norm", "matrix_norm", "square", "pow", "hypot"}
_REDUCTIONS = {"max", "amax", "mean", "sum", "item", "float", "sqrt", "detach", "cpu", "numpy", "median"}
_NAMED = re.compile(r"(^|_)(err(or)?|diff(erence)?|delta|dist(ance)?|resid(ual)?|r?mse|mae|l1)s?(_|$)")
_FOLLOWED = 4


class Distance(NamedTuple):
    #: 0 if the distance is the left side of the comparison, and 1 if it is the right.
    side: int
    #: False for `abs(x) < t` with no subtraction, where `t` may be a tolerance or just a bound.
    is_difference: bool
    is_squared: bool = False
    is_summed: bool = False
    #: The AST node of `a - b`. At run time it is the number under which the watcher stores `a` and `b`.
    minus: Any = None


def word(node: ast.AST) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def is_minus(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)


def distance(left: ast.expr, right: ast.expr, assigned: Mapping[str, ast.expr]) -> Distance | None:
    for side, expression in enumerate((left, right)):
        nodes = list(_expanded(expression, assigned, set()))
        words = {"pow" if isinstance(getattr(node, "op", None), ast.Pow) else word(node) for node in nodes}
        has_magnitude, minus = not words.isdisjoint(_MAGNITUDES), next(filter(is_minus, nodes), None)
        if has_magnitude and minus:
            is_squared = not words.isdisjoint(("pow", "square")) and "sqrt" not in words
            return Distance(side, True, is_squared, not words.isdisjoint(("sum", "norm")), minus)
        is_named = any(_NAMED.search(word(node).lower()) for node in ast.walk(expression))
        if is_named or has_magnitude:
            return Distance(side, is_named)
    return None


def _expanded(
    expression: ast.expr, assigned: Mapping[str, ast.expr], followed: set[str]
) -> Iterator[ast.AST]:
    """Yield the nodes down to a subtraction, following variables such as `d` in `d = (a - b).abs()`."""
    nodes = list(_down_to_minus(expression))
    yield from nodes
    for name in (node.id for node in nodes if isinstance(node, ast.Name) and node.id in assigned):
        # Follow only calls such as `abs` and `max`: `model(a - b).abs()` is not a distance.
        calls = {word(node.func) for node in _down_to_minus(assigned[name]) if isinstance(node, ast.Call)}
        if name not in followed and len(followed) < _FOLLOWED and calls <= _MAGNITUDES | _REDUCTIONS:
            followed.add(name)
            yield from _expanded(assigned[name], assigned, followed)


def _down_to_minus(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in () if is_minus(node) else ast.iter_child_nodes(node):
        yield from _down_to_minus(child)
