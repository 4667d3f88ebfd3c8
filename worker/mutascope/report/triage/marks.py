"""A mark is a person's decision about one survivor. This module matches marks to a report's survivors."""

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
    EQUIVALENT: "It behaves exactly like the original, so no test can kill it",
    ACCEPTED: "It changes the behaviour, but is not worth a test",
    TO_FIX: "It needs a test",
}
MAX_MARKS, MAX_NOTE = 50_000, 2000


class Mark(NamedTuple):
    #: The path and the anchor together identify a mark.
    path: str
    anchor: str
    state: str
    note: str = ""
    by: str = ""
    #: UTC, as in 2026-01-02T03:04:05Z.
    at: str = ""
    #: The mutant's id, to recognise it once its function has changed. Empty for imports, whose ids vary.
    mutant: str = ""
    #: The remaining fields describe the mutant for people who read the file.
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
    note = " ".join(storable(note).split())
    if len(note) > MAX_NOTE:
        raise BadInput(f"A note has at most {MAX_NOTE:,} characters.")
    return note


def can_mark(is_partial: bool, mutant: Mutant) -> bool:
    """Whether the report has the mutant's source or diff. Otherwise a mark could pass to another edit."""
    return not is_partial or any(row[:1] in ("-", "+") for row in mutant.hunk.split("\n"))


def blank_marks(path: str, file: FileReport, mutants: Iterable[Mutant], is_ours: bool) -> Iterator[Mark]:
    """Yields a mark for each mutant, without a state, note, author or time."""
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
    """A project's marks, grouped by the files of one run."""

    def __init__(self, marks: Iterable[Mark], existing: Collection[str]) -> None:
        """`existing` holds the paths that the run knows. Marks on other paths go to `without_file`."""
        self.by_path: dict[str, list[Mark]] = defaultdict(list)
        self.without_file: list[Mark] = []
        for mark in marks:
            (self.by_path[mark.path] if mark.path in existing else self.without_file).append(mark)


def match_file(file: FileReport, marks: Collection[Mark]) -> dict[str, MarkMatch]:
    """Maps the ids of a file's survivors to their marks. Of two marks with one anchor, the later wins."""
    anchors, found = Anchors(file), {}
    codes = {mark.anchor.partition(".")[0] for mark in marks}
    functions = {mark.function for mark in marks}
    for mutant in file.survivors if marks else ():
        # Skip computing anchors in functions that no mark names, which is most of them.
        is_near = "" in functions or not mutant.function or _label(mutant.function) in functions
        found[mutant.id] = anchors.accepted(mutant) if is_near and anchors.may_have(mutant, codes) else []
    return matched(found, marks)


def matched(anchors: Mapping[str, Sequence[str]], marks: Collection[Mark]) -> dict[str, MarkMatch]:
    """Matches marks to survivors, given each survivor's id and accepted anchors."""
    by_anchor, by_id = {mark.anchor: mark for mark in marks}, {mark.mutant: mark for mark in marks}
    found = {}
    for id, accepted in anchors.items():
        if holding := [by_anchor[anchor] for anchor in accepted if anchor in by_anchor]:
            found[id] = MarkMatch(holding[0])
        elif id in by_id:
            found[id] = MarkMatch(by_id[id], is_lapsed=True)
    return found


def without_doubtful(found: dict[str, dict[str, MarkMatch]]) -> dict[str, dict[str, MarkMatch]]:
    """Drops uncertain matches of marks whose file is gone, and may have been renamed.

    Such a mark must match in exactly one file. A line such as `EPS = 1e-8` occurs in many, so a mark outside
    functions also needs the same file name, or a function's mark that moved between the same two files.
    """
    matched = ((path, each.mark) for path, own in found.items() for each in own.values())
    moved = [(path, mark) for path, mark in matched if mark.path != path]
    file_counts = Counter(mark for _, mark in moved)
    renames = {(mark.path, path) for path, mark in moved if mark.function and file_counts[mark] == 1}

    def is_sure(path: str, mark: Mark) -> bool:
        is_rename = (mark.path, path) in renames or basename(mark.path) == basename(path)
        return mark.path == path or (file_counts[mark] == 1 and is_rename)

    return {
        path: {id: each for id, each in own.items() if is_sure(path, each.mark)}
        for path, own in found.items()
    }


def match_report(report: Report, marks: Iterable[Mark]) -> dict[str, MarkMatch]:
    """Maps the ids of all of a report's survivors to their marks."""
    known = MarksByPath(marks, {*report.files, *report.other_files, *report.skipped_files})
    # Try marks whose file is gone only on files with the same function, to avoid parsing every file.
    without_file = defaultdict(list)
    for mark in known.without_file:
        without_file[mark.function].append(mark)
    found = {}
    for path, file in report.files.items():
        functions = sorted({_label(mutant.function) for mutant in file.mutants}) if without_file else ()
        near = [mark for function in functions for mark in without_file.get(function, ())]
        found[path] = match_file(file, [*near, *known.by_path.get(path, ())])
    return {id: each for own in without_doubtful(found).values() for id, each in own.items()}


def apply(report: Report, found: Mapping[str, MarkMatch]) -> None:
    """Sets each survivor's `triage` from its mark, replacing what the report had."""
    for _, mutant in report.mutants():
        each = found.get(mutant.id) if mutant.status in SURVIVORS else None
        mutant.triage = each and Triage(
            each.mark.state, each.mark.note, each.mark.by, each.mark.at, each.is_lapsed
        )


def of_report(report: Report) -> list[Mark]:
    """Recovers the marks that `apply` has written into a report."""
    found = []
    for path, file in report.files.items():
        said = [(each, each.triage) for each in file.mutants if each.triage and not each.triage.is_lapsed]
        said = [pair for pair in said if can_mark(file.partial, pair[0])]
        blanks = blank_marks(path, file, (each for each, _ in said), not report.tool) if said else iter(())
        for blank, (_, triage) in zip(blanks, said, strict=True):
            found.append(blank._replace(state=triage.state, note=triage.note, by=triage.by, at=triage.at))
    return found


def _label(text: str, width: int = 200) -> str:
    """Shortens a text from a report to one line that fits the limits of the triage file."""
    return headline(" ".join(storable(text[:1000]).split()), width)


def dismissed(found: Mapping[str, MarkMatch]) -> set[str]:
    return {id for id, each in found.items() if each.state in DISMISSING}
