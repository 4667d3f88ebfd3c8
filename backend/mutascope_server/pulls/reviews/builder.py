"""Finds the base run that a push's run is compared with, and turns the two into its review."""

import contextlib
import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Engine, case, exists, select
from sqlalchemy.orm import Session, lazyload

from mutascope.errors import BadInput
from mutascope.json_input import collector_paused
from mutascope.report.model import SURVIVORS, Report, total
from mutascope.report.sections import optimizers
from mutascope.report.sections.delta import MAX_ANCESTORS
from mutascope.review.build import review
from mutascope.review.gates import Gates
from mutascope.review.model import Review
from mutascope.text import plural
from mutascope_server import logs
from mutascope_server.checks import standing
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.model import ForgeError
from mutascope_server.jobs import submit
from mutascope_server.jobs.tables import Job, State
from mutascope_server.jobs.transactions import changing, clock, is_outage
from mutascope_server.pulls import links, push_jobs, pushes
from mutascope_server.pulls.reviews import refresh
from mutascope_server.pulls.tables import Push, PushState
from mutascope_server.runs.choice import likely_base, whole_run
from mutascope_server.runs.scope import HAS_COUNTS, IS_COMMITTED
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.tables import Run
from mutascope_server.triage import marks
from mutascope_server.triage.matches import RunMarksCache

#: If the forge fails to give a merge base, retry every `_PAUSE`, and guess a base after `_PATIENCE`.
_PAUSE, _PATIENCE = timedelta(seconds=15), timedelta(hours=1)
#: Wait longer if the credentials are rejected, since no review could be published anyway.
_LOGIN_PATIENCE = timedelta(days=7)


class ReviewBase(NamedTuple):
    run: Run | None
    #: Tells the review's reader why `run` is not the merge base's run. Empty if it is.
    note: str = ""


def due(session: Session, *conditions: ColumnElement[bool]) -> list[int]:
    """Return the unreviewed pushes that no longer wait for their own job or for the job on their base."""
    now = clock(session)
    awaited_job = case((Push.state == PushState.TESTING, Push.job_id), else_=Push.base_job_id)
    query = (
        select(Push.id, Job)
        .options(lazyload(Job.project))
        .outerjoin(Job, Job.id == awaited_job)
        .where(Push.state.in_((PushState.TESTING, PushState.COMPARING)), *conditions)
        .where(Push.not_before.is_(None) | (Push.not_before <= now))
    )
    found = session.execute(query.order_by(Push.id)).all()
    return [id for id, job in found if not job or not job.is_open or push_jobs.why_stuck(session, job, now)]


def build(engine: Engine, forges: Forges, triages: RunMarksCache, push_id: int) -> float | None:
    """Review the push if it is due. Return the seconds until the next try if the forge failed."""
    with changing(engine) as session:
        push = pushes.locked_push(session, push_id, PushState.TESTING, PushState.COMPARING)
        if not push or not due(session, Push.id == push_id):
            return None
        if push.state == PushState.TESTING:
            push_jobs.follow_job(session, push)
        if push.state != PushState.COMPARING:
            return None
    try:
        _review(engine, forges, triages, push_id)
    except Exception as error:
        if is_outage(error):
            raise
        return _note_failure(engine, push_id, error)
    return None


def _review(engine: Engine, forges: Forges, triages: RunMarksCache, push_id: int) -> None:
    """Build and store the review. No lock is held while comparing, so if servers race, the first wins."""
    ancestry = _ancestry(engine, forges, push_id)
    with changing(engine) as session:
        push = pushes.locked_push(session, push_id, PushState.COMPARING)
        base = _base(session, push, ancestry) if push else None
        if not push or not base:
            return
        run_id, base_id, gates = push.run_id, base.run and base.run.id, push.pull.project.gates
    with Session(engine) as session, collector_paused():
        head, earlier = (session.get(Run, id) if id else None for id in (run_id, base_id))
        if not head or (base_id and not earlier):
            return  # A run was deleted, which the next try will handle.
        notes = [base.note] if base.note else []
        edition, dismissed = marks.edition(session, head.project_id), triages.of(session, head).dismissed
        head_report = with_checks(session, head)
        base_report = with_checks(session, earlier, is_base=True) if earlier else None
        made = review(head_report, base_report, Gates.parse(gates), notes, dismissed)
    with changing(engine) as session:
        push = pushes.locked_push(session, push_id, PushState.COMPARING)
        if push and push.pull.project.gates == gates:  # Changed gates need another build.
            push.triage, push.dismissed = edition, refresh.digest(dismissed)
            push.review = mutant_rows.clean(made.to_json()) | {refresh.GATES_KEY: gates}
            push.headline = mutant_rows.clean(made.headline)
            push.passed = made.passed
            push.base_run_id = base_id if base_id and session.get(Run, base_id) else None
            pushes.move(session, push, PushState.DONE)
            _start_fix(session, push, made)
            where = {"project": push.pull.project.name, "pull": push.pull.number}
            logs.event("reviewed", **where, commit=push.commit, passed=push.passed)


def _ancestry(engine: Engine, forges: Forges, push_id: int) -> list[str]:
    """Return the merge base and its ancestors, from the run or else from the forge."""
    with Session(engine) as session:
        push = session.get(Push, push_id)
        run = session.get(Run, push.run_id) if push and push.run_id else None
        if not push or not run:
            return []
        delta = run.changes
        if delta.base and delta.has_lines:
            return [delta.base, *delta.ancestors]
        pull, waited = push.pull, clock(session) - push.since
    base: str | None = delta.base
    try:
        with Session(engine) as session:
            pull = session.merge(pull, load=False)
            forge = links.open_forge(session, forges, pull.project, pull)
        if forge and not base:
            remote = None if pull.base_branch else forge.pull(pull.number)
            branch = remote.base_branch if remote else pull.base_branch
            base = forge.merge_base(branch, push.commit) if branch else None
        if forge and base:
            return [base, *forge.ancestors(base, MAX_ANCESTORS)]
    except ForgeError as error:
        may_pass = error.lacks_login or not error.is_refusal
        if may_pass and waited <= (_LOGIN_PATIENCE if error.lacks_login else _PATIENCE):
            raise
    return [base] if base else []


def _base(session: Session, push: Push, ancestry: list[str]) -> ReviewBase | None:
    """Choose the base run, and start a job for it if need be. Return None while that job is open."""
    head = session.get(Run, push.run_id) if push.run_id else None
    if head is None:
        raise BadInput("Its run was deleted.")
    base = _nearest_base(session, head, ancestry)
    if not base.note or not push.job_id or not ancestry:
        return base
    if job := push_jobs.awaited_job(session, push, push.base_job_id):
        if job.is_open:
            return None
        if job.state == State.DONE and job.run_id:
            return ReviewBase(session.get(Run, job.run_id))
    elif not (total(head.counts, SURVIVORS) or head.has_checks or head.changes.suite_kinds):
        return ReviewBase(None)  # Nothing could have got worse.
    else:
        try:
            push_jobs.launch_base(session, push, head, ancestry[0])
            return None
        except BadInput:
            pass
    return _nearest_base(session, head, ancestry, "could not be tested")


def _note_failure(engine: Engine, push_id: int, error: Exception) -> float | None:
    with changing(engine) as session:
        push = pushes.locked_push(session, push_id, PushState.COMPARING)
        if not push:
            return None
        if isinstance(error, ForgeError):
            pause = max(_PAUSE, min(_PATIENCE, timedelta(seconds=error.retry_after or 0)))
            push.reason = f"Waiting for GitHub or GitLab to name the commit to compare with. {error}"
            push.not_before = clock(session) + pause
            return pause.total_seconds()
        if isinstance(error, BadInput):
            pushes.move(session, push, PushState.FAILED, str(error))
        else:
            logging.getLogger("mutascope").error("A review failed", exc_info=error)
            pushes.move(session, push, PushState.FAILED, f"The server failed: {logs.described(error)}")
    return None


def _start_fix(session: Session, push: Push, review: Review) -> None:
    """Start a fix job if the project enables them, the run came from a job, and it has had no fix job."""
    project = push.pull.project
    is_wanted = project.pull_fix and pushes.starts_jobs(project) and (review.survivors or review.suspects)
    run = session.get(Run, push.run_id) if is_wanted and push.job_id and push.run_id else None
    if run is None:
        return
    if not session.scalar(select(exists().where(Job.run_id == run.id, Job.is_fixing))):
        with contextlib.suppress(BadInput):  # If the queue is full, a user can start it later.
            submit.submit_fix(session, run, f"job {push.job_id}")


def _nearest_base(session: Session, head: Run, line: Sequence[str], why: str = "has no run") -> ReviewBase:
    """Choose a base run. `line` is the merge base and then its ancestors, or empty if they are unknown."""
    if not line:
        if run := likely_base(session, head):
            which = f"commit {run.commit[:7]}" if run.commit else f"run {run.id}"
            return ReviewBase(run, f"The merge base is not known, so this is compared with {which}.")
        return ReviewBase(None, "There is no earlier run to compare with.")
    run = whole_run(session, head.project_id, line, head.tool)
    if run is None or run.commit is None:
        note = f"The merge base {line[0][:7]} {why}, and no ancestor has a run to compare with."
        return ReviewBase(None, note)
    if steps := line.index(run.commit):
        ancestor = f"its ancestor {run.commit[:7]}, {plural(steps, 'commit')} earlier"
        return ReviewBase(run, f"The merge base {line[0][:7]} {why}, so this is compared with {ancestor}.")
    return ReviewBase(run)


def with_checks(session: Session, run: Run, is_base: bool = False) -> Report:
    """Load the run's report, with any golden and optimizer results that CI uploaded as separate runs."""
    report = load_report(session, run, with_tests=False)
    report.tests = run.tests  # The review needs these to tell a removed golden case from an unrun one.
    if run.commit and "job" not in run.engine:
        is_of_checks = Run.narrowed & ~HAS_COUNTS
        # At the head, an uncommitted run only adds checks that no other run has.
        # So its results cannot replace a failure of the commit.
        if is_base:
            is_of_checks &= IS_COMMITTED
        is_same_code = (Run.commit == run.commit) & (Run.pull_request == run.pull_request)
        is_wanted = (Run.id == run.id) | (is_of_checks & is_same_code)
        report.golden = [each.entry for each in standing.golden_results(session, run, is_wanted)]
        checks = standing.optimizer_results(session, run, is_wanted)
        report.optimizers = optimizers.merge_targets(each.entry for each in checks)
    return report
