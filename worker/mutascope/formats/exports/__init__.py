"""Renders a report in the formats that other tools read.

`FORMATS` lists them, and each has a module with a `render` function.
"""

from collections.abc import Callable
from dataclasses import dataclass

from mutascope.formats.exports import badge, codequality, junit, markdown, sarif
from mutascope.report.document import to_bytes
from mutascope.report.model import Report


@dataclass(frozen=True)
class ExportFormat:
    media_type: str
    filename: str
    render: Callable[[Report], bytes]


FORMATS: dict[str, ExportFormat] = {
    "report": ExportFormat("application/json", "mutascope.json", to_bytes),
    "sarif": ExportFormat("application/sarif+json", "mutascope.sarif", sarif.render),
    "junit": ExportFormat("application/xml", "mutascope-junit.xml", junit.render),
    "codequality": ExportFormat("application/json", "gl-code-quality-report.json", codequality.render),
    "markdown": ExportFormat("text/markdown; charset=utf-8", "mutascope.md", markdown.render),
    "badge": ExportFormat("image/svg+xml", "mutascope.svg", badge.render),
}
