"""The paths of the sample reports, and helpers that several test files use to inspect a report."""

import json

import pytest

from harness import ROOT
from mutascope.report.document import to_bytes
from mutascope.report.lines import Lines

SHOP = ROOT / "tests/samples/shop"
BANK = ROOT / "tests/samples/bank"
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not (SHARED / "public").exists(), reason="needs the public reports")


def applied(source, mutant):
    lines = Lines(source)
    return source[: lines.offset(mutant.start)] + mutant.replacement + source[lines.offset(mutant.end) :]


def by_id(report):
    return {mutant.id: mutant for _, mutant in report.mutants()}


def document(report):
    return json.loads(to_bytes(report), parse_constant=pytest.fail)


def stryker_mutant(key="1", line=1, columns=(5, 6), **fields):
    start, end = ({"line": line, "column": column} for column in columns)
    location = {"start": start, "end": end}
    return {
        "id": key,
        "mutatorName": "n",
        "replacement": "2",
        "status": "Killed",
        "location": location,
    } | fields


def stryker_report(files, source="x = 1\n", **fields):
    files = {path: {"language": "python", "source": source, "mutants": each} for path, each in files.items()}
    return {"schemaVersion": "1", "thresholds": {"high": 80, "low": 60}, "files": files} | fields
