"""Moves a push on when its job ends, or cannot."""

from datetime import datetime, timedelta

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session, lazyload

from mutascope.text import duration
from mutascope_server.jobs import nodes
from mutascope_server.jobs.transactions import changing, clock
from mutascope_server.pulls import pushes
from mutascope_server.store.job_tables import OPEN, QUEUES, Job, State, Task
from mutascope_server.store.pull_tables import Push, PushState

#: A job's own time limit does not count waiting, and a check must not stay pending for good.
WITHOUT_NODE, WITHOUT_TURN = timedelta(hours=1), timedelta(hours=24)


def follow_jobs(engine: Engine) -> None:
    with Session(engine) as session:
        now = clock(session)
        query = (
            select(Push.id, Job)
            .options(lazyload(Job.project))
            .outerjoin(Job, Push.job_id == Job.id)
            .filter(Push.state == PushState.TESTING)
        )
        ended = [
            id
            for id, job in session.execute(query).all()
            if not job or not job.is_open or why_stuck(session, job, now)
        ]
    for push_id in ended:
        with changing(engine) as session:
            if (push := pushes.locked_push(session, push_id)) and push.state == PushState.TESTING:
                _move_on(session, push)


def why_stuck(session: Session, job: Job, now: datetime) -> str:
    """Of an open job. Empty while there is hope."""
    waited = now - (job.served or job.created)
    if job.busy_since or waited < WITHOUT_NODE:
        return ""
    if waited > WITHOUT_TURN:
        return f"No node took it within {duration(WITHOUT_TURN.total_seconds())}."
    wanted = set(session.scalars(select(Task.queue).where(Task.job_id == job.id, Task.state.in_(OPEN))))
    for queue in QUEUES:
        if queue in wanted and not nodes.live(session, queue, now - WITHOUT_NODE):
            return f"No node has served the {queue} queue for {duration(WITHOUT_NODE.total_seconds())}."
    return ""


def _move_on(session: Session, push: Push) -> None:
    job = session.get(Job, push.job_id) if push.job_id else None
    if job and job.is_open and (why := why_stuck(session, job, clock(session))):
        pushes.stop_jobs(session, push, State.FAILED, why)
    if job is None:
        pushes.move(session, push, PushState.FAILED, "Its job was deleted.")
    elif job.state == State.DONE:  # to the forge it is still pending
        push.run_id, push.state, push.since = job.run_id, PushState.COMPARING, clock(session)
    elif not job.is_open:
        push.run_id = job.run_id
        state = PushState.FAILED if job.state == State.FAILED else PushState.CANCELLED
        pushes.move(session, push, state, job.public_reason)
