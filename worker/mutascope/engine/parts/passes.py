"""What is still open when a mutant has passed a part: how that and the other files affect each other."""

import functools
from collections.abc import Callable, Collection, Set
from dataclasses import dataclass

from mutascope.engine.model.plan import Plan, reaches
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.test_map.code import ProjectCode
from mutascope.engine.test_map.shared_state import Reader
from mutascope.mutate.generate import Candidate
from mutascope.probe.protocol import ANY_NAME, SETTINGS, STORED
from mutascope.project_layout import is_test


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
    words: Set[str]
    #: What else the part's tests look at.
    reader: Reader
    #: Whether this function has changed a library's settings in the part too.
    has_set: Callable[[str], bool]
    #: The variables and fixtures in which the mutant's tests leave something for other files.
    stored: Collection[str]
    #: The part's files in which any test leaves something for other files.
    storing_files: Set[str]


class PartEffects:
    """Finds out how a part's tests can affect those of other files, and be affected by them."""

    def __init__(self, suite: Suite, code: ProjectCode) -> None:
        self._suite, self._code = suite, code
        self._files = frozenset(suite.all_files) - suite.left_out
        storing = (test for test in suite.tests.values() if _leaves_something(test) or suite.leaves_files)
        self._storing_files = {test.path for test in storing}
        self._words = functools.cache(self._words_around)
        self._has_set = functools.cache(functools.partial(code.has_changed_library, suite.traces()))
        self._why_whole_after = functools.cache(self._find_why_whole_after)

    def passed(self, candidate: Candidate, plan: Plan, verdict: Verdict, evidence: str) -> Pass:
        path = candidate.source.path
        # A test that starts a process counts as a reacher, but that process's state ends with it.
        runs_it = [test for test in plan.reachers if reaches(_seen_lines(test), path, candidate.placement)]
        affected = list(self._suite.tests.values()) if plan.is_static else runs_it
        why_whole = self._why_whole_suite(candidate, plan, verdict)
        why_whole = why_whole or next(filter(None, map(self._why_whole_after, affected)), "")
        writes = {each for test in affected for each in test.writes}
        # Where a value is known, the verdict says whether the mutant has changed it.
        unknown = (each for each in writes if each.startswith(STORED) and "=" not in each)
        stored = {*verdict.stored, *(each.removeprefix(STORED) for each in unknown)}
        return Pass(
            verdict,
            evidence,
            self._files,
            why_whole,
            self._words(path),
            self._reader,
            self._has_set,
            stored,
            self._storing_files,
        )

    def _why_whole_suite(self, candidate: Candidate, plan: Plan, verdict: Verdict) -> str:
        suite, path, function = self._suite, candidate.source.path, self._code.function_of(candidate)
        if suite.all_tests:
            return "the setting `all-tests` asks for that"
        if suite.mode is Mode.PLAIN:
            return "the tests cannot be instrumented"
        if ANY_NAME in verdict.stored:
            return f"a mutant in {path} may make its tests leave other state or files behind"
        if plan.reachers and function and self._code.may_change_library(path, function):
            return f"{path}::{function} may change a library's settings"
        return ""

    def _find_why_whole_after(self, test: Test) -> str:
        for function, change in self._code.changes_in([test.seen]):
            # What test code sets is the same with any mutant that passes.
            if not is_test(function.partition("::")[0]):
                place = function.rstrip(":")
                return f"{test.id} runs {place}, which may change the settings of `{change.library}`"
        is_unnamed = STORED + ANY_NAME in test.writes
        return f"{test.id} leaves a file or a cached object changed" if is_unnamed else ""

    @functools.cached_property
    def _reader(self) -> Reader:
        suite, traces = self._suite, self._suite.traces()
        paths = {path for seen in traces for path in seen.reads}.union(suite.summary.get("sought", ()))
        listed = {path for test in suite.tests.values() for path in test.seen.reads}
        sees_any_file = bool(suite.aside) or any(seen.blind for seen in traces)
        missing = {name for seen in traces for name in seen.missing}
        imported = set[str]().union(*(seen.files for seen in traces))
        return Reader(self._files, imported, missing, None if sees_any_file else paths, listed)

    def _words_around(self, path: str) -> set[str]:
        suite, code = self._suite, self._code
        words = code.words_of(
            code.functions_in(each.seen for each in suite.tests.values() if path in each.seen.lines)
        )
        # A test that fails or skips itself here may only lack what another file prepares.
        skipped = (key for key, test in suite.tests.items() if test.outcome == "skipped")
        for file in {key.partition("::")[0] for key in (*suite.aside, *suite.skipped, *skipped)}:
            words.update(*(unit.words for unit in code.units(file).by_key.values()))
        return words.union(suite.summary.get("variables", ()))


def _leaves_something(test: Test) -> bool:
    return any(each.startswith((STORED, SETTINGS)) for each in test.writes)


def _seen_lines(test: Test) -> TestTrace:
    return TestTrace(test.seen.lines, test.seen.signatures, test.seen.sources)
