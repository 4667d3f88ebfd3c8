"""pytest-gremlins' JSON report."""

import sys
from collections import Counter
from typing import Any

from mutascope.formats.importers.common.partial import (
    ImportedStatus,
    PartialReport,
    check_count,
    name_operator,
    status_of,
)
from mutascope.json_input import count, field, texts
from mutascope.report.model import Report, Status
from mutascope.text import headline

_VERDICTS: dict[str, ImportedStatus] = {
    "zapped": (Status.KILLED, ""),
    "survived": (Status.SURVIVED, ""),
    "timeout": (Status.TIMEOUT, ""),
    "error": (Status.RUNTIME_ERROR, ""),
    "pardoned": (Status.IGNORED, "pardoned"),
}


def is_report(document: dict[str, Any]) -> bool:
    return isinstance(document.get("summary"), dict) and "zapped" in document["summary"]


def read(document: dict[str, Any]) -> Report:
    found, words = PartialReport("pytest-gremlins"), Counter[str]()
    for result in field(document, "results", list):
        word, line = field(result, "status", str), field(result, "line_number", int)
        words[word] += 1
        path, key = field(result, "file_path", str), field(result, "gremlin_id", str)
        mutant = found.add(path, key, status_of(word, _VERDICTS), line)
        name_operator(mutant, field(result, "operator", str, ""))
        mutant.description = field(result, "description", str, "")
        mutant.reason = mutant.reason or headline(field(result, "error_output", str, ""))
        mutant.duration_ms = field(result, "execution_time_ms", float, None)
        mutant.covered_by = list(map(sys.intern, texts(result, "selected_tests")))
        if (killer := field(result, "killing_test", str, "unknown")) != "unknown":
            mutant.killed_by = [killer]
    report = found.finish()
    check_count("mutants", count(document["summary"], "total", None), words.total())
    for word in _VERDICTS:
        check_count(f"mutants as {word}", count(document["summary"], word, None), words[word])
    for path, totals in field(document, "files", dict, {}).items():
        counts = found.file(path).counts
        check_count(f"mutants in {path[:200]!r}", count(totals, "total", None), counts.total())
        check_count(f"survivors in {path[:200]!r}", count(totals, "survived", None), counts[Status.SURVIVED])
    report.tests = sorted({test for _, each in report.mutants() for test in each.covered_by + each.killed_by})
    report.skipped_files = texts(document, "skipped_files", dict)
    return report
