"""Runs test files without a mutant, each in a process of its own, and enters them in the map.

In a shared process, a file could find a result that an earlier one has cached, and hide code that it needs.
"""

import dataclasses
from collections.abc import Collection, Mapping

from mutascope.engine.baseline import baseline, gpu_needs, import_check
from mutascope.engine.baseline.broken_files import broken_in_whole_suite, error_of
from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace
from mutascope.engine.test_map.current import TestMap, unsteady_tests
from mutascope.engine.test_map.stored import MappedFile
from mutascope.probe.protocol import Event, JobOptions
from mutascope.text import plural

#: Every name begins with this.
_ALL_TESTS = [""]


class Mapper:
    def __init__(self, pool: SlotPool, test_map: TestMap, broken: Mapping[str, str], mode: Mode) -> None:
        """`broken` has the collectors to leave out. `mode` is the fastest that suits these tests."""
        self._pool, self._map = pool, test_map
        self._mode = min(max(mode, pool.mode), Mode.FRESH)
        self._options: JobOptions = {"observe": pool.inventory.line_counts(), "stop": False}
        self._options |= {"announce_imports": True, "list_tests": True, "ignores_purity": True}
        config = pool.run_config(Suite(pool.settings.seed, broken=dict(broken)))
        self._config = dataclasses.replace(config, warm_up={**self._options, "serve_files": True})
        #: The files that did not reach their end in a fork, and those that could not be collected.
        self._crashed: list[str] = []
        self._uncollected: dict[str, Suite] = {}
        self._done = self._total = 0

    def run(self, paths: Collection[str]) -> None:
        pool, known = self._pool, self._map.known

        def expected_seconds(path: str) -> float:
            return known[path].seconds if path in known else len(self._map.code.files.get(path, b"")) / 2000

        pool.progress.stage(f"Mapping {plural(len(paths), 'test file')}, for this and later runs")
        try:
            with pool.timesheet.phase("baseline"):
                unconfirmed = {path: entry for path, entry in self._map.unconfirmed.items() if path in paths}
                self._map.valid |= {path: unconfirmed[path] for path in self._still_failing(unconfirmed)}
                pending = sorted(
                    set(paths) - self._map.valid.keys(), key=lambda path: (-expected_seconds(path), path)
                )
                self._total = len(pending)
                self._run_all(pending)
        finally:
            self._map.save()

    def _run_all(self, pending: list[str]) -> None:
        pool = self._pool
        if pending and pool.zygote and not pool.zygote.is_sealed:
            # A new interpreter shows which libraries the later forks should have imported already.
            first = self._run_alone(pending.pop())
            pool.zygote.seal(first.summary.get("own", []), pool.settings.baseline_timeout)
        pool.each(pending, self._run_in_parallel)
        # A test may have failed because it was in a fork, or because another slot held its port or the GPU.
        failing = {path: entry for path in pending if (entry := self._map.valid.get(path)) and entry.unsteady}
        for path in (*self._crashed, *sorted(failing.keys() - self._still_failing(failing))):
            self._run_alone(path)
        self._enter_uncollected()

    def _still_failing(self, entries: Mapping[str, MappedFile]) -> set[str]:
        """The files whose unsteady tests also do not pass in a new interpreter that runs alone."""
        if not entries:
            return set()
        suite, _ = self._trace(
            self._pool.slot(), {path: each.unsteady for path, each in entries.items()}, Mode.FRESH
        )
        return {path for path, each in entries.items() if set(each.unsteady) == unsteady_tests(suite, path)}

    def _run_in_parallel(self, slot: Slot, path: str) -> None:
        suite, attempt = self._trace(slot, {path: _ALL_TESTS}, self._mode)
        if attempt.done is None and not attempt.broken and not attempt.excess:
            self._crashed.append(path)
        else:
            self._enter(path, suite, attempt)

    def _run_alone(self, path: str) -> Suite:
        suite, attempt = self._trace(self._pool.slot(), {path: _ALL_TESTS}, Mode.FRESH)
        self._enter(path, suite, attempt)
        return suite

    def _enter(self, path: str, suite: Suite, attempt: Attempt) -> None:
        self._done += 1
        if attempt.broken and not suite.order:
            self._uncollected[path] = suite
            return
        is_complete = attempt.done is not None and not (attempt.broken or attempt.has_missed_tests)
        if is_complete:
            import_check.check_other_copies(self._pool, suite)
        self._map.add(path, suite, is_complete)

    def _enter_uncollected(self) -> None:
        if self._uncollected:
            confirmed = broken_in_whole_suite(self._pool)
            for path, suite in self._uncollected.items():
                suite.broken = {id: message for id, message in suite.broken.items() if id in confirmed}
                self._map.add(path, suite, is_complete=True, needs_other_files=not suite.broken)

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
        suite.without_gpu, suite.opened = gpu_needs.skipped_for_lack(attempt, pool.inventory), attempt.opened
        suite.summary = attempt.done["summary"] if attempt.done else {"foreign": {}}
        if attempt.collected:
            suite.order, suite.at_import = attempt.collected["tests"], TestTrace.of(attempt.collected["seen"])
        for rank, each in enumerate(attempt.results):
            suite.tests[each.key] = Test(each.key, each.id, rank, each.trace, each.outcome, each.seconds)
        return suite, attempt
