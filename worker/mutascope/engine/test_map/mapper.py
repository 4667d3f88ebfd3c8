"""Runs test files without a mutant, each in a process of its own, and enters them in the map.

In a shared process, a file could find a result that an earlier one has cached, and hide code that it needs.
"""

import contextlib
import dataclasses
import math
from collections.abc import Collection, Iterator, Mapping

from mutascope.engine.baseline import baseline, gpu_needs, import_check
from mutascope.engine.baseline.broken_files import broken_in_whole_suite, error_of
from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace
from mutascope.engine.test_map.current import TestMap
from mutascope.engine.test_map.entries import unsteady_tests
from mutascope.probe.protocol import Event, FileSummary, JobOptions, Leftover
from mutascope.text import plural

#: Every name begins with this.
_ALL_TESTS = [""]
#: This many files are collected first, to learn which libraries the forks should have imported already.
_SAMPLE_FILES = 20


class Mapper:
    def __init__(self, pool: SlotPool, test_map: TestMap, broken: Mapping[str, str], mode: Mode) -> None:
        """`broken` has the collectors to leave out. `mode` is the fastest that suits these tests."""
        self._pool, self._map = pool, test_map
        self._mode = min(max(mode, pool.mode), Mode.FRESH)
        self._options: JobOptions = {"observe": pool.inventory.line_counts(), "stop": False}
        self._options |= {"announce_imports": True, "list_tests": True, "maps": True}
        config = pool.run_config(Suite(pool.settings.seed, broken=dict(broken)))
        self._config = dataclasses.replace(config, warm_up={**self._options, "serve_files": True})
        #: The files that did not reach their end in a fork, and those that could not be collected.
        self._crashed: list[str] = []
        self._uncollected: dict[str, tuple[Suite, FileSummary | None]] = {}
        #: The files with a test that may have failed only because it ran in a fork, or beside other slots.
        self._doubtful: list[str] = []
        self._gpu_conditions = gpu_needs.GpuConditions(pool.inventory)
        self._done = self._total = 0

    def run(self, paths: Collection[str]) -> None:
        pool, known = self._pool, self._map.known

        def expected_seconds(path: str) -> float:
            return known[path].seconds if path in known else len(self._map.code.files.get(path, b"")) / 2000

        pool.progress.stage(f"Mapping {plural(len(paths), 'test file')}, for this and later runs")
        self._total = len(paths)
        with self._saving():
            self._preload(sorted(paths))
            pool.each(sorted(paths, key=lambda path: (-expected_seconds(path), path)), self._run_in_parallel)
            self._run_alone(self._crashed)
        if self._doubtful:
            self.confirm(self._doubtful)

    def confirm(self, paths: Collection[str]) -> None:
        """Run the unsteady tests of these files again, and map the files in which any ends otherwise."""
        only = {path: self._map.valid[path].unsteady for path in sorted(paths)}
        count = plural(sum(map(len, only.values())), "test")
        self._pool.progress.stage(f"Checking {count} that did not pass when they were mapped")
        with self._saving():
            suite, _ = self._trace(self._pool.slot(), only, Mode.FRESH)
            self._run_alone([path for path in only if set(only[path]) != unsteady_tests(suite, path)])
        self._map.unconfirmed.difference_update(paths)

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            with self._pool.timesheet.phase("baseline"):
                yield
                self._enter_uncollected()
        finally:
            self._map.save()

    def _preload(self, paths: list[str]) -> None:
        pool = self._pool
        if pool.zygote and pool.zygote.is_sealed and len(paths) > _SAMPLE_FILES:
            pool.forget_imports()
        if pool.zygote is None or pool.zygote.is_sealed:
            return
        if len(paths) <= pool.jobs:  # forks would save nothing
            self._mode = Mode.FRESH
            return
        sample = paths[:: math.ceil(len(paths) / _SAMPLE_FILES)]
        suite, _ = self._trace(pool.slot(), {path: [] for path in sample}, Mode.FRESH)
        pool.zygote.seal(suite.summary.get("own", []), pool.settings.baseline_timeout)

    def _run_in_parallel(self, slot: Slot, path: str) -> None:
        suite, attempt = self._trace(slot, {path: _ALL_TESTS}, self._mode)
        if attempt.done is None and not attempt.broken and not attempt.excess:
            self._crashed.append(path)
        else:
            self._enter(path, suite, attempt)
            if unsteady_tests(suite, path):
                self._map.unconfirmed.add(path)
            unexplained = (each for each in attempt.failures if not each.lacks_module)
            if any(each.trace.hostwide or not each.trace.online for each in unexplained):
                self._doubtful.append(path)

    def _run_alone(self, paths: Collection[str]) -> None:
        for path in paths:
            self._enter(path, *self._trace(self._pool.slot(), {path: _ALL_TESTS}, Mode.FRESH))

    def _enter(self, path: str, suite: Suite, attempt: Attempt) -> None:
        self._done += 1
        summary = attempt.done.get("file") if attempt.done else None
        if summary:
            # The probe cannot see the files that native code or other processes write.
            files = [Leftover("file", each, "", is_early=True) for each in attempt.left]
            summary["leftovers"] = [*(Leftover(*each) for each in summary["leftovers"]), *files]
        if attempt.broken and not suite.order:
            self._uncollected[path] = suite, summary
        elif summary and not (attempt.broken or attempt.has_missed_tests):
            import_check.check_other_copies(self._pool, suite)
            self._map.add(path, suite, summary)
        else:
            self._map.add(path, suite, None)

    def _enter_uncollected(self) -> None:
        while self._uncollected:
            confirmed = broken_in_whole_suite(self._pool)
            path, (suite, summary) = self._uncollected.popitem()
            suite.broken = {id: message for id, message in suite.broken.items() if id in confirmed}
            self._map.add(path, suite, summary, needs_other_files=not suite.broken)

    def _trace(self, slot: Slot, only: dict[str, list[str]], mode: Mode) -> tuple[Suite, Attempt]:
        pool, attempt = self._pool, Attempt()

        def listen(event: Event) -> None:
            if pool.zygote:
                pool.zygote.preload(event)
            if event["event"] == "begin":
                pool.progress.detail(
                    f"{event['id']}, with {plural(max(0, self._total - self._done), 'file')} left"
                )

        suite = Suite(pool.settings.seed, files=list(only))
        options: JobOptions = {**self._options, "only": only}
        try:
            attempt = slot.attempt(mode, self._config, None, listen=listen, is_baseline=True, **options)
        except (ProbeLost, ForkUnsafe):
            if mode is Mode.WARM:
                self._mode = Mode.COLD
                return self._trace(slot, only, Mode.COLD)
        if mode is Mode.WARM and attempt.opened is not None:
            attempt.opened = None if slot.opened_by_server is None else attempt.opened | slot.opened_by_server
        baseline.shorten_skip_reasons(slot, attempt)
        suite.broken = {event["id"]: slot.translated(error_of(event)) for event in attempt.broken}
        suite.without_gpu, suite.opened = self._gpu_conditions.skipped_for_lack(attempt), attempt.opened
        suite.summary = attempt.done["summary"] if attempt.done else {"foreign": {}}
        if attempt.collected:
            suite.order, suite.at_import = attempt.collected["tests"], TestTrace.of(attempt.collected["seen"])
        for rank, each in enumerate(attempt.results):
            suite.tests[each.key] = Test(each.key, each.id, rank, each.trace, each.outcome, each.seconds)
        suite.steadily_red = {each.key for each in attempt.failures if each.lacks_module}
        return suite, attempt
