"""Notices threads that have run Python without the tracer, as those do that native code starts."""

from __future__ import annotations

import sys
from typing import Any

from ..compat import cpython


class NativeThreads:
    def __init__(self, is_new_process: bool = False) -> None:
        """In a new process, counting begins at its start. That delays the import of ctypes until its end."""
        self._at_start = 1 if is_new_process else cpython.count_thread_states()
        #: One item for each thread that has installed the tracer. A counter would need a lock.
        self._traced: list[None] = []
        sys.addaudithook(self._audit)

    def have_run(self) -> bool:
        """Call this only once."""
        return cpython.count_thread_states() - 1 > self._at_start + len(self._traced)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "sys.settrace" and cpython.audited_module() == "threading":
            self._traced.append(None)
