"""Reads mutation-testing-report-schema from any producer, including our own reports."""

from typing import Any

from mutascope.formats.importers.common.paths import is_absolute, relative_paths
from mutascope.json_input import field
from mutascope.report.decoder import from_json, read_score
from mutascope.report.model import Report

_UNNAMED = "Stryker schema"


def is_report(document: dict[str, Any]) -> bool:
    return "mutascope" in document or (
        "files" in document and ("schemaVersion" in document or "thresholds" in document)
    )


def read(document: dict[str, Any], roots: list[str]) -> Report:
    version = str(document.get("schemaVersion", "2"))
    if version.partition(".")[0] not in ("1", "2"):
        raise ValueError(f"its schemaVersion is {version[:20]!r}, and this release reads 1 and 2")
    if project_root := field(document, "projectRoot", str, ""):
        roots.insert(0, project_root)
    is_ours = document.get("mutascope") is not None
    if not is_ours:
        document["testFiles"] = _test_files(field(document, "testFiles", dict, {}), roots)
    report = from_json(document)
    producer = field(document.get("framework"), "name", str, "")
    if not is_ours or producer not in ("", "Mutascope"):
        report.tool = report.tool or producer or _UNNAMED
    return report


def read_bare_score(document: dict[str, Any]) -> Report:
    """Reads the bare score that Stryker's dashboard reporter sends for `reportType: mutationScore`."""
    return Report(tool=_UNNAMED, survivors_only=True, stated_score=read_score(document, "mutationScore"))


def _test_files(files: dict[str, Any], roots: list[str]) -> dict[str, Any]:
    """Makes the paths of test files relative where possible. They are only labels, so none is refused."""
    relative = relative_paths([path for path in files if is_absolute(path) and ".." not in path], roots)
    found: dict[str, Any] = {}
    for path, file in files.items():
        entry = found.setdefault(relative.get(path, path.replace("\\", "/")), {"tests": []})
        entry["tests"] += field(file, "tests", list, [])
    return found
