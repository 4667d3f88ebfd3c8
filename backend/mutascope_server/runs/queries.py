"""The queries of the run pages and the API. Only a filtered list of mutants scans the mutants' table."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Text, case, cast, exists, func, select, true
from sqlalchemy.orm import Session

from mutascope.report.model import Mutant, Status, file_rank, total
from mutascope.report.priority import survivor_rank
from mutascope_server.db.database import among, is_postgres
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import FileRow, GoldenPoint, MutantRow, Run, SourceRow, SurvivorGroup

NEWEST_FIRST = Run.started.desc(), Run.id.desc()
IN_SOURCE_ORDER = MutantRow.start_line, MutantRow.start_column, MutantRow.rank
WHOLE_FIRST = Run.narrowed, Run.complete.desc(), Run.pull_request.is_not(None)
#: The run has tested all that it set out to: every mutant, or a sample.
IS_FINISHED = Run.complete | Run.sample.is_not(None)
#: A JSON value of more bytes than this is a non-empty list, in both SQLite and Postgres.
_EMPTY_LIST = 16
_BASES_TRIED = 10

Condition = ColumnElement[bool]


class ProjectOverview(NamedTuple):
    #: The newest whole run or sample, preferably of the default branch, or else the newest run.
    run: Run
    run_count: int


def projects(session: Session, *conditions: Condition) -> list[ProjectOverview]:
    """Returns the projects that have runs, sorted by name."""
    usual = Run.branch == Project.default_branch, Run.branch.in_(("main", "master"))
    scored_first = Run.narrowed, _first(IS_FINISHED), Run.pull_request.is_not(None)
    order = *scored_first, *map(_first, usual), *NEWEST_FIRST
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
    found = [ProjectOverview(*row) for row in session.execute(query)]
    return sorted(found, key=lambda each: each.run.project.name)


def all_projects(session: Session, *conditions: Condition) -> list[Project]:
    return sorted(session.scalars(select(Project).where(*conditions)), key=lambda each: each.name)


def project(session: Session, name: str) -> Project | None:
    return session.scalar(select(Project).where(Project.name == name))


def runs(project: Project, *conditions: Condition) -> Select[Run]:
    return select(Run).where(Run.project_id == project.id, *conditions).order_by(*NEWEST_FIRST)


def latest_whole_run(session: Session, project: Project, branch: str | None = None) -> Run | None:
    """Returns the newest complete, unscoped run of `branch`, which defaults to the project's default branch.

    Without either, `main` and `master` are preferred. Runs of pull requests come last.
    """
    return _latest(session, project, branch, is_whole(project.id))


def latest_scored_run(session: Session, project: Project, branch: str | None = None) -> Run | None:
    """Like `latest_whole_run`, but a sample of the whole project counts too."""
    return _latest(session, project, branch, scores_project(project.id))


def badge_run(session: Session, project: Project, branch: str | None = None) -> Run | None:
    """Returns the newest whole run, or a sample if there is none."""
    return latest_whole_run(session, project, branch) or latest_scored_run(session, project, branch)


def _latest(session: Session, project: Project, branch: str | None, conditions: Iterable[Any]) -> Run | None:
    branch = branch or project.default_branch
    query = select(Run).where(*conditions).where(Run.branch == branch if branch else true())
    order = Run.pull_request.is_not(None), _first(Run.branch.in_(("main", "master"))), *NEWEST_FIRST
    return session.scalar(query.order_by(*order).limit(1))


def likely_base(session: Session, run: Run, *conditions: Condition) -> Run | None:
    """Returns the default base for comparing: the last full run, preferably of the same tool and branch.

    Runs of pull requests are never chosen, and a pull request never gets one with uncommitted changes.
    """
    peers = select(Run).where(*is_whole(run.project_id))
    if "only" in run.scope:  # the run has checks but no mutants, so its base needs only checks
        if run.optimizers and not run.golden:
            return optimizers_base(session, run, *conditions)
        has_cases = exists().where(GoldenPoint.run_id == Run.id)
        peers = select(Run).where(Run.project_id == run.project_id, has_cases)
    found: Run | None = session.scalar(_before(run, peers.where(*conditions)).limit(1))
    return found


def optimizers_base(session: Session, run: Run, *conditions: Condition) -> Run | None:
    """Returns the likeliest base among the recent runs that share an optimizer target with this one."""
    keys = {target.key for target in run.optimizers}
    peers = select(Run).where(
        Run.project_id == run.project_id, _has_any(session, Run.optimizers), *conditions
    )
    tried: Sequence[Run] = session.scalars(_before(run, peers).limit(_BASES_TRIED)).all() if keys else ()
    return next((each for each in tried if any(target.key in keys for target in each.optimizers)), None)


def _before(run: Run, peers: Any) -> Any:
    """Narrows a query to the earlier runs, the likeliest base first."""
    usual = usual_branches(run.project)
    # A pull request is compared with the branch that it targets, not with an earlier run of its own branch.
    is_own = Run.branch.in_(usual) if run.pull_request else Run.branch == run.branch
    order = _first(Run.tool == run.tool), _first(is_own), _first(Run.branch.in_(usual))
    if run.pull_request:
        peers = peers.where(~Run.uncommitted)
    return peers.where(is_before(run), Run.pull_request.is_(None)).order_by(*order, *NEWEST_FIRST)


def is_before(run: Run) -> Condition:
    return (Run.started < run.started) | ((Run.started == run.started) & (Run.id < run.id))


def usual_branches(project: Project) -> list[str]:
    return [project.default_branch] if project.default_branch else ["main", "master"]


def latest_with(session: Session, run: Run, checks: Any) -> Run | None:
    """Returns the newest run of this run's branch with entries in `Run.golden` or `Run.optimizers`."""
    return session.scalar(runs(run.project, Run.branch == run.branch, _has_any(session, checks)).limit(1))


def _has_any(session: Session, entries: Any) -> Condition:
    # Postgres knows a value's size without unpacking it.
    size = func.pg_column_size if is_postgres(session) else func.length
    return size(entries) > _EMPTY_LIST


def files(session: Session, run: Run) -> list[FileRow]:
    """Returns the run's files, the one with the most survivors first."""
    found = session.scalars(select(FileRow).where(FileRow.run_id == run.id))
    return sorted(found, key=lambda file: (file_rank(file.counts), not file.counts, file.path))


def file(session: Session, run: Run, path: str) -> FileRow | None:
    return session.scalar(select(FileRow).filter_by(run_id=run.id, path=path))


@dataclass(frozen=True)
class ChosenMutants:
    """The mutants of some files of a run that have one of the `statuses` and meet the `conditions`."""

    #: How many of them each file has, in the order of listing. A page skips files by these numbers.
    counts: dict[FileRow, int]
    statuses: tuple[Status, ...]
    conditions: Sequence[Condition] = ()
    #: A search matched too many lines of code, and so looked only at ids, names and paths.
    is_vague: bool = False

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def where(self, session: Session) -> list[Condition]:
        is_near = among(session, MutantRow.file_id, [file.id for file in self.counts])
        return [is_near, MutantRow.status.in_(self.statuses), *self.conditions]

    def read(
        self, session: Session, run: Run, offset: int, limit: int, by_priority: bool = False
    ) -> dict[FileRow, list[Mutant]]:
        """Returns one page of the mutants, by file, and within a file in source order or by priority."""
        files: dict[int, FileRow] = {}
        passed = skip = 0
        for file, count in self.counts.items():
            if passed < offset + limit and offset < passed + count:
                skip += max(0, offset - passed)
                files[file.id] = file
            passed += count
        found: dict[FileRow, list[Mutant]] = {file: [] for file in files.values()}
        if files:
            places = case({id: place for place, id in enumerate(files)}, value=MutantRow.file_id)
            query = mutant_rows.select_rows().where(MutantRow.file_id.in_(files), *self.conditions)
            query = query.where(MutantRow.status.in_(self.statuses)).order_by(places, *IN_SOURCE_ORDER)
            if by_priority:  # it comes from the evidence, so the files on the page must be read whole
                order = {id: place for place, id in enumerate(files)}
                every = mutant_rows.from_rows(session.execute(query), run.tests)
                page = sorted(every, key=lambda pair: (order[pair[0]], survivor_rank(pair[1])))[
                    skip : skip + limit
                ]
            else:
                page = list(
                    mutant_rows.from_rows(session.execute(query.offset(skip).limit(limit)), run.tests)
                )
            for file_id, each in page:
                found[files[file_id]].append(each)
        return found


def choose(
    session: Session, files: Sequence[FileRow], statuses: tuple[Status, ...], *conditions: Condition
) -> ChosenMutants:
    """Counts the matching mutants of each file, without those that an import counted but did not list."""
    if conditions:
        is_chosen = ChosenMutants(dict.fromkeys(files, 0), statuses, conditions).where(session)
        query = select(MutantRow.file_id, func.count()).where(*is_chosen).group_by(MutantRow.file_id)
        by_id = dict(session.execute(query).all())
        counts = {file: by_id.get(file.id, 0) for file in files}
    else:
        counts = {file: total(file.counts, statuses) - total(file.unlisted, statuses) for file in files}
    return ChosenMutants({file: count for file, count in counts.items() if count}, statuses, conditions)


def with_ids(session: Session, run: Run, files: Iterable[FileRow], ids: Sequence[str]) -> dict[str, Mutant]:
    is_near = among(session, MutantRow.file_id, [file.id for file in files])
    query = mutant_rows.select_rows().where(is_near, among(session, MutantRow.id, ids))
    return {each.id: each for _, each in mutant_rows.from_rows(session.execute(query), run.tests)}


def sources(session: Session, files: Collection[FileRow]) -> dict[FileRow, str]:
    is_wanted = among(session, SourceRow.hash, [file.source_hash for file in files])
    texts = dict(session.execute(select(SourceRow.hash, SourceRow.text).where(is_wanted)).all())
    return {file: texts[file.source_hash] for file in files}


def groups(run: Run, cause: str | None = None) -> Select[SurvivorGroup]:
    """Selects the run's groups of survivors, the highest total priority first."""
    holds = cast(SurvivorGroup.causes, Text).contains(f"{json.dumps(cause)}:", autoescape=True)
    query = select(SurvivorGroup).where(SurvivorGroup.run_id == run.id, holds if cause else true())
    return query.order_by(SurvivorGroup.rank)


def mutant(session: Session, run: Run, id: str, path: str | None = None) -> tuple[FileRow, Mutant] | None:
    query = mutant_rows.select_rows().where(MutantRow.id == id).limit(1)
    # Mutant ids have no index. A file lists its survivors' ids, so try those files before all the others.
    searches = [FileRow.path == path] if path else [FileRow.survivors.contains(id, autoescape=True), true()]
    for where in searches:
        ids = session.scalars(select(FileRow.id).where(FileRow.run_id == run.id, where)).all()
        found = session.execute(query.where(among(session, MutantRow.file_id, ids))).all()
        for file_id, each in mutant_rows.from_rows(found, run.tests):
            return session.get_one(FileRow, file_id), each
    return None


def is_whole(project_id: int) -> tuple[Any, ...]:
    return Run.project_id == project_id, Run.complete, ~Run.narrowed


def scores_project(project_id: int) -> tuple[Any, ...]:
    """The conditions for a whole run, or for a sample of the whole project."""
    return Run.project_id == project_id, IS_FINISHED, ~Run.narrowed


def _first(condition: Condition) -> ColumnElement[int]:
    """Sorts the matching rows first. A plain boolean would not do, as the databases sort NULL differently."""
    return case((condition, 0), else_=1)
