"""Chooses the parts of the suite that a run goes through, until every mutant has a final verdict.

A kill is final in any part. A mutant that passes meets more and more of the files that the test map cannot
rule out. Only what the map cannot decide gets the whole suite.
"""

import contextlib
from collections import deque
from collections.abc import Collection

from msgspec.structs import replace

from mutascope.engine.baseline.alone import try_alone
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, uncollected
from mutascope.engine.parts import first_files
from mutascope.engine.parts.batches import FIRST_SECONDS, Batch, batches
from mutascope.engine.parts.other_files import OtherFiles
from mutascope.engine.parts.part import NeedsWholeSuite, Part
from mutascope.engine.parts.passes import Pass
from mutascope.engine.parts.run_state import RunState
from mutascope.engine.scope.broken_files import refuse_if_broken_by_change
from mutascope.engine.test_map.mapper import Mapper
from mutascope.engine.test_map.shared_state import SharedState
from mutascope.mutate.generate import Candidate
from mutascope.report.model import Report, TestResult
from mutascope.text import plural

#: A baseline that takes longer than this is given up if other tests can go first, but only so many times.
_PATIENCE_SECONDS, _MOST_POSTPONEMENTS = 20.0, 3
#: A run that needs most test files first tries the whole suite for the first number of seconds, as one
#: baseline costs less than several. It does not if the suite is expected to take more than the second.
_WHOLE_SECONDS, _HOPELESS_SECONDS = 45.0, 150.0
#: A mutant's next part takes up to this many times as long as the one that it has passed.
_GROWTH = 5
#: If the parts of one round add up to more passes of the suite than this, the whole suite is cheaper.
_MOST_PASSES = 3


class Schedule:
    def __init__(self, state: RunState, pool: SlotPool, judges: bool = True) -> None:
        """Unless it `judges`, it only finds the mutants that the changed tests cover."""
        self._state, self._pool, self._judges = state, pool, judges
        self._others = OtherFiles(state.test_map, state.ranking)
        self._passes = state.passes
        #: The files that each provisional survivor has been found to need.
        self._needed: dict[Candidate, frozenset[str]] = {}
        #: The files that the next part runs whatever its mutants are, and those of the changed tests.
        self._required: set[str] = set()
        self._changed_tests: set[str] | None = None
        #: The part that has run last.
        self.part: Part | None = None
        self._is_split = False

    @property
    def test_files(self) -> frozenset[str]:
        """All test files that pytest has found."""
        return self._others.all

    def run(self) -> None:
        """Raises CannotJudge and Halted."""
        state = self._state
        try:
            with contextlib.suppress(NeedsWholeSuite):
                if first_files.may_split(state):
                    self._run_in_parts()
            if state.awaits_scope or (self._judges and state.has_work):
                self._run_part(Part(state, self._pool, None))
        finally:
            self._note_other_files()

    def _waiting(self) -> list[Candidate]:
        return self._state.unjudged() if self._judges else []

    def _run_in_parts(self) -> None:
        state, since = self._state, self._state.scope.since
        self._required = first_files.files_with_checks(state) if self._judges else set()
        if state.awaits_scope and since:
            self._changed_tests = since.changed_test_files(state.sources.files)
            self._required |= self._changed_tests or set()
        if state.awaits_suites or self._changed_tests is not None or self._waiting():
            self._first_round(self._waiting())
        while state.awaits_scope or self._waiting():
            if new := [each for each in self._waiting() if each not in self._passes]:
                self._first_round(new)
            elif state.awaits_scope:
                self._find_users_of_changed_files()
            else:
                self._later_round()
        self._set_aside_uncollected()

    def _first_round(self, candidates: list[Candidate]) -> None:
        state, tests = self._state, self._state.test_files
        wanted = {candidate: first_files.first_files(state, candidate) for candidate in candidates}
        files = self._required.union(*wanted.values())
        is_wide = len(files) > max(2, len(tests.contents) / 2) or files >= tests.contents.keys()
        if is_wide and self.part is None and tests.seconds(tests.contents) < _HOPELESS_SECONDS:
            whole = Part(state, self._pool, None)
            if whole.is_measured_within(_WHOLE_SECONDS):
                self._run_part(whole)
                return
        self._run_batches(batches(wanted, tests.seconds) or [Batch()])

    def _run_batches(self, found: list[Batch[Candidate]]) -> None:
        pending, postponements = deque(found), 0
        while pending:
            batch = pending.popleft()
            part = self._part_for(batch)
            # The times of unmapped files are guesses, and a slow one should not hold up the first survivor.
            may_wait = postponements < min(len(pending), _MOST_POSTPONEMENTS) and not self._required
            if may_wait and not self._passes and not part.is_measured_within(_PATIENCE_SECONDS):
                pending.append(batch)
                postponements += 1
                continue
            self._required = set()
            if self._run_part(part, batch.mutants).is_whole:
                return

    def _part_for(self, batch: Batch[Candidate]) -> Part:
        state, files = self._state, batch.files | self._required
        only = first_files.likeliest_tests(state, batch.files - self._required, batch.mutants)
        if only and self._passes.keys().isdisjoint(batch.mutants):
            return Part(state, self._pool, files, only)
        only = first_files.setting_tests(state, files)
        return Part(state, self._pool, files | only.keys(), only)

    def _run_part(self, part: Part, candidates: Collection[Candidate] = ()) -> Part:
        state = self._state
        part.prepare()
        self._is_split |= not part.is_whole
        self.part, self._others.all = part, frozenset(part.suite.all_files)
        if state.awaits_scope and (part.is_whole or self._changed_tests is not None):
            before = set(state.wanted)
            self._select_covered(part)
            if not state.settings.sample:
                candidates = [*candidates, *(each for each in state.wanted if each not in before)]
        state.announce()
        if self._judges:
            waiting = set(state.unjudged())
            chosen = state.unjudged() if part.is_whole else [each for each in candidates if each in waiting]
            part.judge(chosen, self._take_pass)
        return part

    def _select_covered(self, part: Part) -> None:
        """Add the mutants that the changed tests cover, or covered before the change."""
        state, pool, since = self._state, self._pool, self._state.scope.since
        assert since
        state.progress.stage("Tracing the changed tests")
        tests = since.changed_tests(part.suite)
        try_alone(pool, part.suite, part.configs[part.suite.seed], tests)
        state.scope.add_covered(since.reach(pool, part.suite, tests), state.catalogue, state.code)
        state.awaits_scope = False
        state.plan()

    def _find_users_of_changed_files(self) -> None:
        """A changed helper or data file changes the tests that use it, which only the map can name."""
        state, since = self._state, self._state.scope.since
        assert since
        shared = since.changed_shared_files(state.sources.files)
        if shared is None:
            raise NeedsWholeSuite
        self.complete_map()
        self._confirm(state.test_map.unconfirmed & self._others.all)
        users = {
            path
            for path, entry in state.test_map.valid.items()
            if entry.is_blind or any(state.test_map.imports(entry, each) for each in shared)
        }
        self._changed_tests = since.with_users(state.sources.files) | users
        self._run_part(Part(state, self._pool, self._changed_tests))

    def _take_pass(self, candidate: Candidate, passed: Pass) -> None:
        state = self._state
        self._passes[candidate] = passed
        if self._others.needed(candidate, passed) <= passed.files:
            self._settle(candidate, passed)
        else:
            mutant = replace(candidate.mutant)
            passed.verdict.apply(mutant)
            mutant.reason = state.caveat(candidate)
            state.progress.provisional(mutant)

    def _settle(self, candidate: Candidate, passed: Pass) -> None:
        self._state.settle(candidate, self._state.settings.seed, passed.verdict, passed.evidence)

    def _later_round(self) -> None:
        others = self._others
        passes = {candidate: self._passes[candidate] for candidate in self._waiting()}
        decidable = {candidate: each for candidate, each in passes.items() if not each.why_whole_suite}
        if any(map(others.awaits_map, decidable.values())):
            self._warn_of_wait(
                "wait for the test map, which records the code that each test runs", others.unmapped
            )
            self.complete_map()
        unconfirmed = (others.unconfirmed(each) - passes[each].files for each in decidable)
        self._confirm(set[str]().union(*unconfirmed))
        wanted = {}
        for candidate, passed in decidable.items():
            needed = others.needed(candidate, passed)
            if needed <= passed.files:
                self._settle(candidate, passed)
                continue
            # Never take a file away again, so that every round gets further.
            needed = self._needed[candidate] = needed.union(self._needed.get(candidate, ()))
            if (files := self._next_files(candidate, passed, needed)) != others.all:
                wanted[candidate] = files
        seconds = self._state.test_files.seconds
        found = batches(wanted, seconds)
        if found and sum(seconds(each.files) for each in found) <= _MOST_PASSES * seconds(others.all):
            self._run_batches(found)
        elif waiting := self._waiting():
            if why := next(filter(None, (passes[each].why_whole_suite for each in waiting)), ""):
                self._warn_of_wait(f"be run against the whole suite, because {why}", others.all)
            raise NeedsWholeSuite

    def _warn_of_wait(self, what: str, files: Collection[str]) -> None:
        if self._state.test_files.seconds(files) > _PATIENCE_SECONDS:
            count = plural(len(files), "test file")
            advice = (
                "For a quicker answer, name fewer tests with `mutascope run -- TESTS`. You can stop, "
                "and resume later."
            )
            self._state.progress.forecast(
                f"Mutants that have survived so far must {what}. That runs {count}.\n{advice}"
            )

    def _next_files(self, candidate: Candidate, passed: Pass, needed: frozenset[str]) -> frozenset[str]:
        """All of `needed` if it is quick enough. Otherwise its likeliest files, which may spare the rest."""
        state, files = self._state, set(passed.files & needed)
        start = len(files)
        scores, seconds = state.ranking.scores(candidate), state.test_files.seconds
        room = _GROWTH * max(FIRST_SECONDS, seconds(files))
        if seconds(needed) <= 2 * room:
            return needed
        reachers = (path for path in needed - files if state.test_map.may_notice(path, candidate))
        for path in sorted(reachers, key=lambda path: (-scores.get(path, 0), seconds([path]), path)):
            if len(files) > start and seconds(files) + seconds([path]) > room:
                break
            files.add(path)
        return needed if len(files) == start else frozenset(files)

    def complete_map(self) -> None:
        """Map the test files that have no entry which still holds."""
        state, others = self._state, self._others
        if self.part is None:
            self.part = Part(state, self._pool, ())
            self.part.measure(self.part.suite)
            others.all = frozenset(self.part.suite.all_files)
        if unmapped := others.unmapped:
            self._mapper().run(unmapped)
        self._take_map()

    def _confirm(self, files: Collection[str]) -> None:
        if files:
            self._mapper().confirm(files)
            self._take_map()

    def _mapper(self) -> Mapper:
        state, suite = self._state, self.part and self.part.suite
        # A broken file is tried again, so that the map has its error. A broken folder would fail all.
        folders = {id: error for id, error in state.broken.items() if ".py" not in id}
        return Mapper(self._pool, state.test_map, folders, suite.mode if suite and suite.tests else Mode.WARM)

    def _take_map(self) -> None:
        self._others.shared = SharedState(self._state.test_map)
        self._set_aside_uncollected()

    def _set_aside_uncollected(self) -> None:
        """Raises CannotJudge if the change has broken a file that the map knows as uncollectable."""
        state, entries = self._state, list(self._others.uncollected())
        errors = {id: error for _, entry in entries for id, error in entry.broken.items()}
        paths = {id: path for path, entry in entries for id in entry.broken if id not in state.broken}
        refuse_if_broken_by_change(self._pool, paths, errors, state.test_map.is_same_with)
        state.broken = errors | state.broken

    def _note_other_files(self) -> None:
        """Add to the report and to the cache what the verdicts owe to files that only the map has seen."""
        state, others = self._state, self._others
        entries = [entry for path, entry in state.test_map.valid.items() if path in others.all]
        if self._passes and self.part and not self.part.is_whole:
            errors = {id: error for entry in entries for id, error in entry.broken.items()}
            results = [TestResult(id, "error", message=error) for id, error in errors.items()]
            findings = [uncollected(*each) for each in errors.items()]
            state.observations.without_gpu.update(*(entry.without_gpu for entry in entries))
            state.observations.put(self, Report(findings=findings, test_results=results))
        for entry in entries if self._passes else ():
            is_steady = not (entry.unsteady or entry.broken)
            state.reuse.rely_on(state.test_map.uses_of(entry), entry.reads, is_steady)
        if self._is_split:
            state.reuse.join_parts(state.observations.report)
