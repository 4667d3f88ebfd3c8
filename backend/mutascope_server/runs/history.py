"""Queries a project's earlier runs for the trend of a branch's score and for the age of a survivor."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from mutascope.report.model import Mutant
from mutascope.text import digest_of, storable
from mutascope_server.projects.tables import Project
from mutascope_server.runs import queries, scope
from mutascope_server.runs.tables import FileRow, Run

#: The number of earlier runs in which a survivor is looked for.
RUNS = 200
MOST_BRANCHES = 100
_DIGESTED = attrgetter("operator", "replacement", "description", "hunk", "function", "cause", "next_step")


class SurvivorHistory(NamedTuple):
    """The first of the consecutive runs, up to the current one, in which a mutant has survived."""

    run_id: int
    commit: str | None
    started: datetime
    #: The id of the run before that one, or None if there is none among the last `RUNS`.
    before: int | None


def note_survivors(session: Session, run: Run, survivors: Iterable[tuple[str, Mutant]]) -> None:
    """Fills the `survivors` and `digest` columns of the run's files, from (path, mutant) pairs."""
    edits: dict[str, list[tuple[Any, ...]]] = {}
    for path, own in groupby(survivors, lambda pair: pair[0]):
        edits.setdefault(storable(path), []).extend(
            (each.id, *each.start, *each.end, *_DIGESTED(each), *map(str, each.lacks)) for _, each in own
        )
    values = []
    columns = FileRow.id, FileRow.path, FileRow.source_hash, FileRow.language, FileRow.partial
    for file in session.execute(select(*columns).filter_by(run_id=run.id)):
        found = sorted(edits.get(file.path, ()))
        ids = storable("\n".join(edit[0] for edit in found))
        values.append({"id": file.id, "survivors": ids, "digest": digest_of(*file[2:], found)[:32]})
    if values:
        session.execute(update(FileRow), values)


def since(session: Session, run: Run, path: str, ids: Collection[str]) -> dict[str, SurvivorHistory]:
    """Finds the run since which each mutant has survived. Empty for imports, whose ids are not stable."""
    if run.tool or not ids:
        return {}
    earlier = _lineage(session, run, path)
    # Files with the same digest have the same survivors, so only one of them is read.
    files = {row.digest or row.file_id: row.file_id for row in earlier if row.file_id}
    of_files = select(FileRow.id, FileRow.survivors).where(FileRow.id.in_(files.values()))
    texts = dict(session.execute(of_files).all())
    found: dict[str, SurvivorHistory] = {}
    living, first, passed = set(ids), SurvivorHistory(run.id, run.commit, run.started, None), set()
    for row in earlier:
        key = row.digest or row.file_id
        if key not in passed:
            passed.add(key)
            ended = living.difference((texts[files[key]] or "").split("\n") if key else ())
            found |= dict.fromkeys(ended, first._replace(before=row.id))
            living -= ended
            if not living:
                break
        first = SurvivorHistory(row.id, row.commit, row.started, None)
    return found | dict.fromkeys(living, first)


def _lineage(session: Session, run: Run, path: str) -> list[Any]:
    """Returns earlier whole runs, newest first: those of the run's branch, then of the default branch."""
    is_usual = Run.branch.in_(scope.usual_branches(run.project)) & scope.IS_OF_BRANCH
    query = (
        select(Run.id, Run.commit, Run.started, Run.branch, FileRow.id.label("file_id"), FileRow.digest)
        .outerjoin(FileRow, (FileRow.run_id == Run.id) & (FileRow.path == path))
        .where(Run.project_id == run.project_id, scope.IS_WHOLE, scope.IS_COMMITTED, Run.tool == "")
        .where(scope.is_before(run), scope.is_on_same_branch(run) | is_usual)
    )
    rows = session.execute(query.order_by(*scope.NEWEST_FIRST).limit(RUNS)).all()
    start = max((place for place, row in enumerate(rows) if row.branch == run.branch), default=0)
    return [row for place, row in enumerate(rows) if place >= start or row.branch == run.branch]


def trend(session: Session, run: Run, count: int) -> list[Run]:
    """Returns the last whole runs and samples of this run's branch and tool, oldest first.

    Runs with uncommitted changes and runs without them are never in the same trend.
    """
    is_alike = scope.is_on_same_branch(run), Run.tool == run.tool, Run.uncommitted == run.uncommitted
    query = queries.runs(run.project, scope.HAS_PROJECT_SCORE, *is_alike)
    return list(reversed(session.scalars(query.limit(count)).all()))


def branches(session: Session, project: Project) -> Sequence[str]:
    """Returns the project's branches, the one with the newest run first."""
    query = select(Run.branch).where(Run.project_id == project.id, Run.branch != "").group_by(Run.branch)
    found: Any = session.scalars(query.order_by(func.max(Run.started).desc()).limit(MOST_BRANCHES))
    return list(found)
