"""The functions that instrumented code calls. Each passes its value through unchanged."""

from __future__ import annotations

import builtins
import contextlib
import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from ..system import open, os

#: Instrumented code finds the hooks in `builtins` under this name.
NAME = "__mutascope__"


def marks_folder(slot_folder: str) -> str:
    """Where other processes leave a file for each site that they run. It exists only while following."""
    return os.path.join(slot_folder, "tmp", "cache", "sites")


class Hooks:
    """As it is, this serves the processes that a test starts, and only notes that a site has run there."""

    def __init__(self, slot_folder: str) -> None:
        self.marks = marks_folder(slot_folder)
        self._marked: set[int] = set()

    def install(self) -> None:
        setattr(builtins, NAME, self)

    def value(self, site: int, value: Any) -> Any:
        self.observe(site, value, sys._getframe(1))
        return value

    def truth(self, site: int, value: Any) -> bool:
        """For a condition, where only the truth of the value counts."""
        truth = bool(value)
        self.observe(site, truth, sys._getframe(1))
        return truth

    def each(self, site: int, values: Iterable[Any]) -> Iterator[Any]:
        """For what a loop iterates over, which can be looked at only as the loop consumes it."""
        for value in values:
            self.observe(site, value, sys._getframe(1))
            yield value
        self.observe(site, StopIteration, sys._getframe(1))

    def after(self, site: int) -> None:
        """For a statement, which has only effects."""
        self.observe(site, None, sys._getframe(1))

    def observe(self, site: int, value: Any, frame: FrameType) -> None:
        if site not in self._marked:
            self._marked.add(site)
            with contextlib.suppress(OSError), open(os.path.join(self.marks, str(site)), "wb"):
                pass
