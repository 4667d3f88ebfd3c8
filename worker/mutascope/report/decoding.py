"""From a JSON document to a report. Lenient where real producers stray from the schema."""

from collections import Counter
from typing import Any

from mutascope.report.decoding_mutants import TestNames, read_mutants, read_status
from mutascope.report.delta import Delta
from mutascope.report.encoding import FORMAT_VERSION
from mutascope.report.estimate import Estimate
from mutascope.report.fields import choice, collector_paused, count, field, line_numbers, plain, texts
from mutascope.report.model import CHECK_STATUSES, OUTCOMES, Coverage, FileReport, Report, TestResult
from mutascope.report.remedies import Fix
from mutascope.report.tolerances import read_tolerance


@collector_paused()
def from_json(document: Any) -> Report:
    """Raises ValueError with the field at fault."""
    ours = field(document, "mutascope", dict, {})
    version = field(ours, "formatVersion", int, FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format {version}, and this release reads up to {FORMAT_VERSION}")
    names = TestNames(field(document, "testFiles", dict, {}))
    report = Report(
        tests=list(names.values()),
        files={path: _file(path, file, names) for path, file in field(document, "files", dict).items()},
        project=field(ours, "project", str, ""),
        started=field(ours, "started", str, ""),
        seconds=field(ours, "seconds", float, 0.0),
        commit=field(ours, "commit", str, None),
        branch=field(ours, "branch", str, None),
        complete=field(ours, "complete", bool, True),
        scope=texts(ours, "scope", dict),
        skipped_files=texts(ours, "skippedFiles", dict),
        findings=list(map(_finding, field(ours, "findings", list, []))),
        notes=texts(ours, "notes"),
        engine=plain(field(ours, "engine", dict, {})),
        pull_request=count(ours, "pullRequest", None),
        tool=field(ours, "tool", str, ""),
        survivors_only=field(ours, "survivorsOnly", bool, False),
        stated_score=read_score(ours, "statedScore"),
        other_files=texts(ours, "otherFiles"),
        golden=[_check(case, "case") for case in plain(field(ours, "golden", list, []))],
        optimizers=list(map(_optimizer, plain(field(ours, "optimizers", list, [])))),
        test_results=list(map(_test_result, field(ours, "testResults", list, []))),
        coverage={path: _coverage(lines) for path, lines in field(ours, "coverage", dict, {}).items()},
        tolerances=list(map(read_tolerance, field(ours, "tolerances", list, []))),
    )
    if changes := field(ours, "changes", dict, None):
        report.changes = Delta.of(changes).to_json()
    if (fix := field(ours, "fix", dict, None)) is not None:
        report.fix = Fix.of(fix)
    if field(ours, "counts", dict, None):
        report.unlisted = _unlisted(_counts(ours, "counts"), report.counts)
    if (stated := field(ours, "estimate", dict, None)) is not None:
        estimate = Estimate.of(stated)
        report.stated_estimate = None if estimate == report.estimate else estimate
    return report


def read_score(parent: Any, name: str) -> float | None:
    value: float | None = field(parent, name, float, None)
    if value is not None and not 0 <= value <= 100:
        raise ValueError(f"{name!r} is {value}, not a percentage")
    return value


def _file(path: str, entry: Any, names: TestNames) -> FileReport:
    try:
        ours = field(entry, "mutascope", dict, {})
        source = field(entry, "source", str, None)
        return FileReport(
            source=source or "",
            mutants=read_mutants(field(entry, "mutants", list), names),
            language=field(entry, "language", str, "python" if path.endswith(".py") else "text"),
            partial=field(ours, "partial", bool, False) or source is None,
            unlisted=dict(_counts(ours, "unlisted")),
        )
    except ValueError as error:
        raise ValueError(f"in {path[:200]!r}, {error}") from None


def _counts(parent: Any, name: str) -> Counter[str]:
    stated = field(parent, name, dict, {})
    found: Counter[str] = Counter()
    for status in stated:
        found[read_status(status).value] += count(stated, status)
    return +found


def _unlisted(stated: Counter[str], listed: Counter[str]) -> dict[str, int]:
    for status, number in listed.items():
        if stated[status] < number:
            raise ValueError(f"'counts' says {stated[status]:,} {status}, but its files hold {number:,}")
    return dict(stated - listed)


def _finding(entry: Any) -> dict[str, Any]:
    known = {name: field(entry, name, str) for name in ("rule", "test")}
    return {**plain(entry), **known, "message": field(entry, "message", str, "")}


def _check(entry: Any, key: str) -> Any:
    field(entry, key, str)
    choice(entry, "status", CHECK_STATUSES)
    return entry


def _optimizer(entry: Any) -> Any:
    field(entry, "target", str)
    for check in field(entry, "checks", list):
        _check(check, "name")
    return entry


def _test_result(entry: Any) -> TestResult:
    return TestResult(
        field(entry, "name", str),
        choice(entry, "outcome", OUTCOMES),
        field(entry, "seconds", float, None),
        field(entry, "message", str, ""),
    )


def _coverage(entry: Any) -> Coverage:
    return Coverage(
        line_numbers(entry, "covered"),
        line_numbers(entry, "missing"),
        count(entry, "branches", 0),
        count(entry, "coveredBranches", 0),
    )
