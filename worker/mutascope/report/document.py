"""A report as JSON, following mutation-testing-report-schema 2."""

import json
from pathlib import Path
from typing import Any, TypeVar

from mutascope import __version__
from mutascope.errors import BadInput
from mutascope.report.model import THRESHOLDS, FileReport, Mutant, Position, Report, Status
from mutascope.text import read_text, write_atomically

FORMAT_VERSION = 1
MAX_BYTES = 2**30

T = TypeVar("T")
_REQUIRED: Any = object()


def to_json(report: Report) -> dict[str, Any]:
    test_files: dict[str, Any] = {}
    for test in dict.fromkeys(report.tests):
        entry = test_files.setdefault(test.partition("::")[0], {"tests": []})
        entry["tests"].append({"id": test, "name": test})
    return {
        "schemaVersion": "2",
        "thresholds": THRESHOLDS,
        "framework": {"name": "Mutascope", "version": __version__},
        "mutascope": {
            "formatVersion": FORMAT_VERSION,
            "counts": dict(report.counts),
            "project": report.project,
            "started": report.started,
            "seconds": round(report.seconds, 3),
            "commit": report.commit,
            "branch": report.branch,
            "complete": report.complete,
            "scope": report.scope,
            "skippedFiles": report.skipped_files,
            "findings": report.findings,
            "notes": report.notes,
            "engine": report.engine,
        },
        "files": {
            path: {
                "language": "python",
                "source": file.source,
                "mutants": list(map(_mutant_json, file.mutants)),
            }
            for path, file in report.files.items()
        },
        "testFiles": test_files,
    }


def _mutant_json(mutant: Mutant) -> dict[str, Any]:
    optional = {
        "statusReason": mutant.reason or None,
        "static": mutant.static or None,
        "coveredBy": mutant.covered_by or None,
        "killedBy": mutant.killed_by or None,
        "testsCompleted": mutant.tests_completed,
        "duration": mutant.duration_ms,
    }
    ours = {"function": mutant.function, "ignoredBy": mutant.ignored_by, "statusBySeed": mutant.by_seed}
    return {
        "id": mutant.id,
        "mutatorName": mutant.operator,
        "location": {"start": mutant.start._asdict(), "end": mutant.end._asdict()},
        "replacement": mutant.replacement,
        "status": mutant.status.value,
        **{name: value for name, value in optional.items() if value is not None},
        "mutascope": {"reused": mutant.reused, **{name: value for name, value in ours.items() if value}},
    }


def from_json(document: Any) -> Report:
    """Read a report that Mutascope wrote. Raises ValueError with the field at fault."""
    ours = _field(document, "mutascope", dict)
    version = _field(ours, "formatVersion", int)
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format {version}, and this release reads up to {FORMAT_VERSION}")
    return Report(
        files={
            path: FileReport(_field(file, "source", str), list(map(_mutant, _field(file, "mutants", list))))
            for path, file in _field(document, "files", dict).items()
        },
        tests=[
            _field(test, "id", str)
            for file in _field(document, "testFiles", dict, {}).values()
            for test in _field(file, "tests", list)
        ],
        project=_field(ours, "project", str, ""),
        started=_field(ours, "started", str, ""),
        seconds=_field(ours, "seconds", float, 0.0),
        commit=_field(ours, "commit", str, None),
        branch=_field(ours, "branch", str, None),
        complete=_field(ours, "complete", bool, True),
        scope=_texts(ours, "scope", dict),
        skipped_files=_texts(ours, "skippedFiles", dict),
        findings=[
            {name: _field(finding, name, str, "") for name in ("rule", "test", "message")}
            for finding in _field(ours, "findings", list, [])
        ],
        notes=_texts(ours, "notes", list),
        engine=_field(ours, "engine", dict, {}),
    )


def _mutant(entry: Any) -> Mutant:
    location, ours = _field(entry, "location", dict), _field(entry, "mutascope", dict, {})
    start, end = (
        Position(_field(point, "line", int), _field(point, "column", int))
        for point in (_field(location, "start", dict), _field(location, "end", dict))
    )
    if min(*start, *end) < 1 or end < start:
        raise ValueError(f"mutant {entry.get('id')} has an impossible location")
    return Mutant(
        id=_field(entry, "id", str),
        operator=_field(entry, "mutatorName", str),
        start=start,
        end=end,
        replacement=_field(entry, "replacement", str, ""),
        status=Status(_field(entry, "status", str)),
        reason=_field(entry, "statusReason", str, ""),
        function=_field(ours, "function", str, ""),
        ignored_by=_field(ours, "ignoredBy", str, ""),
        static=_field(entry, "static", bool, False),
        covered_by=_texts(entry, "coveredBy", list),
        killed_by=_texts(entry, "killedBy", list),
        tests_completed=_field(entry, "testsCompleted", int, None),
        duration_ms=_field(entry, "duration", float, None),
        reused=_field(ours, "reused", bool, False),
        by_seed=_texts(ours, "statusBySeed", dict),
    )


def _field(parent: Any, name: str, kind: type, default: Any = _REQUIRED) -> Any:
    value = parent.get(name) if isinstance(parent, dict) else None
    if value is None:
        if default is _REQUIRED:
            raise ValueError(f"{name!r} is missing")
        return default
    if not issubclass(type(value), (int, float) if kind is float else kind):
        raise ValueError(f"{name!r} should be of type {kind.__name__}")
    if kind in (int, float) and not abs(value) < 2**31:
        raise ValueError(f"{name!r} is out of range")
    return value


def _texts(parent: Any, name: str, kind: type[T]) -> T:
    found: T = _field(parent, name, kind, kind())
    values: Any = found.values() if isinstance(found, dict) else found
    if not all(isinstance(value, str) for value in values):
        raise ValueError(f"{name!r} should hold only strings")
    return found


def write_report(report: Report, *paths: Path) -> None:
    data = json.dumps(to_json(report), separators=(",", ":")).encode() + b"\n"
    for path in paths:
        write_atomically(path, data)


def read_report(path: Path) -> Report:
    try:
        return from_json(json.loads(read_text(path, MAX_BYTES)))
    except RecursionError:
        raise BadInput(f"{path} is not a readable report: it is nested too deeply.") from None
    except ValueError as error:
        raise BadInput(f"{path} is not a readable report: {error}.") from None
