"""Makes the diff of one edit, for the pages, the exports, the review and the importers."""

import os.path
import sys
from dataclasses import dataclass
from typing import TypeVar

from mutascope.report.lines import Lines, split_lines
from mutascope.report.model import Position

Text = TypeVar("Text", str, list[str], tuple[str, ...])


@dataclass(frozen=True)
class MutantHunk:
    """One edit in whole lines from `first_line` on: `before + old + after` becomes `before + new + after`."""

    first_line: int
    before: str
    old: str
    new: str
    after: str

    @property
    def old_lines(self) -> list[str]:
        return split_lines(self.before + self.old + self.after)

    @property
    def new_lines(self) -> list[str]:
        return split_lines(self.before + self.new + self.after)


def hunk(
    source: Lines, start: Position, end: Position, replacement: str, limit: int = sys.maxsize
) -> MutantHunk:
    """Extends an edit to whole lines. `limit` caps each piece's length, as a minified file is one line."""
    low, high = source.offset(start), source.offset(end)
    first, last = (min(position.line, len(source.lines)) for position in (start, end))
    before = source.text[max(source.starts[first - 1], low - limit) : low]
    removes_whole_lines = last > first and end.column == 1 and not before + replacement
    stop = high if removes_whole_lines else source.starts[last - 1] + len(source.lines[last - 1])
    old, after = source.text[low : min(high, low + limit)], source.text[high : min(stop, high + limit)]
    return MutantHunk(first, before, old, replacement, after)


def marked_lines(source: Lines, change: MutantHunk, context: int = 3) -> list[str]:
    """Returns the diff's rows with their context. Each starts with " ", "-" or "+", and keeps its ending."""
    rows = mark(source.lines, change.first_line - 1, change.old_lines, change.new_lines, context)
    return [row for row in rows if row != " "]  # `Lines` ends with an empty line that the text does not have


def mark(lines: list[str], top: int, old: list[str], new: list[str], context: int) -> list[str]:
    """The rows of a diff in which `new` replaces `old`, which starts at index `top` of `lines`."""
    bottom = top + len(old)
    above, below = lines[max(0, top - context) : top], lines[bottom : bottom + context]
    return [sign + line for sign, part in zip(" -+ ", (above, old, new, below), strict=True) for line in part]


def shared_ends(old: Text, new: Text) -> tuple[int, int]:
    """Returns the lengths of the common prefix and the common suffix, which never overlap."""
    head = len(os.path.commonprefix([old, new]))  # noqa: RUF071 (of texts)
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    return head, tail


def differing(old: Text, new: Text) -> tuple[int, Text, Text]:
    """Strips the common prefix and suffix. Returns the prefix's length and what is left of each side."""
    head, tail = shared_ends(old, new)
    return head, old[head : len(old) - tail], new[head : len(new) - tail]


def split_rows(rows: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Splits a diff's rows into the context above, the changed part and the context below."""
    changed = [number for number, row in enumerate(rows) if row.startswith(("-", "+"))]
    first, stop = (changed[0], changed[-1] + 1) if changed else (len(rows), len(rows))
    return rows[:first], rows[first:stop], rows[stop:]


def old_and_new(rows: list[str]) -> tuple[list[str], list[str]]:
    """Returns the lines before and after the change, without the diff's signs."""
    return [row[1:] for row in rows if row[:1] != "+"], [row[1:] for row in rows if row[:1] != "-"]


def unified(path: str, source: Lines, change: MutantHunk, context: int = 3) -> str:
    """Returns the edit as a patch that `git apply` accepts."""
    rows = marked_lines(source, change, context)
    start = max(1, change.first_line - context)
    old, new = (sum(row[0] != sign for row in rows) for sign in "+-")
    ended = (row if row.endswith(("\n", "\r")) else f"{row}\n\\ No newline at end of file\n" for row in rows)
    return f"--- a/{path}\n+++ b/{path}\n@@ -{start},{old} +{start},{new} @@\n" + "".join(ended)
