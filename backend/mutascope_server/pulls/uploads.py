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
from mutascope_server.runs.scope import uncommitted_text
from mutascope_server.runs.tables import Run

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
#: A run with one of these keys in its scope covers too little of the change to be reviewed.
_PARTIAL = {"id", "for", "shard"}
#: On GitLab, a pipeline that began before its merge request was opened can only be matched by its branch.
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
    """Queue the review of an uploaded run, unless it is a lone shard, or the check for a merge queue."""
    commit = run.commit or ""
    if not _COMMIT.fullmatch(commit):
        return
    if number := queued_pull(run.branch):  # A project without a webhook learns of the queue here.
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
    """Use the runs of the head that were uploaded before the server knew the merge request."""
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
    adds_checks = "only" in run.scope and last and last.run_id
    is_refused = run.uncommitted and not adds_checks
    if is_refused and last and (last.run_id or last.state == PushState.UNAPPROVED):
        return  # It does not stand for the commit, so it must not replace that commit's result.
    if "only" in run.scope and not (last and last.run_id) and Gates.parse(run.project.gates).needs_mutants:
        return  # Only golden or optimizer results so far. Wait for the upload of the mutants.
    if last is None and all(push.occasion == pushes.UPLOADED for push in known):
        pull.head = commit  # The publisher confirms the head with the forge before it comments.
    pull.site = pull.site or site
    # For an upload of only golden or optimizer results, review the earlier run of mutants again.
    run_id = last.run_id if last and adds_checks else run.id
    push = last if last and last.state == PushState.WAITING else None
    if last and not push and last.state in UNSETTLED:
        pushes.cancel(session, last, "It was replaced by an uploaded run.")
    push = push or pushes.add(session, pull, commit, pushes.UPLOADED)
    if is_refused:
        advice = "Commit those files or have git ignore them, and upload a new run."
        pushes.move(session, push, PushState.FAILED, f"{uncommitted_text(run)} {advice}")
    else:
        pushes.queue_review(session, push, run_id)


def _is_for_a_job(session: Session, push: Push) -> bool:
    """Whether a job tests this push. A job overrides an upload, whose settings the author controls."""
    job = locked(session, push.job_id) if push.job_id else None
    if job and (job.started or job.state == State.DONE):
        return True
    is_coming = job.is_open if job else push.state == PushState.WAITING
    return is_coming and pushes.could_test(session, push.pull.project)
