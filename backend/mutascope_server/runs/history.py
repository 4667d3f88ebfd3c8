"""Queries a project's earlier runs for the trend of a branch's score and for the age of a survivor."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.report.model import Mutant
from mutascope.text import digest_of, storable
from mutascope_server.projects.tables import Project
from mutascope_server.runs import queries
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
    """Returns earlier full runs, newest first: those of the run's branch, then of the default branch."""
    is_own = _is_of_branch(run)
    query = (
        select(Run.id, Run.commit, Run.started, Run.branch, FileRow.id.label("file_id"), FileRow.digest)
        .outerjoin(FileRow, (FileRow.run_id == Run.id) & (FileRow.path == path))
        .where(*queries.is_whole(run.project_id), Run.tool == "", queries.is_before(run))
        .where(is_own | (Run.branch.in_(queries.usual_branches(run.project)) & Run.pull_request.is_(None)))
    )
    rows = session.execute(query.order_by(*queries.NEWEST_FIRST).limit(RUNS)).all()
    start = max((place for place, row in enumerate(rows) if row.branch == run.branch), default=0)
    return [row for place, row in enumerate(rows) if place >= start or row.branch == run.branch]


def _is_of_branch(run: Run) -> queries.Condition:
    """The SQL condition for runs of the same branch, except other pull requests with that branch name."""
    return (Run.branch == run.branch) & (Run.pull_request.is_(None) | (Run.pull_request == run.pull_request))


def trend(session: Session, latest: Run, count: int) -> list[Run]:
    """Returns the whole runs and samples of the same branch and tool up to `latest`, oldest first."""
    query = select(Run).where(*queries.scores_project(latest.project_id), queries.is_before(latest))
    query = query.where(_is_of_branch(latest), Run.tool == latest.tool).order_by(*queries.NEWEST_FIRST)
    return [*reversed(session.scalars(query.limit(count - 1)).all()), latest]


def branches(session: Session, project: Project) -> Sequence[str]:
    """Returns the project's branches, the one with the newest run first."""
    query = select(Run.branch).where(Run.project_id == project.id, Run.branch != "").group_by(Run.branch)
    found: Any = session.scalars(query.order_by(func.max(Run.started).desc()).limit(MOST_BRANCHES))
    return list(found)


def named_run(session: Session, project: Project, name: str) -> Run:
    """Finds a run by branch, run number, commit prefix or pull request (`#12`). Prefers a full run."""
    name = name.strip()
    number = re.fullmatch(r"(run\s*|#|!)?([0-9]{1,9})", name, re.IGNORECASE)
    tries = [Run.branch == name]
    if number:
        tries.append((Run.pull_request if number[1] in ("#", "!") else Run.id) == int(number[2]))
    runs = select(Run).where(Run.project_id == project.id).limit(1)
    order = *queries.WHOLE_FIRST, *queries.NEWEST_FIRST
    for condition in tries:
        if run := session.scalar(runs.where(condition).order_by(*order)):
            return run
    starts_so = Run.commit.startswith(name.lower(), autoescape=True) | (Run.commit == name)
    commits = select(Run.commit).where(Run.project_id == project.id, starts_so).distinct().limit(2)
    found = session.scalars(commits).all() if len(name) >= 4 else []
    if len(found) > 1:
        raise BadInput(f"Several commits start with {name}. Give more of it.")
    if not found:
        raise BadInput(f"The project has no run of a branch, a commit or a number {name[:100]!r}.")
    return session.scalars(runs.filter_by(commit=found[0]).order_by(Run.uncommitted, *order)).one()
