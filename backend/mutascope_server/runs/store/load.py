"""Loads a stored run as a report."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Select, case, select
from sqlalchemy.orm import Session

from mutascope.report.model import Coverage, FileReport, Mutant, Report, TestResult
from mutascope_server.db.database import among
from mutascope_server.fixes import store as fix_store
from mutascope_server.runs.store import brief_mutants, mutant_rows
from mutascope_server.runs.store.run_columns import FIELDS, stated_estimate, with_estimate
from mutascope_server.runs.tables import FileRow, MutantRow, Run, RunPart, SourceRow

_BATCH = 2000


def load_report(session: Session, run: Run, with_tests: bool = True) -> Report:
    """Loads a run. `with_tests=False` omits tests, coverage and the fix."""
    report = _without_files(run)
    if with_tests:
        report.tests = run.tests
        report.test_results = [TestResult(*result) for result in run.test_results]
        report.coverage = {path: Coverage(*lines) for path, lines in run.coverage.items()}
        report.fix = fix_store.load(session, run)
    query = mutant_rows.select_rows(with_tests).execution_options(yield_per=_BATCH)
    report.files = _files(session, run, query, lambda rows: mutant_rows.from_rows(rows, report.tests))
    return report


def load_for_comparison(session: Session, run: Run, unread: Collection[str]) -> Report:
    """Loads a run without its tests, and each mutant as a `BriefMutant`. Files in `unread` stay empty."""
    report = _without_files(run)
    report.files = _files(session, run, brief_mutants.select_rows(), brief_mutants.from_rows, unread)
    return report


def _without_files(run: Run) -> Report:
    report = Report(project=run.project.name, started=f"{run.started.isoformat()}+00:00")
    for name in FIELDS:
        setattr(report, name, getattr(run, name))
    report.engine, report.stated_estimate = with_estimate(run.engine, None), stated_estimate(run.engine)
    return report


def _files(
    session: Session,
    run: Run,
    query: Select[Any],
    from_rows: Callable[[Iterable[Sequence[Any]]], Iterable[tuple[int, Mutant]]],
    unread: Collection[str] = (),
) -> dict[str, FileReport]:
    by_path: dict[str, FileReport] = {}
    files: dict[int, FileReport] = {}
    wanted: list[int] = []
    texts = case((among(session, FileRow.path, list(unread)), ""), else_=SourceRow.text)
    with_texts = select(FileRow, texts).join(SourceRow).where(FileRow.run_id == run.id)
    for file, text in session.execute(with_texts.order_by(FileRow.id)):
        if file.path not in unread:
            wanted.append(file.id)
        files[file.id] = FileReport(text, [], file.language, file.partial, file.unlisted)
        by_path[file.path] = files[file.id]
    query = query.where(among(session, MutantRow.file_id, wanted))
    query = query.order_by(MutantRow.file_id, MutantRow.rank)
    batches = session.connection().execute(query).partitions(_BATCH)  # quicker than a row at a time
    for file_id, mutant in from_rows(chain.from_iterable(batches)):
        files[file_id].mutants.append(mutant)
    # The parts arrived in any order, so sort their files and mutants.
    if session.scalar(select(RunPart.id).filter_by(run_id=run.id).limit(1)):
        by_path = dict(sorted(by_path.items()))
        for each in files.values():
            each.mutants.sort(key=lambda mutant: (mutant.start, mutant.end, mutant.id))
    return by_path
