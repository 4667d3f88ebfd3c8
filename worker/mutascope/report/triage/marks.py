"""A decision about one survivor, and the survivors that a list of such marks applies to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from mutascope.errors import BadInput
from mutascope.report.lines import Lines
from mutascope.report.model import SURVIVORS, FileReport, Lack, Mutant, Report
from mutascope.report.triage.anchors import Anchors
from mutascope.text import headline, storable

EQUIVALENT, ACCEPTED, TO_FIX = "equivalent", "accepted", "to-fix"
STATES = {
    EQUIVALENT: "No test could tell it from the original",
    ACCEPTED: "It is a real change, and not worth a test",
    TO_FIX: "It needs a test",
}
#: These count neither in a gate nor in the adjusted score.
DISMISSING = EQUIVALENT, ACCEPTED
MAX_MARKS, MAX_NOTE = 50_000, 2000


class Mark(NamedTuple):
    #: These two identify it.
    path: str
    anchor: str
    state: str
    note: str = ""
    by: str = ""
    #: UTC, as in 2026-01-02T03:04:05Z.
    at: str = ""
    #: The mutant's id, by which a lapsed mark is found. Empty for an import, whose ids say nothing.
    mutant: str = ""
    #: The rest only tells a reader what it is about.
    function: str = ""
    line: int = 0
    operator: str = ""
    original: str = ""
    replacement: str = ""


class Standing(NamedTuple):
    mark: Mark
    #: The function has changed since, so the mark does not count.
    is_lapsed: bool = False

    @property
    def state(self) -> str:
        return "lapsed" if self.is_lapsed else self.mark.state


def checked_note(note: str) -> str:
    if len(note := " ".join(storable(note).split())) > MAX_NOTE:
        raise BadInput(f"A note has at most {MAX_NOTE:,} characters.")
    return note


def blank_marks(path: str, file: FileReport, mutants: Iterable[Mutant], is_ours: bool) -> Iterator[Mark]:
    """One for each mutant, still without a state, a note, a name and a time."""
    anchors, lines = Anchors(file), Lines(file.source)
    for mutant in mutants:
        original = "" if file.partial else file.source[lines.offset(mutant.start) : lines.offset(mutant.end)]
        yield Mark(
            path,
            anchors.of(mutant),
            "",
            mutant=mutant.id if is_ours else "",
            function=headline(mutant.function),
            line=0 if Lack.LINE in mutant.lacks else mutant.start.line,
            operator=headline(mutant.operator),
            original=headline(" ".join(original[:1000].split()), 120),
            replacement=headline(" ".join(mutant.replacement[:1000].split()), 120),
        )


class Marks:
    """All marks of a project, as they bear on one run."""

    def __init__(self, marks: Iterable[Mark], existing: Collection[str]) -> None:
        """`existing` are the run's paths, mutated or not. A mark of another path may have moved with its file."""
        self.by_path: dict[str, list[Mark]] = defaultdict(list)
        self.homeless: list[Mark] = []
        for mark in marks:
            (self.by_path[mark.path] if mark.path in existing else self.homeless).append(mark)


def standings(file: FileReport, marks: Collection[Mark]) -> dict[str, Standing]:
    """By id, for the file's survivors. Of two marks with one anchor, the later in the list counts."""
    anchors, found = Anchors(file), {}
    by_anchor, by_id = {mark.anchor: mark for mark in marks}, {mark.mutant: mark for mark in marks}
    codes = {anchor.partition(".")[0] for anchor in by_anchor}
    for mutant in (each for each in file.mutants if marks and each.status in SURVIVORS):
        if anchors.code(mutant) in codes and (mark := by_anchor.get(anchors.of(mutant))):
            found[mutant.id] = Standing(mark)
        elif mutant.id in by_id:
            found[mutant.id] = Standing(by_id[mutant.id], is_lapsed=True)
    return found


def without_doubtful(found: dict[str, dict[str, Standing]]) -> dict[str, dict[str, Standing]]:
    """Takes standings by path. A mark that has lost its file follows its code only if just one file has that."""
    moved = Counter(
        each.mark for path, own in found.items() for each in own.values() if each.mark.path != path
    )
    return {
        path: {id: each for id, each in own.items() if each.mark.path == path or moved[each.mark] == 1}
        for path, own in found.items()
    }


def standings_in(report: Report, marks: Iterable[Mark]) -> dict[str, Standing]:
    """By id, for all of a report's survivors."""
    known = Marks(marks, {*report.files, *report.other_files, *report.skipped_files})
    found = {
        path: standings(file, [*known.homeless, *known.by_path.get(path, ())])
        for path, file in report.files.items()
    }
    return {id: each for own in without_doubtful(found).values() for id, each in own.items()}


def dismissed(found: Mapping[str, Standing]) -> set[str]:
    return {id for id, each in found.items() if each.state in DISMISSING}
