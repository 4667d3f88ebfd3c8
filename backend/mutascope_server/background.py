"""The tasks of the `control` queue, which turn deliveries into jobs and jobs into published reviews.

Every server consumes this queue, and no node does: the tasks use the forges' credentials, and run no
tested code.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from celery import Task as CeleryTask
from celery.exceptions import MaxRetriesExceededError
from sqlalchemy import Engine
from sqlalchemy.orm import Session

from mutascope_server import broker, logs
from mutascope_server.broker import TaskMessage
from mutascope_server.celery_app import QueueConsumer, app
from mutascope_server.forges.connections import Forges
from mutascope_server.jobs.recovery import JobRecovery
from mutascope_server.pulls import push_jobs
from mutascope_server.pulls.reviews import builder, publisher, refresh
from mutascope_server.pulls.webhooks import inbox
from mutascope_server.triage.matches import RunMarksCache

#: For each task: how many may run at once in a server, and the query for the rows that are due for it.
#: With these limits, neither a large comparison nor a slow forge can hold up a delivery.
_TASKS: dict[str, tuple[int, Callable[[Session], Sequence[int]]]] = {
    broker.PROCESS_DELIVERY: (1, inbox.due),
    broker.BUILD_REVIEW: (1, builder.due),
    broker.REFRESH_REVIEW: (1, refresh.due),
    broker.PUBLISH_REVIEW: (4, publisher.due),
}
#: The sum of the limits, plus one thread to discard messages whose task is already at its limit.
THREADS = 1 + sum(limit for limit, _ in _TASKS.values())
_PATIENCE_SECONDS = 2


class ControlConsumer(QueueConsumer):
    def __init__(self, engine: Engine, forges: Forges, site: str | None) -> None:
        self.engine, self.forges, self.site, self.triages = engine, forges, site, RunMarksCache()
        self.publications: set[publisher.Publication] = set()
        self._running: dict[str, set[int]] = {task: set() for task in _TASKS}
        self._running_lock = threading.Lock()
        #: For each task, the ids of the rows on which it raised, and when. These rows are retried last.
        self._failed: dict[str, dict[int, float]] = {task: {} for task in _TASKS}
        self._failures = {task: logs.FailureLog(task.removeprefix("mutascope.")) for task in _TASKS}
        recovery = JobRecovery(engine)
        steps = [
            recovery.sweep,
            self._renew_leases,
            lambda: push_jobs.launch_waiting(engine),
            lambda: push_jobs.adopt_retries(engine),
            lambda: refresh.follow_fixes(engine),
            refresh.GateWatcher(engine).follow,
        ]
        super().__init__(steps, recovery.interval, _PATIENCE_SECONDS)

    def due_messages(self) -> list[TaskMessage]:
        with Session(self.engine) as session:
            return [message for task in _TASKS for message in self._due(session, task)]

    def clean_up(self) -> None:
        inbox.forget_old(self.engine)

    def run_within_limit(self, task: str, id: int, work: Callable[[], float | None]) -> float | None:
        """Run `work` unless the task is at its limit. A finished run dispatches the next due row."""
        running = self._running[task]
        with self._running_lock:
            if id in running or len(running) >= _TASKS[task][0]:
                return None
            running.add(id)
        pause, failed = None, self._failed[task]
        failed[id] = monotonic()
        with self._failures[task].noted():  # After an error, `reconcile` sends the row again.
            try:
                pause = work()
                del failed[id]
            finally:
                running.discard(id)
            with Session(self.engine) as session:
                following = [each for each in self._due(session, task) if each.args[0] not in failed]
            for message in following[:1]:
                self.dispatch(message)
        return pause

    def _due(self, session: Session, task: str) -> list[TaskMessage]:
        limit, find_due = _TASKS[task]
        running, failed = set(self._running[task]), self._failed[task]
        ids = sorted((id for id in find_due(session) if id not in running), key=lambda id: failed.get(id, 0))
        return [TaskMessage(task, (id,)) for id in ids[: limit - len(running)]]

    def _renew_leases(self) -> None:
        for publication in list(self.publications):
            publication.renew()


def _control_task(work: Callable[[ControlConsumer, int], float | None]) -> Any:
    """Register a task that takes a row's id, and returns the seconds until a retry if the forge failed.

    The time of that retry is also in the database, so the work goes on when Celery gives up or loses it.
    """

    @app.task(name=f"mutascope.{work.__name__}", bind=True, max_retries=10, throws=(MaxRetriesExceededError,))
    def task(self: "CeleryTask[Any, Any]", id: int) -> None:
        server = ControlConsumer.current
        pause = server.run_within_limit(self.name, id, functools.partial(work, server, id))
        if pause is not None:
            raise self.retry(countdown=pause)

    return task


@_control_task
def process_delivery(server: ControlConsumer, delivery_id: int) -> None:
    inbox.process(server.engine, delivery_id)
    push_jobs.launch_waiting(server.engine)


@_control_task
def build_review(server: ControlConsumer, push_id: int) -> float | None:
    return builder.build(server.engine, server.forges, server.triages, push_id)


@_control_task
def refresh_review(server: ControlConsumer, push_id: int) -> None:
    refresh.follow_triage(server.engine, server.triages, push_id)


@_control_task
def publish_review(server: ControlConsumer, pull_id: int) -> float | None:
    publication = publisher.claim(server.engine, pull_id)
    if publication is None:
        return None
    server.publications.add(publication)
    try:
        return publication.publish(server.forges, server.site)
    finally:
        server.publications.discard(publication)
