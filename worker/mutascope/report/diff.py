"""The lines that a mutant changes."""

from dataclasses import dataclass

from mutascope.report.lines import Lines, split_lines
from mutascope.report.model import Position


@dataclass(frozen=True)
class MutantHunk:
    """Whole lines from `first_line` on: `before + old + after` becomes `before + new + after`."""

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


def hunk(source: Lines, start: Position, end: Position, replacement: str) -> MutantHunk:
    low, high = source.offset(start), source.offset(end)
    first, last = source.position(low).line, source.position(high).line
    before = source.text[source.starts[first - 1] : low]
    removes_whole_lines = last > first and end.column == 1 and not before + replacement
    stop = high if removes_whole_lines else source.starts[last - 1] + len(source.lines[last - 1])
    return MutantHunk(first, before, source.text[low:high], replacement, source.text[high:stop])


def marked_lines(source: Lines, change: MutantHunk, context: int = 3) -> list[str]:
    """The change and the lines around it, each after " ", "-" or "+" and with its ending."""
    top = change.first_line - 1
    bottom = top + len(change.old_lines)
    above = source.lines[max(0, top - context) : top]
    below = [line for line in source.lines[bottom : bottom + context] if line]
    parts = (" ", above), ("-", change.old_lines), ("+", change.new_lines), (" ", below)
    return [sign + line for sign, lines in parts for line in lines]


def split_rows(rows: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Marked lines: those above the first change, those up to the last, and those below."""
    changed = [number for number, row in enumerate(rows) if row.startswith(("-", "+"))]
    first, stop = (changed[0], changed[-1] + 1) if changed else (len(rows), len(rows))
    return rows[:first], rows[first:stop], rows[stop:]


def old_and_new(rows: list[str]) -> tuple[list[str], list[str]]:
    """Marked lines as they read before and after the change, without their marks."""
    return [row[1:] for row in rows if row[:1] != "+"], [row[1:] for row in rows if row[:1] != "-"]


def unified(path: str, source: Lines, change: MutantHunk, context: int = 3) -> str:
    """A patch that `git apply` accepts."""
    rows = marked_lines(source, change, context)
    start = max(1, change.first_line - context)
    old, new = (sum(row[0] != sign for row in rows) for sign in "+-")
    ended = (row if row.endswith(("\n", "\r")) else f"{row}\n\\ No newline at end of file\n" for row in rows)
    return f"--- a/{path}\n+++ b/{path}\n@@ -{start},{old} +{start},{new} @@\n" + "".join(ended)
