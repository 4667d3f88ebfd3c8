"""pytest-gremlins' JSON report."""

import sys
from collections import Counter
from typing import Any

from msgspec import Struct

from mutascope.formats.importers.common.partial import (
    ImportedStatus,
    PartialReport,
    check_count,
    name_operator,
    status_of,
)
from mutascope.json_input import Count, Integer, Number, convert
from mutascope.report.model import Report, Status
from mutascope.text import headline

_VERDICTS: dict[str, ImportedStatus] = {
    "zapped": (Status.KILLED, ""),
    "survived": (Status.SURVIVED, ""),
    "timeout": (Status.TIMEOUT, ""),
    "error": (Status.RUNTIME_ERROR, ""),
    "pardoned": (Status.IGNORED, "pardoned"),
}


class _Gremlin(Struct):
    gremlin_id: str
    file_path: str
    line_number: Integer
    status: str
    operator: str = ""
    description: str = ""
    error_output: str | None = None
    execution_time_ms: Number | None = None
    selected_tests: list[str] = []
    killing_test: str | None = None


class _GremlinTotals(Struct):
    total: Count | None = None
    zapped: Count | None = None
    survived: Count | None = None
    timeout: Count | None = None
    error: Count | None = None
    pardoned: Count | None = None


class _GremlinsDocument(Struct):
    results: list[_Gremlin]
    summary: _GremlinTotals
    files: dict[str, _GremlinTotals] = {}
    skipped_files: dict[str, str] = {}


def is_report(document: dict[str, Any]) -> bool:
    return isinstance(document.get("summary"), dict) and "zapped" in document["summary"]


def read(document: dict[str, Any]) -> Report:
    given, found = convert(document, _GremlinsDocument), PartialReport("pytest-gremlins")
    for each in given.results:
        verdict = status_of(each.status, _VERDICTS)
        mutant = found.add(each.file_path, each.gremlin_id, verdict, each.line_number)
        name_operator(mutant, each.operator)
        mutant.description, mutant.duration_ms = each.description, each.execution_time_ms
        mutant.reason = mutant.reason or headline(each.error_output or "")
        mutant.covered_by = list(map(sys.intern, each.selected_tests))
        if each.killing_test is not None and each.killing_test != "unknown":
            mutant.killed_by = [each.killing_test]
    report, words = found.finish(), Counter(each.status for each in given.results)
    check_count("mutants", given.summary.total, words.total())
    for word in _VERDICTS:
        check_count(f"mutants as {word}", getattr(given.summary, word), words[word])
    for path, totals in given.files.items():
        counts = found.file(path).counts
        check_count(f"mutants in {path[:200]!r}", totals.total, counts.total())
        check_count(f"survivors in {path[:200]!r}", totals.survived, counts[Status.SURVIVED])
    report.tests = sorted({test for _, each in report.mutants() for test in each.covered_by + each.killed_by})
    report.skipped_files = given.skipped_files
    return report
