"""Notes third-party imports in a function or branch. Preloading one would hide a mutant that skips it."""

from __future__ import annotations

import linecache
from types import FrameType
from typing import Callable

from ..protocol import Lines, Trace
from ..system import PROBE_PACKAGE, inside, os
from .tracer import Marks

#: These libraries import parts of themselves wherever they need them, whatever the project has called before.
_SELF_IMPORTING = ("numpy", "scipy", "sympy", "torch")


class LateImports:
    def __init__(self, root: str) -> None:
        self._root = root
        self._places: set[tuple[str, int]] = set()
        self._earlier: list[Marks] = []

    def note(self, callers: list[FrameType], marks_so_far: Callable[[], list[Marks]]) -> None:
        """`callers` are the frames of an import that begins, innermost first."""
        frame = next((each for each in callers if inside(each.f_code.co_filename, self._root)), None)
        if not frame or not linecache.getline(frame.f_code.co_filename, frame.f_lineno)[:1].isspace():
            return
        machinery = ("importlib", "_frozen_importlib", PROBE_PACKAGE)
        importer = next(each for each in callers if each is frame or not _module(each).startswith(machinery))
        if importer is frame or _module(importer).partition(".")[0] not in _SELF_IMPORTING:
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


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
