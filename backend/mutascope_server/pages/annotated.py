"""A file's source with its mutants in place, as the file page shows it."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mutascope.report.comparison.tokens import difference
from mutascope.report.diff import hunk, old_and_new, split_rows
from mutascope.report.lines import Lines
from mutascope.report.model import Lack, Mutant
from mutascope_server.pages.highlight import Highlighted, Piece, into_lines

#: A diff shows this many characters on each side of its change, and of the change itself.
MAX_CONTEXT, MAX_CHANGE = 400, 2000


@dataclass(frozen=True)
class Diff:
    mutant: Mutant
    first_line: int
    old: list[list[Piece]]
    new: list[list[Piece]]
    #: The lines around it, where the source is not shown.
    above: Sequence[list[Piece]] = ()
    below: Sequence[list[Piece]] = ()


class Sides(NamedTuple):
    old: list[list[Piece]]
    new: list[list[Piece]]
    above: list[list[Piece]]
    below: list[list[Piece]]


@dataclass(frozen=True)
class Block:
    """Numbered lines, then the diffs of the mutants that start on the last of them."""

    lines: list[tuple[int, list[Piece]]]
    diffs: list[Diff]


def annotate(text: str, mutants: Sequence[Mutant], language: str = "python") -> list[Block]:
    source, colours = Lines(text), Highlighted(text, language)
    lines = list(enumerate(into_lines(colours.pieces(0, len(text))) or [[]], 1))
    by_line = defaultdict(list)
    for mutant in mutants:
        by_line[min(mutant.start.line, len(lines))].append(_diff(source, colours, mutant, language))
    ends = sorted({*by_line, len(lines)})
    return [Block(lines[start:end], by_line[end]) for start, end in zip([0, *ends], ends, strict=False)]


def diffs(text: str, mutants: Sequence[Mutant], language: str, partial: bool) -> list[Diff]:
    """Of a partial file, only what each mutant's own hunk says."""
    if partial:
        return [Diff(mutant, mutant.start.line, *sides(mutant.hunk or "", language)) for mutant in mutants]
    source, colours = Lines(text), Highlighted(text, language)
    return [_diff(source, colours, mutant, language) for mutant in mutants]


def sides(rows: str, language: str = "python") -> Sides:
    """Of a hunk, whose rows each start with a sign."""
    top, middle, bottom = split_rows(rows.split("\n") if rows else [])
    old, new = ("".join(f"{line}\n" for line in side) for side in old_and_new(middle))
    words = [tuple(re.findall(r"\w+|\W", text)) for text in (old, new)]
    at, removed, added = difference(*words)
    start = len("".join(words[0][:at]))

    def lines(text: str, low: int = 0, size: int = 0) -> list[list[Piece]]:
        colours, high = Highlighted(text, language), low + size
        return into_lines(
            [*colours.pieces(0, low), *colours.pieces(low, high, True), *colours.pieces(high, len(text))]
        )

    above, below = ([line for row in part for line in lines(f"{row[1:]}\n")] for part in (top, bottom))
    marked = lines(old, start, len("".join(removed))), lines(new, start, len("".join(added)))
    return Sides(*marked, above, below)


def _diff(source: Lines, colours: Highlighted, mutant: Mutant, language: str) -> Diff:
    low, high, new = source.offset(mutant.start), source.offset(mutant.end), mutant.replacement
    inserted = _shortened(Highlighted(new[: MAX_CHANGE + 1], language), 0, len(new))
    if len(new) <= MAX_CHANGE and (found := _insertion(source.text[low:high], new)):
        style = next(colours.pieces(low, high)).style
        low = high = low + found[0]
        new, inserted = found[1], [Piece(found[1], style, is_changed=True)]
    change = hunk(source, source.position(low), source.position(high), new)
    before = [*colours.pieces(low - min(len(change.before), MAX_CONTEXT), low)]
    after = [*colours.pieces(high, high + min(len(change.after), MAX_CONTEXT))]
    before[:0] = [Piece("…", "comment")] * (len(change.before) > MAX_CONTEXT)
    after += [Piece("…", "comment")] * (len(change.after.rstrip("\r\n")) > MAX_CONTEXT)
    removed = _shortened(colours, low, high)
    return Diff(
        mutant,
        change.first_line,
        into_lines([*before, *removed, *after]),
        [] if Lack.REPLACEMENT in mutant.lacks else into_lines([*before, *inserted, *after]),
    )


def _shortened(colours: Highlighted, low: int, high: int) -> list[Piece]:
    rest = [Piece(f"… {high - low - MAX_CHANGE:,} more characters", "comment")] * (high - low > MAX_CHANGE)
    return [*colours.pieces(low, min(high, low + MAX_CHANGE), is_changed=True), *rest]


def _insertion(old: str, new: str) -> tuple[int, str] | None:
    """Where and what, if the edit only adds to a text. Short tokens read better when marked whole."""
    at = len(os.path.commonprefix([old, new]))  # noqa: RUF071 - these are not paths
    added = new[at : at + len(new) - len(old)]
    return (at, added) if len(old) > 3 and added and old[:at] + added + old[at:] == new else None
