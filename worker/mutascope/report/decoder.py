"""Turns a JSON document into a report. It is lenient where real producers stray from the schema.

The types here describe the objects whose form in JSON differs from the model's. They allow unknown fields.
`docs/report.md` says what each field means.
"""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from mutascope.json_input import (
    INT_LIMIT,
    Count,
    Integer,
    Number,
    as_object,
    collector_paused,
    convert,
    one_of,
    plain,
)
from mutascope.report.model import (
    OUTCOMES,
    Coverage,
    FileReport,
    Lack,
    Mutant,
    MutantDetails,
    Position,
    Report,
    RunDetails,
    Status,
    TestResult,
)
from mutascope.report.sections.delta import Delta
from mutascope.report.sections.estimate import Estimate
from mutascope.report.sections.evidence import whole_evidence
from mutascope.report.sections.findings import Finding
from mutascope.report.sections.golden import CHECK_STATUSES, GoldenCase
from mutascope.report.sections.optimizers import OptimizerTarget
from mutascope.report.sections.remedies import Fix
from mutascope.report.sections.tolerances import with_defaults

FORMAT_VERSION = 1
UNKNOWN_OPERATOR = "unknown"

_MAX_TEST_PATH = 1024
_STATUSES = {status.value: status for status in Status}
_OTHER_SPELLINGS = {name.lower(): status for name, status in _STATUSES.items()} | {
    "builderror": Status.COMPILE_ERROR,
    "skipped": Status.IGNORED,
    "timedout": Status.TIMEOUT,
    "notrun": Status.PENDING,
}

_Id = Annotated[str, Meta(min_length=1)] | int


class _JsonObject(Struct, rename="camel", gc=False):
    """Optional fields of Stryker's schema accept None, since `convert` is slow if it must strip a null."""


class PositionJson(_JsonObject):
    line: int
    column: int


class LocationJson(_JsonObject):
    start: PositionJson
    end: PositionJson


class MutantJson(_JsonObject):
    id: _Id
    location: LocationJson
    status: str
    mutator_name: str | None = None
    replacement: str | None = None
    description: str | None = None
    status_reason: str | None = None
    static: bool | None = None
    tests_completed: Integer | None = None
    duration: Number | None = None
    covered_by: list[_Id] | None = None
    killed_by: list[_Id] | None = None
    mutascope: MutantDetails | None = None


class TestJson(_JsonObject):
    id: _Id
    name: str | None = None


class TestFileJson(_JsonObject):
    tests: list[TestJson] = []


class FileDetailsJson(_JsonObject):
    partial: bool = False
    unlisted: dict[str, Count] = {}


class FileJson(_JsonObject):
    mutants: list[Any]
    source: str | None = None
    language: str | None = None
    mutascope: FileDetailsJson | None = None


class DocumentJson(_JsonObject):
    """Each file and mutant is checked by itself, so that an error can name it."""

    files: dict[str, Any] | None = None
    test_files: dict[str, Any] | None = None
    project_root: str | None = None
    mutascope: dict[str, Any] | None = None


class VersionJson(_JsonObject):
    format_version: Integer = FORMAT_VERSION


class FindingJson(_JsonObject):
    rule: str
    test: str
    message: str = ""


class _WithStatus(_JsonObject):
    status: str

    def __post_init__(self) -> None:
        one_of("status", self.status, CHECK_STATUSES)


class GoldenCaseJson(_WithStatus):
    case: str


class OptimizerCheckJson(_WithStatus):
    name: str


class OptimizerJson(_JsonObject):
    target: str
    checks: list[OptimizerCheckJson]


class TestResultJson(_JsonObject, omit_defaults=True):
    name: str
    outcome: str
    seconds: Number | None = None
    message: str = ""

    def __post_init__(self) -> None:
        one_of("outcome", self.outcome, OUTCOMES)


class CoverageJson(_JsonObject):
    covered: list[Count] = []
    missing: list[Count] = []
    branches: Count = 0
    covered_branches: Count = 0


class RunJson(RunDetails, Struct):
    """The top-level `mutascope` object."""

    counts: dict[str, Count] = {}
    findings: list[FindingJson] = []
    golden: list[GoldenCaseJson] = []
    optimizers: list[OptimizerJson] = []
    test_results: list[TestResultJson] = []
    coverage: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    fix: dict[str, Any] | None = None
    estimate: dict[str, Any] | None = None


class TestNames(dict[str | int, str]):
    """Maps a test's id to its name, `file::name`. All mentions of a test share one string, to save memory."""

    def __init__(self, test_files: dict[str, Any]) -> None:
        taken = set()
        for path, file in test_files.items():
            if len(path) > _MAX_TEST_PATH:
                raise ValueError(f"the path {path[:60]!r}... of a test file is too long")
            for test in convert(as_object(file), TestFileJson).tests:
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
    top = convert(as_object(document), DocumentJson)
    ours = top.mutascope or {}
    version = convert(ours, VersionJson).format_version
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format {version}, and this release reads up to {FORMAT_VERSION}")
    if top.files is None:
        raise ValueError("'files' is missing")
    # These may hold unknown keys and nulls, so we keep them as they are, and `RunJson` only checks them.
    kept = {name: plain(ours.get(name)) for name in ("findings", "golden", "optimizers", "engine")}
    run = convert(ours | {name: value for name, value in kept.items() if value is not None}, RunJson)
    check_percentage("statedScore", run.stated_score)
    run.engine, run.tolerances = kept["engine"] or {}, list(map(with_defaults, run.tolerances))
    names = TestNames(top.test_files or {})
    report = Report(
        **{name: getattr(run, name) for name in RunDetails.__struct_fields__},
        tests=list(names.values()),
        files={path: _file(path, file, names) for path, file in top.files.items()},
        findings=[Finding.of(each, message=each.get("message") or "") for each in kept["findings"] or ()],
        golden=GoldenCase.list_of(kept["golden"]),
        optimizers=OptimizerTarget.list_of(kept["optimizers"]),
        test_results=[TestResult(**asdict(each)) for each in run.test_results],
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


def check_percentage(name: str, value: float | None) -> None:
    if value is not None and not 0 <= value <= 100:
        raise ValueError(f"{name!r} is {value}, not a percentage")


def _file(path: str, entry: Any, names: TestNames) -> FileReport:
    try:
        file = convert(entry, FileJson)
        ours = file.mutascope or FileDetailsJson()
        usual_language = "python" if path.endswith(".py") else "text"
        return FileReport(
            source=file.source or "",
            mutants=read_mutants(file.mutants, names),
            language=usual_language if file.language is None else file.language,
            partial=ours.partial or file.source is None,
            unlisted=dict(_counts(ours.unlisted)),
        )
    except ValueError as error:
        raise ValueError(f"in {path[:200]!r}, {error}") from None


def read_mutants(entries: list[Any], names: TestNames) -> list[Mutant]:
    mutants: list[Mutant] = []
    try:
        for entry in entries:
            mutants.append(_mutant(entry, names))
    except ValueError as error:
        raise ValueError(f"mutant number {len(mutants) + 1}: {error}") from None
    return mutants


def _mutant(document: Any, names: TestNames) -> Mutant:
    """Converts one mutant. This can run a million times per upload, so the usual path makes few calls."""
    entry = convert(document, MutantJson)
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
        entry.static or False,
        list(map(names.__getitem__, entry.covered_by)) if entry.covered_by else [],
        list(map(names.__getitem__, entry.killed_by)) if entry.killed_by else [],
        entry.tests_completed,
        entry.duration,
        entry.description or "",
        **(asdict(entry.mutascope) if entry.mutascope else {}),
    )
    if mutant.crashed_in:
        mutant.crashed_in = tuple(map(names.__getitem__, mutant.crashed_in))
    if mutant.evidence is not None:
        mutant.evidence = whole_evidence(document["mutascope"]["evidence"])
    if mutant.lacks:
        mutant.lacks = tuple(dict.fromkeys(mutant.lacks))
    if entry.replacement is None and Lack.REPLACEMENT not in mutant.lacks:
        mutant.lacks += (Lack.REPLACEMENT,)
    if entry.mutator_name is None and Lack.OPERATOR not in mutant.lacks:
        mutant.lacks += (Lack.OPERATOR,)
    return mutant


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
    lines = convert(as_object(entry), CoverageJson)
    # coverage.py gives an empty module a line 0.
    covered, missing = (sorted(set(numbers) - {0}) for numbers in (lines.covered, lines.missing))
    return Coverage(covered, missing, lines.branches, lines.covered_branches)
