"""Mutants, golden cases, optimizer checks and findings as JUnit XML. A survivor is a failed test."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mutascope.formats.exports.entries import (
    ExportedCheck,
    ExportedMutant,
    caveats,
    file_entries,
    golden_checks,
    one_line,
    optimizer_checks,
)
from mutascope.formats.exports.findings import ExportedFinding, exported_findings
from mutascope.report.model import DETECTED, SURVIVORS, Report, total
from mutascope.report.sections.findings import ERROR, LINT_SCOPE
from mutascope.text import plural

FINDINGS_SUITE = "mutascope.findings"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
#: XML has no way at all to write most control characters, surrogates, U+FFFE or U+FFFF.
_SPECIAL = re.compile('[&<>"\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]')


class _JunitCase(NamedTuple):
    name: str
    #: The XML of the case's child element, such as a failure. It is empty for a pass.
    result: str = ""
    attributes: str = ""


def render(report: Report) -> bytes:
    """Writes the XML as text, since an element tree of 100,000 cases is slow to build and to write."""
    notes, totals, suites = "\n".join(caveats(report)), Counter[str](), []
    for name, cases in _suites(report):
        if not cases and not (notes and name == "mutants"):
            continue
        failures = sum(case.result.startswith("<failure") for case in cases)
        counts = {"tests": len(cases), "failures": failures, "errors": 0}
        totals.update(counts)
        skipped = sum(case.result.startswith("<skipped") for case in cases)
        lines = ["", *_case_lines(name, cases)]
        if notes:
            lines.append(_element("system-out", _escaped(notes)))
        notes = ""
        suites.append(_element("testsuite", "\n".join([*lines, ""]), name=name, **counts, skipped=skipped))
    numbers = {name: totals[name] for name in ("tests", "failures", "errors")}
    root = _element("testsuites", "\n".join(["", *suites, ""]), name="Mutascope", **numbers)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'.encode()


def _suites(report: Report) -> Iterator[tuple[str, list[_JunitCase]]]:
    for path in sorted(report.files):
        cases = [_mutant_case(entry, is_imported=bool(report.tool)) for entry in file_entries(report, path)]
        yield path, cases + _unlisted_cases(report.files[path].unlisted)
    yield "mutants", _unlisted_cases(report.unlisted)
    checks = (*golden_checks(report), *optimizer_checks(report))
    for group, members in itertools.groupby(checks, lambda check: check.group):
        yield group, list(map(_check_case, members))
    findings = list(map(_finding_case, exported_findings(report)))
    # Some CI services fail a build whose JUnit file holds no test.
    is_clean_lint = not findings and report.scope == LINT_SCOPE
    yield FINDINGS_SUITE, [_JunitCase("no findings")] if is_clean_lint else findings


def _case_lines(suite: str, cases: list[_JunitCase]) -> Iterator[str]:
    seen, opening = Counter[str](), f"  <testcase{_attributes(classname=suite)}"
    for name, result, attributes in cases:
        seen[name] += 1  # GitLab drops all but the first of several cases with one name
        unique = name if seen[name] == 1 else f"{name} ({seen[name]})"
        ending = f">{result}</testcase>" if result else "/>"
        yield f'{opening} name="{_escaped(unique)}"{attributes}{ending}'


def _mutant_case(entry: ExportedMutant, is_imported: bool) -> _JunitCase:
    mutant, result = entry.mutant, ""
    if mutant.is_dismissed:
        result = _element("skipped", message=entry.dismissal)
    elif mutant.status in SURVIVORS:
        message = entry.message
        details = _escaped("\n".join([entry.place, message, *entry.diff]))
        result = _element("failure", details, type=mutant.status.value, message=message)
    elif mutant.status not in DETECTED:
        why = filter(None, (mutant.status.value, one_line(mutant.reason or mutant.ignored_by)))
        result = _element("skipped", message=": ".join(why))
    # The name has no line number, since forges tell a new failure from an old one by its name.
    key = entry.fingerprint[:12] if is_imported else one_line(mutant.id, 100)
    title = ": ".join(filter(None, (entry.operator, entry.change))) or "mutant"
    seconds = None if mutant.duration_ms is None else f"{mutant.duration_ms / 1000:.3f}"
    return _JunitCase(f"{title} [{key}]", result, _attributes(file=entry.path, line=entry.line, time=seconds))


def _unlisted_cases(counts: Mapping[str, int]) -> list[_JunitCase]:
    """Adds a failing case for survivors that are counted but not listed, so that the report does not pass."""
    if not (count := total(counts, SURVIVORS)):
        return []
    message = f"The import counts {plural(count, 'survivor')} that it does not list."
    return [_JunitCase("unlisted survivors", _element("failure", message, type="unlisted", message=message))]


def _check_case(check: ExportedCheck) -> _JunitCase:
    message = one_line(check.message or check.status)
    results = {
        "passed": "",
        "failed": _element("failure", _escaped(check.message), type="failed", message=message),
        "warned": _element("system-out", _escaped(f"Warning: {check.message or check.name}")),
    }
    return _JunitCase(check.name, results.get(check.status, _element("skipped", message=message)))


def _finding_case(entry: ExportedFinding) -> _JunitCase:
    """Only an error fails. The others are skipped, which CI services show without failing the build."""
    message = f"{entry.severity}: {entry.message}"
    place = f"{entry.path}:{entry.line}" if entry.line else entry.path
    details = _escaped("\n".join(filter(None, (place, message, entry.code))))
    if entry.severity == ERROR:
        result = _element("failure", details, type=entry.rule, message=message)
    else:
        result = _element("skipped", details, message=message)
    name = f"{entry.rule}: {entry.test} [{entry.fingerprint[:12]}]"
    return _JunitCase(name, result, _attributes(file=entry.path, line=entry.line))


def _element(tag: str, content: str = "", /, **attributes: object) -> str:
    """`content` must already be escaped."""
    return f"<{tag}{_attributes(**attributes)}>{content}</{tag}>"


def _attributes(**values: object) -> str:
    given = {name: value for name, value in values.items() if value is not None}
    return "".join(f' {name}="{_escaped(str(value))}"' for name, value in given.items())


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0]) or ascii(match[0])[1:-1], text)
