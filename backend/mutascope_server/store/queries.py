"""What the pages ask of the database. No list scans mutants."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mutascope.report.model import Mutant, Position, Status, survivor_rank
from mutascope_server.store.tables import File, MutantRow, Project, Run


class Overview(NamedTuple):
    #: The newest whole run, or failing that the newest.
    run: Run
    run_count: int


def projects(session: Session) -> list[Overview]:
    order = Run.narrowed, Run.complete.desc(), Run.started.desc(), Run.id.desc()
    ranked = select(
        Run.id,
        func.row_number().over(partition_by=Run.project_id, order_by=order).label("place"),
        func.count().over(partition_by=Run.project_id).label("runs"),
    ).subquery()
    query = select(Run, ranked.c.runs).join(ranked, ranked.c.id == Run.id).where(ranked.c.place == 1)
    return sorted((Overview(*row) for row in session.execute(query)), key=lambda each: each.run.project.name)


def project(session: Session, name: str) -> Project | None:
    return session.scalar(select(Project).where(Project.name == name))


def run_count(session: Session, project: Project) -> int:
    return session.scalar(select(func.count()).where(Run.project_id == project.id)) or 0


def runs(session: Session, project: Project, offset: int, limit: int) -> Sequence[Run]:
    """Newest first."""
    query = select(Run).where(Run.project_id == project.id).order_by(Run.started.desc(), Run.id.desc())
    return session.scalars(query.offset(offset).limit(limit)).all()


def files(session: Session, run: Run) -> list[File]:
    """Most survivors first."""
    found = session.scalars(select(File).where(File.run_id == run.id))
    return sorted(found, key=lambda file: (survivor_rank(file.counts), not file.counts, file.path))


def mutants(
    session: Session, run: Run, file: File, statuses: Collection[Status], offset: int, limit: int
) -> list[Mutant]:
    """In the order of the source."""
    query = (
        select(MutantRow)
        .where(MutantRow.file_id == file.id, MutantRow.status.in_([status.value for status in statuses]))
        .order_by(MutantRow.start_line, MutantRow.start_column, MutantRow.rank)
    )
    return [_mutant(row, run.tests) for row in session.scalars(query.offset(offset).limit(limit))]


def _mutant(row: MutantRow, tests: list[str]) -> Mutant:
    return Mutant(
        id=row.id,
        operator=row.operator,
        start=Position(row.start_line, row.start_column),
        end=Position(row.end_line, row.end_column),
        replacement=row.replacement,
        status=Status(row.status),
        reason=row.reason,
        function=row.function,
        ignored_by=row.ignored_by,
        static=row.static,
        covered_by=[tests[number] for number in row.covered_by],
        killed_by=[tests[number] for number in row.killed_by],
        tests_completed=row.tests_completed,
        duration_ms=row.duration_ms,
        reused=row.reused,
        by_seed=row.by_seed,
    )
