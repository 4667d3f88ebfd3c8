"""Markdown in which a user's text stays text.

Plain words aside, it goes into code spans and fences, where forges make no mention, link or emoji.
"""

import re
from collections.abc import Iterable

from mutascope.formats.exports.entries import SENTENCE_WIDTH, one_line

#: A name in backticks, or else a word, which leaves its closing punctuation to the next token.
_TOKEN = re.compile(r"( ?)(?:`([^`]+)`|([.,;:)]+(?= |$)|[^ `]+?(?=[.,;:)]*(?: |$)|`)|`))")
#: Seven hex digits could be taken for a commit, and `GH-1` for an issue.
_PLAIN = re.compile(
    r"[.,;:)]+|\(|'s|\(?(?![a-fA-F]{7})[A-Za-z]+(?:['-][A-Za-z]+)*|\d{1,6}(?:[.,]\d{1,6})?%?", re.ASCII
)


def code(text: str, width: int = 200) -> str:
    text = one_line(text, width) or " "
    ticks = _ticks(text, 1)
    padding = " " if len(ticks) > 1 else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def prose(sentence: str) -> str:
    """Not for the start of a line, where a number would begin a list."""
    text, was_code = "", False
    for space, name, word in _TOKEN.findall(one_line(sentence, SENTENCE_WIDTH)):
        is_code = bool(name) or not _PLAIN.fullmatch(word)
        text += space or (" " if is_code and was_code else "")  # or their backticks would run together
        text += code(name or word) if is_code else word
        was_code = is_code
    return text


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
