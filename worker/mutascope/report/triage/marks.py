"""A decision about one survivor, and the survivors that a list of such marks applies to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from posixpath import basename
from typing import NamedTuple

from mutascope.errors import BadInput
from mutascope.report.lines import Lines
from mutascope.report.model import DISMISSING, SURVIVORS, FileReport, Lack, Mutant, Report, Triage
from mutascope.report.triage.anchors import Anchors
from mutascope.text import headline, storable

EQUIVALENT, ACCEPTED, TO_FIX = "equivalent", "accepted", "to-fix"
STATES = {
    EQUIVALENT: "No test could tell it from the original",
    ACCEPTED: "It is a real change, and not worth a test",
    TO_FIX: "It needs a test",
}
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


class MarkMatch(NamedTuple):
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


def can_mark(is_partial: bool, mutant: Mutant) -> bool:
    """With neither source nor diff, a mark could pass to another edit that gets the same id."""
    return not is_partial or any(row[:1] in ("-", "+") for row in mutant.hunk.split("\n"))


def blank_marks(path: str, file: FileReport, mutants: Iterable[Mutant], is_ours: bool) -> Iterator[Mark]:
    """One for each mutant, still without a state, a note, a name and a time."""
    anchors, lines = Anchors(file), Lines(file.source)
    for mutant in mutants:
        if not can_mark(file.partial, mutant):
            raise BadInput(f"The report has no source or diff of {mutant.id[:80]}, so it cannot be marked.")
        low = lines.offset(mutant.start)
        original = "" if file.partial else file.source[low : min(lines.offset(mutant.end), low + 1000)]
        yield Mark(
            path,
            anchors.of(mutant),
            "",
            mutant=mutant.id if is_ours else "",
            function=_label(mutant.function),
            line=0 if Lack.LINE in mutant.lacks else mutant.start.line,
            operator=_label(mutant.operator),
            original=_label(original, 120),
            replacement=_label(mutant.replacement, 120),
        )


class MarksByPath:
    """All marks of a project, as they bear on one run."""

    def __init__(self, marks: Iterable[Mark], existing: Collection[str]) -> None:
        """`existing` are the run's paths, mutated or not. Any other file may have been renamed."""
        self.by_path: dict[str, list[Mark]] = defaultdict(list)
        self.homeless: list[Mark] = []
        for mark in marks:
            (self.by_path[mark.path] if mark.path in existing else self.homeless).append(mark)


def standings(file: FileReport, marks: Collection[Mark]) -> dict[str, MarkMatch]:
    """By id, for the file's survivors. Of two marks with one anchor, the later in the list counts."""
    anchors, found = Anchors(file), {}
    codes = {mark.anchor.partition(".")[0] for mark in marks}
    functions = {mark.function for mark in marks}
    for mutant in (each for each in file.mutants if marks and each.status in SURVIVORS):
        # Only to save time: most survivors are in functions that no mark names.
        is_near = "" in functions or not mutant.function or _label(mutant.function) in functions
        found[mutant.id] = anchors.accepted(mutant) if is_near and anchors.may_have(mutant, codes) else []
    return matched(found, marks)


def matched(anchors: Mapping[str, Sequence[str]], marks: Collection[Mark]) -> dict[str, MarkMatch]:
    """Like `standings`, from each survivor's id and accepted anchors."""
    by_anchor, by_id = {mark.anchor: mark for mark in marks}, {mark.mutant: mark for mark in marks}
    found = {}
    for id, accepted in anchors.items():
        if holding := [by_anchor[anchor] for anchor in accepted if anchor in by_anchor]:
            found[id] = MarkMatch(holding[0])
        elif id in by_id:
            found[id] = MarkMatch(by_id[id], is_lapsed=True)
    return found


def without_doubtful(found: dict[str, dict[str, MarkMatch]]) -> dict[str, dict[str, MarkMatch]]:
    """Takes standings by path. A mark that has lost its file follows its code only if one file has that.

    A line such as `EPS = 1e-8` stands in many files, so one outside of functions needs a second sign of
    the move: the file's name, or a function's mark that has come along.
    """
    moved = [
        (path, each.mark) for path, own in found.items() for each in own.values() if each.mark.path != path
    ]
    homes = Counter(mark for _, mark in moved)
    renames = {(mark.path, path) for path, mark in moved if mark.function and homes[mark] == 1}

    def is_sure(path: str, mark: Mark) -> bool:
        is_rename = (mark.path, path) in renames or basename(mark.path) == basename(path)
        return mark.path == path or (homes[mark] == 1 and is_rename)

    return {
        path: {id: each for id, each in own.items() if is_sure(path, each.mark)}
        for path, own in found.items()
    }


def standings_in(report: Report, marks: Iterable[Mark]) -> dict[str, MarkMatch]:
    """By id, for all of a report's survivors."""
    known = MarksByPath(marks, {*report.files, *report.other_files, *report.skipped_files})
    # A mark keeps its function when it moves, so one lost file does not have all others parsed.
    homeless = defaultdict(list)
    for mark in known.homeless:
        homeless[mark.function].append(mark)
    found = {}
    for path, file in report.files.items():
        functions = sorted({_label(mutant.function) for mutant in file.mutants}) if homeless else ()
        near = [mark for function in functions for mark in homeless.get(function, ())]
        found[path] = standings(file, [*near, *known.by_path.get(path, ())])
    return {id: each for own in without_doubtful(found).values() for id, each in own.items()}


def apply(report: Report, found: Mapping[str, MarkMatch]) -> None:
    """Gives each survivor its mark, in place of whatever the report said."""
    for _, mutant in report.mutants():
        each = found.get(mutant.id) if mutant.status in SURVIVORS else None
        mutant.triage = each and Triage(
            each.mark.state, each.mark.note, each.mark.by, each.mark.at, each.is_lapsed
        )


def of_report(report: Report) -> list[Mark]:
    """Those that `apply` has written into it."""
    found = []
    for path, file in report.files.items():
        said = [(each, each.triage) for each in file.mutants if each.triage and not each.triage.is_lapsed]
        said = [pair for pair in said if can_mark(file.partial, pair[0])]
        blanks = blank_marks(path, file, (each for each, _ in said), not report.tool) if said else iter(())
        for blank, (_, triage) in zip(blanks, said, strict=True):
            found.append(blank._replace(state=triage.state, note=triage.note, by=triage.by, at=triage.at))
    return found


def _label(text: str, width: int = 200) -> str:
    """Within the limits of the triage file, whatever a report holds."""
    return headline(" ".join(storable(text[:1000]).split()), width)


def dismissed(found: Mapping[str, MarkMatch]) -> set[str]:
    return {id for id, each in found.items() if each.state in DISMISSING}
