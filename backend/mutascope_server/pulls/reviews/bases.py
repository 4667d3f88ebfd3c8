"""Finds the run that a pull request's run is compared with."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.report.model import Report
from mutascope.report.sections import golden, optimizers
from mutascope.text import plural
from mutascope_server.runs.queries import NEWEST_FIRST, likely_base
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.tables import Run

_MAX_CHECK_RUNS = 20


class ReviewBase(NamedTuple):
    run: Run | None
    #: Tells the review's reader why `run` is not the merge base's run. Empty if it is.
    note: str = ""


def whole_run(session: Session, project_id: int, commits: Sequence[str], tool: str) -> Run | None:
    """Return the newest full run of the first of `commits` that has one, ignoring pull requests' runs."""
    query = select(Run.commit, Run.id).where(Run.project_id == project_id, Run.commit.in_(commits))
    query = query.where(Run.complete, ~Run.narrowed, Run.pull_request.is_(None), Run.tool == tool)
    newest = dict(reversed(session.execute(query.order_by(*NEWEST_FIRST)).all()))
    return next((session.get(Run, newest[commit]) for commit in commits if commit in newest), None)


def nearest(session: Session, head: Run, line: Sequence[str], why: str = "has no run") -> ReviewBase:
    """Choose a base run. `line` is the merge base and then its ancestors, or empty if they are unknown."""
    if not line:
        if run := likely_base(session, head):
            which = f"commit {run.commit[:7]}" if run.commit else f"run {run.id}"
            return ReviewBase(run, f"The merge base is not known, so this is compared with {which}.")
        return ReviewBase(None, "There is no earlier run to compare with.")
    run = whole_run(session, head.project_id, line, head.tool)
    if run is None or run.commit is None:
        return ReviewBase(
            None, f"The merge base {line[0][:7]} {why}, and no ancestor has a run to compare with."
        )
    if steps := line.index(run.commit):
        ancestor = f"its ancestor {run.commit[:7]}, {plural(steps, 'commit')} earlier"
        return ReviewBase(run, f"The merge base {line[0][:7]} {why}, so this is compared with {ancestor}.")
    return ReviewBase(run)


def with_checks(session: Session, run: Run) -> Report:
    """Load the run's report, with any golden and optimizer results that CI uploaded as separate runs."""
    report = load_report(session, run, with_tests=False)
    report.tests = run.tests  # The review needs these to tell a removed golden case from an unrun one.
    if run.commit and "job" not in run.engine:
        query = select(Run).filter_by(project_id=run.project_id, commit=run.commit, narrowed=True)
        query = query.filter_by(pull_request=run.pull_request).order_by(*NEWEST_FIRST)
        for other in session.scalars(query.limit(_MAX_CHECK_RUNS)):
            if "only" in other.scope:
                report.golden = report.golden or golden.merge_cases(other.golden)
                report.optimizers = report.optimizers or optimizers.merge_targets(other.optimizers)
    return report
