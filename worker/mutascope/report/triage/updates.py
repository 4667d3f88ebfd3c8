"""Adds, removes and updates a project's marks, given the report of a run."""

from collections.abc import Callable, Collection, Iterable, Iterator
from enum import StrEnum

from mutascope.report.model import UNJUDGED, Report
from mutascope.report.triage.marks import Mark, blank_marks, match_report


class MarkCondition(StrEnum):
    HOLDS = "holds"
    LAPSED = "outdated"
    NO_SURVIVOR = "no survivor"
    #: The run did not test the marked mutant.
    NOT_TESTED = "not tested"


def decided(
    marks: Collection[Mark],
    report: Report,
    ids: Collection[str],
    state: str,
    note: str | None,
    by: str,
    at: str,
) -> list[Mark]:
    """Returns `marks` plus a mark for each of `ids`. With `note=None`, each keeps its old note."""
    found = match_report(report, marks)
    made = {}
    for id, blank in _blanks(report, ids):
        kept = found[id].mark.note if id in found else ""
        new_note = kept if note is None else note
        made[blank.path, blank.anchor] = blank._replace(state=state, note=new_note, by=by, at=at)
    rest = (mark for mark in cleared(marks, report, ids) if (mark.path, mark.anchor) not in made)
    return [*rest, *made.values()]


def cleared(marks: Collection[Mark], report: Report, ids: Collection[str]) -> list[Mark]:
    """Returns `marks` without those on the mutants `ids`, including lapsed ones."""
    found = match_report(report, marks)
    # Identical mutants swap ids when one is added above another, so prefer the match by anchor.
    holders = {each.mark: id for id, each in found.items() if not each.is_lapsed}
    return [mark for mark in marks if holders.get(mark, mark.mutant) not in ids]


def is_whole(report: Report) -> bool:
    return report.complete and not report.scope


def conditions(
    marks: Collection[Mark], report: Report, is_stale: Callable[[str], bool]
) -> dict[Mark, MarkCondition]:
    """Says for each mark whether it still holds. `is_stale` tells if a file changed since the run."""
    found = match_report(report, marks).values()
    lapsed = {each.mark for each in found if each.is_lapsed}
    holding = {each.mark for each in found if not each.is_lapsed}
    unjudged = {mutant.id for _, mutant in report.mutants() if mutant.status in UNJUDGED}
    used = report.engine.get("operators") if report.engine.get("operatorChoice") else None

    def condition(mark: Mark) -> MarkCondition:
        if mark in holding:
            return MarkCondition.HOLDS
        if is_stale(mark.path):
            return MarkCondition.NOT_TESTED
        if mark in lapsed:
            return MarkCondition.LAPSED
        had_operator = used is None or mark.operator in used
        was_tried = is_whole(report) and mark.mutant not in unjudged and had_operator
        return MarkCondition.NO_SURVIVOR if was_tried else MarkCondition.NOT_TESTED

    return {mark: condition(mark) for mark in marks}


def with_new_paths(marks: Iterable[Mark], report: Report) -> list[Mark]:
    """Returns the marks, with the new path for each whose file was renamed."""
    marks = list(marks)
    found = match_report(report, marks)
    moved = {}
    renamed = {id for id, each in found.items() if each.mark.path not in report.files and not each.is_lapsed}
    for id, blank in _blanks(report, renamed):
        old = found[id].mark
        moved[old] = blank._replace(state=old.state, note=old.note, by=old.by, at=old.at)
    return [moved.get(mark, mark) for mark in marks]


def _blanks(report: Report, ids: Collection[str]) -> Iterator[tuple[str, Mark]]:
    for path, file in report.files.items():
        if chosen := [mutant for mutant in file.mutants if mutant.id in ids]:
            blanks = blank_marks(path, file, chosen, not report.tool)
            yield from zip((mutant.id for mutant in chosen), blanks, strict=True)
