"""Loads a stored run as a report."""

from collections.abc import Collection

from sqlalchemy import case, select
from sqlalchemy.orm import Session

from mutascope.report.model import Coverage, FileReport, Report, TestResult
from mutascope_server.db.database import among
from mutascope_server.fixes import store as fix_store
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.store.run_columns import FIELDS, stated_estimate, with_estimate
from mutascope_server.runs.tables import FileRow, MutantRow, Run, RunPart, SourceRow


def load_report(session: Session, run: Run, with_tests: bool = True, unread: Collection[str] = ()) -> Report:
    """Loads a run. `with_tests=False` omits tests, coverage and the fix. Files in `unread` stay empty."""
    report = Report(project=run.project.name, started=f"{run.started.isoformat()}+00:00")
    for name in FIELDS:
        setattr(report, name, getattr(run, name))
    report.engine, report.stated_estimate = with_estimate(run.engine, None), stated_estimate(run.engine)
    if with_tests:
        report.tests = run.tests
        report.test_results = [TestResult(*result) for result in run.test_results]
        report.coverage = {path: Coverage(*lines) for path, lines in run.coverage.items()}
        report.fix = fix_store.load(session, run)
    files: dict[int, FileReport] = {}
    wanted: list[int] = []
    texts = case((among(session, FileRow.path, list(unread)), ""), else_=SourceRow.text)
    with_texts = select(FileRow, texts).join(SourceRow).where(FileRow.run_id == run.id)
    for file, text in session.execute(with_texts.order_by(FileRow.id)):
        if file.path not in unread:
            wanted.append(file.id)
        files[file.id] = FileReport(text, [], file.language, file.partial, file.unlisted)
        report.files[file.path] = files[file.id]
    query = mutant_rows.select_rows(with_tests).where(among(session, MutantRow.file_id, wanted))
    query = query.order_by(MutantRow.file_id, MutantRow.rank).execution_options(yield_per=10_000)
    for file_id, mutant in mutant_rows.from_rows(session.connection().execute(query), report.tests):
        files[file_id].mutants.append(mutant)
    # The parts arrived in any order, so sort their files and mutants.
    if session.scalar(select(RunPart.id).filter_by(run_id=run.id).limit(1)):
        report.files = dict(sorted(report.files.items()))
        for each in files.values():
            each.mutants.sort(key=lambda mutant: (mutant.start, mutant.end, mutant.id))
    return report
