"""Classifies survivors as new, regressed or old, and chooses the few that a review shows."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from mutascope.formats.exports.entries import SENTENCE_WIDTH, Excerpts, ExportedMutant, clipped, one_line
from mutascope.report.comparison import Change, Comparison
from mutascope.report.diff import differing
from mutascope.report.model import SURVIVORS, Lack, Mutant, Report
from mutascope.report.priority import survivor_rank
from mutascope.review.changed_lines import ChangedLines, last_line
from mutascope.review.model import ReviewSurvivor
from mutascope.text import storable

MOST_A_FILE, PATH_WIDTH = 7, 500
_DIFF_LINES, _DIFF_WIDTH = 6, 240
_CHANGES = (Change.REGRESSED, Change.NEW, Change.UNCHANGED, Change.UNKNOWN)


class ClassifiedSurvivor(NamedTuple):
    path: str
    mutant: Mutant
    #: One of _CHANGES.
    change: Change
    is_on_changed_line: bool
    base: Mutant | None


@dataclass
class Classification:
    survivors: list[ClassifiedSurvivor] = field(default_factory=list)
    #: The statuses of the mutants on changed lines.
    on_changed_lines: Counter[str] = field(default_factory=Counter)
    #: The survivors that are marked as equivalent or accepted, and how many of them are on changed lines.
    dismissed: int = 0
    dismissed_on_changed_lines: int = 0

    def of(self, *changes: Change) -> list[ClassifiedSurvivor]:
        return [each for each in self.survivors if each.change in changes]


def classify(
    head: Report,
    comparison: Comparison | None,
    changed_lines: ChangedLines,
    is_exact: bool,
    dismissed: Collection[str],
) -> Classification:
    """Classify the survivors. `is_exact` is true if the base is the merge base, or there is no base."""
    files = comparison.files if comparison else ()
    entries = {id(entry.head): entry for file in files for entry in file.entries if entry.head}
    found = Classification()
    for path, mutant in head.mutants():
        is_changed = changed_lines.holds(path, mutant)
        if mutant.id in dismissed:
            if mutant.status in SURVIVORS:
                found.dismissed += 1
                found.dismissed_on_changed_lines += is_changed
            continue
        if is_changed:
            found.on_changed_lines[mutant.status] += 1
        if mutant.status in SURVIVORS:
            entry = entries.get(id(mutant))
            change = entry.change if entry else Change.UNKNOWN
            if change is Change.UNKNOWN and is_changed:
                change = Change.NEW
            elif change is Change.NEW and not is_changed and not is_exact:
                change = Change.UNCHANGED
            at_base = entry.base if entry else None
            found.survivors.append(ClassifiedSurvivor(path, mutant, change, is_changed, at_base))
    return found


def shown(
    head: Report, survivors: Iterable[ClassifiedSurvivor], most: int, lines: dict[str, set[object]]
) -> list[ReviewSurvivor]:
    """Choose the most useful survivors, at most one per line and MOST_A_FILE per file.

    `lines` records the lines already taken in each file, and is updated.
    """
    ranked = sorted(survivors, key=_rank)
    # Take each function's best survivor first, so that one function cannot crowd out the others.
    leaders = {(each.path, each.mutant.function): id(each) for each in reversed(ranked)}
    chosen: list[ClassifiedSurvivor] = []
    for each in sorted(ranked, key=lambda each: leaders[each.path, each.mutant.function] != id(each)):
        mutant, taken = each.mutant, lines.setdefault(each.path, set())
        line = mutant.id if Lack.LINE in mutant.lacks else mutant.start.line
        if len(chosen) < most and line not in taken and len(taken) < MOST_A_FILE:
            taken.add(line)
            chosen.append(each)
    files = {each.path: head.files[each.path] for each in chosen}
    sources = {path: Excerpts(file.source) for path, file in files.items() if not file.partial}
    return [_survivor(each, sources.get(each.path)) for each in sorted(chosen, key=_rank)]


def shown_path(path: str) -> str:
    """Shorten a path but keep its whitespace, because an annotation needs the exact name."""
    return clipped(storable(path), PATH_WIDTH)


def _rank(each: ClassifiedSurvivor) -> tuple[object, ...]:
    return (
        _CHANGES.index(each.change),
        survivor_rank(each.mutant),
        each.path,
        each.mutant.start,
        each.mutant.id,
    )


def _survivor(each: ClassifiedSurvivor, source: Excerpts | None) -> ReviewSurvivor:
    mutant, entry = each.mutant, ExportedMutant(each.path, each.mutant, source)
    killers = each.base.killed_by if each.base and each.change is Change.REGRESSED else []
    return ReviewSurvivor(
        path=shown_path(each.path),
        line=entry.line,
        end_line=entry.line and last_line(mutant),
        id=one_line(mutant.id, 100),
        change=each.change.value,
        is_on_changed_line=each.is_on_changed_line,
        status=mutant.status.value,
        operator=entry.operator,
        function=one_line(mutant.function),
        cause=one_line(mutant.cause, 40),
        why=one_line(entry.summary, SENTENCE_WIDTH),
        next_step=one_line(mutant.next_step, SENTENCE_WIDTH),
        values=entry.values,
        edit=entry.change,
        diff="\n".join(_short(entry.diff)),
        was_killed_by=one_line(killers[0]) if killers else "",
    )


def _short(rows: list[str]) -> list[str]:
    """Shorten a diff by dropping the lines that both sides share at either end, and the common indent."""
    _, olds, news = differing(*([row[1:] for row in rows if row[0] == sign] for sign in "-+"))
    indent = min((len(line) - len(line.lstrip()) for line in olds + news if line.strip()), default=0)
    found = []
    for sign, side in (("-", olds), ("+", news)):
        found += [clipped(f"{sign} {line[indent:]}".rstrip(), _DIFF_WIDTH) for line in side[:_DIFF_LINES]]
        if len(side) > _DIFF_LINES:
            found.append(f"{sign} …")
    return found
