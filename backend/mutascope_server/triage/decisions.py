"""Applies a user's triage decisions: marking survivors, undoing that, and importing a file."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import ColumnElement, Engine
from sqlalchemy.orm import Session

from mutascope.errors import BadInput, TooLarge
from mutascope.report.model import SURVIVORS, FileReport, Mutant
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import MAX_MARKS, STATES, Mark, blank_marks, can_mark, checked_note
from mutascope.text import storable, suggestion
from mutascope_server.db.database import writing
from mutascope_server.projects.tables import Project
from mutascope_server.runs import choice, queries
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import FileRow, MutantRow, Run
from mutascope_server.triage import anchors, marks
from mutascope_server.triage.matches import RunMarks
from mutascope_server.triage.tables import TriageAction

#: A form or request gives this as the state to remove a mark.
NONE = "none"


def decided(
    session: Session,
    run: Run,
    triaged: RunMarks,
    state: str,
    note: str | None,
    by: str,
    *which: ColumnElement[bool],
) -> list[Mark]:
    """Build the marks that give `state` to the run's survivors that match `which`. Nothing is written.

    With `note=None`, each survivor keeps the note that it has.
    """
    known = *STATES, NONE
    if state not in known:
        raise BadInput(f"There is no triage state {state[:40]!r}. {suggestion(state[:40], known)}")
    if note:
        note = checked_note(note)
    now, found = marks.stamp(), []
    for mutant, blank in _survivors(session, run, *which):
        # A lapsed mark, whose function has changed, is left alone since it may still hold on another branch.
        standing = triaged.by_id.get(mutant.id)
        held = standing.mark if standing and not standing.is_lapsed else None
        if state != NONE:
            earlier_note = standing.mark.note if standing else ""
            new_note = earlier_note if note is None else note
            found.append((held or blank)._replace(state=state, note=new_note, by=storable(by), at=now))
        elif held:
            found.append(marks.cleared(held, by))
    return found


def _survivors(session: Session, run: Run, *which: ColumnElement[bool]) -> Iterator[tuple[Mutant, Mark]]:
    query = mutant_rows.select_rows(with_tests=False).join_from(MutantRow, FileRow)
    query = query.where(FileRow.run_id == run.id, MutantRow.status.in_(SURVIVORS), *which)
    found = session.execute(query.limit(MAX_MARKS + 1)).all()
    if not found:
        raise BadInput(f"No survivor of run {run.id} was chosen.")
    if len(found) > MAX_MARKS:
        raise TooLarge(f"At most {MAX_MARKS:,} survivors can be marked.")
    by_file: dict[int, list[Mutant]] = defaultdict(list)
    for file_id, mutant in mutant_rows.from_rows(found, ()):
        by_file[file_id].append(mutant)
    files = [file for file in queries.files(session, run) if file.id in by_file]
    for file, text in queries.sources(session, files).items():
        markable = [mutant for mutant in by_file[file.id] if can_mark(file.partial, mutant)]
        # If none can be marked, pass them all, so that `blank_marks` raises an error with the reason.
        own = FileReport(text, markable or by_file[file.id], file.language, file.partial)
        yield from zip(own.mutants, blank_marks(file.path, own, own.mutants, not run.tool), strict=True)


def record(
    engine: Engine, project: Project, state: str, by: str, decisions: list[Mark], run: Run | None = None
) -> TriageAction | None:
    """Store decisions as one action. `run` is the run in which the user made them."""
    kind, notes = marks.CLEAR if state == NONE else state, {mark.note for mark in decisions}
    rows = _anchors(engine, project, decisions, run) if state != NONE else []
    with writing(engine) as session:
        anchors.keep(session, rows)
        return marks.change(session, project.id, kind, by, decisions, notes.pop() if len(notes) == 1 else "")


def _anchors(
    engine: Engine, project: Project, new: list[Mark], run: Run | None = None
) -> list[dict[str, object]]:
    """Compute the missing anchors of `run`, or of the newest run. It is slow, so call it before locking."""
    with Session(engine) as session:
        found = session.get(Run, run.id) if run else choice.score_run(session, project)
        return anchors.missing(session, found, new) if found else []


def undo(engine: Engine, project: Project, action_id: int, by: str) -> TriageAction:
    with writing(engine) as session:
        return marks.undo(session, project.id, action_id, by)


def import_file(engine: Engine, project: Project, data: bytes, by: str) -> TriageAction | None:
    found = triage_file.parse(data, "The file")
    rows = _anchors(engine, project, found)
    with writing(engine) as session:
        anchors.keep(session, rows)
        return marks.merge(session, project.id, by, found)
