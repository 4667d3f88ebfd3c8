"""A report in the formats that other tools read."""

from collections.abc import Callable
from dataclasses import dataclass

from mutascope.report.document import to_bytes
from mutascope.report.exports import badge, codequality, junit, markdown, sarif
from mutascope.report.model import Report

__all__ = ["FORMATS", "Format"]


@dataclass(frozen=True)
class Format:
    media_type: str
    filename: str
    render: Callable[[Report], bytes]


FORMATS: dict[str, Format] = {
    "report": Format("application/json", "mutascope.json", to_bytes),
    "sarif": Format("application/sarif+json", "mutascope.sarif", sarif.render),
    "junit": Format("application/xml", "mutascope-junit.xml", junit.render),
    "codequality": Format("application/json", "gl-code-quality-report.json", codequality.render),
    "markdown": Format("text/markdown; charset=utf-8", "mutascope.md", markdown.render),
    "badge": Format("image/svg+xml", "mutascope.svg", badge.render),
}
