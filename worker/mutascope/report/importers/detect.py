"""Tells a file's format by its content, and hands it to its reader."""

from pathlib import Path

from mutascope.report.fields import parse_json
from mutascope.report.importers import stryker
from mutascope.report.model import Report
from mutascope.text import decode


class UnknownFormat(ValueError):
    """Not a damaged report, but none at all."""


def read_file(path: Path, head: bytes, roots: list[str]) -> Report:
    document = parse_json(decode(path.read_bytes()))
    if isinstance(document, dict) and stryker.is_report(document):
        return stryker.read(document, roots)
    if isinstance(document, dict) and "mutationScore" in document:
        return stryker.read_bare_score(document)
    raise UnknownFormat("its format is not known")
