"""Reads mutation-testing-report-schema from any producer, including our own reports."""

from typing import Any

from msgspec import Struct

from mutascope.formats.importers.common.paths import is_absolute, relative_paths
from mutascope.json_input import Number, as_object, convert
from mutascope.report.decoder import DocumentJson, TestFileJson, check_percentage, from_json
from mutascope.report.model import Report

_UNNAMED = "Stryker schema"


class _Framework(Struct):
    name: str = ""


class _BareScore(Struct, rename="camel"):
    mutation_score: Number | None = None


def is_report(document: dict[str, Any]) -> bool:
    has_schema_keys = "files" in document and ("schemaVersion" in document or "thresholds" in document)
    return "mutascope" in document or has_schema_keys


def read(document: dict[str, Any], roots: list[str]) -> Report:
    version = str(document.get("schemaVersion", "2"))
    if version.partition(".")[0] not in ("1", "2"):
        raise ValueError(f"its schemaVersion is {version[:20]!r}, and this release reads 1 and 2")
    if not isinstance(document.get("mutascope"), dict | None):  # `convert` would take `[]` for absent
        raise ValueError("'mutascope' should be an object")
    top = convert(document, DocumentJson)
    if top.project_root:
        roots.insert(0, top.project_root)
    is_ours = top.mutascope is not None
    if not is_ours:
        document["testFiles"] = _test_files(top.test_files or {}, roots)
    report = from_json(document)
    producer = convert(as_object(document.get("framework")), _Framework).name
    if not is_ours or producer not in ("", "Mutascope"):
        report.tool = report.tool or producer or _UNNAMED
    return report


def read_bare_score(document: dict[str, Any]) -> Report:
    """Reads the bare score that Stryker's dashboard reporter sends for `reportType: mutationScore`."""
    score = convert(document, _BareScore).mutation_score
    check_percentage("mutationScore", score)
    return Report(tool=_UNNAMED, survivors_only=True, stated_score=score)


def _test_files(files: dict[str, Any], roots: list[str]) -> dict[str, Any]:
    """Makes the paths of test files relative where possible. They are only labels, so none is refused."""
    relative = relative_paths([path for path in files if is_absolute(path) and ".." not in path], roots)
    found: dict[str, Any] = {}
    for path, file in files.items():
        entry = found.setdefault(relative.get(path, path.replace("\\", "/")), {"tests": []})
        entry["tests"] += convert(as_object(file), TestFileJson).tests
    return found
