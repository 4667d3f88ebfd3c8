"""Whether a loop is getting anywhere, from two looks at its frame. None of the project's code is run."""

from __future__ import annotations

import ast
import math
import operator
from collections import deque
from collections.abc import Iterator
from types import FrameType
from typing import Any

_SIZED = (list, dict, set, tuple, str, bytes, deque)
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Look:
    def __init__(self, loop: ast.While | ast.For, frame: FrameType) -> None:
        own = dict(frame.f_locals)
        space = {**frame.f_globals, **own}
        self._sides = [(_number(one, space), _number(other, space)) for one, other in _exits(loop)]
        named = {node.id for node in ast.walk(loop) if isinstance(node, ast.Name)}
        values = {name: space[name] for name in named & space.keys()}
        for name, value in list(values.items()):
            values.update((f"{name}.{key}", each) for key, each in _attributes(value).items())
        self._values = {name: (value, _reading(value)) for name, value in values.items()}

    def is_ahead_of(self, before: Look) -> bool:
        for now, then in zip(self._sides, before._sides):
            if abs(now[0] - now[1]) < abs(then[0] - then[1]):
                return True
            # Against a bound that cannot be told, a move either way may be progress.
            if any(map(math.isnan, now)) and any(abs(one - other) > 0 for one, other in zip(now, then)):
                return True
        # Where a condition cannot be told, anything but a growing count may be.
        is_opaque = not self._sides or any(math.isnan(side) for sides in self._sides for side in sides)
        shared = self._values.keys() & before._values.keys()
        return is_opaque and any(_has_moved(self._values[name], before._values[name]) for name in shared)


def _exits(loop: ast.While | ast.For) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The two sides of each comparison that can end the loop."""
    tests = [node.test for node in ast.walk(loop) if isinstance(node, ast.If) and _leaves(node)]
    tests += [loop.test] if isinstance(loop, ast.While) else []
    for test in tests:
        if isinstance(test, ast.BoolOp):
            tests += test.values
        elif isinstance(test, ast.UnaryOp):
            tests.append(test.operand)
        elif isinstance(test, ast.Compare):
            yield from zip((test.left, *test.comparators), test.comparators)
        elif not isinstance(test, ast.Constant):
            yield test, ast.Constant(0)


def _leaves(node: ast.If) -> bool:
    return any(isinstance(each, (ast.Break, ast.Return, ast.Raise)) for each in (*node.body, *node.orelse))


def _number(node: ast.expr, space: dict[str, Any]) -> float:
    """NaN if it cannot be told."""
    try:
        if isinstance(node, ast.BinOp):
            return float(_ARITHMETIC[type(node.op)](_number(node.left, space), _number(node.right, space)))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("abs", "len"):
            return abs(_number(node.args[0], space))
        found = _lookup(node, space)
        return float(
            len(found) if type(found) in _SIZED else found if isinstance(found, (int, float)) else "nan"
        )
    except Exception:
        return math.nan


def _lookup(node: ast.expr, space: dict[str, Any]) -> Any:
    if isinstance(node, ast.Attribute):
        return _attributes(_lookup(node.value, space))[node.attr]
    return space[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)


def _attributes(thing: Any) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(thing, "__dict__"))
    except Exception:
        return {}


def _reading(value: Any) -> Any:
    """What can change in an object that stays the same one."""
    if type(value) in _SIZED:
        return len(value)
    if type(value).__module__ not in ("torch", "torch.nn.parameter", "numpy"):
        return None
    try:
        return value._version if hasattr(value, "_version") else value.flat[:1000].tobytes()
    except Exception:
        return None


def _has_moved(now: tuple[Any, Any], then: tuple[Any, Any]) -> bool:
    (new, reading), (old, earlier) = now, then
    if type(new) is not type(old):
        return True
    if isinstance(new, float):
        return bool(abs(new - old) > 0)
    if isinstance(new, int):
        return bool(abs(new) < abs(old))
    return bool(reading < earlier) if type(new) in _SIZED else new is not old or reading != earlier
