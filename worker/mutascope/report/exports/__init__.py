"""A report in the formats that other tools read."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from mutascope.report.document import to_json
from mutascope.report.exports import badge, codequality, junit, markdown, sarif
from mutascope.report.model import Report

__all__ = ["FORMATS", "Format"]


@dataclass(frozen=True)
class Format:
    media_type: str
    filename: str
    render: Callable[[Report], bytes]


def _document(report: Report) -> bytes:
    return json.dumps(to_json(report), separators=(",", ":")).encode() + b"\n"


FORMATS: dict[str, Format] = {
    "report": Format("application/json", "mutascope.json", _document),
    "sarif": Format("application/sarif+json", "mutascope.sarif", sarif.render),
    "junit": Format("application/xml", "mutascope-junit.xml", junit.render),
    "codequality": Format("application/json", "gl-code-quality-report.json", codequality.render),
    "markdown": Format("text/markdown; charset=utf-8", "mutascope.md", markdown.render),
    "badge": Format("image/svg+xml", "mutascope.svg", badge.render),
}
