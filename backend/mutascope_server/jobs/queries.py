"""Reads jobs with their progress, and explains why they wait."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from mutascope.text import plural
from mutascope_server.jobs import nodes
from mutascope_server.jobs.tables import GPU, QUEUES, Job, Node, State, Task
from mutascope_server.jobs.transactions import clock
from mutascope_server.projects.tables import Project


class JobOverview(NamedTuple):
    job: Job
    tasks: list[Task]
    #: Why the job's queued tasks do not start, or empty.
    waiting: str
    now: datetime

    @property
    def judged(self) -> int:
        """The number of judged mutants. Those queued to be judged again, as on a GPU, do not count."""
        left = sum(task.size - task.judged for task in self.tasks if task.state != State.DONE)
        return self.total if self.job.state == State.DONE else max(0, self.total - left)

    @property
    def total(self) -> int:
        return self.job.total

    def seconds(self, of: Job | Task) -> float | None:
        return None if of.started is None else max(0.0, ((of.ended or self.now) - of.started).total_seconds())


def jobs(*conditions: ColumnElement[bool]) -> Select[Job]:
    return select(Job).join(Project).where(*conditions).order_by(Job.id.desc())


def of(session: Session, jobs: Sequence[Job]) -> list[JobOverview]:
    now, tasks = clock(session), defaultdict(list)
    query = select(Task).where(Task.job_id.in_([job.id for job in jobs])).order_by(Task.id)
    for task in session.scalars(query):
        tasks[task.job_id].append(task)
    live = {queue: nodes.live(session, queue, now) for queue in QUEUES}
    busy = list(session.scalars(select(Task.node_id).filter_by(state=State.RUNNING)))
    return [
        JobOverview(job, tasks[job.id], _why_waiting(job, tasks[job.id], live, busy, now), now)
        for job in jobs
    ]


def _why_waiting(
    job: Job, tasks: list[Task], live: dict[str, Sequence[Node]], busy: list[int | None], now: datetime
) -> str:
    queued = [task for task in tasks if task.state == State.QUEUED]
    if not queued:
        return ""
    queue = queued[0].queue
    if not live[queue]:
        if queue == GPU:
            why = "The project requires a GPU" if job.gpu == "require" else "Some tests need a GPU"
            return f"{why}, and no running worker has one. Start `mutascope worker` on a machine with a GPU."
        return "No worker is running. Start one with `mutascope worker`."
    if any(task.state == State.RUNNING for task in tasks):
        return ""
    if all(task.failures for task in queued):
        return "A step has failed, and will be tried again, on another worker if there is one."
    if all(busy.count(node.id) >= node.slots for node in live[queue]):
        slots = sum(node.slots for node in live[queue])
        return f"The {queue.upper()} workers are busy. They can do {plural(slots, 'step')} at once."
    if (now - max(task.not_before for task in queued)).total_seconds() > 10:
        return (
            "A worker is free, but has not been notified. It will find the job soon. Check that Redis is up."
        )
    return ""
