"""Creates pushes and changes their state. Callers lock the pull request first, and only then any job."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.text import printable
from mutascope_server import logs
from mutascope_server.broker import BUILD_REVIEW, PUBLISH_REVIEW, send_after_commit
from mutascope_server.db.database import Conflict, lock
from mutascope_server.jobs import nodes
from mutascope_server.jobs.completion import MAX_REASON, end
from mutascope_server.jobs.tables import CPU, OPEN, Job, State
from mutascope_server.jobs.transactions import clock, locked
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import queries
from mutascope_server.pulls.tables import UNSETTLED, PullRequest, Push, PushState

UPLOADED = "uploaded"


def starts_jobs(project: Project) -> bool:
    return project.pull_jobs and bool(project.repo)


def could_test(session: Session, project: Project) -> bool:
    return starts_jobs(project) and bool(nodes.live(session, CPU, clock(session)))


def locked_pull(session: Session, project_id: int, number: int) -> PullRequest | None:
    lock(session, "pull", project_id, number)
    query = select(PullRequest).filter_by(project_id=project_id, number=number)
    return session.scalar(query.execution_options(populate_existing=True))


def add_pull(session: Session, project: Project, number: int, **columns: object) -> PullRequest:
    """Add a pull request that is open and not from a fork, unless `columns` say otherwise."""
    columns = {"state": "open", "is_fork": False, "base_branch": "", **columns}
    pull = PullRequest(project=project, number=number, touched=clock(session), **columns)
    session.add(pull)
    session.flush()
    return pull


def locked_by_id(session: Session, pull_id: int) -> PullRequest | None:
    pull = session.get(PullRequest, pull_id)
    return pull and locked_pull(session, pull.project_id, pull.number)


def locked_push(session: Session, push_id: int, *states: PushState) -> Push | None:
    """Lock the push's pull request. Return the push if it is in one of these states."""
    push = session.get(Push, push_id)
    if not push or not locked_by_id(session, push.pull_id):
        return None
    session.refresh(push)
    return push if push.state in states else None


def all_of(session: Session, pull: PullRequest) -> list[Push]:
    """Return the pull request's pushes, newest first, without those of a merge queue."""
    return list(session.scalars(queries.pushes(pull).where(Push.state != PushState.ENQUEUED)))


def last_of(session: Session, pull: PullRequest, commit: str) -> Push | None:
    return session.scalar(queries.pushes(pull).filter_by(commit=commit).limit(1))


def current(session: Session, pull: PullRequest) -> Push | None:
    query = queries.pushes(pull).where(Push.commit == pull.head, Push.state != PushState.ENQUEUED)
    return session.scalar(query.limit(1))


def add(session: Session, pull: PullRequest, commit: str, occasion: str, before: str | None = None) -> Push:
    now = clock(session)
    push = Push(
        pull=pull,
        commit=commit,
        before=before,
        base_branch=pull.base_branch,
        occasion=occasion,
        state=PushState.WAITING,
        approved_by=queries.approver(session, pull, commit),
        edition=0,
        created=now,
        since=now,
    )
    session.add(push)
    session.flush()
    pull.touched = now
    return push


def begin(session: Session, pull: PullRequest, occasion: str, before: str | None = None) -> Push:
    """Cancel all work on the pull request, and add a push for its head."""
    cancel_all(session, pull, f"Replaced by a newer review, of commit {pull.head[:7]}.")
    push = add(session, pull, pull.head, occasion, before)
    if not starts_jobs(pull.project):  # Publish nothing yet, since an upload may never come.
        push.reason = "The project starts no jobs, so this waits for an upload from CI."
    elif needs_approval(push):
        move(session, push, PushState.UNAPPROVED)
    else:
        move(session, push, PushState.WAITING)
    return push


def needs_approval(push: Push) -> bool:
    return push.pull.is_fork and not push.approved_by


def move(session: Session, push: Push, state: PushState, reason: str = "") -> None:
    push.state, push.reason, push.since = state, printable(reason[:MAX_REASON]), clock(session)
    push.not_before = None
    mark_unpublished(session, push)


def mark_unpublished(session: Session, push: Push) -> None:
    push.edition += 1
    publish_now(session, push.pull)
    enqueued = session.scalar(queries.pushes(push.pull).filter_by(state=PushState.ENQUEUED).limit(1))
    if enqueued and push.state != PushState.ENQUEUED:
        enqueued.edition += 1


def publish_now(session: Session, pull: PullRequest) -> None:
    """Queue publishing to the forge once the transaction commits, and reset the retry back-off."""
    pull.touched = pull.due = clock(session)
    pull.failures = 0
    send_after_commit(session, PUBLISH_REVIEW, pull.id)


def queue_review(session: Session, push: Push, run_id: int | None) -> None:
    """Queue building the push's review from this run, once the transaction commits."""
    push.run_id, push.state, push.reason, push.since = run_id, PushState.COMPARING, "", clock(session)
    send_after_commit(session, BUILD_REVIEW, push.id)


def cancel_all(session: Session, pull: PullRequest, why: str) -> None:
    query = select(Push).where(Push.pull_id == pull.id, Push.state.in_(UNSETTLED))
    for push in session.scalars(query.order_by(Push.id)).all():
        cancel(session, push, why)
    runs = select(Push.run_id).filter_by(pull_id=pull.id)
    fixing = select(Job.id).where(Job.fix_of.in_(runs), Job.state.in_(OPEN)).order_by(Job.id)
    _stop(session, session.scalars(fixing).all(), State.CANCELLED, why)


def cancel(session: Session, push: Push, why: str) -> None:
    stop_jobs(session, push, State.CANCELLED, why)
    if push.edition:
        move(session, push, PushState.CANCELLED, why)
    else:  # The forge never heard of this push, so do not publish the cancellation.
        push.state, push.reason, push.since = PushState.CANCELLED, why, clock(session)


def stop_jobs(session: Session, push: Push, state: State, why: str) -> None:
    _stop(session, filter(None, (push.job_id, push.base_job_id)), state, why)


def _stop(session: Session, job_ids: Iterable[int], state: State, why: str) -> None:
    for job_id in job_ids:
        job = locked(session, job_id)
        if job and job.is_open:
            end(session, job, state, why)


def enqueue(session: Session, pull: PullRequest, commit: str) -> None:
    """Give a commit of GitHub's merge queue the check of the pull request's head.

    The commit is not tested, since it also holds the changes of the pull requests ahead of this one.
    """
    if not last_of(session, pull, commit):
        move(session, add(session, pull, commit, "put into the merge queue"), PushState.ENQUEUED)


def approve(session: Session, pull_id: int, commit: str, by: str) -> PullRequest:
    """Approve the commit that the user saw. It is refused if the head has moved in the meantime."""
    pull = _existing(session, pull_id)
    if commit != pull.head:
        raise Conflict(
            f"The head of this pull request is now {pull.head[:7]}, and not {commit[:7]}. "
            "Read what has changed, and approve that commit."
        )
    push = current(session, pull)
    if not push or push.state != PushState.UNAPPROVED:
        raise Conflict("Nothing in this pull request waits for approval.")
    push.approved_by = by
    move(session, push, PushState.WAITING)
    logs.event("commit_approved", project=pull.project.name, pull=pull.number, commit=commit, by=by)
    return pull


def run_again(session: Session, pull_id: int, by: str) -> PullRequest:
    """Review the head again. This is no approval, and it does nothing while the head is being tested."""
    pull = _existing(session, pull_id)
    push = current(session, pull)
    if not pull.is_open:
        raise Conflict(f"The pull request is {pull.state}.")
    if not starts_jobs(pull.project):
        raise Conflict("The project starts no jobs. Run the pull request's CI again.")
    if not pull.base_branch:
        raise Conflict("It is not known yet which branch this pull request is to be merged into.")
    if push and push.state == PushState.UNAPPROVED:
        raise Conflict("This commit comes from a fork, and needs approval first.")
    if not push or push.state not in UNSETTLED:
        begin(session, pull, f"run again by {by}")
    return pull


def _existing(session: Session, pull_id: int) -> PullRequest:
    if pull := locked_by_id(session, pull_id):
        return pull
    raise BadInput("The pull request has been removed.")
