"""A whole mutation run, from settings to report."""

import contextlib
import dataclasses
from collections import Counter
from pathlib import Path
from time import monotonic

from mutascope.engine.assignment import Assignment
from mutascope.engine.baseline.gpu_needs import LacksGpu
from mutascope.engine.cache.store import Cache
from mutascope.engine.execution.slot_pool import SlotPool, open_pool
from mutascope.engine.execution.timesheet import TIME
from mutascope.engine.halt import Halt, Halted
from mutascope.engine.judging.sampling import DrawnMutants
from mutascope.engine.model.suite import TestTrace
from mutascope.engine.parts.forecast import make_mutants_with_forecast
from mutascope.engine.parts.run_state import RunState
from mutascope.engine.parts.schedule import Schedule
from mutascope.engine.progress import Progress
from mutascope.engine.project import catalogue
from mutascope.engine.project.interpreter import find_interpreter
from mutascope.engine.results.report_builder import note_lack_of_gpu
from mutascope.engine.scope.scope import RunScope
from mutascope.engine.scope.since import Reach
from mutascope.engine.test_map.stored import MappedFile
from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.report.kills import MATRIX
from mutascope.report.model import Report, Status, estimate
from mutascope.report.model import score as score_of
from mutascope.report.sections.estimate import SAMPLE, Estimate
from mutascope.report.survivor_findings import merge_findings
from mutascope.settings import Settings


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
    settings = dataclasses.replace(settings, no_diagnosis=True, seeds=1)
    return _Run(settings, progress, Halt(), assignment).select(may_get_gpu)


def make_map(settings: Settings, progress: Progress, halt: Halt) -> tuple[dict[str, MappedFile], int]:
    """Bring the test map up to date. Returns its entries, and how many files a halted run has left."""
    folder.prepare(settings.project)
    with contextlib.closing(Cache(Path(":memory:"))) as cache:
        return _Run(settings, progress, halt, Assignment(cache)).make_map()


class _Run:
    def __init__(self, settings: Settings, progress: Progress, halt: Halt, assignment: Assignment) -> None:
        self._settings, self._halt, self._began = settings, halt, monotonic()
        self._report = catalogue.new_report(settings)
        interpreter = find_interpreter(settings.project, settings.python)
        scope = RunScope(settings, assignment)
        found = catalogue.read_sources(settings, interpreter.syntax_error)
        inventory = found.inventory(settings, assignment.twin)
        self._state = RunState(
            settings, progress, assignment, interpreter, found, inventory, scope, self._report
        )

    def _choose_mutants(self) -> None:
        state = self._state
        state.progress.stage("Making mutants")
        make_mutants_with_forecast(state, self._halt)
        since = state.scope.since
        state.awaits_scope = bool(since and since.may_involve_tests)
        state.plan()

    def select(self, may_get_gpu: bool) -> Report:
        state = self._state
        self._choose_mutants()
        if state.awaits_scope and (since := state.scope.since):
            try:
                with self._pool() as pool:
                    Schedule(state, pool, judges=False).run()
                is_blind = any(map(since.is_changed, state.observations.without_gpu))
            except LacksGpu:
                is_blind = True
            if is_blind and may_get_gpu:  # without a GPU, that test's coverage is unknown
                state.scope.add_covered(Reach([TestTrace(blind=True)], set()), state.catalogue, state.code)
        report = catalogue.new_report(self._settings)
        state.scope.write_into(report, state.catalogue)
        return report

    def make_map(self) -> tuple[dict[str, MappedFile], int]:
        state = self._state
        with self._pool() as pool:
            schedule = Schedule(state, pool)
            with contextlib.suppress(Halted):
                schedule.complete_map()
        files, valid = schedule.test_files or state.test_files.contents.keys(), state.test_map.valid
        return {path: valid[path] for path in files if path in valid}, len(files - valid.keys())

    def complete(self) -> Report:
        settings, state, report = self._settings, self._state, self._report
        self._choose_mutants()
        if cached := state.reuse.unchanged:
            known = Report(tests=cached.tests, findings=cached.findings, notes=cached.notes)
            known.golden, known.optimizers = cached.golden, cached.optimizers
            known.test_results, known.tolerances = cached.test_results, cached.tolerances
            note_lack_of_gpu(known, cached.without_gpu)
            state.observations.put(self, known)
            state.progress.described(report, {})
        state.awaits_suites = not cached and state.scope.needs_suites
        if not state.awaits_scope:  # otherwise the first part, which traces the changed tests, does it
            state.announce()
        if state.has_work:
            with contextlib.suppress(Halted):
                self._halt.check()
                self._test()
        chosen = state.scope.in_order()
        state.builder.write_into(report, chosen)
        found = merge_findings(report.findings, (candidate.mutant for candidate in chosen))
        linter = state.sources.linter
        found = [each for each in found if "mutants" not in each or not linter.is_silenced(each)]
        report.findings = state.scope.related(found)
        state.scope.write_into(report, state.catalogue)
        self._conclude(sum(not each.mutant.ignored_by for each in chosen))
        report.engine |= {
            "python": state.interpreter.executable,
            "pythonVersion": state.interpreter.release,
            "pytestVersion": state.interpreter.pytest,
            "pytestArgs": list(settings.pytest_args),
            "noIgnore": list(settings.no_ignore),
            "seeds": list(state.seeds),
        }
        if settings.matrix:
            report.engine[MATRIX] = True
        return report

    def _conclude(self, population: int) -> None:
        """Say whether all `population` mutants in scope were judged, and estimate the score if not."""
        state, report = self._state, self._report
        knows_scope = state.catalogue.is_complete and not state.awaits_scope
        is_sample = knows_scope and len(state.wanted) < population
        report.complete = knows_scope and not (state.has_work or is_sample)
        if is_sample:
            report.engine[SAMPLE] = len(state.wanted)
            state.draw = DrawnMutants(population, [each.mutant for each in state.wanted])
        score = None if report.complete else report.score
        if score is not None:
            # If only further seeds are missing, no mutant is pending and the score is exact.
            likely = estimate(report.counts, state.draw.sample()) or Estimate(score, score, score)
            if passed := sum(each in state.passes for each in state.unjudged()):
                # Most provisional survivors stay survivors. The ends of the interval allow for either.
                middle = score_of(report.counts + Counter({Status.SURVIVED: passed})) or 0.0
                likely = likely._replace(score=min(max(middle, likely.low), likely.high))
            report.stated_estimate = likely if knows_scope else likely._replace(low=0.0, high=100.0)

    def _pool(self) -> contextlib.AbstractContextManager[SlotPool]:
        state = self._state
        targets, locks = list(state.catalogue.sources), state.assignment.host_locks
        return open_pool(
            self._settings, state.interpreter, state.inventory, targets, state.progress, self._halt, locks
        )

    def _test(self) -> None:
        with self._pool() as pool:
            schedule = Schedule(self._state, pool)
            schedule.run()
            if part := schedule.part:
                seconds = monotonic() - self._began
                if time := pool.timesheet.summary(seconds, pool.jobs, part.suite.collection_seconds):
                    self._report.engine[TIME] = time
                if self._settings.id:
                    part.show_retest(self._state.scope.pool[0])
