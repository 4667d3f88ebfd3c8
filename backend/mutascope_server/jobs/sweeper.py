"""Takes back tasks whose lease has run out, and ends jobs that cannot go on. Every process runs one."""

import math
import threading
from datetime import datetime, timedelta
from time import monotonic

from sqlalchemy import Engine, exists, select
from sqlalchemy.orm import Session

from mutascope.text import duration
from mutascope_server import logs
from mutascope_server.jobs import claims, journal, nodes
from mutascope_server.jobs.ending import end
from mutascope_server.jobs.transactions import changing, clock, end_abandoned, locked
from mutascope_server.store.job_tables import GPU, OPEN, Job, State, Step, Task

#: Under `prefer`, a job waits this long for a GPU node that has gone, as in a restart.
GPU_PATIENCE = timedelta(seconds=60)


class Sweeper:
    def __init__(self, engine: Engine, lease: float = claims.DEFAULT_LEASE) -> None:
        self._engine, self._lease = engine, lease
        self._pause = min(2.0, lease / 5)
        self._last = self._steady_since = -math.inf

    def keep_sweeping(self, stop: threading.Event) -> None:
        trouble = logs.Trouble("sweep")
        while not stop.wait(self._pause):
            with trouble.noted():
                self._sweep_in_turn()

    def _sweep_in_turn(self) -> None:
        """After an outage of the database every lease looks dead, so the nodes get time to renew theirs."""
        last, self._last = self._last, -math.inf
        if monotonic() - last > self._lease / 2:
            self._steady_since = monotonic()
        end_abandoned(self._engine, self._lease)
        sweep(self._engine, trusts_leases=monotonic() - self._steady_since > self._lease / 3)
        self._last = monotonic()


def sweep(engine: Engine, trusts_leases: bool = True) -> None:
    with Session(engine) as session:
        suspects = _suspects(session, clock(session), trusts_leases)
    for job_id in suspects:
        with changing(engine, patience="2s") as session:  # it may be the one that must end the lock's holder
            if (job := locked(session, job_id, skip_busy=True)) and job.is_open:
                _settle(session, job, clock(session), trusts_leases)


def _suspects(session: Session, now: datetime, trusts_leases: bool) -> list[int]:
    """Found without a lock, since there usually are none."""
    expired = exists().where(Task.job_id == Job.id, Task.state == State.RUNNING, Task.lease_ends < now)
    on_gpu = exists().where(Task.job_id == Job.id, Task.state == State.QUEUED, Task.queue == GPU)
    planned = exists().where(Task.job_id == Job.id, Task.step == Step.PLAN, Task.state == State.DONE)
    lacks_gpu = trusts_leases and _has_no_gpu(session, now)
    return [
        job.id
        for job, has_expired, wants_gpu, is_planned in session.execute(
            select(Job, expired, on_gpu, planned).where(Job.state.in_(OPEN))
        )
        if _is_overdue(job, now)
        or (has_expired and trusts_leases)
        or (wants_gpu and lacks_gpu and job.gpu == "prefer")
        or (is_planned and job.run_id is None)
    ]


def _is_overdue(job: Job, now: datetime) -> bool:
    return job.started is not None and (now - job.started).total_seconds() > job.time_limit


def _has_no_gpu(session: Session, now: datetime) -> bool:
    return not nodes.live(session, GPU, now - GPU_PATIENCE)


def _settle(session: Session, job: Job, now: datetime, trusts_leases: bool) -> None:
    tasks = session.scalars(select(Task).filter_by(job_id=job.id).order_by(Task.id).with_for_update()).all()
    if _is_overdue(job, now):
        end(session, job, State.FAILED, f"It passed the project's time limit of {duration(job.time_limit)}.")
    elif tasks[0].state == State.DONE and job.run_id is None:
        end(session, job, State.CANCELLED, "Its run was deleted.")
    for task in tasks if trusts_leases else ():
        if job.is_open and task.state == State.RUNNING and task.lease_ends and task.lease_ends < now:
            logs.event("lease_expired", job=job.id, task=task.name, node=task.node)
            claims.fail(session, job, task, f"The node {task.node} stopped answering.")
    waiting = [task for task in tasks if task.state == State.QUEUED and task.queue == GPU]
    if job.is_open and job.gpu == "prefer" and waiting and trusts_leases and _has_no_gpu(session, now):
        for task in waiting:
            task.state, task.ended = State.CANCELLED, now
        journal.write(session, job, None, "No GPU node is left, so the CPU's verdicts stand.")
        claims.advance(session, job)
