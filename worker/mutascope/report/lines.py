"""Conversion between offsets in a text and the report's positions."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

from mutascope.report.model import Position

# str.splitlines is quicker than _LINE, but also breaks at these, which Python's tokenizer does not.
_OTHER_BREAKS = "\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def split_lines(text: str) -> list[str]:
    """Splits text into lines, and keeps their endings."""
    if any(character in text for character in _OTHER_BREAKS):
        return _LINE.findall(text)
    return text.splitlines(keepends=True)


def end_column(text: str) -> int:
    """Returns the column just after a line's text. A character outside ASCII may take two columns."""
    return 1 + (len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2)


class Lines:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = split_lines(text)
        if not text or text.endswith(("\r", "\n")):
            self.lines.append("")
        self.starts = [0, *accumulate(map(len, self.lines[:-1]))]
        #: Caches, by row, the UTF-16 columns of characters that take two code units, such as emoji.
        self._pairs: dict[int, list[int]] = {}

    def between(self, start: Position, end: Position) -> str:
        return self.text[self.offset(start) : self.offset(end)]

    def position(self, offset: int) -> Position:
        row = bisect_right(self.starts, offset) - 1
        if self.lines[row].isascii():
            return Position(row + 1, offset - self.starts[row] + 1)
        return Position(row + 1, end_column(self.text[self.starts[row] : offset]))

    def offset(self, position: Position) -> int:
        """Converts a position to an offset. One past the end of its line or of the text is clamped."""
        if position.line > len(self.lines):
            return len(self.text)
        row, units = position.line - 1, position.column - 1
        line = self.lines[row]
        if not line.isascii():
            if row not in self._pairs:
                matches = enumerate(_ASTRAL.finditer(line))
                self._pairs[row] = [match.start() + count for count, match in matches]
            units -= bisect_left(self._pairs[row], units - 1)
        return self.starts[row] + min(units, len(line))

    def offsets(self, positions: Iterable[Position]) -> list[int]:
        """Like `offset` for each position, but quicker for those within a line of ASCII."""
        starts, count = self.starts, len(self.lines)
        if self.text.isascii():
            widths = list(map(len, self.lines))
        else:
            widths = [len(line) if line.isascii() else 0 for line in self.lines]
        return [
            starts[line - 1] + column - 1
            if line <= count and column <= widths[line - 1]
            else self.offset(Position(line, column))
            for line, column in positions
        ]
