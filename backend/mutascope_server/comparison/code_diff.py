"""The diff of a file's source between two runs, folded around its changes and its mutants."""

from collections.abc import Collection, Iterator
from itertools import groupby, zip_longest
from typing import NamedTuple

from mutascope.report.comparison.alignment import kept_in_order
from mutascope_server.runs.pages.annotated_source import ColouredSource
from mutascope_server.web.highlight import ColouredText

CONTEXT = 3


class DiffRow(NamedTuple):
    """A line's number in the old and in the new file, or 0 where it is absent."""

    old: int
    new: int
    is_changed: bool


class DiffStretch(NamedTuple):
    """A block of shown rows, and the counts of the folded rows before it."""

    folded: int
    folded_changes: int
    rows: list[DiffRow]


class CodeDiff:
    def __init__(self, old: ColouredSource, new: ColouredSource, is_split: bool) -> None:
        self._sides = old, new
        self.rows = list(_rows(old, new, is_split))
        self.removed = sum(row.is_changed and bool(row.old) for row in self.rows)
        self.added = sum(row.is_changed and bool(row.new) for row in self.rows)
        #: The shown lines of the old and of the new file, by number.
        self.lines: tuple[dict[int, list[ColouredText]], ...] = {}, {}
        self.stretches: list[DiffStretch] = []

    def unfold(self, olds: Collection[int], news: Collection[int], most: int) -> int:
        """Unfold the lines `olds` and `news`, then changed lines up to `most` rows. Return the rows shown."""
        shown: set[int] = set()
        wanted = (at for at, row in enumerate(self.rows) if row.old in olds or row.new in news)
        for at in wanted:
            shown.update(range(at - CONTEXT, at + CONTEXT + 1))
        for at, row in enumerate(self.rows):
            if row.is_changed and len(shown) < most:
                shown.update(range(at - CONTEXT, at + CONTEXT + 1))
        folded: list[DiffRow] = []
        for is_shown, pairs in groupby(enumerate(self.rows), lambda pair: pair[0] in shown):
            rows = [row for _, row in pairs]
            if is_shown:
                self._add(folded, rows)
            folded = [] if is_shown else rows
        if folded:
            self._add(folded, [])
        return sum(len(each.rows) for each in self.stretches)

    def _add(self, folded: list[DiffRow], rows: list[DiffRow]) -> None:
        self.stretches.append(DiffStretch(len(folded), sum(row.is_changed for row in folded), rows))
        for side, text in enumerate(self._sides):
            if numbers := [row[side] for row in rows if row[side]]:
                self.lines[side].update(zip(numbers, text.lines(numbers[0], numbers[-1]), strict=True))


def _rows(old: ColouredSource, new: ColouredSource, is_split: bool) -> Iterator[DiffRow]:
    keys = ([hash(line.rstrip("\r\n")) for line in side.source.lines[: side.count]] for side in (old, new))
    before = 0, 0
    for a, b in (*sorted(kept_in_order(*keys)), (old.count, new.count)):
        if (a, b) != before:
            olds, news = range(before[0] + 1, a + 1), range(before[1] + 1, b + 1)
            if is_split:
                yield from (DiffRow(*pair, True) for pair in zip_longest(olds, news, fillvalue=0))
            else:
                yield from (DiffRow(each, 0, True) for each in olds)
                yield from (DiffRow(0, each, True) for each in news)
        if a < old.count:
            yield DiffRow(a + 1, b + 1, False)
        before = a + 1, b + 1
