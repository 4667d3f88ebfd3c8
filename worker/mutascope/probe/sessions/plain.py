"""pytest as the user would run it: its own loop, no tracer, and the interpreter's real exit.

This is the slowest way to run tests, and the reference that the faster ways must agree with.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Generator
from typing import Any

import pytest

from .. import imports
from ..channel import Channel
from ..markers import take_marks
from ..plugins import options
from ..plugins.files import FileFilter
from ..plugins.keys import KeyAssigner
from ..plugins.results import CollectionReporter, result_of
from ..protocol import ProbeJob, SuiteFacts
from ..randomness import Randomness
from ..system import os


def run_plain(channel: Channel, job: ProbeJob) -> None:
    suite = options.read_suite(job)
    keys = KeyAssigner(job["slot"]["root"], suite["order"], suite["aside"])
    reporter = _PlainReporter(channel, job, suite, keys)
    code = options.run_main(job, [reporter.files, keys, CollectionReporter(channel, job), reporter])
    channel.send({"event": "finished", "code": code})
    if reporter.ends_session:
        sys.exit(code)


class _PlainReporter:
    """A pytest plugin. It only listens, so that any other plugin may run the tests in its own way."""

    def __init__(self, channel: Channel, job: ProbeJob, suite: SuiteFacts, keys: KeyAssigner) -> None:
        self._channel, self._job, self._suite, self._keys = channel, job, suite, keys
        self.files = FileFilter(job["slot"]["root"], suite)
        self._items: dict[str, Any] = {}
        self._keys_by_id: dict[str, str] = {}
        self._reports: dict[str, list[Any]] = defaultdict(list)
        self._is_whole, self._has_failure = True, False
        # Seeding patches `random`, which may be why a suite fails under the probe, so it can be left out.
        self._randomness = Randomness(job["seed"], job["slot"]["root"]) if suite["seeds_plain_runs"] else None
        #: Whether to exit normally with pytest's code, because the engine checks the exit code.
        self.ends_session = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        yield
        self._items = self._keys.of(items)
        tests, is_as_in_baseline = self._keys.arrange(self._items)
        self._is_whole = self._job["tests"] is None or not is_as_in_baseline
        chosen = tests if self._is_whole else {key: tests[key] for key in self._job["tests"] or ()}
        self._keys_by_id = {item.nodeid: key for key, item in chosen.items()}
        items[:] = [] if self._job.get("collect_only") else chosen.values()

    def pytest_collection_finish(self) -> None:
        listed = {key: item.nodeid for key, item in self._items.items()}
        marks = take_marks(self._job["marks"]) if self._job.get("marks") else []
        files = self.files.found
        self._channel.send(
            {"event": "collected", "count": len(listed), "tests": listed, "files": files, "marks": marks}
        )
        self._channel.send({"event": "running", "is_whole": self._is_whole})

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._channel.is_ours:
            key = self._keys_by_id.get(nodeid, nodeid)
            self._channel.send({"event": "begin", "key": key, "id": nodeid})
            if self._randomness:
                self._randomness.begin(key)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports[report.nodeid].append(report)
        if report.when == "teardown" and self._channel.is_ours:
            self._report(report.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        for nodeid in list(self._reports):
            self._report(nodeid)
        if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            is_baseline = bool(self._job.get("list_tests"))
            counts = self._is_whole and not self._has_failure and self._suite["plain_exit_counts"]
            self.ends_session = is_baseline or counts
            modules = imports.loaded_modules(self._job["slot"]) if is_baseline else {}
            awaits_exit = counts and not is_baseline
            self._channel.send({"event": "done", "awaits_exit": awaits_exit, "summary": modules})

    def _report(self, nodeid: str) -> None:
        reports = self._reports.pop(nodeid)
        result = result_of(reports, self._job)
        result["seconds"] = sum(getattr(each, "duration", 0.0) for each in reports)
        key = self._keys_by_id.get(nodeid, nodeid)
        self._channel.send({"event": "test", "key": key, "id": nodeid, "details": result})
        self._has_failure |= result["outcome"] == "failed"
        if self._has_failure and self._job["stop"] and not self._job.get("show"):
            os._exit(0)
