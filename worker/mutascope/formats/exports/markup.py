"""Escapes users' text for Markdown.

All but plain words go into code spans, where GitHub and GitLab make no @mention, link or emoji.
"""

import re
from collections.abc import Iterable, Sequence

from mutascope.formats.exports.entries import SENTENCE_WIDTH, one_line
from mutascope.report.sections.evidence import LEVELS, ValuePair

#: Matches a name in backticks, or a word. Punctuation after a word is a token of its own.
_TOKEN = re.compile(r"( ?)(?:`([^`]+)`|([.,;:)]+(?= |$)|[^ `]+?(?=[.,;:)]*(?: |$)|`)|`))")
#: Matches the words that are safe outside a code span. A forge would link seven hex digits or `GH-1`.
_PLAIN = re.compile(
    r"[.,;:)]+|\(|'s|\(?(?![a-fA-F]{7})[A-Za-z]+(?:['-][A-Za-z]+)*|\d{1,6}(?:[.,]\d{1,6})?%?", re.ASCII
)


def code(text: str, width: int = 200) -> str:
    text = one_line(text, width) or " "
    ticks = _ticks(text, 1)
    padding = " " if len(ticks) > 1 else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def prose(sentence: str) -> str:
    """Escapes a sentence. Do not put the result at the start of a line, where `1.` would begin a list."""
    text, was_code = "", False
    for space, name, word in _TOKEN.findall(one_line(sentence, SENTENCE_WIDTH)):
        is_code = bool(name) or not _PLAIN.fullmatch(word)
        # The backticks of two adjacent code spans would run together.
        text += space or (" " if is_code and was_code else "")
        text += code(name or word) if is_code else word
        was_code = is_code
    return text


def row(cells: Iterable[str]) -> str:
    """Escapes pipes even within code spans, since Markdown splits a row into cells first."""
    # Renderers disagree on whether `\\|` ends a cell, so a backslash is kept apart from a pipe.
    escaped = (cell.replace("\\|", "\\ |").replace("|", "\\|") for cell in cells)
    return f"| {' | '.join(escaped)} |\n"


def values_table(pairs: Sequence[ValuePair]) -> str:
    """The values that a mutant changed, beside the original's. Empty if there are none."""
    cells = (
        [prose(LEVELS.get(each["at"], "")), *map(code, (each["name"], each["original"], each["mutant"]))]
        for each in pairs
    )
    return "".join(map(row, (["Where", "Value", "Original", "Mutant"], ["---"] * 4, *cells))) if pairs else ""


def fenced(lines: list[str], language: str) -> str:
    text = "\n".join(lines)
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}\n"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
