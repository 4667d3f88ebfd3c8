"""The pytest plugin of a run that maps a test file."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import Any

import pytest

from ..protocol import LASTING_SCOPES, FileSummary, Leftover, ProbeJob
from ..system import inside, os
from ..tracing.native_threads import NativeThreads
from ..tracing.observer import Observer
from ..tracing.subprocesses import SubprocessLog
from .left_state import LeftState


class FileMapper:
    #: Set by `watch_state`, before the collection.
    _state: LeftState

    def __init__(self, job: ProbeJob, observer: Observer) -> None:
        self._slot, self._code, self._observer = job["slot"], list(job["observe"]), observer
        self._subprocesses = SubprocessLog(self._slot["folder"], self._slot["root"])
        self._threads = NativeThreads()
        self._files: list[str] = []
        #: The paths that collection has to pass through.
        self._wanted: set[str] = set()
        self._has_begun_tests = False
        self._leftovers: list[Leftover] | None = None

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
        is_needed = path in self._wanted or path.endswith("/__init__.py")
        return None if is_needed or not inside(path, self._slot["root"]) else True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, Any, None]:
        self._state.end_collection(self._files)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        outcome = yield
        if fixturedef.scope in LASTING_SCOPES and outcome.excinfo is None:
            self._state.watch_fixture(fixturedef.argname, outcome.get_result())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        if not self._has_begun_tests:
            self._has_begun_tests = True
            self._state.begin_tests()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any, nextitem: Any) -> None:
        """Look at the state once the file is torn down, but not yet the fixtures that outlive it."""
        if nextitem is None:
            with contextlib.suppress(AssertionError):  # nothing was set up, as when all tests are skipped
                (item.getparent(pytest.Package) or item.session).addfinalizer(self._take_leftovers)

    def _take_leftovers(self) -> list[Leftover]:
        if self._leftovers is None:
            self._leftovers = self._state.leftovers()
        return self._leftovers

    def summary(self) -> FileSummary:
        subprocesses = self._subprocesses.trace()
        return {
            "subprocesses": subprocesses,
            "has_native_threads": self._threads.have_run() or subprocesses["has_native_threads"],
            "leftovers": self._take_leftovers(),
        }
