"""The tasks of the `control` queue, which turn deliveries into jobs and jobs into published reviews.

Every server consumes this queue, and no node does: the tasks use the forges' credentials, and run no
tested code.
"""

import functools
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from celery import Task as CeleryTask
from celery.exceptions import MaxRetriesExceededError
from celery.worker import WorkController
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
_PATIENCE_SECONDS, _LONGEST_PAUSE = 2, 60


@dataclass
class _TaskState:
    """What one server knows about one of the tasks."""

    limit: int
    find_due: Callable[[Session], Sequence[int]]
    failure_log: logs.FailureLog
    running: set[int] = field(default_factory=set)
    #: The ids of the rows on which the task raised, and when. These rows are retried last.
    failed: dict[int, float] = field(default_factory=dict)


class ControlConsumer(QueueConsumer):
    def __init__(self, engine: Engine, forges: Forges, site: str | None) -> None:
        self.engine, self.forges, self.site, self.triages = engine, forges, site, RunMarksCache()
        self.publications: set[publisher.Publication] = set()
        self._tasks = {
            name: _TaskState(limit, find_due, logs.FailureLog(name.removeprefix("mutascope.")))
            for name, (limit, find_due) in _TASKS.items()
        }
        self._running_lock = threading.Lock()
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

    def run_worker(self, worker: WorkController) -> None:
        """Replace a Celery worker that has died, with back-off. The server's pages must go on meanwhile."""
        pause = 1
        while True:
            began = time.monotonic()
            worker.start()
            if time.monotonic() - began > _LONGEST_PAUSE:
                pause = 1
            logs.event("celery_worker_ended", logging.ERROR, restart_seconds=pause)
            if self.stop.wait(pause):
                return
            worker, pause = self.new_worker(), min(2 * pause, _LONGEST_PAUSE)

    def clean_up(self) -> None:
        inbox.forget_old(self.engine)

    def run_within_limit(self, task: str, id: int, work: Callable[[], float | None]) -> float | None:
        """Run `work` unless the task is at its limit. A finished run dispatches the next due row."""
        state, pause = self._tasks[task], None
        with self._running_lock:
            if id in state.running or len(state.running) >= state.limit:
                return None
            state.running.add(id)
        state.failed[id] = monotonic()
        with state.failure_log.noted():  # After an error, `reconcile` sends the row again.
            try:
                pause = work()
                del state.failed[id]
            finally:
                state.running.discard(id)
            with Session(self.engine) as session:
                following = [each for each in self._due(session, task) if each.args[0] not in state.failed]
            for message in following[:1]:
                self.dispatch(message)
        return pause

    def _due(self, session: Session, task: str) -> list[TaskMessage]:
        state = self._tasks[task]
        running = set(state.running)
        ids = [id for id in state.find_due(session) if id not in running]
        ids.sort(key=lambda id: state.failed.get(id, 0))
        return [TaskMessage(task, (id,)) for id in ids[: state.limit - len(running)]]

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
