"""A report as a JSON file, following mutation-testing-report-schema 2."""

import json
from pathlib import Path

from mutascope.errors import BadInput
from mutascope.json_input import collector_paused, parse_json
from mutascope.report.decoder import from_json
from mutascope.report.encoder import to_json
from mutascope.report.model import Report
from mutascope.text import read_text, write_atomically

__all__ = ["MAX_BYTES", "from_json", "read_report", "to_bytes", "to_json", "write_report"]

MAX_BYTES = 2**30


def to_bytes(report: Report) -> bytes:
    return json.dumps(to_json(report), separators=(",", ":")).encode() + b"\n"


def write_report(report: Report, *paths: Path) -> None:
    data = to_bytes(report)
    for path in paths:
        write_atomically(path, data)


def read_report(path: Path) -> Report:
    """Read a report that Mutascope wrote. `importers.read_any` is for files from elsewhere."""
    try:
        with collector_paused():
            return from_json(parse_json(read_text(path, MAX_BYTES)))
    except ValueError as error:
        raise BadInput(f"{path} is not a readable report: {error}.") from None
