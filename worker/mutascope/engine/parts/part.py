"""Measures one part of the suite, or all of it, and judges mutants against it."""

import contextlib
import functools
from collections.abc import Callable, Collection, Sequence
from time import monotonic

from mutascope.engine.baseline import baseline, import_check
from mutascope.engine.baseline.calibrate import calibrate
from mutascope.engine.baseline.gpu_needs import GpuOutOfMemory
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import RunConfig
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.plan import Plan, Planner
from mutascope.engine.model.suite import Mode, Suite
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.parts.passes import PartEffects, Pass
from mutascope.engine.parts.run_state import RunState
from mutascope.engine.parts.seed_run import SeedRun
from mutascope.engine.results.diagnosis import Explainer
from mutascope.engine.results.report_builder import describe, lacking_gpu, notes_on
from mutascope.engine.results.trials import tolerances_of
from mutascope.engine.scope.broken_files import refuse_if_broken_by_change
from mutascope.errors import CannotJudge
from mutascope.mutate.generate import Candidate
from mutascope.report.model import SURVIVORS, Report, Status
from mutascope.report.sections.findings import Finding
from mutascope.text import plural

#: Each round sets aside the flaky tests that the one before has found.
_MAX_ROUNDS = 6


class NeedsWholeSuite(Exception):
    """These test files do not work without the others, or the suite does not work at all."""


class Part:
    def __init__(
        self,
        state: RunState,
        pool: SlotPool,
        files: Collection[str] | None,
        only: dict[str, list[str]] | None = None,
    ) -> None:
        """`files` are the test files to run, or None for all. For `only`, see `Suite`."""
        self._state, self._pool = state, pool
        chosen = None if files is None else sorted(files)
        self._suites = [
            Suite(
                seed,
                state.settings.all_tests,
                chosen,
                only=only or {},
                aside=dict(state.flaky),
                broken=dict(state.broken),
            )
            for seed in state.seeds
        ]
        self.suite = self._suites[0]
        self.configs: dict[int, RunConfig] = {}
        self._measured: set[int] = set()
        #: What this part has shown about the tests.
        self._report = Report()
        pool.forget_imports()

    @property
    def is_whole(self) -> bool:
        return not self.suite.left_out

    def measure(self, suite: Suite) -> None:
        """Run the baseline. Raises NeedsWholeSuite for a part, and CannotJudge for the whole suite."""
        state, pool, files = self._state, self._pool, suite.files
        state.progress.stage(self._stage_text(suite))
        try:
            with pool.timesheet.phase("baseline"):
                baseline.measure(pool, suite)
        except CannotJudge as error:
            if files is None or (suite.all_files and not suite.left_out):
                raise
            if not isinstance(error, baseline.NothingRuns):
                raise NeedsWholeSuite from None
            suite.tests = {}
        if suite.out_of_gpu_memory and state.assignment.may_be_repeated:
            raise GpuOutOfMemory(f"{suite.out_of_gpu_memory[0]} ran out of GPU memory without a mutant.")
        new = {id: path for id, path in suite.broken_paths.items() if id not in state.broken}
        refuse_if_broken_by_change(pool, new, suite.broken)
        state.broken |= suite.broken
        self._measured.add(suite.seed)

    def _stage_text(self, suite: Suite) -> str:
        files, tests = suite.files, "the tests"
        if files == []:
            return "Finding the tests"
        if files:
            # The list may also hold files that pytest only looks at, such as docs that could have doctests.
            files = [path for path in files if path in self._state.test_files.contents] or files
            tests = files[0] if len(files) == 1 else plural(len(files), "test file")
        seed = f" with seed {suite.seed}" if len(self._suites) > 1 else ""
        return f"Running {tests} without mutants{seed}"

    def is_measured_within(self, seconds: float) -> bool:
        """Measure, unless the first pass of the tests takes longer than this. `order` is set after it."""
        deadline = monotonic() + seconds
        with self._pool.halt.giving_up_when(lambda: not self.suite.order and monotonic() > deadline):
            self.measure(self.suite)
        return bool(self._measured)

    def prepare(self) -> None:
        """Measure and calibrate under every seed, until all have set aside the same tests."""
        state, pool = self._state, self._pool
        self.configs = {}
        while stale := [suite for suite in self._suites if suite.seed not in self.configs]:
            for suite in stale:
                if suite.seed not in self._measured:
                    self.measure(suite)
                self._measured.discard(suite.seed)
                with pool.timesheet.phase("baseline"):
                    self.configs[suite.seed] = self._calibrate(suite)
            for suite in _share_findings(self._suites):
                del self.configs[suite.seed]
        state.awaits_suites = False
        self._learn()

    def _calibrate(self, suite: Suite) -> RunConfig:
        state, pool = self._state, self._pool
        state.sources.learn(suite)
        if not suite.tests:
            return pool.run_config(suite)
        import_check.check_imports(pool, suite)
        if not state.settings.no_diagnosis:
            suite.watched = [path for path in suite.test_code if path not in pool.targets]
        try:
            return calibrate(pool, suite)
        except CannotJudge:
            if self.is_whole:
                raise
            raise NeedsWholeSuite from None

    def judge(self, candidates: Sequence[Candidate], on_pass: Callable[[Candidate, Pass], None]) -> None:
        """Call `prepare` first. Unless this is the whole suite, the mutants that pass go to `on_pass`."""
        state, passed = self._state, set[Candidate]()

        def unjudged(seed: int) -> list[Candidate]:
            return [each for each in candidates if each not in passed and not state.builder.get(each, seed)]

        def keep(
            suite: Suite, effects: PartEffects, candidate: Candidate, plan: Plan, verdict: Verdict
        ) -> None:
            evidence = state.reuse.evidence(candidate, suite.seed, plan, verdict)
            if verdict.status in SURVIVORS and not self.is_whole:
                passed.add(candidate)
                state.builder.drop(candidate)
                on_pass(candidate, effects.passed(candidate, plan, verdict, evidence))
            else:
                state.settle(
                    candidate, suite.seed, verdict, None if verdict.killer in suite.flaky else evidence
                )

        for number in range(_MAX_ROUNDS):
            if number:
                self.prepare()
            try:
                for suite in self._suites:
                    keeper = functools.partial(keep, suite, PartEffects(suite, state.code))
                    sources = None if state.settings.no_diagnosis else state.sources
                    run = SeedRun(self._pool, suite, self.configs[suite.seed], state.reuse, keeper, sources)
                    if suite is self.suite and self.is_whole:
                        state.draw = run.draw
                    run.run(unjudged(suite.seed))
            finally:
                if self._set_aside_flaky():
                    passed.clear()  # a flaky test may have been all that covered them
            if not any(map(unjudged, state.seeds)):
                break
        else:
            reason = "Only flaky tests failed with this mutant, one after another"
            for seed in state.seeds:
                for candidate in unjudged(seed):
                    state.builder.add(seed, candidate, Verdict(Status.RUNTIME_ERROR, reason))
        self._learn_from_judging()

    def _learn(self) -> None:
        state, suite, report = self._state, self.suite, self._report
        describe(report, self._pool, suite)
        report.findings += [] if state.settings.no_diagnosis else Explainer(state.sources, suite).findings()
        report.tolerances = tolerances_of(self._suites, state.sources.files)
        state.flaky |= {key: finding for key, finding in suite.aside.items() if finding.rule == "flaky"}
        state.observations.without_gpu |= lacking_gpu(suite)
        state.observations.put(id(report), report, self.is_whole)
        state.reuse.learn(self._suites, state.observations.report)
        state.progress.described(state.observations.report, suite.known_flaky)

    def _learn_from_judging(self) -> None:
        """Add what judging has shown about the tests to the report and to the saved baseline."""
        state, first = self._state, self.suite
        # Repeat `_learn` only if needed, since it can change the digests of the verdicts just saved.
        has_news = first.diagnosis_fault or any(test.fails_alone for test in first.tests.values())
        if has_news or any(suite.transient_failures for suite in self._suites):
            self._learn()
            return
        if first.trials:
            self._report.tolerances = tolerances_of(self._suites, state.sources.files)
        self._report.notes = list(notes_on(self._pool, first)) if first.tests else []
        state.observations.put(id(self._report), self._report, self.is_whole)
        if first.coverage_check_failed:
            state.progress.described(state.observations.report, first.known_flaky)
        state.reuse.amend_baseline(state.observations.report)

    def _set_aside_flaky(self) -> bool:
        """Returns whether judging has found any flaky test."""
        flaky = {key: message for suite in self._suites for key, message in suite.flaky.items()}
        for suite in self._suites:
            suite.flaky = {}
            for key, message in flaky.items():
                suite.set_aside(key, "flaky", self._pool.slot().translated(message))
        if flaky:
            self._state.builder.drop_verdicts(flaky, [self.suite.order.get(key, key) for key in flaky])
            self._learn()
        return bool(flaky)

    def show_retest(self, candidate: Candidate) -> None:
        """Run the mutant that `--id` names in a new interpreter, to show pytest's own output."""
        state, suite = self._state, self.suite
        verdict = state.builder.get(candidate, suite.seed)
        if verdict is None:
            return
        state.progress.stage("Running pytest on the mutant")
        needed = Planner(suite).plan(candidate).needed
        keys = [test.key for test in needed] if needed and not verdict.is_whole else None
        edits = {candidate.source.path: candidate.content()}
        with contextlib.suppress(ProbeLost):
            self._pool.attempt(suite, max(suite.mode, Mode.FRESH), keys, edits=edits, show=True)
        state.progress.output(self._pool.slot().output())


def _share_findings(suites: list[Suite]) -> list[Suite]:
    """A test that fails under some seeds only is flaky under all. Returns the suites that this changes."""
    changed = []
    for key in dict.fromkeys(key for suite in suites for key in suite.aside):
        failing = [suite for suite in suites if key in suite.aside]
        if passing := [suite for suite in suites if key not in suite.aside and key in suite.order]:
            seeds = ", ".join(str(suite.seed) for suite in failing)
            finding = failing[0].aside[key]
            good_seed = passing[0].seed
            message = f"It fails with seed {seeds} and passes with seed {good_seed}: {finding['message']}"
            for suite in suites:
                suite.aside[key] = Finding.of(finding, rule="flaky", message=message)
            changed += [suite for suite in passing if suite not in changed]
    return changed
