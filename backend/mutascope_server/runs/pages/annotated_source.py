"""A file's source with its mutants in place, and pages of mutants as diffs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import NamedTuple

from sqlalchemy.orm import Session

from mutascope.report.diff import differing, hunk, old_and_new, shared_ends, split_rows
from mutascope.report.lines import Lines
from mutascope.report.model import SURVIVORS, Lack, Mutant
from mutascope_server.runs import queries
from mutascope_server.runs.queries import ChosenMutants
from mutascope_server.runs.tables import FileRow, Run
from mutascope_server.web.highlight import ColouredText, Highlighted, into_lines
from mutascope_server.web.paging import ListPage, nearest_page

#: The most characters that a diff shows on each side of the change, and of the change itself.
MAX_CONTEXT, MAX_CHANGE = 400, 2000


@dataclass(frozen=True)
class MutantDiff:
    mutant: Mutant
    first_line: int
    old: list[list[ColouredText]]
    new: list[list[ColouredText]]
    #: The context lines, for pages that do not show the file's source.
    above: Sequence[list[ColouredText]] = ()
    below: Sequence[list[ColouredText]] = ()


class DiffSides(NamedTuple):
    old: list[list[ColouredText]]
    new: list[list[ColouredText]]
    above: list[list[ColouredText]]
    below: list[list[ColouredText]]


@dataclass(frozen=True)
class SourceBlock:
    """Numbered lines, then the diffs of the mutants that start on the last of them."""

    lines: list[tuple[int, list[ColouredText]]]
    diffs: list[MutantDiff]
    #: The number of hidden lines before this block.
    folded: int = 0


class ColouredSource:
    """A file's highlighted source, accessed by line numbers."""

    def __init__(self, text: str, language: str) -> None:
        self.source, self.colours, self.language = Lines(text), Highlighted(text, language), language
        self.count = len(self.source.lines) - (not self.source.lines[-1])

    def lines(self, first: int, last: int) -> list[list[ColouredText]]:
        """Returns the lines from `first` to `last` that exist."""
        first, last = max(1, first), min(last, self.count)
        if first > last:
            return []
        end = self.source.starts[last - 1] + len(self.source.lines[last - 1])
        return into_lines(self.colours.pieces(self.source.starts[first - 1], end))

    def diff(self, mutant: Mutant, context: int = 0) -> MutantDiff:
        found = _diff(self.source, self.colours, mutant, self.language)
        if not context:
            return found
        first, stop = found.first_line, found.first_line + len(found.old)
        is_cut = self.source.offset(mutant.end) - self.source.offset(mutant.start) > MAX_CHANGE
        above, below = self.lines(first - context, first - 1), self.lines(stop, stop + context - 1)
        above = list(dropwhile(lambda line: not line, above))
        return replace(found, above=_clipped(above), below=[] if is_cut else _clipped(below))


def annotate(
    text: str,
    mutants: Sequence[Mutant],
    language: str = "python",
    first: int = 1,
    last: int | None = None,
    most: int | None = None,
) -> list[SourceBlock]:
    """Shows the lines from `first` to `last`. If they exceed `most`, those far from any mutant are hidden."""
    whole = ColouredSource(text, language)
    last = max(1, min(last or whole.count, whole.count))
    first = max(1, min(first, last))
    by_line = defaultdict(list)
    for mutant in mutants:
        by_line[max(first, min(mutant.start.line, last))].append(whole.diff(mutant))
    if not most or last - first < most:
        shown = set(range(first, last + 1))
    elif by_line:
        reach = max(3, most // (2 * len(by_line)))
        contexts = (range(max(first, line - reach), min(last, line + reach) + 1) for line in by_line)
        shown = {each for context in contexts for each in context}
    else:
        shown = set(range(first, first + most))
    starts = sorted(line for line in shown if line - 1 not in shown or line - 1 in by_line)
    ends = sorted(line for line in shown if line + 1 not in shown or line in by_line)
    blocks, reached = [], first - 1
    for start, end in zip(starts, ends, strict=True):
        lines = list(enumerate(whole.lines(start, end) or [[]], start))
        blocks.append(SourceBlock(lines, by_line.get(end, []), start - reached - 1))
        reached = end
    return [*blocks, SourceBlock([], [], last - reached)] if reached < last else blocks


def diffs(
    text: str, mutants: Sequence[Mutant], language: str, partial: bool, context: int = 0
) -> list[MutantDiff]:
    """A partial file has no usable source, so its diffs come from each mutant's own hunk."""
    if partial:
        return [
            MutantDiff(mutant, mutant.start.line, *sides(mutant.hunk or "", language)) for mutant in mutants
        ]
    whole = ColouredSource(text, language)
    return [whole.diff(mutant, context) for mutant in mutants]


def _clipped(lines: list[list[ColouredText]]) -> list[list[ColouredText]]:
    is_short = (sum(len(piece.text) for piece in line) <= MAX_CONTEXT for line in lines)
    return [
        line if short else [ColouredText("…", "comment")] for line, short in zip(lines, is_short, strict=True)
    ]


def sides(rows: str, language: str = "python") -> DiffSides:
    """Highlights both sides of a hunk, whose rows each start with " ", "-" or "+"."""
    top, middle, bottom = split_rows(rows.split("\n") if rows else [])
    old, new = ("".join(f"{line}\n" for line in side) for side in old_and_new(middle))
    words = [tuple(re.findall(r"\w+|\W", text)) for text in (old, new)]
    at, removed, added = differing(*words)
    start = len("".join(words[0][:at]))

    def lines(text: str, low: int = 0, size: int = 0) -> list[list[ColouredText]]:
        colours, high = Highlighted(text, language), low + size
        changed = colours.pieces(low, high, True)
        return into_lines([*colours.pieces(0, low), *changed, *colours.pieces(high, len(text))])

    above, below = ([line for row in part for line in lines(f"{row[1:]}\n")] for part in (top, bottom))
    marked = lines(old, start, len("".join(removed))), lines(new, start, len("".join(added)))
    return DiffSides(*marked, above, below)


def _diff(source: Lines, colours: Highlighted, mutant: Mutant, language: str) -> MutantDiff:
    low, high, new = source.offset(mutant.start), source.offset(mutant.end), mutant.replacement
    inserted = _shortened(Highlighted(new[: MAX_CHANGE + 1], language), 0, len(new))
    found = _insertion(source.text[low:high], new) if len(new) <= MAX_CHANGE else None
    if found:
        style = next(colours.pieces(low, high)).style
        low = high = low + found[0]
        new, inserted = found[1], [ColouredText(found[1], style, is_changed=True)]
    change = hunk(source, source.position(low), source.position(high), new)
    before = [*colours.pieces(low - min(len(change.before), MAX_CONTEXT), low)]
    after = [*colours.pieces(high, high + min(len(change.after), MAX_CONTEXT))]
    if len(change.before) > MAX_CONTEXT:
        before.insert(0, ColouredText("…", "comment"))
    if len(change.after.rstrip("\r\n")) > MAX_CONTEXT:
        after.append(ColouredText("…", "comment"))
    removed = _shortened(colours, low, high)
    new_lines = [] if Lack.REPLACEMENT in mutant.lacks else into_lines([*before, *inserted, *after])
    return MutantDiff(mutant, change.first_line, into_lines([*before, *removed, *after]), new_lines)


def _shortened(colours: Highlighted, low: int, high: int) -> list[ColouredText]:
    hidden = high - low - MAX_CHANGE
    rest = [ColouredText(f"… {hidden:,} more characters", "comment")] if hidden > 0 else []
    return [*colours.pieces(low, min(high, low + MAX_CHANGE), is_changed=True), *rest]


def _insertion(old: str, new: str) -> tuple[int, str] | None:
    """If the edit only inserts, returns the offset and the text. Short code, such as `<`, gives None."""
    at = shared_ends(old, new)[0]
    added = new[at : at + len(new) - len(old)]
    return (at, added) if len(old) > 3 and added and old[:at] + added + old[at:] == new else None


PER_PAGE = 50
#: A file, the number of its chosen mutants, and the diffs of those on the page.
FileDiffs = tuple[FileRow, int, list[MutantDiff]]


def paged(session: Session, run: Run, chosen: ChosenMutants, number: int) -> ListPage[FileDiffs]:
    """Loads one page of the mutants, for the macro `sections`. A file's survivors go by their priority."""
    page = nearest_page(number, PER_PAGE, chosen.total)
    found = chosen.read(
        session, run, page.offset, page.size, by_priority=set(chosen.statuses) <= set(SURVIVORS)
    )
    texts = queries.sources(session, found)
    sections = [
        (file, chosen.counts[file], diffs(texts[file], mutants, file.language, file.partial))
        for file, mutants in found.items()
    ]
    return replace(page, items=sections)
