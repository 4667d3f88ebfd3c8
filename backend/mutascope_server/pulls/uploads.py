"""Takes a run that CI has uploaded for a pull request as that commit's result."""

import re

from sqlalchemy import and_, select
from sqlalchemy.orm import Session

from mutascope.review.gates import Gates
from mutascope_server.forges.github.events import queued_pull
from mutascope_server.forges.model import GITLAB, PullState
from mutascope_server.jobs.tables import State
from mutascope_server.jobs.transactions import locked
from mutascope_server.pulls import pushes
from mutascope_server.pulls.tables import UNSETTLED, PullRequest, Push, PushState
from mutascope_server.runs.tables import Run

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
#: Such a run says little of the change as a whole.
_PARTIAL = {"id", "for", "shard"}
#: On GitLab, a branch's pipeline that began before its merge request was opened cannot name that.
_IS_OF_BRANCH = and_(
    PullRequest.forge == GITLAB,
    PullRequest.state == PullState.OPEN,
    ~PullRequest.is_fork,
    Run.project_id == PullRequest.project_id,
    Run.commit == PullRequest.head,
    Run.branch == PullRequest.branch,
    Run.pull_request.is_(None),
)


def note_upload(session: Session, run: Run, site: str = "") -> None:
    """Not before all of its shards are in."""
    commit = run.commit or ""
    if not _COMMIT.fullmatch(commit):
        return
    if number := queued_pull(run.branch):  # for a project without a webhook
        if pull := pushes.locked_pull(session, run.project_id, number):
            pushes.enqueue(session, pull, commit)
    elif run.pull_request and _PARTIAL.isdisjoint(run.scope):
        pull = pushes.locked_pull(session, run.project_id, run.pull_request)
        pull = pull or pushes.add_pull(
            session, run.project, run.pull_request, head=commit, branch=run.branch or ""
        )
        _take(session, pull, run, site)
    elif not run.pull_request and not pushes.starts_jobs(run.project) and _PARTIAL.isdisjoint(run.scope):
        query = select(PullRequest.id).join(Run, _IS_OF_BRANCH).where(Run.id == run.id)
        for pull_id in session.scalars(query.order_by(PullRequest.id)).all():
            if pull := pushes.locked_by_id(session, pull_id):
                _take(session, pull, run, site)


def take_branch_runs(session: Session, pull: PullRequest) -> None:
    """Those that were uploaded before the server heard of the head."""
    query = select(Run).join(PullRequest, _IS_OF_BRANCH).where(PullRequest.id == pull.id)
    for run in session.scalars(query.order_by(Run.id)).all():
        if _PARTIAL.isdisjoint(run.scope):
            _take(session, pull, run, pull.site)


def _take(session: Session, pull: PullRequest, run: Run, site: str) -> None:
    commit = run.commit or ""
    known = pushes.all_of(session, pull)
    last = next((push for push in known if push.commit == commit), None)
    if last and _is_for_a_job(session, last):
        return
    if "only" in run.scope and not (last and last.run_id) and Gates.parse(run.project.gates).needs_mutants:
        return  # it joins the mutants when they come
    if last is None and all(push.occasion == pushes.UPLOADED for push in known):
        pull.head = commit  # the forge is asked before a comment goes out
    pull.site = pull.site or site
    # Checks that come by themselves join the mutants that came before.
    run_id = last.run_id if last and last.run_id and "only" in run.scope else run.id
    push = last if last and last.state == PushState.WAITING else None
    if last and not push and last.state in UNSETTLED:
        pushes.cancel(session, last, "An upload has come in its place.")
    push = push or pushes.add(session, pull, commit, pushes.UPLOADED)
    pushes.queue_review(session, push, run_id)


def _is_for_a_job(session: Session, push: Push) -> bool:
    """A job's result goes first, since the pull request has no say in its settings."""
    job = locked(session, push.job_id) if push.job_id else None
    if job and (job.started or job.state == State.DONE):
        return True
    is_coming = job.is_open if job else push.state == PushState.WAITING
    return is_coming and pushes.could_test(session, push.pull.project)
