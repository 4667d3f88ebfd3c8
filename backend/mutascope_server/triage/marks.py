"""Reads and changes a project's triage marks. Rows are only added, so that any action can be undone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import func, insert, select, update
from sqlalchemy.orm import Session, aliased

from mutascope.errors import BadInput, TooLarge
from mutascope.report.triage.marks import MAX_MARKS, Mark
from mutascope.text import storable
from mutascope_server.db.base import now
from mutascope_server.db.database import Conflict, among, lock
from mutascope_server.triage.tables import MarkRow, TriageAction

CLEAR, UNDO, IMPORT, SYNC = "clear", "undo", "import", "sync"
_FIELDS = [getattr(MarkRow, name) for name in Mark._fields]
_NOW = aliased(MarkRow)
#: The SQL condition that a mark's row is in effect, either itself or as a copy that an undo restored.
_STANDS = (
    select(_NOW.id)
    .where(_NOW.is_current, _NOW.project_id == MarkRow.project_id)
    .where(
        *(
            getattr(_NOW, name) == getattr(MarkRow, name)
            for name in ("anchor", "path", "state", "note", "by", "at")
        )
    )
    .exists()
)


def stamp() -> str:
    return f"{now().isoformat(timespec='seconds')}Z"


def edition(session: Session, project_id: int) -> int:
    """Return the version of the project's marks, a number that grows with every change."""
    return session.scalar(select(func.max(TriageAction.id)).filter_by(project_id=project_id)) or 0


def current(session: Session, project_id: int) -> list[Mark]:
    """Return the marks that are in effect, oldest first."""
    query = select(*_FIELDS).where(MarkRow.project_id == project_id, MarkRow.is_current, MarkRow.state != "")
    return list(map(Mark._make, session.connection().execute(query.order_by(MarkRow.id))))


def action_count(session: Session, project_id: int) -> int:
    return session.scalar(select(func.count(TriageAction.id)).filter_by(project_id=project_id)) or 0


def actions(session: Session, project_id: int, offset: int, limit: int) -> list[tuple[TriageAction, bool]]:
    """Return a page of actions, newest first, each with whether any of its marks is still in effect."""
    stands = select(MarkRow.id).where(MarkRow.action_id == TriageAction.id, _STANDS).exists()
    query = select(TriageAction, stands).filter_by(project_id=project_id).order_by(TriageAction.id.desc())
    return [(row[0], row[1]) for row in session.execute(query.offset(offset).limit(limit))]


def first_marks(session: Session, action_ids: Sequence[int], count: int) -> dict[int, list[Mark]]:
    """Return the first few marks that each of these actions has changed."""
    place = func.row_number().over(partition_by=MarkRow.action_id, order_by=MarkRow.id).label("place")
    ranked = select(MarkRow.id, place).where(among(session, MarkRow.action_id, action_ids)).subquery()
    query = select(MarkRow.action_id, *_FIELDS).join(ranked, ranked.c.id == MarkRow.id)
    found = defaultdict(list)
    for row in session.execute(query.where(ranked.c.place <= count).order_by(MarkRow.id)):
        found[row[0]].append(Mark._make(row[1:]))
    return found


def action(session: Session, project_id: int, action_id: int) -> TriageAction | None:
    return session.scalar(select(TriageAction).filter_by(id=action_id, project_id=project_id))


def record_of(session: Session, project_id: int, mark: Mark, limit: int) -> list[tuple[TriageAction, Mark]]:
    """Return the history of decisions on this mark's mutant, newest first."""
    is_it = (MarkRow.path == mark.path) & (MarkRow.anchor == mark.anchor)
    query = select(TriageAction, *_FIELDS).join(MarkRow).where(MarkRow.project_id == project_id, is_it)
    found = session.execute(query.order_by(MarkRow.id.desc()).limit(limit))
    return [(row[0], Mark._make(row[1:])) for row in found]


def change(
    session: Session, project_id: int, kind: str, by: str, marks: Iterable[Mark], note: str = ""
) -> TriageAction | None:
    """Store marks as one action, or return None if nothing changes. A mark with an empty state clears one."""
    lock(session, "triage", project_id)
    wanted = {(mark.path, mark.anchor): mark for mark in marks}
    known = _standing(session, project_id, [anchor for _, anchor in wanted])

    def differs(mark: Mark) -> bool:
        old = known.get((mark.path, mark.anchor))
        return (old.state, old.note) != (mark.state, mark.note) if old and old.state else bool(mark.state)

    if not (news := list(filter(differs, wanted.values()))):
        return None
    made = TriageAction(
        project_id=project_id, kind=kind, by=storable(by), at=now(), note=note, count=len(news)
    )
    session.add(made)
    session.flush()
    ids = {place: row.id for place, row in known.items()}
    olds = [ids.get((mark.path, mark.anchor)) for mark in news]
    connection, replaced = session.connection(), among(session, MarkRow.id, list(filter(None, olds)))
    connection.execute(update(MarkRow).where(replaced).values(is_current=False))
    shared = {"project_id": project_id, "action_id": made.id, "is_current": True, "is_filed": False}
    values = [mark._asdict() | shared | {"replaces": old} for mark, old in zip(news, olds, strict=True)]
    connection.execute(insert(MarkRow), values)
    is_held = MarkRow.project_id == project_id, MarkRow.is_current, MarkRow.state != ""
    if (session.scalar(select(func.count()).where(*is_held)) or 0) > MAX_MARKS:
        raise TooLarge(f"A project has at most {MAX_MARKS:,} marks. Remove those that no longer apply.")
    return made


def undo(session: Session, project_id: int, action_id: int, by: str) -> TriageAction:
    """Restore the marks that an action replaced, except where someone has decided again since."""
    lock(session, "triage", project_id)
    if not action(session, project_id, action_id):
        raise BadInput(f"The project has no triage action {action_id}.")
    rows = session.execute(select(MarkRow.replaces, *_FIELDS).filter_by(action_id=action_id).where(_STANDS))
    standing = [(row[0], Mark._make(row[1:])) for row in rows]
    query = select(MarkRow.id, *_FIELDS).where(among(session, MarkRow.id, [id for id, _ in standing if id]))
    earlier = {row[0]: Mark._make(row[1:]) for row in session.execute(query)}
    restored = [earlier[id] if id else cleared(mark, by) for id, mark in standing]
    if not (made := change(session, project_id, UNDO, by, restored)):
        raise Conflict("That action has already been undone, or its marks have been changed since.")
    made.undoes = action_id
    return made


def merge(session: Session, project_id: int, by: str, marks: Sequence[Mark]) -> TriageAction | None:
    """Import a file's marks, except where the database has a later decision."""
    lock(session, "triage", project_id)
    known = _standing(session, project_id, [mark.anchor for mark in marks])
    news = [each for each in marks if _is_news(each, known.get((each.path, each.anchor)))]
    return change(session, project_id, IMPORT, by, news)


def sync(session: Session, project_id: int, name: str, marks: Sequence[Mark]) -> None:
    """Import the served folder's triage file. Unlike `merge`, this also follows edits and removals in it."""
    lock(session, "triage", project_id)
    known, held = _standing(session, project_id, None), {(mark.path, mark.anchor): mark for mark in marks}
    filed = {place: row for place, row in known.items() if row.is_filed}
    taken = [mark for place, mark in held.items() if place in filed or _is_news(mark, known.get(place))]
    dropped = [row for place, row in filed.items() if place not in held]
    gone = [cleared(Mark._make(row[: len(_FIELDS)]), name) for row in dropped]
    change(session, project_id, SYNC, name, taken + gone)
    alike = []
    for place, row in _standing(session, project_id, None).items():
        is_as_in_file = place in held and (held[place].state, held[place].note) == (row.state, row.note)
        if not row.is_filed and (row.kind == SYNC or is_as_in_file):
            alike.append(row.id)
    mark_as_filed = update(MarkRow).where(among(session, MarkRow.id, alike)).values(is_filed=True)
    session.connection().execute(mark_as_filed)


def _is_news(mark: Mark, old: Any) -> bool:
    if old is None:
        return True
    # A mark that an undo restored keeps its old time, so compare with the time of the undo.
    if old.kind == UNDO:
        return mark.at > f"{old.done.isoformat(timespec='seconds')}Z" or bool(old.state and mark.at == old.at)
    # If the times are equal, someone has edited this mark in the file by hand.
    return bool(mark.at > old.at or (old.state and mark.at == old.at))


def cleared(mark: Mark, by: str) -> Mark:
    return mark._replace(state="", note="", by=storable(by), at=stamp())


def _standing(session: Session, project_id: int, anchors: list[str] | None) -> dict[tuple[str, str], Any]:
    """Return the latest row for each path and anchor, including rows that clear a mark."""
    of_action = TriageAction.kind, TriageAction.at.label("done")
    query = select(*_FIELDS, MarkRow.id, MarkRow.is_filed, *of_action).join(TriageAction)
    query = query.where(MarkRow.project_id == project_id, MarkRow.is_current)
    if anchors is not None:
        query = query.where(among(session, MarkRow.anchor, anchors))
    return {(row.path, row.anchor): row for row in session.connection().execute(query)}
