"""Gives a survivor its cause, the evidence for it, and the step that would kill it."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mutascope.diagnose.advice import masked, same_value, unchecked, uncovered
from mutascope.diagnose.advice.followed_edit import FollowedEdit
from mutascope.diagnose.advice.known_faults import epsilon_step, known_step
from mutascope.diagnose.advice.steps import Advice
from mutascope.diagnose.definitions import Definition, Definitions
from mutascope.diagnose.edit_site import EditSite, SourceTree, find_site
from mutascope.diagnose.findings import FindingCollector
from mutascope.diagnose.observed import NO_TIME, Move, ObservedSuite, ObservedTest, Trail
from mutascope.diagnose.skipped_tests import SkippedTestReach
from mutascope.diagnose.tolerances import MovedValue, explain_move
from mutascope.diagnose.usage import DefinitionUsage
from mutascope.lint import Linter
from mutascope.mutate.generate import Candidate
from mutascope.report.sections.evidence import Evidence, EvidenceTest
from mutascope.text import headline, plural

_LISTED = 10


class Diagnosis(NamedTuple):
    cause: str
    evidence: Evidence
    next_step: str
    #: The ids of the tests that the evidence counts as running the mutant. Empty if it counts none.
    tests: Sequence[str] = ()


class Diagnoser:
    def __init__(self, files: Mapping[str, bytes], linter: Linter, observed: ObservedSuite) -> None:
        self._observed, self._definitions = observed, Definitions(files)
        self._tests = {test.id: test for test in observed.tests}
        self._usage = DefinitionUsage(self._definitions, observed)
        absent = [test for test in observed.tests if test.outcome != "passed"]
        self._skipped = SkippedTestReach(self._definitions, linter, absent, self._usage.ran)
        self._linter, self.collector = linter, FindingCollector(self._definitions, linter, observed)
        self._trees, self.site = functools.cache(SourceTree), functools.cache(self._site)

    def _site(self, candidate: Candidate) -> EditSite:
        return find_site(candidate, self._trees(candidate.source.path, candidate.source.text))

    def users(self, candidate: Candidate, reachers: Sequence[str]) -> list[ObservedTest]:
        """The tests that run the mutant and could kill it. For `reachers`, see `explain`."""
        return [test for test in dict.fromkeys(self._users(candidate, reachers)) if self._counts(test)]

    def gains_from_following(self, moves: Sequence[Move]) -> bool:
        """False if an assertion has seen the change, and that already says what to do."""
        seen = explain_move(moves, "", self._definitions)
        return seen is None or seen.is_vague

    def explain(
        self, candidate: Candidate, reachers: Sequence[str], moves: Sequence[Move], trail: Trail | None
    ) -> Diagnosis:
        """Diagnose one survivor.

        `reachers` are the tests that run its lines, or may do so untraced. Each of `moves` describes a value
        that the mutant changed in an assertion that still passed. `trail` is None before it is followed.
        """
        path = candidate.source.path
        definition = self._definitions.at(path, candidate.mutant.start.line)
        tests = self._users(candidate, reachers)
        tests += [self._tests[move["test"]] for move in moves if move["test"] in self._tests]
        users = [test for test in dict.fromkeys(tests) if self._counts(test)]
        if not users:
            return self._unreached(candidate, definition, tests)
        who_runs = "1 test runs" if len(users) == 1 else f"{plural(len(users), 'test')} run"
        if not moves and all(map(self.collector.checks_nothing, users)):
            summary = f"{who_runs} this code without checking anything."
            step = f"Add an assertion to {min(test.function for test in users)}."
            return Diagnosis("no-assertion", _evidence(summary, users), step, _ids(users))
        known = trail or Trail(tests=len(users), followed=0, obstacle="", hits=0, always="", differences={})
        edit = FollowedEdit(candidate, self.site(candidate), known, self._definitions, self._ran(path))
        seen = explain_move(moves, _title(definition, path), self._definitions)
        cause, advice = _after_move(edit, seen) if seen else self._after_following(edit, who_runs)
        evidence = _evidence(advice.summary, users)
        if seen and seen.assertion:
            evidence["assertion"] = seen.assertion
        if values := edit.values():
            evidence["values"] = values
        if trail and not seen:
            evidence["followed"] = {"tests": min(trail["followed"], len(users)), "of": len(users)}
        if not seen and not edit.difference("test") and edit.weaknesses:
            evidence["weakInputs"] = [
                {"kind": each.kind, "message": each.message} for each in edit.weaknesses
            ]
        if advice.is_minor:
            evidence["isMinor"] = True
        return Diagnosis(cause, evidence, advice.step, _ids(users))

    def _after_following(self, edit: FollowedEdit, who_runs: str) -> tuple[str, Advice]:
        trail = edit.trail
        if reached := edit.difference("test"):
            return "unchecked", unchecked.advise(edit, self._checks_in(reached["test"]))
        if edit.is_no_longer_called:
            summary = (
                f"Without `{edit.old_text.strip()}`, `{edit.writer.name}` did not run, and no test noticed."
            )
            return "unchecked", Advice(summary, known_step(edit))
        cause, module = ("masked", masked) if trail["differences"] else ("same-value", same_value)
        if trail["followed"] == trail["tests"] and not trail["obstacle"]:
            return cause, module.advise(edit)
        summary = f"{who_runs} this code, but no assertion catches the mutant."
        if trail["obstacle"]:
            summary += (
                f" Mutascope could not trace where the changed value goes, because {trail['obstacle']}."
            )
        if trail["obstacle"] == NO_TIME:
            summary += f" `mutascope run --id {edit.candidate.mutant.id}` traces it without a time limit."
        if not (trail["differences"] or (trail["hits"] and trail["followed"] < trail["tests"])):
            return "unchecked", Advice(summary, same_value.step_for(edit))
        advice = module.advise(edit)
        summary += f" In the {plural(trail['followed'], 'test')} that could be traced: "
        return "unchecked", advice._replace(summary=summary + advice.summary)

    def _checks_in(self, id: str) -> list[str]:
        test = self._tests.get(id)
        subject = self._linter.test(test.path, test.names) if test and test.names else None
        return [self._definitions.code(*place) for place in sorted(subject.checks)] if subject else []

    def _ran(self, path: str) -> set[int]:
        return self._usage.ran.get(path, set()) | self._observed.at_import.get(path, set())

    def _counts(self, test: ObservedTest) -> bool:
        """Return whether the test could have killed a mutant: it passed, or ran a check before it skipped."""
        return test.outcome == "passed" or (test.outcome == "skipped" and self.collector.ran_a_check(test))

    def _users(self, candidate: Candidate, ids: Sequence[str]) -> list[ObservedTest]:
        path, placement, usage = candidate.source.path, candidate.placement, self._usage
        definition = self._definitions.at(path, candidate.mutant.start.line)
        reachers = [self._tests[id] for id in ids if id in self._tests]
        lines = range(placement.lines[0], placement.lines[1] + 1)
        is_at_import = not self._observed.at_import.get(path, set()).isdisjoint(lines)
        if placement.scopes and not is_at_import:
            starts = {0, *(scope[0] for scope in placement.scopes)}
            is_compiled = not starts.isdisjoint(self._observed.compiled.get(path, ()))
            callers = usage.callers(definition) if definition and is_compiled else []
            return reachers + usage.running(path, lines) + callers
        if not usage.has_run(path, lines):
            return reachers
        hidden = [test for test in self._observed.tests if test.is_blind]
        own = usage.running(path, lines) if placement.scopes else []
        return own or (usage.users(definition) if definition else usage.running(path)) or hidden

    def _unreached(
        self, candidate: Candidate, definition: Definition | None, tests: list[ObservedTest]
    ) -> Diagnosis:
        path, line = candidate.source.path, candidate.mutant.start.line
        absent = list({test.function: test for test in (*self._skipped.tests(path, line), *tests)}.values())
        absent.sort(key=lambda test: test.id)
        if skipped := [test for test in absent if test.outcome != "aside"]:
            if ran := list(dict.fromkeys(tests)):
                summary = "Only tests that then skip, or are expected to fail, ran this code."
                return Diagnosis("skipped-tests", _evidence(summary, ran), _unskipping(skipped), _ids(ran))
            summary = f"No test ran this code, but {plural(len(skipped), 'skipped test')} would."
            return Diagnosis("skipped-tests", _evidence(summary, skipped), _unskipping(skipped))
        outer = definition
        while outer and outer.owner and self._skipped.is_idle(outer.owner):
            outer = outer.owner
        step = f"Write a test that uses {_title(outer, path)}."
        is_in_body = bool(candidate.placement.scopes) and not candidate.placement.is_default
        first, last = candidate.placement.lines
        header = definition.rows if definition and not is_in_body else range(first, last + 1)
        if self._usage.has_run(path, header) and not (is_in_body and absent):
            what = (
                "This code runs" if is_in_body or not definition else f"`{definition.qualified}` is defined"
            )
            return Diagnosis("import-only", {"summary": f"{what} at import, but no test uses it."}, step)
        if absent:
            summary = "The only tests that refer to this code were excluded as failing or flaky."
            return Diagnosis("not-covered", _evidence(summary, absent), f"Fix {absent[0].function}.")
        if not self._usage.has_run(path, range(len(self._definitions.lines(path)) + 1)):
            summary, step = f"No test imports {path}.", f"Write tests for {path}."
        elif definition and self._skipped.is_idle(definition) and is_in_body:
            summary = f"No test calls `{definition.qualified}`."
            step += (
                " Cover each of its branches and their boundary cases, "
                "and compare the results with known values."
            )
        else:
            summary = "No test takes the branch that leads to this line."
            step = uncovered.step_for(self.site(candidate), self._ran(path))
        return Diagnosis("not-covered", {"summary": summary}, step)


def _after_move(edit: FollowedEdit, seen: MovedValue) -> tuple[str, Advice]:
    """An assertion has seen the change. Where its advice is vague, the followed value gives a better one."""
    step, reached = seen.step, edit.difference("test")
    if seen.is_vague:
        is_tiny = reached.get("is_tiny") if reached else seen.assertion is not None
        step = (is_tiny and epsilon_step(edit)) or (reached and unchecked.step_for(edit, reached)) or step
    is_minor = "proposal" not in (seen.assertion or {}) and bool(reached and reached.get("is_tiny"))
    return "within-tolerance" if seen.assertion else "unchecked", Advice(seen.summary, step, is_minor)


def _title(definition: Definition | None, path: str) -> str:
    if definition is None:
        return f"the top level of {path}"
    return f"`{definition.qualified.removesuffix('.__init__')}` in {path}"


def _unskipping(tests: Sequence[ObservedTest]) -> str:
    if any(test.lacks_gpu for test in tests):
        return "Run the skipped tests on a GPU."
    if all(test.outcome == "xfailed" for test in tests):
        return f"Fix {tests[0].function}, which is expected to fail."
    if reason := min((headline(test.reason) for test in tests if test.reason), default=""):
        return f"Run the tests that are skipped with the reason: {reason}"
    return f"Run {tests[0].function}, which is skipped."


def _ids(tests: Sequence[ObservedTest]) -> list[str]:
    return [test.id for test in tests]


def _evidence(summary: str, tests: Sequence[ObservedTest]) -> Evidence:
    """Return the evidence with the first few tests. `tests` must not be empty."""
    listed: list[EvidenceTest] = [
        {"test": test.id, "reason": test.reason} if test.reason else {"test": test.id}
        for test in tests[:_LISTED]
    ]
    evidence: Evidence = {"summary": summary, "tests": listed}
    if len(tests) > _LISTED:
        evidence["moreTests"] = len(tests) - _LISTED
    return evidence
