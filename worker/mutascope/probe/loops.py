"""Stops a loop that turns far more often than any line did without the mutant, and is getting nowhere.

Nothing is counted until a test is overdue, so the others pay only for a timer.
"""

from __future__ import annotations

import ast
import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from time import process_time
from types import FrameType
from typing import Any

from .channel import Channel
from .headway import Look
from .isolation import inside

#: A loop is endless after this many times the baseline's hits, and this many more.
_FACTOR, _LEAST_TURNS = 100, 10_000
#: Processor seconds until counting starts, on top of `_SLOWDOWN` times the test's own.
_START, _SLOWDOWN = 0.05, 4
#: Counting slows the test, so it ends after this many times the patience.
_WINDOW = 5
_PAUSE = 0.05
_UNENDING = {"count", "cycle", "repeat"}
#: A loop that waits for a moment comes to its end, however fast it turns.
_CLOCKS = {"time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "now", "utcnow", "sleep"}


class _Loop:
    """One loop in one frame."""

    def __init__(self, node: ast.While | ast.For, limit: int) -> None:
        self.turns = 0
        self._node, self._limit = node, limit
        self._look: Look | None = None
        self._has_advanced = False

    def is_endless(self, frame: FrameType) -> bool:
        """Called for each turn."""
        self.turns += 1
        if self._has_advanced or self.turns % (self._limit // 2):
            return False
        before, self._look = self._look, Look(self._node, frame)
        self._has_advanced = before is not None and self._look.is_ahead_of(before)
        return before is not None and not self._has_advanced


class Guard:
    def __init__(self, channel: Channel, root: str) -> None:
        self._channel, self._root = channel, root
        self._loops: dict[str, dict[int, ast.While | ast.For]] = {}
        self._limit, self._began, self._patience = 0, 0.0, 0.0

    @contextlib.contextmanager
    def watching(self, hits: int, seconds: float, patience: float) -> Iterator[None]:
        """Around a test that took `seconds` without a mutant, and ran no line more often than `hits`.

        No loop is called endless before the test has computed for `patience` more seconds.
        """
        if signal.getsignal(signal.SIGVTALRM) is not signal.SIG_DFL:
            yield
            return
        self._limit, self._began = _FACTOR * hits + _LEAST_TURNS, process_time() + _SLOWDOWN * seconds
        self._patience = patience
        signal.signal(signal.SIGVTALRM, self._overdue)
        signal.setitimer(signal.ITIMER_VIRTUAL, _START + _SLOWDOWN * seconds, _PAUSE)
        try:
            yield
        finally:
            self._stop()
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)

    def _stop(self) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if sys.gettrace() == self._on_call:
            sys.settrace(None)
        self._loops = {}

    def _overdue(self, _: int, frame: FrameType | None) -> None:
        is_over = process_time() - self._began > _WINDOW * self._patience
        if is_over or sys.gettrace() not in (None, self._on_call):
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
            if loop and loop.is_endless(frame) and process_time() - self._began > self._patience:
                place = f"{os.path.relpath(file, self._root)}:{frame.f_lineno}"
                self._channel.send("endless", place=place, turns=loop.turns)
                os._exit(0)
            return on_line

        if loops:
            frame.f_trace = on_line
            sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, *_: Any) -> None:
        """A frame's own tracer is called only while some tracer is set."""
        if not _CLOCKS.isdisjoint(frame.f_code.co_names):
            self._stop()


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
        and not any(map(_depends_on_others, ast.walk(node)))
    }


def _depends_on_others(node: ast.AST) -> bool:
    return isinstance(node, (ast.Yield, ast.YieldFrom, ast.Await)) or _called(node) in _CLOCKS


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))
