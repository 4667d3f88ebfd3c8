"""Takes back tasks whose lease has run out, and ends jobs that cannot go on."""

import math
from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import Engine, exists, select
from sqlalchemy.orm import Session

from mutascope.text import duration
from mutascope_server import logs
from mutascope_server.jobs import claims, nodes
from mutascope_server.jobs.completion import end, give_up
from mutascope_server.jobs.tables import GPU, OPEN, Job, State, Step, Task
from mutascope_server.jobs.transactions import SHORT_WAIT, changing, clock, end_abandoned, locked

#: With the GPU policy `prefer`, a job waits this long for a lost GPU node, which may be restarting.
GPU_PATIENCE = timedelta(seconds=60)


class JobRecovery:
    """After an outage of the database, every lease looks expired until its node has renewed it.

    So a node counts as gone only once the sweeps of a third of a lease have all found the lease expired.
    """

    def __init__(self, engine: Engine, lease: float = claims.DEFAULT_LEASE) -> None:
        self._engine, self._lease, self.interval = engine, lease, min(1.0, lease / 5)
        self.sweeps_needed = 1 + math.ceil(lease / 3 / self.interval)
        #: For each job, how many sweeps have seen each problem: an expired lease, or the lack of a GPU node.
        self._seen: dict[int, Counter[object]] = {}
        self._failure_log = logs.FailureLog("sweep")

    def sweep(self) -> None:
        end_abandoned(self._engine, self._lease)
        with Session(self._engine) as session:
            suspects = _suspects(session, clock(session))
        self._seen = {id: self._seen.get(id, Counter()) for id in suspects}
        for id in suspects:
            with self._failure_log.noted(), changing(self._engine, SHORT_WAIT) as session:
                job = locked(session, id)
                if job and job.is_open:
                    self._settle(session, job, clock(session))

    def _is_sure(self, job: Job, suspicion: object) -> bool:
        self._seen[job.id][suspicion] += 1
        return self._seen[job.id][suspicion] >= self.sweeps_needed

    def _settle(self, session: Session, job: Job, now: datetime) -> None:
        query = select(Task).filter_by(job_id=job.id).order_by(Task.id)
        tasks = session.scalars(query.with_for_update()).all()
        if job.worked(now) > job.time_limit:
            give_up(
                session,
                job,
                f"The job ran longer than the project's time limit of {duration(job.time_limit)}.",
            )
        elif tasks[0].state == State.DONE and job.run_id is None:
            end(session, job, State.CANCELLED, "Its run was deleted.")
        for task in tasks:
            has_expired = task.state == State.RUNNING and task.lease_ends and task.lease_ends < now
            if job.is_open and has_expired and self._is_sure(job, (task.id, task.lease_ends)):
                logs.event("lease_expired", job=job.id, task=task.name, node=task.node)
                claims.fail(session, job, task, f"The worker {task.node} stopped answering.")
        waits_for_gpu = any(task.queue == GPU and task.state == State.QUEUED for task in tasks)
        wants_gpu = job.gpu == "prefer" and waits_for_gpu
        if job.is_open and wants_gpu and _has_no_gpu(session, now) and self._is_sure(job, GPU):
            claims.give_up_gpus(session, job, "No worker with a GPU is running any more.")


def _suspects(session: Session, now: datetime) -> list[int]:
    """Find the jobs that may need recovery. This takes no lock, since there usually are none."""
    expired = exists().where(Task.job_id == Job.id, Task.state == State.RUNNING, Task.lease_ends < now)
    on_gpu = exists().where(Task.job_id == Job.id, Task.state == State.QUEUED, Task.queue == GPU)
    planned = exists().where(Task.job_id == Job.id, Task.step == Step.PLAN, Task.state == State.DONE)
    lacks_gpu = _has_no_gpu(session, now)
    return [
        job.id
        for job, has_expired, wants_gpu, is_planned in session.execute(
            select(Job, expired, on_gpu, planned).where(Job.state.in_(OPEN))
        )
        if job.worked(now) > job.time_limit
        or has_expired
        or (wants_gpu and lacks_gpu and job.gpu == "prefer")
        or (is_planned and job.run_id is None)
    ]


def _has_no_gpu(session: Session, now: datetime) -> bool:
    return not nodes.live(session, GPU, now - GPU_PATIENCE)
