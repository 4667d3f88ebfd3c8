"""Notes third-party imports in a function or branch. Preloading one would hide a mutant that skips it."""

from __future__ import annotations

import linecache
from types import FrameType
from typing import Callable

from ..protocol import Lines, Trace
from ..system import inside, os
from .tracer import Marks


class LateImports:
    def __init__(self, root: str) -> None:
        self._root = root
        self._places: set[tuple[str, int]] = set()
        self._earlier: list[Marks] = []

    def note(self, callers: list[FrameType], marks_so_far: Callable[[], list[Marks]]) -> None:
        """`callers` are the frames of an import that begins, innermost first."""
        frame = next((each for each in callers if inside(each.f_code.co_filename, self._root)), None)
        if frame and linecache.getline(frame.f_code.co_filename, frame.f_lineno)[:1].isspace():
            self._places.add((os.path.relpath(frame.f_code.co_filename, self._root), frame.f_lineno))
            self._earlier = marks_so_far()

    def take(self, lines: Lines) -> Trace:
        """What was noted since the last call. `lines` are all that have run in that time."""
        places, self._places = self._places, set()
        if not places:
            return {}
        later = {
            path: sorted(set(own).difference(*(marks["lines"].get(path, ()) for marks in self._earlier)))
            for path, own in lines.items()
        }
        return {"late_imports": sorted(places), "lines_after_imports": later}
