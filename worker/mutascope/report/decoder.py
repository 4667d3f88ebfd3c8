"""Turns a JSON document into a report. It is lenient where real producers stray from the schema."""

import sys
from collections import Counter
from typing import Any

from mutascope.json_input import (
    INT_LIMIT,
    choice,
    collector_paused,
    count,
    field,
    line_numbers,
    plain,
    texts,
    typed,
)
from mutascope.report.encoder import FORMAT_VERSION
from mutascope.report.model import (
    CHECK_STATUSES,
    OUTCOMES,
    Coverage,
    FileReport,
    Lack,
    Mutant,
    Position,
    Report,
    Status,
    TestResult,
    Triage,
)
from mutascope.report.sections.delta import Delta
from mutascope.report.sections.estimate import Estimate
from mutascope.report.sections.remedies import Fix
from mutascope.report.sections.tolerances import read_tolerance

_FIGURES = ("moved", "error", "errorWithout", "used", "usedWithout")


def read_evidence(entry: Any) -> dict[str, Any]:
    """Raises ValueError with the field at fault. Unknown fields are kept."""
    evidence: dict[str, Any] = _without_nulls(plain(typed(entry, "evidence", dict)))
    field(evidence, "summary", str, "")
    count(evidence, "moreTests", 0)
    for test in field(evidence, "tests", list, []):
        field(test, "test", str)
        field(test, "reason", str, "")
    for weakness in field(evidence, "weakInputs", list, []):
        field(weakness, "kind", str)
        field(weakness, "message", str)
    if (assertion := field(evidence, "assertion", dict, None)) is not None:
        count(assertion, "line")
        for name in ("test", "path", "tolerance"):
            field(assertion, name, str)
        for name in ("api", "code", "note"):
            field(assertion, name, str, "")
        if field(assertion, "killedByProposal", bool, False) or "proposal" in assertion:
            field(assertion, "proposal", str)
        for name in _FIGURES:
            if type(assertion.get(name, 0)) not in (int, float) or not abs(assertion.get(name, 0)) < 1e308:
                raise ValueError(f"{name!r} should be a number")
    return evidence


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(inner) for name, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


UNKNOWN_OPERATOR = "unknown"

_MAX_TEST_PATH = 1024
_STATUSES = {status.value: status for status in Status}
_OTHER_SPELLINGS = {name.lower(): status for name, status in _STATUSES.items()} | {
    "builderror": Status.COMPILE_ERROR,
    "skipped": Status.IGNORED,
    "timedout": Status.TIMEOUT,
    "notrun": Status.PENDING,
}
_THEIRS = {
    "description": ("description", str),
    "statusReason": ("reason", str),
    "static": ("static", bool),
    "testsCompleted": ("tests_completed", int),
    "duration": ("duration_ms", float),
}
_OURS = {
    "function": ("function", str),
    "ignoredBy": ("ignored_by", str),
    "reused": ("reused", bool),
    "cause": ("cause", str),
    "nextStep": ("next_step", str),
    "killedHow": ("killed_how", str),
    "hunk": ("hunk", str),
    "device": ("device", str),
}


class TestNames(dict[Any, str]):
    """A test's id to its name as `file::name`. All mentions of a test share one string."""

    def __init__(self, test_files: dict[str, Any]) -> None:
        taken = set()
        for path, file in test_files.items():
            if len(path) > _MAX_TEST_PATH:
                raise ValueError(f"the path {path[:60]!r}... of a test file is too long")
            for test in field(file, "tests", list, []):
                key = _identifier(test.get("id") if type(test) is dict else None)
                name = field(test, "name", str, key)
                if path and name.partition("::")[0] != path:
                    name = f"{path}::{name}"
                if key not in self:
                    self[key] = f"{name} ({key})" if name in taken else name
                    taken.add(name)

    def __missing__(self, key: Any) -> str:
        text = _identifier(key)
        self[key] = name = self.get(text, text)
        return name


def read_status(name: Any) -> Status:
    status = _OTHER_SPELLINGS.get(typed(name, "status", str).replace("_", "").lower())
    if status is None:
        raise ValueError(f"{name[:40]!r} is not a known status")
    return status


def read_mutants(entries: list[Any], names: TestNames) -> list[Mutant]:
    mutants: list[Mutant] = []
    try:
        for entry in entries:
            mutants.append(_mutant(entry, names))
    except ValueError as error:
        raise ValueError(f"mutant number {len(mutants) + 1}: {error}") from None
    return mutants


def _mutant(entry: Any, names: TestNames) -> Mutant:
    if type(entry) is not dict:
        raise ValueError("it should be an object")
    get = entry.get
    key, operator, replacement, status = get("id"), get("mutatorName"), get("replacement"), get("status")
    start, end = _location(get("location"))
    mutant = Mutant(
        key if type(key) is str and key else _identifier(key),
        sys.intern(operator) if type(operator) is str else field(entry, "mutatorName", str, UNKNOWN_OPERATOR),
        start,
        end,
        replacement if type(replacement) is str else field(entry, "replacement", str, ""),
        (type(status) is str and _STATUSES.get(status)) or read_status(field(entry, "status", str)),
    )
    _copy(entry, _THEIRS, mutant)
    if tests := get("coveredBy"):
        mutant.covered_by = _tests(tests, "coveredBy", names)
    if tests := get("killedBy"):
        mutant.killed_by = _tests(tests, "killedBy", names)
    if ours := get("mutascope"):
        _copy(ours if type(ours) is dict else typed(ours, "mutascope", dict), _OURS, mutant)
        if "statusBySeed" in ours:
            mutant.by_seed = texts(ours, "statusBySeed", dict)
        if ours.get("evidence") is not None:
            mutant.evidence = read_evidence(ours["evidence"])
        if "crashedIn" in ours:
            mutant.crashed_in = tuple(_tests(texts(ours, "crashedIn"), "crashedIn", names))
        if ours.get("triage") is not None:
            mutant.triage = _triage(field(ours, "triage", dict))
        if "lacks" in ours:
            mutant.lacks = tuple(map(Lack, dict.fromkeys(texts(ours, "lacks"))))
    if replacement is None and Lack.REPLACEMENT not in mutant.lacks:
        mutant.lacks += (Lack.REPLACEMENT,)
    if operator is None and Lack.OPERATOR not in mutant.lacks:
        mutant.lacks += (Lack.OPERATOR,)
    return mutant


def _triage(entry: dict[str, Any]) -> Triage:
    """A state that this release does not know sets nothing aside."""
    note, by, at = (field(entry, name, str, "") for name in ("note", "by", "at"))
    return Triage(field(entry, "state", str), note, by, at, field(entry, "lapsed", bool, False))


def _copy(entry: dict[str, Any], fields: dict[str, tuple[str, Any]], mutant: Mutant) -> None:
    for name, (attribute, kind) in fields.items():
        value = entry.get(name)
        if value is not None:
            if type(value) is not kind or ((kind is int or kind is float) and not abs(value) < INT_LIMIT):
                value = typed(value, name, kind)
            setattr(mutant, attribute, value)


def _location(location: Any) -> tuple[Position, Position]:
    try:
        start, end = location["start"], location["end"]
        a, b, c, d = start["line"], start["column"], end["line"], end["column"]
    except (KeyError, TypeError):
        raise ValueError("'location' needs a start and an end, each with a line and a column") from None
    if not type(a) is type(b) is type(c) is type(d) is int:
        a, b, c, d = (typed(number, "location", int) for number in (a, b, c, d))
    if not (0 < a <= c < INT_LIMIT and 0 < b < INT_LIMIT and 0 < d < INT_LIMIT) or (a == c and d < b):
        raise ValueError(f"its location, {a}:{b} to {c}:{d}, is impossible")
    return Position(a, b), Position(c, d)


def _tests(keys: Any, name: str, names: TestNames) -> list[str]:
    try:
        return list(map(names.__getitem__, keys if type(keys) is list else typed(keys, name, list)))
    except TypeError:
        raise ValueError(f"{name!r} should hold only ids") from None


def _identifier(key: Any) -> str:
    if type(key) not in (str, int) or key == "":
        raise ValueError("an 'id' is missing, or is neither text nor a whole number")
    return str(key)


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
