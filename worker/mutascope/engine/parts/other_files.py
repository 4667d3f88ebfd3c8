"""Decides from the test map which test files a mutant must pass before it counts as a survivor."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mutascope.engine.model.plan import Plan, reaches
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.parts.ranking import Ranking
from mutascope.engine.test_map.code import ProjectCode
from mutascope.engine.test_map.current import TestMap
from mutascope.engine.test_map.state_changes import Owner
from mutascope.engine.test_map.stored import MappedFile
from mutascope.mutate.generate import Candidate
from mutascope.probe.protocol import STORED

#: If the files that a part leaves out take less than these seconds in all, its survivors meet them anyway.
QUICK_SECONDS = 2.0


@dataclass
class Pass:
    """A mutant has passed the tests of a part. Its verdict is provisional while others may kill it."""

    verdict: Verdict
    #: What the verdict is saved with once it is final. See `Reuse.evidence`.
    evidence: str
    files: frozenset[str]
    #: Why only the whole suite can confirm it, if that is so. Messages put it after "because".
    why_whole_suite: str
    #: What the tests of the mutant's file mention, and so the shared state that they may read.
    words: Collection[str]
    #: The functions whose changes to shared state have happened in the part too.
    changes: Collection[str]


class PartEffects:
    """Finds out how a part's tests can affect those of other files, and be affected by them."""

    def __init__(self, suite: Suite, code: ProjectCode) -> None:
        self._suite, self._code = suite, code
        self._files = frozenset(suite.all_files) - suite.left_out
        self._words = functools.cache(self._words_around)
        self._state_left_by = functools.cache(self._find_state_left_by)

    def passed(self, candidate: Candidate, plan: Plan, verdict: Verdict, evidence: str) -> Pass:
        why_whole = self._why_whole_suite(candidate, plan, verdict)
        return Pass(
            verdict, evidence, self._files, why_whole, self._words(candidate.source.path), self._changes
        )

    def _why_whole_suite(self, candidate: Candidate, plan: Plan, verdict: Verdict) -> str:
        suite, path, function = self._suite, candidate.source.path, self._code.function_of(candidate)
        if suite.all_tests:
            return "--all-tests asks for that"
        if suite.mode is Mode.PLAIN:
            return "the tests cannot be watched"
        if verdict.leaves_state:
            return f"a mutant in {path} may make its tests leave state or files behind"
        if plan.reachers and function and self._code.may_change_library(path, function):
            return f"{path}::{function} may change a library's settings"
        # A test that starts a process counts as a reacher, but that process's state ends with it.
        runs_it = (test for test in plan.reachers if reaches(_seen_lines(test), path, candidate.placement))
        affected = suite.tests.values() if plan.is_static else runs_it
        return next(filter(None, map(self._state_left_by, affected)), "")

    def _find_state_left_by(self, test: Test) -> str:
        for function, change in self._code.changes_in([test.seen]):
            if change.owner is not Owner.PROJECT:
                return (
                    f"{test.id} runs {function.rstrip(':')}, which may change the settings of `{change.name}`"
                )
        return f"{test.id} leaves shared data or a file changed" if STORED in test.writes else ""

    @functools.cached_property
    def _changes(self) -> set[str]:
        return {function for function, _ in self._code.changes_in(self._suite.traces())}

    def _words_around(self, path: str) -> set[str]:
        suite, code = self._suite, self._code
        words = code.words_of(
            code.functions_in(each.seen for each in suite.tests.values() if path in each.seen.lines)
        )
        # A test that fails here may only lack what another file prepares.
        for file in {key.partition("::")[0] for key in suite.aside}:
            words.update(*(unit.words for unit in code.units(file).by_key.values()))
        return words | {"environ"} if "getenv" in words else words


def _seen_lines(test: Test) -> TestTrace:
    return TestTrace(test.seen.lines, test.seen.signatures, test.seen.sources)


class OtherFiles:
    def __init__(self, test_map: TestMap, ranking: Ranking) -> None:
        self._map, self._ranking = test_map, ranking
        #: All test files that pytest finds. It is empty until pytest has run.
        self.all: frozenset[str] = frozenset()

    @property
    def unmapped(self) -> frozenset[str]:
        return self.all.difference(self._map.valid)

    def needed(self, candidate: Candidate, passed: Pass) -> frozenset[str]:
        """The files that the mutant must pass together. It survives if they are among those it has passed."""
        valid, others = self._map.valid, self.all - passed.files
        if passed.why_whole_suite or not others <= valid.keys():
            return self.all
        if sum(valid[path].seconds for path in others) < QUICK_SECONDS or self._is_doubtful(candidate):
            return self.all
        related, unmapped = self._ranking.scores(candidate), self.unmapped
        return unmapped.union(
            path
            for path, entry in ((path, valid[path]) for path in self.all - unmapped)
            if entry.is_blind
            or (entry.failed and path in related)  # with other files, those tests may get further
            or self._map.may_notice(path, candidate)
            or prepares_state(entry, passed.words, passed.changes)
        )

    def _is_doubtful(self, candidate: Candidate) -> bool:
        """Whether the map shows something that only a baseline of the whole suite can explain."""
        entries = [entry for path, entry in self._map.valid.items() if path in self.all]
        if any(entry.needs_other_files for entry in entries):
            return True
        if self.unmapped:
            return False
        may_use_copy = any(entry.is_blind for entry in entries) and not self._map.is_used(
            candidate.source.path
        )
        return may_use_copy or not any(entry.passed for entry in entries)

    def uncollected(self) -> Iterable[tuple[str, MappedFile]]:
        return ((path, entry) for path, entry in self._map.valid.items() if entry.broken and path in self.all)


def prepares_state(entry: MappedFile, words: Collection[str], made: Collection[str]) -> bool:
    """Whether the file changes state that has one of these names, other than in the functions `made`."""
    return any(
        name in words for function, names in entry.changes.items() if function not in made for name in names
    )
