"""The queries of the run pages and the API. Only a filtered list of mutants scans the mutants' table."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, Text, case, cast, func, select, true
from sqlalchemy.orm import Session

from mutascope.report.model import Mutant, Status, file_rank, total
from mutascope.report.priority import survivor_rank
from mutascope_server.db.database import among, is_postgres
from mutascope_server.projects.tables import Project
from mutascope_server.runs.scope import NEWEST_FIRST, Condition
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import FileRow, MutantRow, Run, SourceRow, SurvivorGroup

IN_SOURCE_ORDER = MutantRow.start_line, MutantRow.start_column, MutantRow.rank
#: A JSON value of more bytes than this is a non-empty list, in both SQLite and Postgres.
_EMPTY_LIST = 16


def all_projects(session: Session, *conditions: Condition) -> list[Project]:
    return sorted(session.scalars(select(Project).where(*conditions)), key=lambda each: each.name)


def project(session: Session, name: str) -> Project | None:
    return session.scalar(select(Project).where(Project.name == name))


def runs(project: Project, *conditions: Condition) -> Select[Run]:
    return select(Run).where(Run.project_id == project.id, *conditions).order_by(*NEWEST_FIRST)


def run_counts(session: Session) -> dict[int, int]:
    """Returns the number of runs of each project that has any, by the project's id."""
    return dict(session.execute(select(Run.project_id, func.count()).group_by(Run.project_id)).all())


def has_any(session: Session, entries: Any) -> Condition:
    """The condition that `Run.golden` or `Run.optimizers` is not empty."""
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

    def by_status(self, session: Session, file: FileRow) -> dict[str, int]:
        """Counts the file's mutants that meet the conditions, whatever their status."""
        if not self.conditions:
            return file.counts
        query = select(MutantRow.status, func.count()).where(MutantRow.file_id == file.id, *self.conditions)
        return dict(session.execute(query.group_by(MutantRow.status)).all())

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
