"""How each test fared without a mutant, and how long it took."""

from collections.abc import Iterator

from mutascope.engine.suite import Suite, Test
from mutascope.report.model import TestResult
from mutascope.text import headline


def outcomes_of(suite: Suite) -> Iterator[TestResult]:
    for key, name in suite.order.items():
        if finding := suite.aside.get(key):
            yield TestResult(name, "failed", message=headline(finding["message"]))
        elif test := suite.tests.get(key):
            yield _of_test(name, test)
    for name, reason in suite.skipped.items():
        yield TestResult(name, "skipped", message=headline(reason))
    for name, message in suite.broken.items():
        yield TestResult(name, "error", message=headline(message))


def _of_test(name: str, test: Test) -> TestResult:
    seconds, reason = round(test.seconds, 4), headline(test.reason)
    if test.outcome == "xfailed":  # as in pytest's JUnit XML
        return TestResult(name, "skipped", seconds, f"Expected to fail: {reason or 'no reason is given'}")
    return TestResult(name, test.outcome, seconds, reason)
