"""Starts a job for each waiting push, and moves the push on when that job ends or cannot run."""

from datetime import datetime, timedelta

from sqlalchemy import Engine, exists, select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.text import duration
from mutascope_server.forges.model import TITLES
from mutascope_server.jobs import job_log, nodes, submit
from mutascope_server.jobs.tables import OPEN, QUEUES, Job, State, Task
from mutascope_server.jobs.transactions import SHORT_WAIT, changing, clock
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import pushes
from mutascope_server.pulls.tables import PullRequest, Push, PushState
from mutascope_server.runs.tables import Run

#: Fail a waiting job after this long with no live node, or no slot, so its check cannot stay pending.
WITHOUT_NODE, WITHOUT_TURN = timedelta(hours=1), timedelta(hours=24)


def launch_waiting(engine: Engine) -> None:
    # A push that was published as pending must be resolved, even if its project no longer starts jobs.
    is_due = (Project.pull_jobs & Project.repo.is_not(None)) | (Push.edition > 0)
    query = select(Push.id, Project.id).join(PullRequest, Push.pull).join(Project, PullRequest.project)
    with Session(engine) as session:
        waiting = session.execute(
            query.where(Push.state == PushState.WAITING, is_due).order_by(Push.id)
        ).all()
    crowded = set()
    for push_id, project_id in waiting:
        if project_id not in crowded:
            with changing(engine, SHORT_WAIT) as session:
                push = pushes.locked_push(session, push_id, PushState.WAITING)
                if push and not _launch(session, push):
                    crowded.add(project_id)


def _launch(session: Session, push: Push) -> bool:
    """Start the push's job. Return False if the project has no room for another job."""
    pull = push.pull
    if not pushes.starts_jobs(pull.project):
        pushes.cancel(session, push, "The project no longer starts jobs.")
    elif pushes.needs_approval(push):
        pushes.move(session, push, PushState.UNAPPROVED)
    else:
        try:
            base_ref = submit.checked_ref(f"refs/heads/{push.base_branch}")
            asked_by = push.approved_by or TITLES.get(pull.forge, "a review")
            job = submit.submit(session, pull.project, asked_by, pull.head_ref, commit=push.commit)
        except submit.TooManyJobs as why:
            push.reason = str(why)
            return False
        except BadInput as why:
            pushes.move(session, push, PushState.FAILED, str(why))
            return True
        job.base_ref = base_ref
        job.branch = f"{pull.author or 'fork'}:{pull.branch}" if pull.is_fork else pull.branch
        push.job_id, push.state, push.reason = job.id, PushState.TESTING, ""
        if not push.edition:
            pushes.mark_unpublished(session, push)
    return True


def launch_base(session: Session, push: Push, head: Run, commit: str) -> None:
    """Start a job on the merge base. It runs none of the pull request's code. Raises BadInput."""
    kinds = [submit.MUTANTS, *(["golden"] if head.golden else []), *(["optim"] if head.optimizers else [])]
    kinds += head.changes.suite_kinds  # The change may have removed every suite of a kind.
    asked_by = f"job {push.job_id}"
    job = submit.submit(session, head.project, asked_by, commit, kinds, commit=commit, base_of=push.job_id)
    # Use the head job's settings, or a tolerance tightened on the base branch would look like a regression.
    job.base_tip = session.get_one(Job, push.job_id).base_tip
    job_log.write(session, job, None, f"The merge base of pull request {push.pull.number} has no run.")
    push.base_job_id = job.id


def adopt_retries(engine: Engine) -> None:
    """Give a new push to each pull request whose job a user has retried, so that it gets a new review."""
    is_for_head = (PullRequest.project_id == Job.project_id) & (PullRequest.number == Job.pull_request)
    has_same_base = Job.base_ref == "refs/heads/" + PullRequest.base_branch
    is_for_head &= (PullRequest.head == Job.commit) & has_same_base
    is_newer = (Push.job_id >= Job.id) | (Push.created > Job.created)
    is_outdone = exists().where(Push.pull_id == PullRequest.id, is_newer)
    with_pull = select(Job, PullRequest.id).join(PullRequest, is_for_head)
    query = with_pull.where(PullRequest.state == "open", ~is_outdone)
    with Session(engine) as session:
        found = [(job.id, pull_id) for job, pull_id in session.execute(query.order_by(Job.id))]
    for job_id, pull_id in found:
        with changing(engine, SHORT_WAIT) as session:
            pull = pushes.locked_by_id(session, pull_id)
            job = session.scalar(query.where(Job.id == job_id))
            if pull and job:
                push = pushes.begin(session, pull, f"run again by {job.asked_by}")
                push.job_id = job.id
                pushes.move(session, push, PushState.TESTING)


def why_stuck(session: Session, job: Job, now: datetime) -> str:
    """Return why an open job will probably never run, or "" if it still may."""
    waited = now - (job.served or job.created)
    if job.busy_since or waited < WITHOUT_NODE:
        return ""
    if waited > WITHOUT_TURN:
        return f"No worker took the job within {duration(WITHOUT_TURN.total_seconds())}."
    wanted = set(session.scalars(select(Task.queue).where(Task.job_id == job.id, Task.state.in_(OPEN))))
    for queue in QUEUES:
        if queue in wanted and not nodes.live(session, queue, now - WITHOUT_NODE):
            return f"No {queue.upper()} worker has been running for {duration(WITHOUT_NODE.total_seconds())}."
    return ""


def awaited_job(session: Session, push: Push, job_id: int | None) -> Job | None:
    """Load one of the push's jobs, and fail it if it is stuck."""
    job = session.get(Job, job_id) if job_id else None
    why = why_stuck(session, job, clock(session)) if job and job.is_open else ""
    if why:
        pushes.stop_jobs(session, push, State.FAILED, why)
    return job


def follow_job(session: Session, push: Push) -> None:
    """Move a push that is being tested to its next state, if its job has ended or is stuck."""
    job = awaited_job(session, push, push.job_id)
    if job is None:
        pushes.move(session, push, PushState.FAILED, "Its job was deleted.")
    elif job.state == State.DONE:  # The check stays pending, so there is nothing to publish.
        push.run_id, push.state, push.since = job.run_id, PushState.COMPARING, clock(session)
    elif not job.is_open:
        push.run_id = job.run_id
        state = PushState.FAILED if job.state == State.FAILED else PushState.CANCELLED
        pushes.move(session, push, state, job.public_reason)
