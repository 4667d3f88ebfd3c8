"""Gives a survivor its cause, the evidence for it, and the step that would kill it."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mutascope.diagnose.definitions import Definition, Definitions
from mutascope.diagnose.findings import FindingCollector
from mutascope.diagnose.observed import Move, ObservedSuite, ObservedTest
from mutascope.diagnose.skipped_tests import SkippedTestReach
from mutascope.diagnose.tolerances import explain_move
from mutascope.diagnose.usage import DefinitionUsage
from mutascope.diagnose.weak_inputs import EditContext, Weakness, weaknesses
from mutascope.lint import Linter
from mutascope.mutate.generate import Candidate
from mutascope.report.sections.evidence import Evidence, EvidenceTest
from mutascope.syntax.queries import FunctionNode
from mutascope.text import headline, plural

_LISTED = 10


class Diagnosis(NamedTuple):
    cause: str
    evidence: Evidence
    next_step: str


class Diagnoser:
    def __init__(self, files: Mapping[str, bytes], linter: Linter, observed: ObservedSuite) -> None:
        self._observed, self._definitions = observed, Definitions(files)
        self._tests = {test.id: test for test in observed.tests}
        self._usage = DefinitionUsage(self._definitions, observed)
        absent = [test for test in observed.tests if test.outcome != "passed"]
        self._skipped = SkippedTestReach(self._definitions, linter, absent, self._usage.ran)
        self.collector = FindingCollector(self._definitions, linter, observed)

    def explain(self, candidate: Candidate, reachers: Sequence[str], moves: Sequence[Move]) -> Diagnosis:
        """Diagnose one survivor.

        `reachers` are the tests that run its lines, or may do so untraced. Each of `moves` describes a value
        that the mutant changed in an assertion that still passed.
        """
        path = candidate.source.path
        definition = self._definitions.at(path, candidate.mutant.start.line)
        tests = self._users(candidate, definition, [self._tests[id] for id in reachers if id in self._tests])
        tests += [self._tests[move["test"]] for move in moves if move["test"] in self._tests]
        users = [test for test in dict.fromkeys(tests) if self._counts(test)]
        if not users:
            return self._unreached(candidate, definition, tests)
        who_runs = "1 test runs" if len(users) == 1 else f"{plural(len(users), 'test')} run"
        if not moves and all(map(self.collector.checks_nothing, users)):
            summary = f"{who_runs} this code without checking anything."
            step = f"Add an assertion to {min(test.function for test in users)}."
            return Diagnosis("no-assertion", _evidence(summary, users), step)
        subject = _title(definition, path)
        seen = explain_move(moves, subject, self._definitions)
        if seen:
            evidence = _evidence(seen.summary, users)
            if seen.assertion:
                evidence["assertion"] = seen.assertion
            return Diagnosis("within-tolerance" if seen.assertion else "unchecked", evidence, seen.step)
        summary = f"{who_runs} this code, and no assertion saw a difference."
        found = [] if any(test.is_hidden for test in users) else self._weaknesses(candidate)
        if found:
            evidence = _evidence(f"{summary} {found[0].message}", users)
            evidence["weakInputs"] = [{"kind": each.kind, "message": each.message} for each in found]
            return Diagnosis("unchecked", evidence, f"Test {subject} {found[0].remedy}.")
        step = f"Assert on what {subject} returns or changes."
        if candidate.placement.is_default:
            step = f"Call {subject} with its defaults, and check the result."
        elif definition and (not definition.body or definition.name == "__init__"):
            step = f"Check a result that depends on {subject}."
        return Diagnosis("unchecked", _evidence(summary, users), step)

    def _counts(self, test: ObservedTest) -> bool:
        """Return whether the test could have killed a mutant: it passed, or ran a check before it skipped."""
        return test.outcome == "passed" or (test.outcome == "skipped" and self.collector.ran_a_check(test))

    def _users(
        self, candidate: Candidate, definition: Definition | None, reachers: list[ObservedTest]
    ) -> list[ObservedTest]:
        path, placement, usage = candidate.source.path, candidate.placement, self._usage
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
            summary = f"No test ran this code, but {plural(len(skipped), 'skipped test')} would."
            if tests:
                summary = "Only tests that then skip, or are expected to fail, ran this code."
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
            summary = "Only tests that were set aside name this code."
            return Diagnosis("not-covered", _evidence(summary, absent), f"Mend {absent[0].function}.")
        if not self._usage.has_run(path, range(len(self._definitions.lines(path)) + 1)):
            summary, step = f"No test imports {path}.", f"Write tests for {path}."
        elif definition and self._skipped.is_idle(definition) and is_in_body:
            summary = f"No test calls `{definition.qualified}`."
        else:
            summary = "No test takes the branch that leads to this line."
            step = f"Add cases that take the other branches of {_title(definition, path)}."
        return Diagnosis("not-covered", {"summary": summary}, step)

    def _weaknesses(self, candidate: Candidate) -> list[Weakness]:
        path, scopes, text = candidate.source.path, candidate.placement.scopes, candidate.source.text
        facts = self._observed.inputs.get(path, {}).get(str(scopes[0][0])) if scopes else None
        if not facts or candidate.placement.is_default:
            return []
        mutant, (start, end) = candidate.mutant, candidate.span
        span = [
            (position.line, len(text[max(text.rfind(each, 0, at) for each in "\r\n") + 1 : at].encode()))
            for position, at in ((mutant.start, start), (mutant.end, end))
        ]
        nodes = _around(self._definitions.tree(path), *span)
        if not any(isinstance(node, FunctionNode) for node in nodes[:-1]):
            return []
        return weaknesses(EditContext(nodes, text[start:end], mutant.replacement, facts))


def _around(tree: ast.AST, start: tuple[int, int], end: tuple[int, int]) -> list[ast.AST]:
    def holds(node: Any) -> bool:
        if not hasattr(node, "lineno"):
            return any(map(holds, ast.iter_child_nodes(node)))
        return bool((node.lineno, node.col_offset) <= start and end <= (node.end_lineno, node.end_col_offset))

    nodes = [tree]
    while inner := next(filter(holds, ast.iter_child_nodes(nodes[-1])), None):
        nodes.append(inner)
    return nodes[1:]


def _title(definition: Definition | None, path: str) -> str:
    return f"`{definition.qualified}` in {path}" if definition else f"the top level of {path}"


def _unskipping(tests: Sequence[ObservedTest]) -> str:
    if any(test.lacks_gpu for test in tests):
        return "Run the skipped tests on a GPU."
    if all(test.outcome == "xfailed" for test in tests):
        return f"Mend {tests[0].function}, which is expected to fail."
    if reason := min((headline(test.reason) for test in tests if test.reason), default=""):
        return f"Run the tests that are skipped with the reason: {reason}"
    return f"Run {tests[0].function}, which is skipped."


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
