"""Writes a report as JSON in mutation-testing-report-schema 2, and reads such files."""

import json
from pathlib import Path
from typing import Any

from msgspec import structs, to_builtins

from mutascope import __version__
from mutascope.errors import BadInput
from mutascope.json_input import collector_paused, parse_json, plain
from mutascope.report import causes, kills
from mutascope.report.decoder import FORMAT_VERSION, CoverageJson, TestResultJson, from_json
from mutascope.report.model import THRESHOLDS, FileReport, Lack, Mutant, MutantDetails, Report
from mutascope.text import read_text, write_atomically

MAX_BYTES = 2**30
_DETAILS = [(each.name, each.encode_name) for each in structs.fields(MutantDetails)]


@collector_paused()
def to_json(report: Report) -> dict[str, Any]:
    test_files: dict[str, Any] = {}
    for test in dict.fromkeys(report.tests):
        entry = test_files.setdefault(test.partition("::")[0], {"tests": []})
        entry["tests"].append({"id": test, "name": test})
    return {
        "schemaVersion": "2",
        "thresholds": dict(THRESHOLDS),
        "framework": {"name": "Mutascope", "version": __version__},
        "mutascope": _run(report),
        "files": {path: _file(file) for path, file in report.files.items()},
        "testFiles": test_files,
    }


def _run(report: Report) -> dict[str, Any]:
    estimate, has_matrix = report.estimate, report.engine.get(kills.MATRIX)
    coverage = {path: CoverageJson(*lines) for path, lines in report.coverage.items()}
    optional = {
        "uncommitted": report.uncommitted or None,
        "estimate": estimate._asdict() if estimate else None,
        "pullRequest": report.pull_request,
        "tool": report.tool or None,
        "survivorsOnly": report.survivors_only or None,
        "statedScore": report.stated_score,
        "adjustedScore": report.adjusted_score if report.dismissed else None,
        "otherFiles": report.other_files or None,
        "changes": report.changes.to_json() or None,
        "fix": report.fix.to_json() if report.fix else None,
        "groups": causes.groups(report.mutants()) or None,
        "kills": kills.per_test(mutant for _, mutant in report.mutants()) if has_matrix else None,
        "golden": plain(report.golden) or None,
        "optimizers": plain(report.optimizers) or None,
        "testResults": to_builtins([TestResultJson(*result) for result in report.test_results]) or None,
        "tolerances": report.tolerances or None,
        "coverage": to_builtins(coverage) or None,
    }
    return {
        "formatVersion": FORMAT_VERSION,
        "counts": _sorted(report.counts),
        "score": report.score,
        "project": report.project,
        "started": report.started,
        "seconds": round(report.seconds, 3),
        "commit": report.commit,
        "branch": report.branch,
        "complete": report.complete,
        "scope": report.scope,
        "skippedFiles": report.skipped_files,
        "findings": plain(report.findings),
        "notes": report.notes,
        "engine": plain(report.engine),
        **{name: value for name, value in optional.items() if value is not None},
    }


def _sorted(counts: dict[str, int]) -> dict[str, int]:
    return {str(status): number for status, number in sorted(counts.items()) if number}


def _file(file: FileReport) -> dict[str, Any]:
    mutants = list(map(mutant_to_json, file.mutants))
    entry = {"language": file.language, "source": file.source, "mutants": mutants}
    ours = {"partial": file.partial, "unlisted": _sorted(file.unlisted)}
    ours = {name: value for name, value in ours.items() if value}
    return {**entry, "mutascope": ours} if ours else entry


def mutant_to_json(mutant: Mutant) -> dict[str, Any]:
    start, end = mutant.start, mutant.end
    entry: dict[str, Any] = {
        "id": mutant.id,
        "mutatorName": mutant.operator,
        "location": {
            "start": {"line": start.line, "column": start.column},
            "end": {"line": end.line, "column": end.column},
        },
        "replacement": mutant.replacement,
        "status": str(mutant.status),
    }
    if not mutant.replacement and Lack.REPLACEMENT in mutant.lacks:
        del entry["replacement"]  # an empty replacement would be read as a deletion
    for name, value in (
        ("description", mutant.description),
        ("statusReason", mutant.reason),
        ("static", mutant.static),
        ("coveredBy", mutant.covered_by),
        ("killedBy", mutant.killed_by),
    ):
        if value:
            entry[name] = value
    if mutant.tests_completed is not None:
        entry["testsCompleted"] = mutant.tests_completed
    if mutant.duration_ms is not None:
        entry["duration"] = mutant.duration_ms
    ours: dict[str, Any] = {"reused": mutant.reused}
    for name, key in _DETAILS:
        if detail := getattr(mutant, name):
            ours[key] = detail
    if mutant.triage:
        ours["triage"] = to_builtins(mutant.triage)
        if not mutant.triage.is_lapsed:
            del ours["triage"]["lapsed"]
    entry["mutascope"] = ours
    return entry


def to_bytes(report: Report) -> bytes:
    return json.dumps(to_json(report), separators=(",", ":")).encode() + b"\n"


def write_report(report: Report, *paths: Path) -> None:
    data = to_bytes(report)
    for path in paths:
        write_atomically(path, data)


def is_report(path: Path) -> bool:
    """Whether the file begins like one that `write_report` wrote."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return b'"framework":{"name":"Mutascope"' in file.read(200)
    except OSError:
        return False


def read_report(path: Path) -> Report:
    """Read a report that Mutascope wrote. `importers.read_any` is for files from elsewhere."""
    try:
        with collector_paused():
            return from_json(parse_json(read_text(path, MAX_BYTES)))
    except ValueError as error:
        raise BadInput(f"{path} is not a readable report: {error}.") from None
