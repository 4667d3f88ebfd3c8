"""Pieces of a source file, at a cost that does not grow with the length of its lines."""

from collections import Counter
from functools import cached_property

from mutascope.report.diff import MutantHunk, hunk, marked_lines
from mutascope.report.lines import Lines
from mutascope.report.model import Mutant, Position
from mutascope.text import digest_of

#: Characters kept of the changed code, and of the rest of its line on either side.
_CODE, _MARGIN = 1000, 120


def digest(*parts: object) -> str:
    return digest_of(*parts)[:32]


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


class Excerpts:
    def __init__(self, text: str) -> None:
        self._source = Lines(text)

    def old(self, mutant: Mutant) -> str:
        """The code that the mutant replaces."""
        low, high = self._source.offset(mutant.start), self._source.offset(mutant.end)
        return clipped(self._source.text[low : min(high, low + _CODE + 1)], _CODE)

    def diff(self, mutant: Mutant) -> list[str]:
        """The changed lines, each after "-" or "+"."""
        change = hunk(self._source, mutant.start, mutant.end, mutant.replacement, limit=_CODE + 1)
        before = change.before if len(change.before) <= _MARGIN else "…" + change.before[-_MARGIN:]
        old, new, after = (
            clipped(change.old, _CODE),
            clipped(change.new, _CODE),
            clipped(change.after, _MARGIN),
        )
        shortened = MutantHunk(change.first_line, before, old, new, after)
        return [row.rstrip("\r\n") for row in marked_lines(self._source, shortened, context=0)]

    def anchor(self, position: Position) -> tuple[str, int]:
        """Names a place by its line's content, so that lines may shift and be indented anew."""
        name, indent = self._line_names[self._row(position)]
        return name, position.column - indent

    @cached_property
    def _line_names(self) -> list[tuple[str, int]]:
        seen: Counter[str] = Counter()
        names = []
        for line in self._source.lines:
            code = line.strip()
            seen[code] += 1
            names.append((digest(code, seen[code]), len(line) - len(line.lstrip())))
        return names

    def _row(self, position: Position) -> int:
        return min(position.line, len(self._source.lines)) - 1
