"""Notices the files that Python code leaves changed."""

from __future__ import annotations

import sys
from typing import Any

from .. import writes
from ..protocol import SlotSetup
from ..system import inside, os


class WrittenFiles:
    def __init__(self, slot: SlotSetup) -> None:
        self._private = [os.path.join(slot["temp"], name) for name in ("pytest", "cache")]
        self._private += [slot["values"], slot["lock"]]  # the probe's own files
        self._before: dict[str, tuple[int, int] | None] = {}
        sys.addaudithook(self._audit)

    def take(self) -> list[str]:
        """The paths that have changed since the last call."""
        before, self._before = self._before, {}
        return [path for path, was in before.items() if _signature(path) != was]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in writes.EVENTS:
            for path in writes.written_paths(event, arguments):
                if not any(inside(path, folder) for folder in self._private):
                    self._before.setdefault(path, _signature(path))
        elif event in ("tempfile.mkstemp", "tempfile.mkdtemp"):  # randomly named, so no later test reads it
            self._private.append(os.path.abspath(os.fsdecode(arguments[0])))


def _signature(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size
