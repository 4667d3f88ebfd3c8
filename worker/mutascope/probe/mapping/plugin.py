"""The pytest plugin of a run that maps a test file."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from ..protocol import FileSummary, ProbeJob
from ..system import inside, os
from ..tracing.native_threads import NativeThreads
from ..tracing.observer import Observer
from ..tracing.subprocesses import SubprocessLog
from .left_state import LeftState


class FileMapper:
    def __init__(self, job: ProbeJob, observer: Observer) -> None:
        self._observer = observer
        self._slot, self._code = job["slot"], list(job["observe"])
        self._subprocesses = SubprocessLog(self._slot["folder"], self._slot["root"])
        self._threads = NativeThreads()
        self._files: list[str] = []
        #: The paths that collection has to pass through.
        self._wanted: set[str] = set()

    def watch_state(self) -> None:
        """What the first conftests have done so far is the same for every test file."""
        with self._observer.paused():
            self._state = LeftState(self._slot, self._observer)

    def begin(self, files: list[str], is_fork: bool) -> None:
        self._files = files
        if is_fork:
            self._subprocesses.begin()
        # Every conftest is loaded, as in the whole suite, since its hooks may apply to all tests.
        conftests = [path for path in self._code if os.path.basename(path) == "conftest.py"]
        for path in (*files, *conftests):
            parts = path.split("/")
            self._wanted.update(
                os.path.join(self._slot["root"], *parts[:end]) for end in range(len(parts) + 1)
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """Pass over the other files at once. Visiting hundreds of them takes longer than most tests."""
        path = str(collection_path)
        is_needed = (
            path in self._wanted or path.endswith("/__init__.py") or not inside(path, self._slot["root"])
        )
        return None if is_needed else True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, Any, None]:
        with self._observer.paused():
            self._state.end_collection(self._files)
        yield

    def summary(self) -> FileSummary:
        subprocesses = self._subprocesses.trace()
        return {
            "subprocesses": subprocesses,
            "has_native_threads": self._threads.have_run() or subprocesses["has_native_threads"],
            "leaves": self._state.end(self._files),
        }
