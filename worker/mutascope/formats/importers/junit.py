"""pytest's JUnit XML, as the results of tests."""

from datetime import datetime
from xml.etree.ElementTree import Element

from mutascope.formats.exports.junit import FINDINGS_SUITE
from mutascope.formats.importers.common.partial import check_count
from mutascope.formats.importers.common.safe_xml import attribute, stated
from mutascope.json_input import INT_LIMIT
from mutascope.report.model import Report, TestResult

#: The child elements that give a test's result, worst first, and the suite attribute that counts each.
_MARKS = {"failure": "failures", "error": "errors", "skipped": "skipped"}
_OUTCOMES = ("failed", "error", "skipped", "passed")


def holds_only_findings(root: Element) -> bool:
    return {case.get("classname") for case in root.iter("testcase")} == {FINDINGS_SUITE}


def read(root: Element) -> Report:
    results: dict[str, TestResult] = {}
    suites = list(root.iter("testsuite"))
    is_pytest = any(suite.get("name") == "pytest" for suite in suites)
    for suite in suites:
        if suite.find("testsuite") is None:
            _check_totals(suite)
    for case in root.iter("testcase"):
        if case.get("classname") == FINDINGS_SUITE:
            continue  # our own export of a finding, which is not the result of a test
        result = _result(case, is_pytest)
        # pytest lists a test twice if both it and its teardown fail. Keep the worse result.
        both = results.get(result.name, result), result
        results[result.name] = min(both, key=lambda each: _OUTCOMES.index(each.outcome))
    if not results:
        raise ValueError("it holds no test")
    return Report(
        tool="pytest" if is_pytest else "JUnit",
        started=zoned(suites[0].get("timestamp", "")) if suites else "",
        test_results=list(results.values()),
    )


def zoned(timestamp: str) -> str:
    """Returns the timestamp only if it has a time zone, since it cannot be compared with others otherwise."""
    try:
        time = datetime.fromisoformat(timestamp)
    except ValueError:
        return ""
    return time.isoformat(timespec="seconds") if time.tzinfo and 1970 < time.year < 9000 else ""


def _check_totals(suite: Element) -> None:
    for tag, name in _MARKS.items():
        check_count(f"<{tag}> marks", stated(suite, name), len(suite.findall(f"testcase/{tag}")))
    # `tests` also counts subtests, which have no element of their own.
    held = len({(case.get("classname"), case.get("name")) for case in suite.findall("testcase")})
    total = stated(suite, "tests")
    if total is not None and (total < held or not held):
        check_count("tests", total, held)


def _result(case: Element, is_pytest: bool) -> TestResult:
    try:
        seconds = float(case.get("time", ""))
    except ValueError:
        seconds = -1
    result = TestResult(_name(case, is_pytest), "passed", seconds if 0 <= seconds < INT_LIMIT else None)
    for tag, outcome in zip(_MARKS, _OUTCOMES, strict=False):
        if (mark := case.find(tag)) is not None:
            return result._replace(outcome=outcome, message=mark.get("message") or (mark.text or "").strip())
    return result


def _name(case: Element, is_pytest: bool) -> str:
    """pytest writes `tests/test_a.py::TestB::test_c` as class `tests.test_a.TestB` and name `test_c`."""
    owner, name = case.get("classname", ""), attribute(case, "name")
    if not owner:  # a module that could not be collected
        return name.replace(".", "/") + ".py" if is_pytest else name
    parts = owner.split(".")
    end = len(parts)
    while end > 1 and parts[end - 1][:1].isupper():
        end -= 1
    if not is_pytest and not (parts[end - 1].startswith("test_") or parts[end - 1].endswith("_test")):
        return f"{owner}::{name}"
    return "::".join(["/".join(parts[:end]) + ".py", *parts[end:], name])
