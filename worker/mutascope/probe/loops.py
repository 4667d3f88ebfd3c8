"""Stops a loop that turns far more often than any line did without the mutant, and is getting nowhere.

Nothing is counted until a test is overdue, so the others pay only for a timer.
"""

from __future__ import annotations

import ast
import contextlib
import math
import os
import signal
import sys
from collections.abc import Iterator
from time import process_time
from types import FrameType
from typing import Any

from .channel import Channel
from .isolation import inside

#: A loop is endless after this many times the baseline's hits, and this many more.
_FACTOR, _LEAST_TURNS = 100, 10_000
#: Processor seconds, each on top of `_SLOWDOWN` times the test's own: until counting starts, until a loop
#: may be called endless, and until counting ends, since it slows the test.
_START, _LEAST, _END, _SLOWDOWN = 0.05, 0.4, 2.0, 4
_PAUSE = 0.05
_UNENDING = {"count", "cycle", "repeat"}
#: A loop that waits for a moment comes to its end, however fast it turns.
_CLOCKS = {"time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "now", "utcnow", "sleep"}


class _Loop:
    """One loop in one frame."""

    def __init__(self, node: ast.While | ast.For, limit: int) -> None:
        self.turns = 0
        self._node, self._limit = node, limit
        self._gaps: list[float] = []

    def is_endless(self, frame: FrameType) -> bool:
        """Called for each turn."""
        self.turns += 1
        if self.turns % (self._limit // 2):
            return False
        before, self._gaps = self._gaps, _gaps(self._node, frame)
        return self.turns >= self._limit - 1 and not any(map(float.__lt__, self._gaps, before))


class Guard:
    def __init__(self, channel: Channel, root: str) -> None:
        self._channel, self._root = channel, root
        self._loops: dict[str, dict[int, ast.While | ast.For]] = {}
        self._limit, self._began = 0, 0.0
        self._is_counting = False

    @contextlib.contextmanager
    def watching(self, hits: int, seconds: float) -> Iterator[None]:
        """Around a test that took so long without a mutant, and ran no line more often."""
        if signal.getsignal(signal.SIGVTALRM) is not signal.SIG_DFL:
            yield
            return
        self._limit, self._began = _FACTOR * hits + _LEAST_TURNS, process_time() + _SLOWDOWN * seconds
        signal.signal(signal.SIGVTALRM, self._overdue)
        signal.setitimer(signal.ITIMER_VIRTUAL, _START + _SLOWDOWN * seconds, _PAUSE)
        try:
            yield
        finally:
            self._stop()
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)

    def _stop(self) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if self._is_counting and sys.gettrace() is _no_new_frames:
            sys.settrace(None)
        self._is_counting, self._loops = False, {}

    def _overdue(self, _: int, frame: FrameType | None) -> None:
        if process_time() - self._began > _END or sys.gettrace() not in (None, _no_new_frames):
            self._stop()
            return
        while frame:
            if frame.f_trace is None and inside(frame.f_code.co_filename, self._root):
                self._count_in(frame)
            frame = frame.f_back

    def _count_in(self, frame: FrameType) -> None:
        file, line = frame.f_code.co_filename, frame.f_lineno or 0
        if file not in self._loops:
            self._loops[file] = _open_loops(file)
        loops = {
            first: _Loop(node, self._limit)
            for first, node in self._loops[file].items()
            if first <= line <= (node.end_lineno or first)
        }

        def on_line(frame: FrameType, event: str, _: Any) -> Any:
            loop = loops.get(frame.f_lineno) if event == "line" else None
            if loop and loop.is_endless(frame) and process_time() - self._began > _LEAST:
                place = f"{os.path.relpath(file, self._root)}:{frame.f_lineno}"
                self._channel.send("endless", place=place, turns=loop.turns)
                os._exit(0)
            return on_line

        if loops:
            frame.f_trace, self._is_counting = on_line, True
            sys.settrace(_no_new_frames)


def _no_new_frames(*_: Any) -> None:
    """A frame's own tracer is called only while some tracer is set."""


def _open_loops(file: str) -> dict[int, ast.While | ast.For]:
    """By their first line, those that nothing but their own doing ends."""
    try:
        with open(file, "rb") as opened:
            nodes = list(ast.walk(ast.parse(opened.read())))
    except Exception:  # the project's filters may turn a warning into an error
        return {}
    loops = (node for node in nodes if isinstance(node, (ast.While, ast.For)))
    return {
        node.lineno: node
        for node in loops
        if (isinstance(node, ast.While) or _called(node.iter) in _UNENDING)
        and _CLOCKS.isdisjoint(map(_called, ast.walk(node)))
    }


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def _gaps(loop: ast.While | ast.For, frame: FrameType) -> list[float]:
    """Between the sides of each comparison that can end the loop. While one shrinks, there is progress."""
    exits = [node.test for node in ast.walk(loop) if isinstance(node, ast.If) and _leaves(node)]
    tests = [loop.test, *exits] if isinstance(loop, ast.While) else exits
    pairs = [(test, ast.Constant(0)) for test in tests]
    for node in (node for test in tests for node in ast.walk(test) if isinstance(node, ast.Compare)):
        pairs += zip((node.left, *node.comparators), node.comparators)  # type: ignore[arg-type]
    space = {**frame.f_globals, **frame.f_locals}
    gaps = []
    for pair in pairs:
        one, other = (_number(side, space) for side in pair)
        known = other if math.isnan(one) else one
        # Against a bound that cannot be told, a move either way may be progress.
        gaps += [known, -known] if math.isnan(one) or math.isnan(other) else [abs(one - other)] * 2
    return gaps


def _leaves(node: ast.If) -> bool:
    return any(isinstance(each, (ast.Break, ast.Return, ast.Raise)) for each in (*node.body, *node.orelse))


def _number(node: ast.expr, space: dict[str, Any]) -> float:
    """NaN unless it can be told without running any of the project's code."""
    try:
        return float(_value(node, space))
    except Exception:
        return math.nan


def _value(node: ast.expr, space: dict[str, Any]) -> Any:
    found = _lookup(node.args[0] if isinstance(node, ast.Call) and _called(node) == "len" else node, space)
    if type(found) in (list, dict, set, tuple, str) or type(found).__name__ == "deque":
        return len(found)
    is_scalar = type(found).__module__ in ("torch", "numpy") and getattr(found, "ndim", None) == 0
    return found.item() if is_scalar else found if isinstance(found, (int, float)) else None


def _lookup(node: ast.expr, space: dict[str, Any]) -> Any:
    if isinstance(node, ast.Attribute):
        return object.__getattribute__(_lookup(node.value, space), "__dict__")[node.attr]
    return space[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)
