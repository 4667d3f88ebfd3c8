"""Attaches test results and coverage to a run. They may arrive before or after its mutants."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.report.model import Coverage, Report
from mutascope.report.shards import merge_coverage
from mutascope.text import digest_of
from mutascope_server.db.database import Conflict, lock
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store.mutant_rows import clean
from mutascope_server.runs.store.run_columns import blank_run, fill, summarise
from mutascope_server.runs.tables import Run

#: Test results, each as the list of a `TestResult`'s fields.
Rows = Sequence[Sequence[Any]]
#: Column values for a placeholder run, whose test results or coverage arrived before its mutants.
_WAITING = {"scope": {"mutants": "awaited"}, "complete": False}


def store_attachment(session: Session, project: Project, report: Report, run: Run | None) -> tuple[Run, bool]:
    """Attaches test results or coverage to `run`, else to the commit's newest run, else to a new empty one.

    Returns the run, and True if it had all of this already.
    """
    run = run or _run_of_commit(session, project, report)
    if run is None:
        run = blank_run(project)
        fill(run, summarise(report, {}) | _WAITING)
        run.digest = _waiting_digest(report)
        session.add(run)
        session.flush()
    return run, not attach(session, run, report)


def _waiting_digest(report: Report) -> str:
    return f"waiting:{digest_of(report.commit)}"


def _run_of_commit(session: Session, project: Project, report: Report) -> Run | None:
    """Returns the commit's newest run, preferably one of the same branch."""
    if not report.commit:
        raise BadInput("Test results and coverage attach to a run. Name it with `run`, or give its `commit`.")
    lock(session, "commit", project.id, report.commit)
    query = select(Run).filter_by(project_id=project.id, commit=clean(report.commit)).order_by(Run.id.desc())
    runs = session.scalars(query).all()
    return next((run for run in runs if run.branch == report.branch), runs[0] if runs else None)


def adopt_waiting_run(session: Session, project: Project, report: Report) -> Run | None:
    if not report.commit:
        return None
    lock(session, "commit", project.id, report.commit)
    query = select(Run).filter_by(project_id=project.id, digest=_waiting_digest(report))
    return session.scalar(query.with_for_update(of=Run))


def attach(session: Session, run: Run, report: Report) -> bool:
    """Adds a report's test results and coverage to the run, and returns whether that changed it.

    A test's later result wins, and covered lines add up. Our own engine's results go through
    `store_baseline`.
    """
    new = [] if report.engine else clean(report.test_results)
    if not new and not report.coverage:
        return False
    _lock_run(session, run)
    results, coverage = list(run.test_results), dict(run.coverage)
    if new and not set(map(tuple, new)) <= set(map(tuple, results)):
        names = {result[0] for result in new}
        results = [result for result in results if result[0] not in names] + new
    for path, lines in clean(report.coverage).items():
        coverage[path] = (
            list(merge_coverage(Coverage(*coverage[path]), Coverage(*lines))) if path in coverage else lines
        )
    is_changed = (results, coverage) != (run.test_results, run.coverage)
    run.test_results, run.coverage = results, coverage
    return is_changed


def store_baseline(session: Session, run: Run, results: Rows, former: Rows = ()) -> None:
    """Replaces the `former` baseline results with `results`. Results attached from JUnit files win."""
    if not results and not former:
        return
    _lock_run(session, run)
    stale = set(map(tuple, former))
    attached = [row for row in run.test_results if tuple(row) not in stale]
    names = {row[0] for row in attached}
    run.test_results = [list(row) for row in results if row[0] not in names] + attached


def _lock_run(session: Session, run: Run) -> None:
    session.flush()
    if not session.scalar(select(Run.id).filter_by(id=run.id).with_for_update(key_share=True)):
        raise Conflict(f"Run {run.id} has been deleted.")
    session.refresh(run, ["test_results", "coverage"])
