"""coverage.py's JSON and XML reports."""

import re
from datetime import UTC, datetime
from typing import Any
from xml.etree.ElementTree import Element

from msgspec import Struct

from mutascope.formats.importers.common.partial import check_count
from mutascope.formats.importers.common.paths import is_absolute
from mutascope.formats.importers.common.safe_xml import attribute, number, stated
from mutascope.formats.importers.junit import zoned
from mutascope.json_input import Count, convert
from mutascope.report.model import Coverage, Report

_TOOL = "coverage.py"
_BRANCHES = re.compile(r"\((\d{1,9})/(\d{1,9})\)")


class _CoverageTotals(Struct):
    covered_lines: Count
    missing_lines: Count
    num_branches: Count = 0
    covered_branches: Count = 0


class _CoveredFile(Struct):
    summary: _CoverageTotals
    executed_lines: set[Count] = set()
    missing_lines: set[Count] = set()
    excluded_lines: set[Count] = set()


class _CoverageMeta(Struct):
    timestamp: str = ""


class _CoverageDocument(Struct):
    meta: _CoverageMeta
    files: dict[str, _CoveredFile]
    totals: _CoverageTotals


def is_json(document: dict[str, Any]) -> bool:
    return {"meta", "files", "totals"} <= document.keys()


def read_json(document: dict[str, Any]) -> Report:
    given = convert(document, _CoverageDocument)
    report = Report(tool=_TOOL, started=zoned(given.meta.timestamp))
    for path, file in given.files.items():
        summary, missing = file.summary, sorted(file.missing_lines - {0})  # an empty module has a line 0
        covered = sorted(file.executed_lines - file.excluded_lines - {0})
        check_count(f"missing lines in {path[:200]!r}", summary.missing_lines, len(missing))
        if summary.covered_lines > len(covered):  # older releases also list docstrings as executed
            check_count(f"covered lines in {path[:200]!r}", summary.covered_lines, len(covered))
        report.coverage[path] = Coverage(covered, missing, summary.num_branches, summary.covered_branches)
    summaries = [file.summary for file in given.files.values()]
    check_count("covered lines", given.totals.covered_lines, sum(each.covered_lines for each in summaries))
    check_count("missing lines", given.totals.missing_lines, sum(each.missing_lines for each in summaries))
    return _not_empty(report)


def read_xml(root: Element, roots: list[str]) -> Report:
    report = Report(tool=_TOOL)
    milliseconds = root.get("timestamp", "")
    if re.fullmatch(r"\d{13}", milliseconds):
        report.started = datetime.fromtimestamp(int(milliseconds) // 1000, UTC).isoformat()
    files = root.findall("packages/package/classes/class")
    names = [attribute(file, "filename") for file in files]
    sources = [each.text.strip() for each in root.findall("sources/source") if each.text]
    folder = _folder(sources, names, roots)
    for name, file in zip(names, files, strict=True):
        path = name if is_absolute(name) else folder + name
        if path in report.coverage:
            raise ValueError(f"it lists the file {path[:200]!r} twice")
        report.coverage[path] = _lines(file)
    covered = sum(len(lines.covered) for lines in report.coverage.values())
    missing = sum(len(lines.missing) for lines in report.coverage.values())
    check_count("lines", stated(root, "lines-valid"), covered + missing)
    check_count("covered lines", stated(root, "lines-covered"), covered)
    return _not_empty(report)


def _not_empty(report: Report) -> Report:
    if not report.coverage:
        raise ValueError("it covers no file")
    return report


def _lines(file: Element) -> Coverage:
    covered, missing = set[int](), set[int]()
    branches = taken = 0
    for line in file.iterfind("lines/line"):
        (covered if number(line, "hits") else missing).add(number(line, "number"))
        if match := _BRANCHES.search(line.get("condition-coverage", "")):
            taken, branches = taken + int(match[1]), branches + int(match[2])
    return Coverage(sorted(covered - {0}), sorted(missing - {0}), branches, taken)


def _folder(sources: list[str], names: list[str], roots: list[str]) -> str:
    """Returns the prefix for the file names, which are relative to a <source>, as after `--cov=shop`."""
    if len(sources) != 1 or not sources[0]:
        return ""
    source = sources[0].replace("\\", "/").rstrip("/") + "/"
    if not is_absolute(source):
        return source
    for root in roots:
        prefix = root.rstrip("/") + "/"
        if source.startswith(prefix):
            return source.removeprefix(prefix)
    *_, parent, last = ["", *source.rstrip("/").split("/")]
    if "__init__.py" in names:
        return f"src/{last}/" if parent == "src" else f"{last}/"
    return "src/" if last == "src" else ""
