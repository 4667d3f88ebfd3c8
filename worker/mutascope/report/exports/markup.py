"""Markdown in which a user's text stays text.

It all goes into code spans and fences, the only places where forges make no mention, link or emoji.
"""

import re
from collections.abc import Iterable

from mutascope.report.exports.entries import one_line


def code(text: str, width: int = 200) -> str:
    text = one_line(text, width) or " "
    ticks = _ticks(text, 1)
    padding = " " * (len(ticks) > 1)
    return f"{ticks}{padding}{text}{padding}{ticks}"


def row(cells: Iterable[str]) -> str:
    """A table is cut into cells before code spans are found, so even their pipes need escaping."""
    # Renderers disagree on whether `\\|` ends a cell, so a backslash is kept apart from a pipe.
    escaped = (cell.replace("\\|", "\\ |").replace("|", "\\|") for cell in cells)
    return f"| {' | '.join(escaped)} |\n"


def fenced(lines: list[str], language: str) -> str:
    text = "\n".join(lines)
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}\n"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
