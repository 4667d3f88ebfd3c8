"""A whole mutation run, from settings to report."""

import contextlib
import dataclasses
from time import monotonic

from mutascope.engine.assignment import Assignment
from mutascope.engine.baseline import baseline, import_check
from mutascope.engine.baseline.alone import try_alone
from mutascope.engine.baseline.calibrate import calibrate
from mutascope.engine.baseline.gpu_needs import GpuOutOfMemory, LacksGpu
from mutascope.engine.cache.reuse import Reuse
from mutascope.engine.cache.store import Cache
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import RunConfig
from mutascope.engine.execution.slot_pool import SlotPool, open_pool
from mutascope.engine.execution.timesheet import TIME
from mutascope.engine.halt import Halt, Halted
from mutascope.engine.judging.sampling import DrawnMutants
from mutascope.engine.model.plan import Planner
from mutascope.engine.model.suite import Mode, Suite
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.progress import Progress
from mutascope.engine.project import catalogue
from mutascope.engine.project.interpreter import find_interpreter
from mutascope.engine.results.diagnosis import Explainer, Sources
from mutascope.engine.results.report_builder import ReportBuilder, describe, note_lack_of_gpu, notes_on
from mutascope.engine.results.trials import tolerances_of
from mutascope.engine.scope.scope import RunScope
from mutascope.engine.scope.since import ChangeSelector
from mutascope.engine.seed_run import SeedRun
from mutascope.errors import BadInput
from mutascope.mutate.generate import Candidate
from mutascope.report import folder
from mutascope.report.kills import MATRIX
from mutascope.report.model import Report, Status, estimate
from mutascope.report.sections import tolerances
from mutascope.report.sections.estimate import Estimate
from mutascope.report.sections.findings import Finding
from mutascope.report.survivor_findings import merge_findings
from mutascope.settings import Settings

#: Each round sets aside the flaky tests that the one before has found.
_MAX_ROUNDS = 6


def run(
    settings: Settings,
    progress: Progress | None = None,
    halt: Halt | None = None,
    assignment: Assignment | None = None,
) -> Report:
    """Judge the mutants in scope. Raises BadInput and CannotJudge. A halted run leaves `Pending` mutants."""
    began = monotonic()
    with contextlib.ExitStack() as stack:
        if assignment is None:
            try:
                folder.prepare(settings.project)
            except BadInput:
                if not settings.report:  # the result would have nowhere to go
                    raise
            cache = Cache(settings.project / folder.NAME / "cache.db")
            assignment = Assignment(stack.enter_context(contextlib.closing(cache)))
        run = _Run(settings, progress or Progress(), halt or Halt(settings.max_time), assignment)
        report = run.complete()
    report.seconds = monotonic() - began
    return report


def select(settings: Settings, progress: Progress, assignment: Assignment, may_get_gpu: bool) -> Report:
    """List the mutants in scope as `Pending`. Runs tests only if some have changed. Raises like `run`.

    `may_get_gpu` says that tests which need a GPU will have one later, although they have none here.
    """
    settings = dataclasses.replace(settings, no_diagnosis=True, no_cache=True, seeds=1)
    return _Run(settings, progress, Halt(), assignment).select(may_get_gpu)


class _Run:
    def __init__(self, settings: Settings, progress: Progress, halt: Halt, assignment: Assignment) -> None:
        self._assignment, self._began = assignment, monotonic()
        self._settings, self._progress, self._halt = settings, progress, halt
        self._report = catalogue.new_report(settings)
        self._interpreter = find_interpreter(settings.project, settings.python)
        self._scope = RunScope(settings, assignment)
        progress.stage("Making mutants")
        syntax_error = self._interpreter.syntax_error
        self._catalogue = catalogue.find_mutants(settings, syntax_error, halt, self._scope.paths())
        self._inventory = self._catalogue.inventory(settings, assignment.twin)
        self._scope.choose(self._catalogue, self._inventory)
        self._reuse = Reuse(
            assignment.cache, settings, self._interpreter, self._inventory, assignment.fingerprints
        )
        self._flaky = {key: Finding.of(entry) for key, entry in assignment.flaky.items()}
        assignment.cache.forget_kills(self._flaky)
        self._sources = Sources(self._inventory, self._catalogue.sources)
        self._seeds = range(settings.seed, settings.seed + settings.seeds)
        self._builder = ReportBuilder(self._seeds, progress.settled)
        #: The mutants begun under the first seed. If the run is stopped, its score is estimated from them.
        self._draw = DrawnMutants()
        #: True until the changed tests are traced, and until the golden and optimizer suites have run.
        self._awaits_scope = self._awaits_suites = False

    def select(self, may_get_gpu: bool) -> Report:
        since = self._scope.since
        if since and since.may_involve_tests:
            try:
                with self._pool() as pool:
                    suite = Suite(self._settings.seed)
                    (config,) = self._prepare(pool, [suite])
                    self._add_reached_mutants(pool, suite, config, since)
                is_blind = any(map(since.is_changed, suite.without_gpu))
            except LacksGpu:
                is_blind = True
            if is_blind and may_get_gpu:  # without a GPU, that test's coverage is unknown
                self._scope.chosen = set(self._scope.pool)
        self._report = catalogue.new_report(self._settings)
        self._scope.write_into(self._report, self._catalogue)
        return self._report

    def complete(self) -> Report:
        settings, report = self._settings, self._report
        if cached := self._reuse.unchanged:
            report.tests, report.findings, report.notes = cached.tests, cached.findings, cached.notes
            report.golden, report.optimizers = cached.golden, cached.optimizers
            report.test_results, report.tolerances = cached.test_results, cached.tolerances
            note_lack_of_gpu(report, cached.without_gpu)
            self._progress.described(report, {})
        self._progress.planned([each for each in self._scope.in_order() if not each.mutant.ignored_by])
        self._recall()
        since = self._scope.since
        self._awaits_scope = bool(since and since.may_involve_tests)
        self._awaits_suites = not cached and self._scope.needs_suites
        if any(map(self._unjudged, self._seeds)) or self._awaits_scope or self._awaits_suites:
            with contextlib.suppress(Halted):
                self._halt.check()
                self._test()
        chosen = self._scope.in_order()
        self._builder.write_into(report, chosen)
        found = merge_findings(report.findings, (candidate.mutant for candidate in chosen))
        linter = self._sources.linter
        report.findings = [each for each in found if "mutants" not in each or not linter.is_silenced(each)]
        self._scope.write_into(report, self._catalogue)
        knows_scope = self._catalogue.is_complete and not self._awaits_scope
        report.complete = knows_scope and not (self._awaits_suites or any(map(self._unjudged, self._seeds)))
        score = None if report.complete else report.score
        if score is not None:
            # If only further seeds are missing, no mutant is pending and the score is exact.
            likely = estimate(report.counts, self._draw.sample()) or Estimate(score, score, score)
            report.stated_estimate = likely if knows_scope else likely._replace(low=0.0, high=100.0)
        report.engine |= {
            "python": self._interpreter.executable,
            "pythonVersion": self._interpreter.release,
            "pytestVersion": self._interpreter.pytest,
            "pytestArgs": list(settings.pytest_args),
            "noIgnore": list(settings.no_ignore),
            "seeds": list(self._seeds),
        }
        if settings.matrix:
            report.engine[MATRIX] = True
        return report

    def _unjudged(self, seed: int) -> list[Candidate]:
        active = (candidate for candidate in self._scope.in_order() if not candidate.mutant.ignored_by)
        return [candidate for candidate in active if not self._builder.get(candidate, seed)]

    def _recall(self) -> None:
        for seed in self._seeds:
            for candidate in self._unjudged(seed):
                if verdict := self._reuse.without_tests(candidate, seed):
                    self._builder.add(seed, candidate, verdict)

    def _pool(self) -> contextlib.AbstractContextManager[SlotPool]:
        targets, host_locks = list(self._catalogue.sources), self._assignment.host_locks
        return open_pool(
            self._settings,
            self._interpreter,
            self._inventory,
            targets,
            self._progress,
            self._halt,
            host_locks,
        )

    def _test(self) -> None:
        settings = self._settings
        sources = None if settings.no_diagnosis else self._sources
        with self._pool() as pool:
            suites = [Suite(seed, settings.all_tests) for seed in self._seeds]
            for suite in suites:
                suite.aside |= self._flaky
            for _ in range(_MAX_ROUNDS):
                with pool.timesheet.phase("baseline"):
                    configs = self._prepare(pool, suites)
                self._awaits_suites = False
                if self._awaits_scope and self._scope.since:
                    self._add_reached_mutants(pool, suites[0], configs[0], self._scope.since)
                    self._awaits_scope = False
                try:
                    for suite, config in zip(suites, configs, strict=True):
                        seed_run = SeedRun(pool, suite, config, self._reuse, self._builder, sources)
                        if suite is suites[0]:
                            self._draw = seed_run.draw
                        seed_run.run(self._unjudged(suite.seed))
                finally:
                    self._set_aside_flaky(pool, suites)
                if not any(map(self._unjudged, self._seeds)):
                    break
            else:
                reason = "One flaky test after another failed on it"
                for seed in self._seeds:
                    for candidate in self._unjudged(seed):
                        self._builder.add(seed, candidate, Verdict(Status.RUNTIME_ERROR, reason))
            self._learn_from_judging(pool, suites)
            time = pool.timesheet.summary(monotonic() - self._began, pool.jobs, suites[0].collection_seconds)
            if time:
                self._report.engine[TIME] = time
            if settings.id:
                self._show_retest(pool, suites[0], self._scope.pool[0])

    def _show_retest(self, pool: SlotPool, suite: Suite, candidate: Candidate) -> None:
        """Run the mutant that `--id` names in a new interpreter, to show pytest's own output."""
        verdict = self._builder.get(candidate, suite.seed)
        if verdict is None:
            return
        self._progress.stage("Running pytest on the mutant")
        needed = Planner(suite).plan(candidate).needed
        keys = [test.key for test in needed] if needed and not verdict.is_whole else None
        edits = {candidate.source.path: candidate.content()}
        with contextlib.suppress(ProbeLost):
            pool.attempt(suite, max(suite.mode, Mode.FRESH), keys, edits=edits, show=True)
        self._progress.output(pool.slot().output())

    def _prepare(self, pool: SlotPool, suites: list[Suite]) -> list[RunConfig]:
        """Measure every seed's baseline, until all have set aside the same tests."""
        configs: dict[int, RunConfig] = {}
        while stale := [suite for suite in suites if suite.seed not in configs]:
            for suite in stale:
                label = f" with seed {suite.seed}" if len(suites) > 1 else ""
                self._progress.stage(f"Running the tests without mutants{label}")
                baseline.measure(pool, suite)
                if suite.out_of_gpu_memory and self._assignment.may_be_repeated:
                    first = suite.out_of_gpu_memory[0]
                    raise GpuOutOfMemory(f"{first} ran out of GPU memory without a mutant.")
                import_check.check_imports(pool, suite)
                self._sources.learn(suite)
                if not self._settings.no_diagnosis:
                    suite.watched = [path for path in suite.test_code if path not in pool.targets]
                configs[suite.seed] = calibrate(pool, suite)
            for suite in _share_findings(suites):
                del configs[suite.seed]
        self._learn(pool, suites)
        return [configs[suite.seed] for suite in suites]

    def _learn(self, pool: SlotPool, suites: list[Suite]) -> None:
        found = [] if self._settings.no_diagnosis else Explainer(self._sources, suites[0]).findings()
        describe(self._report, pool, suites[0])
        self._report.findings += found
        self._list_tolerances(suites)
        self._reuse.learn(suites, self._report)
        self._progress.described(self._report, suites[0].known_flaky)

    def _learn_from_judging(self, pool: SlotPool, suites: list[Suite]) -> None:
        """Add what judging has shown about the tests to the report and to the saved baseline."""
        first, report = suites[0], self._report
        # Repeat `_learn` only if needed, since it can change the digests of the verdicts just saved.
        has_news = first.diagnosis_fault or any(test.fails_alone for test in first.tests.values())
        if has_news or any(suite.transient_failures for suite in suites):
            self._learn(pool, suites)
            return
        if first.trials:
            self._list_tolerances(suites)
        if first.coverage_check_failed:
            report.notes = list(notes_on(pool, first))
            self._progress.described(report, first.known_flaky)
        self._reuse.amend_baseline(report)

    def _list_tolerances(self, suites: list[Suite]) -> None:
        # An earlier part of this run, or another shard, may have tried more seeds.
        known = self._reuse.unchanged.tolerances if self._reuse.unchanged else []
        measured = tolerances_of(suites, self._sources.files)
        self._report.tolerances = tolerances.merge_tolerances([*known, *measured])

    def _add_reached_mutants(
        self, pool: SlotPool, suite: Suite, config: RunConfig, since: ChangeSelector
    ) -> None:
        self._progress.stage("Tracing the changed tests")
        tests = since.changed_tests(suite)
        try_alone(pool, suite, config, tests)
        self._scope.chosen |= since.covered(pool, suite, tests, self._scope.pool)
        self._recall()

    def _set_aside_flaky(self, pool: SlotPool, suites: list[Suite]) -> None:
        flaky = {key: message for suite in suites for key, message in suite.flaky.items()}
        for suite in suites:
            suite.flaky = {}
            for key, message in flaky.items():
                suite.set_aside(key, "flaky", pool.slot().translated(message))
        if flaky:
            self._builder.drop_kills(flaky, [suites[0].order.get(key, key) for key in flaky])
            self._learn(pool, suites)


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
