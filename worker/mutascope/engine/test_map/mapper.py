"""Runs test files without a mutant, each in a process of its own, and enters them in the map.

In a shared process, a file could find a result that an earlier one has cached, and hide code that it needs.
"""

import contextlib
from collections.abc import Collection, Mapping

from mutascope.engine.baseline import baseline, gpu_needs, import_check
from mutascope.engine.baseline.broken_files import broken_in_whole_suite, error_of
from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace
from mutascope.engine.test_map.current import TestMap, unsteady_tests
from mutascope.probe.protocol import Event
from mutascope.text import plural


class Mapper:
    def __init__(self, pool: SlotPool, test_map: TestMap, broken: Mapping[str, str], mode: Mode) -> None:
        """`broken` has the collectors to leave out. `mode` is the fastest that suits these tests."""
        self._pool, self._map, self._broken = pool, test_map, broken
        self._mode = min(max(mode, pool.mode, Mode.COLD), Mode.FRESH)
        self._line_counts = pool.inventory.line_counts()
        #: The files to run again while no other runs, and those that could not be collected.
        self._doubtful: list[str] = []
        self._uncollected: dict[str, Suite] = {}
        self._done = self._total = 0

    def run(self, paths: Collection[str]) -> None:
        pool, known = self._pool, self._map.known

        def expected_seconds(path: str) -> float:
            return known[path].seconds if path in known else len(self._map.code.files.get(path, b"")) / 2000

        pending, self._total = sorted(paths, key=lambda path: (-expected_seconds(path), path)), len(paths)
        pool.progress.stage(f"Mapping {plural(len(paths), 'test file')}, for this and later runs")
        try:
            with pool.timesheet.phase("baseline"):
                if pending and pool.zygote and not pool.zygote.is_sealed:
                    # A new interpreter shows which libraries the later forks should have imported already.
                    first = self._run_alone(pending.pop())
                    pool.zygote.seal(first.summary.get("own", []), pool.settings.baseline_timeout)
                pool.each(pending, self._run_in_parallel)
                for path in self._doubtful:
                    self._run_alone(path)
                self._enter_uncollected()
        finally:
            self._map.save()

    def _run_in_parallel(self, slot: Slot, path: str) -> None:
        if entry := self._map.unconfirmed.get(path):
            suite, attempt = self._trace(slot, path, self._mode, entry.unsteady)
            if attempt.done and set(entry.unsteady) == unsteady_tests(suite):
                self._map.valid[path], self._done = entry, self._done + 1
                return
        suite, attempt = self._trace(slot, path, self._mode)
        # Another slot may have held a port or the GPU, and the tests may not work in a fork.
        has_collided = any(each.trace.exclusive or each.trace.forked for each in attempt.failures)
        if has_collided or (attempt.done is None and not attempt.broken and not attempt.excess):
            self._doubtful.append(path)
        else:
            self._enter(path, suite, attempt)

    def _run_alone(self, path: str) -> Suite:
        suite, attempt = self._trace(self._pool.slot(), path, Mode.FRESH)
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

    def _trace(
        self, slot: Slot, path: str, mode: Mode, only: list[str] | None = None
    ) -> tuple[Suite, Attempt]:
        pool, attempt = self._pool, Attempt()

        def listen(event: Event) -> None:
            if pool.zygote:
                pool.zygote.preload(event)
            if event["event"] == "begin":
                pool.progress.detail(f"{event['id']} (file {self._done + 1:,} of {self._total:,})")

        suite = Suite(
            pool.settings.seed, files=[path], only={path: only} if only else {}, broken=dict(self._broken)
        )
        with contextlib.suppress(ProbeLost, ForkUnsafe):
            attempt = slot.attempt(
                mode,
                pool.run_config(suite),
                None,
                listen=listen,
                is_baseline=True,
                stop=False,
                observe=self._line_counts,
                announce_imports=True,
                list_tests=True,
                ignores_purity=True,
            )
        baseline.shorten_skip_reasons(slot, attempt)
        suite.broken = {event["id"]: slot.translated(error_of(event)) for event in attempt.broken}
        suite.without_gpu, suite.opened = gpu_needs.skipped_for_lack(attempt, pool.inventory), attempt.opened
        suite.summary = attempt.done["summary"] if attempt.done else {"foreign": {}}
        if attempt.collected:
            suite.order, suite.at_import = attempt.collected["tests"], TestTrace.of(attempt.collected["seen"])
        for rank, each in enumerate(attempt.results):
            suite.tests[each.key] = Test(each.key, each.id, rank, each.trace, each.outcome, each.seconds)
        return suite, attempt
