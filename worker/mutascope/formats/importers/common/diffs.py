"""Parses the unified diffs in other tools' output, and finds the span that differs between two texts."""

import re
from dataclasses import dataclass

from mutascope.formats.importers.common.limits import MAX_TEXT_LINES, PastLimit
from mutascope.report.diff import differing, mark, shared_ends

_HEADER = re.compile(r"@@ -(\d{1,10})(?:,(\d{1,10}))? \+\d{1,10}(?:,(\d{1,10}))? @@")


@dataclass
class ParsedHunk:
    first_line: int
    #: Each row starts with " ", "-" or "+".
    rows: list[str]


@dataclass
class ParsedDiff:
    path: str
    hunks: list[ParsedHunk]


class LineCursor:
    """The lines of a text, read once from top to bottom."""

    def __init__(self, text: str) -> None:
        if text.count("\n") > MAX_TEXT_LINES:
            raise PastLimit(f"it has more than {MAX_TEXT_LINES:,} lines")
        self.lines = text.rstrip().split("\n")
        self.number = 0

    def __iter__(self) -> "LineCursor":
        return self

    def __next__(self) -> str:
        if self.number >= len(self.lines):
            raise StopIteration
        self.number += 1
        return self.lines[self.number - 1]

    @property
    def at_end(self) -> bool:
        return self.number >= len(self.lines)

    def peek(self) -> str:
        return "" if self.at_end else self.lines[self.number]

    def skip_blanks(self) -> None:
        while not self.at_end and not self.peek().strip():
            self.number += 1

    def fault(self, what: str) -> ValueError:
        return ValueError(f"at line {self.number:,}, {what}")


def read_diff(cursor: LineCursor, *, is_whole: bool = False) -> ParsedDiff | None:
    """Reads the diff at the cursor, or returns None if none starts there."""
    cursor.skip_blanks()
    if not cursor.peek().startswith("--- "):
        return None
    path = next(cursor)[4:].strip()
    has_header = next(cursor, "").startswith("+++ ")
    hunks = []
    while header := _HEADER.match(cursor.peek()):
        next(cursor)
        first, old, new = (int(number or 1) for number in header.groups())
        hunks.append(ParsedHunk(first + (old == 0), _rows(cursor, old, new, is_whole)))
    if not has_header or not hunks:
        raise cursor.fault("a diff is cut short")
    return ParsedDiff(path, hunks)


def diff_in(text: str) -> ParsedDiff | None:
    """Parses a text that holds one diff and nothing else, such as the text of an XML element."""
    try:
        return read_diff(LineCursor(text.replace("\r\n", "\n")), is_whole=True)
    except ValueError:
        raise ValueError("one of its diffs is cut short or damaged") from None


def _rows(cursor: LineCursor, old: int, new: int, is_whole: bool) -> list[str]:
    rows = []
    while (old > 0 or new > 0) and not cursor.at_end:
        # Editors strip the leading space of an empty context line, and terminals pad lines with spaces.
        row = cursor.peek().rstrip() or " "
        if row[0] == "\xa0" or row[1:2] == "\xa0":  # text copied from a browser has no-break spaces
            row = row.replace("\xa0", " ")
        if row[0] not in " -+\\":
            break
        next(cursor)
        if row[0] != "\\":
            rows.append(row)
            old, new = old - (row[0] != "+"), new - (row[0] != "-")
    # Editors also strip blank lines at the end. Code has at most two in a row, so more means truncation.
    may_lack = 2 if cursor.at_end and not is_whole else 3
    if old != new or not 0 <= old <= may_lack or all(row[0] == " " for row in rows):
        raise cursor.fault("a diff is cut short, or does not have the lines that its @@ header counts")
    while rows[-1].isspace():
        rows.pop()
    return rows


_SAME_TOKEN = re.compile(r"\w\w|[-+*/%<>=!&|^~@]{2}")


def shared_tokens(old: str, new: str) -> tuple[int, int]:
    """Returns the common prefix and suffix lengths in whole tokens, so `<` to `<=` replaces the operator."""
    head, tail = shared_ends(old, new)
    while head and any(_SAME_TOKEN.match(text, head - 1) for text in (old, new)):
        head -= 1
    while tail and any(
        len(text) > tail and _SAME_TOKEN.match(text, len(text) - tail - 1) for text in (old, new)
    ):
        tail -= 1
    return head, tail


def line_diff(old: str, new: str) -> ParsedDiff | None:
    """Makes one hunk with three lines of context. difflib would take quadratic time on a long function."""
    before, after = old.rstrip().split("\n"), new.rstrip().split("\n")
    if before == after:
        return None
    top, removed, added = differing(before, after)
    return ParsedDiff("", [ParsedHunk(max(top - 3, 0) + 1, mark(before, top, removed, added, 3))])
