"""Collects the findings on a run's tests: those of the linter, corrected and extended by what really ran."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from mutascope.diagnose.definitions import Definitions
from mutascope.diagnose.observed import ObservedSuite, ObservedTest, place_of
from mutascope.lint import CollectedTest, Linter
from mutascope.probe.protocol import ComparisonSummary
from mutascope.report.accelerators import says_accelerator_is_needed
from mutascope.report.sections.findings import Finding
from mutascope.text import headline

#: Matches a check such as `assert False`, which a passing test is not meant to reach.
_ALARM = re.compile(r"assert\s+(False|0)\b|\braise\b|fail")
_FLAWS = {
    "empty": ("The assertion only ever compares empty values.", "Give it at least one element."),
    "nan": ("The assertion only ever compares NaN with NaN.", "Use inputs that give finite values."),
    "broadcast": (
        "The shapes {} and {} broadcast, so each element is compared with all the others.",
        "Give both sides one shape, or use torch.testing.assert_close.",
    ),
}
#: These functions reject a shape mismatch, so comparing empty values still checks something.
_STRICT = re.compile(r"torch\.testing|numpy\.testing|pytest\.approx")


class FindingCollector:
    def __init__(self, definitions: Definitions, linter: Linter, observed: ObservedSuite) -> None:
        self._definitions, self._linter = definitions, linter
        self._functions: dict[tuple[str, tuple[str, ...]], list[ObservedTest]] = defaultdict(list)
        for test in observed.tests:
            self._functions[test.path, test.names].append(test)
        self.checks_nothing = functools.cache(self._checks_nothing)

    def _subject(self, test: ObservedTest) -> CollectedTest | None:
        return self._linter.test(test.path, test.names) if test.names else None

    def ran_a_check(self, test: ObservedTest) -> bool:
        own = ((path, lines) for path, lines in test.lines.items() if self._linter.is_test_code(path))
        return bool(test.checks) or any(self._linter.check_lines(path) & lines for path, lines in own)

    def _checks_nothing(self, test: ObservedTest) -> bool:
        subject = self._subject(test)
        if subject is None or self.ran_a_check(test):
            return False
        return subject.checks_nothing or self._passes_them_by(test, subject)

    def _passes_them_by(self, test: ObservedTest, subject: CollectedTest) -> bool:
        """Return whether the test ran but reached none of its assertions, as in a loop over an empty list.

        Only assertions in the test's own body are certain to be traced.
        """
        own = self._definitions.at(subject.path, subject.line)
        if test.is_hidden or own is None or own.body.isdisjoint(test.lines.get(subject.path, ())):
            return False
        texts = [self._definitions.code(path, line) for path, line in subject.checks]
        is_own = all(path == subject.path and line in own.body for path, line in subject.checks)
        return is_own and any("assert" in text for text in texts) and not any(map(_ALARM.search, texts))

    def findings(self) -> list[Finding]:
        found = [*self._of_source(), *self._of_outcomes(), *self._of_comparisons()]
        unique = {(each.rule, each.test, each.line): each for each in reversed(found)}
        return [each for each in reversed(unique.values()) if not self._linter.is_silenced(each)]

    def _of_source(self) -> Iterator[Finding]:
        """Yield the linter's findings for the tests of this run, under the ids that pytest gives them."""
        for path in dict.fromkeys(path for path, _ in self._functions):
            for finding in self._linter.findings(path) if path.endswith(".py") else ():
                names = tuple(finding.test.split("::")[1:])
                tests = self._functions.get((path, names)) or self._enclosing(path, names)
                passed = [test for test in tests if test.outcome == "passed" and test.names == names]
                if finding.rule == "no-assertion" and passed and not any(map(self.checks_nothing, passed)):
                    continue
                if tests and not (finding.rule == "always-skipped" and passed):
                    yield Finding.of(finding, test="::".join((tests[0].id.partition("::")[0], *names)))

    def _enclosing(self, path: str, names: tuple[str, ...]) -> list[ObservedTest]:
        """For a linted test that pytest did not list, return the entry of its skipped file or class.

        If the test is hidden by a later definition, return other tests of its file.
        """
        if (path, ()) in self._functions or self._linter.test(path, names) is None:
            return next(tests for (other, _), tests in self._functions.items() if other == path)
        return self._functions.get((path, names[:1]), [])

    def _of_outcomes(self) -> Iterator[Finding]:
        for tests in self._functions.values():
            first, subject = tests[0], self._subject(tests[0])
            passed = [test for test in tests if test.outcome == "passed"]
            said = {each.rule for each in self._said(first)}
            is_skipped = all(test.outcome == "skipped" for test in tests)
            if is_skipped and "always-skipped" not in said and not self._needs_accelerator(tests):
                message = f"It was skipped in this run: {headline(first.reason) or 'no reason is given'}"
                yield self._on(
                    first,
                    "always-skipped",
                    message,
                    "Make sure that it runs on at least one machine, such as in CI.",
                )
            ran_no_check = bool(passed) and all(map(self.checks_nothing, passed))
            if (
                subject
                and not subject.checks_nothing
                and ran_no_check
                and not self._needs_accelerator(passed)
            ):
                place = min(subject.checks)
                step = "Find out why the test never reaches them. They may be in a loop over an empty list."
                yield self._on(first, "no-assertion", "None of its assertions ran.", step, place)
            if alone := next((test for test in tests if test.fails_alone), None):
                message = "It passes after the tests before it, and fails by itself."
                yield self._on(alone, "order-dependent", message, "Set up what it needs in a fixture.")

    def _needs_accelerator(self, tests: list[ObservedTest]) -> bool:
        """Return whether some case of the test function would run, or check more, on an accelerator."""
        if any(test.lacks_gpu or says_accelerator_is_needed(test.reason) for test in tests):
            return True
        subject = self._subject(tests[0])
        return subject is not None and self._linter.asks_for_accelerator(subject)

    def _said(self, test: ObservedTest) -> list[Finding]:
        name = "::".join((test.path, *test.names))
        found = self._linter.findings(test.path) if test.path.endswith(".py") else []
        return [each for each in found if each.test == name or not test.names]

    def _of_comparisons(self) -> Iterator[Finding]:
        for tests in self._functions.values():
            sites: dict[str, list[ComparisonSummary]] = defaultdict(list)
            for check in (check for test in tests for check in test.checks):
                sites[check["site"]].append(check)
            for site, (check, *others) in sites.items():
                flaw = check["flaw"]
                is_harmless = flaw == "empty" and _STRICT.match(check["api"])
                is_meant = flaw == "nan" and "nan" in tests[0].function.lower()
                if flaw and not is_harmless and not is_meant and all(each["flaw"] == flaw for each in others):
                    message, step = _FLAWS[flaw]
                    message = message.format(*map(tuple, check["shapes"]))
                    yield self._on(tests[0], "cannot-fail", message, step, place_of(site))

    def _on(
        self, test: ObservedTest, rule: str, message: str, step: str, place: tuple[str, int] | None = None
    ) -> Finding:
        finding = Finding(rule=rule, test=test.function, message=message, next_step=step)
        subject = self._subject(test)
        if place is None and subject:
            place = subject.path, subject.line
        if place:
            return Finding.of(finding, path=place[0], line=place[1], code=self._definitions.code(*place))
        return finding
