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
from mutascope_server.runs import choice, scope
from mutascope_server.runs.store.mutant_rows import clean
from mutascope_server.runs.store.run_columns import blank_run, fill, summarise
from mutascope_server.runs.tables import Run

#: Test results, each as the list of a `TestResult`'s fields.
Rows = Sequence[Sequence[Any]]
#: Column values for a placeholder run, whose test results or coverage arrived before its mutants.
_WAITING = {"scope": {scope.AWAITED: "awaited"}, "complete": False}
_WAITING_DIGEST = "waiting:"


def store_attachment(session: Session, project: Project, report: Report, run: Run | None) -> tuple[Run, bool]:
    """Attaches test results or coverage to `run`, else to the commit's run, else to a new empty one.

    Returns the run, and True if it had all of this already.
    """
    run = run or _run_of_commit(session, project, report)
    if run is None:
        run = blank_run(project)
        fill(run, summarise(report, {}) | _WAITING)
        run.digest = _WAITING_DIGEST + digest_of(report.commit)
        session.add(run)
        session.flush()
    return run, not attach(session, run, report)


def _run_of_commit(session: Session, project: Project, report: Report) -> Run | None:
    """Returns the best of the commit's runs with mutants, or else its placeholder."""
    if not report.commit:
        raise BadInput("Test results and coverage attach to a run. Name it with `run`, or give its `commit`.")
    runs = _locked_runs(session, project, report.commit)
    fitting = [run for run in runs if scope.has_mutants(run)] or [run for run in runs if _is_waiting(run)]
    if runs:  # The upload may name a short commit. A new placeholder run should get the full one.
        report.commit = max(report.commit, *(run.commit or "" for run in runs), key=len)
    return min(fitting, key=lambda run: (run.uncommitted, run.branch != report.branch), default=None)


def adopt_waiting_run(session: Session, project: Project, report: Report) -> Run | None:
    """Returns the placeholder of the report's commit, if there is one that the report can fill."""
    if not report.commit or not scope.has_mutants(report):
        return None
    try:
        waiting = next(filter(_is_waiting, _locked_runs(session, project, report.commit)), None)
    except BadInput:  # The abbreviated commit is ambiguous.
        return None
    return waiting and session.scalar(select(Run).filter_by(id=waiting.id).with_for_update(of=Run))


def _locked_runs(session: Session, project: Project, commit: str) -> Sequence[Run]:
    lock(session, "commit", project.id, commit[: choice.SHORTEST_COMMIT].lower())
    return choice.runs_of_commit(session, project, clean(commit))


def _is_waiting(run: Run) -> bool:
    return run.digest.startswith(_WAITING_DIGEST)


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
