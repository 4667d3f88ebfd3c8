"""The queries of the run pages and the API. Only a filtered list of mutants scans the mutants' table."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Text, case, cast, exists, func, select, true
from sqlalchemy.orm import Session

from mutascope.report.model import Mutant, Status, survivor_rank
from mutascope_server.db.database import among, is_postgres
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import FileRow, GoldenPoint, MutantRow, Run, SourceRow, SurvivorGroup

NEWEST_FIRST = Run.started.desc(), Run.id.desc()
IN_SOURCE_ORDER = MutantRow.start_line, MutantRow.start_column, MutantRow.rank
WHOLE_FIRST = Run.narrowed, Run.complete.desc(), Run.pull_request.is_not(None)
#: A JSON value of more bytes than this is a non-empty list, in both SQLite and Postgres.
_EMPTY_LIST = 16
_BASES_TRIED = 10

Condition = ColumnElement[bool]


class ProjectOverview(NamedTuple):
    #: The newest whole run, preferably of the default branch, or else the newest run.
    run: Run
    run_count: int


def projects(session: Session, *conditions: Condition) -> list[ProjectOverview]:
    """Returns the projects that have runs, sorted by name."""
    usual = Run.branch == Project.default_branch, Run.branch.in_(("main", "master"))
    order = *WHOLE_FIRST, *map(_first, usual), *NEWEST_FIRST
    ranked = (
        select(
            Run.id,
            func.row_number().over(partition_by=Run.project_id, order_by=order).label("place"),
            func.count().over(partition_by=Run.project_id).label("runs"),
        )
        .join(Project)
        .where(*conditions)
        .subquery()
    )
    query = select(Run, ranked.c.runs).join(ranked, ranked.c.id == Run.id).where(ranked.c.place == 1)
    return sorted(
        (ProjectOverview(*row) for row in session.execute(query)), key=lambda each: each.run.project.name
    )


def all_projects(session: Session, *conditions: Condition) -> list[Project]:
    return sorted(session.scalars(select(Project).where(*conditions)), key=lambda each: each.name)


def project(session: Session, name: str) -> Project | None:
    return session.scalar(select(Project).where(Project.name == name))


def run_count(session: Session, project: Project, *conditions: Condition) -> int:
    return session.scalar(select(func.count()).where(Run.project_id == project.id, *conditions)) or 0


def runs(
    session: Session, project: Project, offset: int, limit: int, *conditions: Condition
) -> Sequence[Run]:
    """Returns one page of a project's runs, newest first."""
    query = select(Run).where(Run.project_id == project.id, *conditions).order_by(*NEWEST_FIRST)
    return session.scalars(query.offset(offset).limit(limit)).all()


def latest_whole_run(session: Session, project: Project, branch: str | None = None) -> Run | None:
    """Returns the newest complete, unscoped run of `branch`, which defaults to the project's default branch.

    Without either, `main` and `master` are preferred. Runs of pull requests come last.
    """
    branch = branch or project.default_branch
    query = select(Run).where(*is_whole(project.id)).where(Run.branch == branch if branch else true())
    order = *WHOLE_FIRST, _first(Run.branch.in_(("main", "master"))), *NEWEST_FIRST
    return session.scalar(query.order_by(*order).limit(1))


def likely_base(session: Session, run: Run) -> Run | None:
    """Returns the default base for comparing: the last full run, preferably of the same tool and branch.

    Runs of pull requests are never chosen.
    """
    peers = select(Run).where(*is_whole(run.project_id))
    if "only" in run.scope:  # the run has checks but no mutants, so its base needs only checks
        if run.optimizers and not run.golden:
            return optimizers_base(session, run)
        peers = select(Run).where(
            Run.project_id == run.project_id, exists().where(GoldenPoint.run_id == Run.id)
        )
    found: Run | None = session.scalar(_before(run, peers).limit(1))
    return found


def optimizers_base(session: Session, run: Run) -> Run | None:
    """Returns the likeliest base among the recent runs that share an optimizer target with this one."""
    keys = {target.key for target in run.optimizers}
    peers = select(Run).where(Run.project_id == run.project_id, _has_any(session, Run.optimizers))
    tried: Sequence[Run] = session.scalars(_before(run, peers).limit(_BASES_TRIED)).all() if keys else ()
    return next((each for each in tried if any(target.key in keys for target in each.optimizers)), None)


def _before(run: Run, peers: Any) -> Any:
    """Narrows a query to the earlier runs, the likeliest base first."""
    usual = usual_branches(run.project)
    # A pull request is compared with the branch that it targets, not with an earlier run of its own branch.
    is_own = Run.branch.in_(usual) if run.pull_request else Run.branch == run.branch
    order = _first(Run.tool == run.tool), _first(is_own), _first(Run.branch.in_(usual))
    return peers.where(is_before(run), Run.pull_request.is_(None)).order_by(*order, *NEWEST_FIRST)


def is_before(run: Run) -> Condition:
    return (Run.started < run.started) | ((Run.started == run.started) & (Run.id < run.id))


def usual_branches(project: Project) -> list[str]:
    return [project.default_branch] if project.default_branch else ["main", "master"]


def latest_with(session: Session, project: Project, branch: str | None, checks: Any) -> Run | None:
    """Returns the branch's newest run with entries in `checks`: `Run.golden` or `Run.optimizers`."""
    query = select(Run).where(Run.project_id == project.id, Run.branch == branch, _has_any(session, checks))
    return session.scalar(query.order_by(*NEWEST_FIRST).limit(1))


def _has_any(session: Session, entries: Any) -> Condition:
    # Postgres knows a value's size without unpacking it.
    size = func.pg_column_size if is_postgres(session) else func.length
    return size(entries) > _EMPTY_LIST


def files(session: Session, run: Run) -> list[FileRow]:
    """Returns the run's files, the one with the most survivors first."""
    found = session.scalars(select(FileRow).where(FileRow.run_id == run.id))
    return sorted(found, key=lambda file: (survivor_rank(file.counts), not file.counts, file.path))


def file(session: Session, run: Run, path: str) -> FileRow | None:
    return session.scalar(select(FileRow).filter_by(run_id=run.id, path=path))


def listed(file: FileRow, statuses: Collection[Status]) -> int:
    """Counts the file's mutants with these statuses, without those that an import only counted."""
    return sum(file.counts.get(status, 0) - file.unlisted.get(status, 0) for status in set(statuses))


def mutants(
    session: Session,
    run: Run,
    file: FileRow,
    statuses: Collection[Status],
    offset: int,
    limit: int,
    *conditions: Condition,
) -> list[Mutant]:
    """Returns one page of a file's mutants, in source order."""
    query = _listed(statuses, MutantRow.file_id == file.id, *conditions).order_by(*IN_SOURCE_ORDER)
    found = session.execute(query.offset(offset).limit(limit))
    return [mutant for _, mutant in mutant_rows.from_rows(found, run.tests)]


def mutants_across(
    session: Session,
    run: Run,
    counts: Iterable[tuple[FileRow, int]],
    statuses: Collection[Status],
    offset: int,
    limit: int,
    *conditions: Condition,
) -> tuple[list[tuple[FileRow, list[Mutant]]], int]:
    """Returns a page of mutants by file, and the total. `counts` says which files the page can skip."""
    found: dict[int, tuple[FileRow, list[Mutant]]] = {}
    total = skip = 0
    for file, count in counts:
        if count and total < offset + limit and offset < total + count:
            skip += max(0, offset - total)
            found[file.id] = file, []
        total += count
    if found:
        places = case({id: place for place, id in enumerate(found)}, value=MutantRow.file_id)
        query = _listed(statuses, MutantRow.file_id.in_(found), *conditions)
        rows = session.execute(query.order_by(places, *IN_SOURCE_ORDER).offset(skip).limit(limit))
        for file_id, each in mutant_rows.from_rows(rows, run.tests):
            found[file_id][1].append(each)
    return list(found.values()), total


def _listed(statuses: Collection[Status], *conditions: Condition) -> Select[Any]:
    return mutant_rows.select_rows().where(
        MutantRow.status.in_([status.value for status in statuses]), *conditions
    )


def with_ids(session: Session, run: Run, files: Iterable[FileRow], ids: Sequence[str]) -> dict[str, Mutant]:
    is_near = among(session, MutantRow.file_id, [file.id for file in files])
    query = mutant_rows.select_rows().where(is_near, among(session, MutantRow.id, ids))
    return {each.id: each for _, each in mutant_rows.from_rows(session.execute(query), run.tests)}


def sources(session: Session, files: Collection[FileRow]) -> dict[FileRow, str]:
    is_wanted = among(session, SourceRow.hash, [file.source_hash for file in files])
    texts = dict(session.execute(select(SourceRow.hash, SourceRow.text).where(is_wanted)).all())
    return {file: texts[file.source_hash] for file in files}


def count_by_file(session: Session, run: Run, *conditions: Condition) -> dict[int, int]:
    """Counts the mutants that meet the conditions, by the id of their file."""
    query = (
        select(FileRow.id, func.count())
        .join_from(MutantRow, FileRow)
        .where(FileRow.run_id == run.id, *conditions)
    )
    return dict(session.execute(query.group_by(FileRow.id)).all())


def group_count(session: Session, run: Run, cause: str | None = None) -> int:
    return session.scalar(select(func.count()).where(*_of_cause(run, cause))) or 0


def groups(
    session: Session, run: Run, offset: int, limit: int, cause: str | None = None
) -> Sequence[SurvivorGroup]:
    """Returns one page of the run's groups of survivors, the largest first."""
    query = select(SurvivorGroup).where(*_of_cause(run, cause)).order_by(SurvivorGroup.rank)
    return session.scalars(query.offset(offset).limit(limit)).all()


def group(session: Session, run: Run, key: str) -> SurvivorGroup | None:
    return session.scalar(select(SurvivorGroup).filter_by(run_id=run.id, key=key).limit(1))


def _of_cause(run: Run, cause: str | None) -> tuple[Condition, Condition]:
    holds = cast(SurvivorGroup.causes, Text).contains(f"{json.dumps(cause)}:", autoescape=True)
    return SurvivorGroup.run_id == run.id, holds if cause else true()


def mutant(session: Session, run: Run, id: str, path: str | None = None) -> tuple[FileRow, Mutant] | None:
    query = mutant_rows.select_rows().where(MutantRow.id == id).limit(1)
    # Mutant ids have no index. A file lists its survivors' ids, so try those files before all the others.
    for where in (
        [FileRow.path == path] if path else [FileRow.survivors.contains(id, autoescape=True), true()]
    ):
        ids = session.scalars(select(FileRow.id).where(FileRow.run_id == run.id, where)).all()
        found = session.execute(query.where(among(session, MutantRow.file_id, ids))).all()
        for file_id, each in mutant_rows.from_rows(found, run.tests):
            return session.get_one(FileRow, file_id), each
    return None


def is_whole(project_id: int) -> tuple[Any, ...]:
    return Run.project_id == project_id, Run.complete, ~Run.narrowed


def _first(condition: Condition) -> ColumnElement[int]:
    """Sorts the matching rows first. A plain boolean would not do, as the databases sort NULL differently."""
    return case((condition, 0), else_=1)
