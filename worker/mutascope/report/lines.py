"""Conversion between offsets in a text and the report's positions."""

import re
from bisect import bisect_right
from itertools import accumulate

from mutascope.report.model import Position

# str.splitlines also breaks at form feeds and U+2028, which Python's tokenizer does not.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def split_lines(text: str) -> list[str]:
    """Lines with their endings."""
    return _LINE.findall(text)


class Lines:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = split_lines(text)
        if not text or text.endswith(("\r", "\n")):
            self.lines.append("")
        self.starts = [0, *accumulate(map(len, self.lines[:-1]))]

    def position(self, offset: int) -> Position:
        row = bisect_right(self.starts, offset) - 1
        if self.lines[row].isascii():
            return Position(row + 1, offset - self.starts[row] + 1)
        prefix = self.text[self.starts[row] : offset]
        return Position(row + 1, len(prefix.encode("utf-16-le", "surrogatepass")) // 2 + 1)

    def offset(self, position: Position) -> int:
        """Positions beyond a line or the text are held to its end."""
        if position.line > len(self.lines):
            return len(self.text)
        row = position.line - 1
        if self.lines[row].isascii():
            return self.starts[row] + min(position.column - 1, len(self.lines[row]))
        units = self.lines[row].encode("utf-16-le", "surrogatepass")[: 2 * (position.column - 1)]
        return self.starts[row] + len(units.decode("utf-16-le", "surrogatepass"))
