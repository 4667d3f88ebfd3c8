"""Judges many mutants under one seed."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from time import monotonic

from mutascope.engine.baseline.alone import choose_tests, try_alone
from mutascope.engine.baseline.coverage_check import CoverageCheck
from mutascope.engine.baseline.same_values import SameValueCheck, Unaffected
from mutascope.engine.cache.reuse import Reuse
from mutascope.engine.execution.slot import RunConfig, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.following.schedule import follow
from mutascope.engine.judging.controls import Controls
from mutascope.engine.judging.judge import Judge
from mutascope.engine.judging.sampling import DrawnMutants, random_order
from mutascope.engine.model.plan import Plan, Planner
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.results.diagnosis import Explainer, Sources
from mutascope.engine.results.trials import Trials
from mutascope.mutate.generate import Candidate
from mutascope.report.model import DETECTED, SURVIVORS, Status

#: Checking the killers for flakiness takes this share of the time that judging took, and at least this
#: many seconds. Trying tolerances under other seeds gets the same time.
_RECHECK_SHARE, _LEAST_RECHECK = 0.03, 0.3


@dataclasses.dataclass
class SeedRun:
    pool: SlotPool
    suite: Suite
    config: RunConfig
    reuse: Reuse
    #: Receives each verdict, and again whenever it or its cause changes.
    keep: Callable[[Candidate, Plan, Verdict], None]
    #: None if survivors are not diagnosed.
    sources: Sources | None
    draw: DrawnMutants = dataclasses.field(default_factory=DrawnMutants)

    def run(self, candidates: Sequence[Candidate]) -> None:
        suite, timesheet = self.suite, self.pool.timesheet
        with timesheet.phase("baseline"):
            same_values = self._learn_about_tests(candidates)
        planner = Planner(suite)
        controls = Controls(self.pool, suite, self.config)
        judge = Judge(suite, planner, controls, self.pool.settings.matrix)
        explainer = self.sources and Explainer(self.sources, suite)
        unexplained: dict[Candidate, Verdict] = {}
        settled: set[Candidate] = set()
        last_killers: dict[Candidate, str] = {}
        unaffected: dict[Candidate, Unaffected] = {}
        #: Kills by impure tests in parallel slots. They are retested if the slots turn out to interfere.
        parallel_kills: list[Candidate] = []

        def settle(candidate: Candidate, verdict: Verdict, has_cause: bool = False) -> None:
            plan = planner.plan(candidate)
            verdict.is_static = plan.is_static
            if verdict.status is Status.SURVIVED and not plan.reachers and not plan.is_static:
                verdict.status = Status.NO_COVERAGE
            verdict.covered_by = [] if plan.is_static else [test.id for test in plan.reachers]
            if verdict.killer in suite.tests and verdict.killer_id not in ids:  # ids may differ by process
                verdict.killer_id = suite.tests[verdict.killer].id
            if explainer and verdict.status in SURVIVORS:
                explainer.explain(candidate, plan, verdict, has_cause)
            if verdict.awaits_cause:
                unexplained[candidate] = verdict
            self.keep(candidate, plan, verdict)
            is_new = candidate not in settled
            settled.add(candidate)
            if is_new and not verdict.is_reused and verdict.status is not Status.NO_COVERAGE:
                self.pool.progress.verdict(verdict.status)

        def test(slot: Slot, candidate: Candidate) -> None:
            plan, began, before = planner.plan(candidate), monotonic(), slot.test_seconds
            was_shared, needed, same = not suite.may_collide, 0.0, unaffected.get(candidate, {})
            if verdict := judge.judge(slot, candidate, last_killers[candidate], same):
                needed = self._seconds_needed(verdict, set(plan.reachers).difference(same))
                settle(candidate, verdict)
                killer = suite.tests.get(verdict.killer)
                if was_shared and verdict.status in DETECTED and not (killer and killer.is_pure):
                    parallel_kills.append(candidate)
            timesheet.add_mutant(plan.is_static, monotonic() - began, slot.test_seconds - before, needed)

        def begin(slot: Slot, candidate: Candidate) -> None:
            self.draw.begun.append(candidate.mutant)
            test(slot, candidate)

        ids = set(suite.order.values())
        for candidate in candidates:
            self.pool.halt.check()
            verdict, killer = self.reuse.recall(candidate, suite.seed, planner.plan(candidate))
            if killer:
                judge.chances.note(candidate, (), killer)
            if verdict or planner.plan(candidate).is_uncovered or not suite.tests:
                settle(candidate, verdict or Verdict(Status.NO_COVERAGE, tests_completed=0))
            else:
                last_killers[candidate] = killer
        with timesheet.phase("baseline"):
            unaffected |= same_values.finish({each: planner.plan(each) for each in last_killers})
        self.pool.progress.expect(len(last_killers))
        by_id = {candidate.mutant.id: candidate for candidate in last_killers}
        self.draw.population, began = len(by_id), monotonic()
        with timesheet.phase("judging"):
            self.pool.each([by_id[id] for id in random_order(by_id, suite.seed)], begin)
        seconds = max(_LEAST_RECHECK, _RECHECK_SHARE * (monotonic() - began))
        with timesheet.phase("baseline"):
            controls.recheck_killers(seconds)
        if suite.may_collide and self.pool.jobs > 1:
            with timesheet.phase("judging"):
                self.pool.each(list(parallel_kills), test)
        if explainer and unexplained:
            self.pool.progress.stage("Finding out why mutants survived")
            with timesheet.phase("diagnosis"):
                Trials(self.pool, suite, controls).review_moves(list(unexplained.values()), seconds)
                survivors = explainer.to_follow(unexplained, planner)
                for each in survivors:
                    each.unaffected = unaffected.get(each.candidate, {})
                follow(self.pool, suite, controls, survivors)
                for each in survivors:
                    unexplained[each.candidate].trail = each.trail
                for candidate, verdict in unexplained.items():
                    settle(candidate, verdict, has_cause=True)

    def _seconds_needed(self, verdict: Verdict, affected: set[Test]) -> float:
        """A kill takes its killer, a timeout its limit, and a survivor every test that it affects."""
        killer = self.suite.tests.get(verdict.killer)
        tests = affected if verdict.status is Status.SURVIVED else {killer} if killer else set()
        waited = self.pool.settings.timeout if verdict.status is Status.TIMEOUT else 0.0
        return waited + sum(test.seconds for test in tests)

    def _learn_about_tests(self, candidates: Sequence[Candidate]) -> SameValueCheck:
        """Makes the runs without a mutant that depend on which mutants there are, all at the same time."""
        pool, suite, config, planner = self.pool, self.suite, self.config, Planner(self.suite)
        plans = {candidate: planner.plan(candidate) for candidate in candidates}
        coverage = self._coverage_check(plans)
        alone = choose_tests(pool, suite, config, plans.values(), is_thorough=not suite.left_out)
        same_values = SameValueCheck(pool, suite, config, plans, alone)
        meanwhile = [coverage.run] if coverage else []
        if same_values.saves_time:
            pool.progress.stage("Finding the tests in which a mutant changes no value")
            meanwhile.append(same_values.run)
        try_alone(pool, suite, config, alone, meanwhile)
        if coverage:
            coverage.finish()
        return same_values

    def _coverage_check(self, plans: Mapping[Candidate, Plan]) -> CoverageCheck | None:
        lines: dict[str, set[int]] = defaultdict(set)
        for candidate, plan in plans.items():
            if not plan.reachers and not plan.is_static:
                first, last = candidate.placement.lines
                lines[candidate.source.path].update(range(first, last + 1))
        # In plain mode, all coverage was found this way.
        if not (lines and self.suite.tests) or self.suite.mode is Mode.PLAIN:
            return None
        self.pool.progress.stage("Confirming which code no test runs")
        return CoverageCheck(self.pool, self.suite, self.config, lines)
