"""Turns a JSON document into a report. It is lenient where real producers stray from the schema."""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

from mutascope.json_input import INT_LIMIT, collector_paused, convert, field, plain
from mutascope.report.model import (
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
from mutascope.report.schema import (
    FORMAT_VERSION,
    CoverageJson,
    FileJson,
    MutantDetailsJson,
    MutantJson,
    RunJson,
    TestJson,
)
from mutascope.report.sections.delta import Delta
from mutascope.report.sections.estimate import Estimate
from mutascope.report.sections.evidence import read_evidence
from mutascope.report.sections.findings import Finding
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.sections.optimizers import OptimizerTarget
from mutascope.report.sections.remedies import Fix
from mutascope.report.sections.tolerances import with_defaults

UNKNOWN_OPERATOR = "unknown"

_MAX_TEST_PATH = 1024
_STATUSES = {status.value: status for status in Status}
_OTHER_SPELLINGS = {name.lower(): status for name, status in _STATUSES.items()} | {
    "builderror": Status.COMPILE_ERROR,
    "skipped": Status.IGNORED,
    "timedout": Status.TIMEOUT,
    "notrun": Status.PENDING,
}


class TestNames(dict[str | int, str]):
    """Maps a test's id to its name, `file::name`. All mentions of a test share one string, to save memory."""

    def __init__(self, test_files: dict[str, Any]) -> None:
        taken = set()
        for path, file in test_files.items():
            if len(path) > _MAX_TEST_PATH:
                raise ValueError(f"the path {path[:60]!r}... of a test file is too long")
            for test in convert(field(file, "tests", list, []), list[TestJson]):
                key = str(test.id)
                name = key if test.name is None else test.name
                if path and name.partition("::")[0] != path:
                    name = f"{path}::{name}"
                if key not in self:
                    self[key] = f"{name} ({key})" if name in taken else name
                    taken.add(name)

    def __missing__(self, key: str | int) -> str:
        self[key] = name = self.get(str(key), str(key))
        return name


@collector_paused()
def from_json(document: Any) -> Report:
    """Builds a report from parsed JSON. Raises ValueError, naming the invalid field."""
    ours = field(document, "mutascope", dict, {})
    version = field(ours, "formatVersion", int, FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format {version}, and this release reads up to {FORMAT_VERSION}")
    # These entries may have unknown keys, so we keep the original dicts and use `RunJson` only to validate.
    entries = {name: plain(field(ours, name, list, [])) for name in ("findings", "golden", "optimizers")}
    run, names = convert(ours | entries, RunJson), TestNames(field(document, "testFiles", dict, {}))
    report = Report(
        tests=list(names.values()),
        files={path: _file(path, file, names) for path, file in field(document, "files", dict).items()},
        project=run.project,
        started=run.started,
        seconds=run.seconds,
        commit=run.commit,
        branch=run.branch,
        pull_request=run.pull_request,
        complete=run.complete,
        tool=run.tool,
        survivors_only=run.survivors_only,
        stated_score=read_score(ours, "statedScore"),
        scope=run.scope,
        skipped_files=run.skipped_files,
        other_files=run.other_files,
        notes=run.notes,
        engine=plain(field(ours, "engine", dict, {})),
        findings=[Finding.of(each, message=each.get("message") or "") for each in entries["findings"]],
        golden=GoldenCase.list_of(entries["golden"]),
        optimizers=OptimizerTarget.list_of(entries["optimizers"]),
        test_results=[
            TestResult(each.name, each.outcome, each.seconds, each.message) for each in run.test_results
        ],
        tolerances=list(map(with_defaults, run.tolerances)),
        coverage={path: _coverage(lines) for path, lines in run.coverage.items()},
        changes=Delta.of(run.changes),
        fix=None if run.fix is None else Fix.of(run.fix),
    )
    if run.counts:
        report.unlisted = _unlisted(_counts(run.counts), report.counts)
    if run.estimate is not None:
        estimate = Estimate.of(run.estimate)
        report.stated_estimate = None if estimate == report.estimate else estimate
    return report


def read_score(parent: Any, name: str) -> float | None:
    value: float | None = field(parent, name, float, None)
    if value is not None and not 0 <= value <= 100:
        raise ValueError(f"{name!r} is {value}, not a percentage")
    return value


def _file(path: str, entry: Any, names: TestNames) -> FileReport:
    try:
        file = convert(entry, FileJson)
        usual_language = "python" if path.endswith(".py") else "text"
        return FileReport(
            source=file.source or "",
            mutants=read_mutants(field(entry, "mutants", list), names),
            language=usual_language if file.language is None else file.language,
            partial=file.mutascope.partial or file.source is None,
            unlisted=dict(_counts(file.mutascope.unlisted)),
        )
    except ValueError as error:
        raise ValueError(f"in {path[:200]!r}, {error}") from None


def read_mutants(entries: list[Any], names: TestNames) -> list[Mutant]:
    mutants: list[Mutant] = []
    try:
        for entry in entries:
            mutants.append(_mutant(convert(entry, MutantJson), names))
    except ValueError as error:
        raise ValueError(f"mutant number {len(mutants) + 1}: {error}") from None
    return mutants


def _mutant(entry: MutantJson, names: TestNames) -> Mutant:
    """Converts one mutant. This can run a million times per upload, so the usual path makes few calls."""
    start, end = entry.location.start, entry.location.end
    first, left, last, right = start.line, start.column, end.line, end.column
    is_in_range = 0 < first <= last < INT_LIMIT and 0 < left < INT_LIMIT and 0 < right < INT_LIMIT
    if not is_in_range or (first == last and right < left):
        raise ValueError(f"its location, {first}:{left} to {last}:{right}, is impossible")
    mutant = Mutant(
        str(entry.id),
        UNKNOWN_OPERATOR if entry.mutator_name is None else sys.intern(entry.mutator_name),
        Position(first, left),
        Position(last, right),
        entry.replacement or "",
        _STATUSES.get(entry.status) or _other_status(entry.status),
        entry.status_reason or "",
    )
    mutant.description, mutant.static = entry.description or "", entry.static or False
    mutant.tests_completed, mutant.duration_ms = entry.tests_completed, entry.duration
    if entry.covered_by:
        mutant.covered_by = list(map(names.__getitem__, entry.covered_by))
    if entry.killed_by:
        mutant.killed_by = list(map(names.__getitem__, entry.killed_by))
    if entry.mutascope:
        _add_details(mutant, entry.mutascope, names)
    if entry.replacement is None and Lack.REPLACEMENT not in mutant.lacks:
        mutant.lacks += (Lack.REPLACEMENT,)
    if entry.mutator_name is None and Lack.OPERATOR not in mutant.lacks:
        mutant.lacks += (Lack.OPERATOR,)
    return mutant


def _add_details(mutant: Mutant, ours: MutantDetailsJson, names: TestNames) -> None:
    mutant.function, mutant.ignored_by, mutant.reused = ours.function, ours.ignored_by, ours.reused
    mutant.cause, mutant.next_step, mutant.killed_how = ours.cause, ours.next_step, ours.killed_how
    mutant.hunk, mutant.device, mutant.by_seed = ours.hunk, ours.device, ours.status_by_seed
    if ours.evidence is not None:
        mutant.evidence = read_evidence(ours.evidence)
    if ours.crashed_in:
        mutant.crashed_in = tuple(map(names.__getitem__, ours.crashed_in))
    if ours.lacks:
        mutant.lacks = tuple(dict.fromkeys(ours.lacks))
    if mark := ours.triage:
        mutant.triage = Triage(mark.state, mark.note, mark.by, mark.at, mark.lapsed)


def _other_status(name: str) -> Status:
    status = _OTHER_SPELLINGS.get(name.replace("_", "").lower())
    if status is None:
        raise ValueError(f"{name[:40]!r} is not a known status")
    return status


def _counts(stated: Mapping[str, int]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for status, number in stated.items():
        counts[_other_status(status).value] += number
    return +counts


def _unlisted(stated: Counter[str], listed: Counter[str]) -> dict[str, int]:
    for status, number in listed.items():
        if stated[status] < number:
            raise ValueError(f"'counts' says {stated[status]:,} {status}, but its files hold {number:,}")
    return dict(stated - listed)


def _coverage(entry: Any) -> Coverage:
    lines = convert(entry if isinstance(entry, dict) else {}, CoverageJson)
    # coverage.py gives an empty module a line 0.
    covered, missing = (sorted(set(numbers) - {0}) for numbers in (lines.covered, lines.missing))
    return Coverage(covered, missing, lines.branches, lines.covered_branches)
