"""The server's background work on pull requests. Any number of servers may do it at once."""

import threading
from collections.abc import Callable
from time import monotonic

from sqlalchemy import Engine, exists, func, select
from sqlalchemy.orm import Session

from mutascope_server import logs
from mutascope_server.celery_app import Bell
from mutascope_server.forges.connections import Forges
from mutascope_server.jobs.tables import State, Step, Task
from mutascope_server.pulls import push_jobs
from mutascope_server.pulls.reviews import builder, fix_jobs, publisher, refresh
from mutascope_server.pulls.tables import Delivery, DeliveryState, PullRequest, Push, PushState
from mutascope_server.pulls.webhooks import inbox
from mutascope_server.triage.matches import RunMarksCache

_PAUSE_SECONDS = 0.3
_COURIERS = 4
#: All that an idle server keeps asking.
_HAS_WORK = select(
    exists().where(Delivery.state == DeliveryState.WAITING)
    | exists().where(Push.state.in_((PushState.WAITING, PushState.TESTING, PushState.COMPARING)))
    | exists().where(PullRequest.due.is_not(None))
)


class Chores:
    """Three threads, so that neither a large comparison nor a slow forge holds up a cancellation."""

    def __init__(self, engine: Engine, forges: Forges, bell: Bell, site: str | None) -> None:
        self._engine, self._forges, self._bell, self._site = engine, forges, bell, site
        self._rounds: dict[threading.Thread, publisher.Publication] = {}
        self._last_task, self._has_work = 0, False

    def keep_reading(self, stop: threading.Event) -> None:
        engine = self._engine
        self._repeat(
            stop,
            "deliveries",
            (_PAUSE_SECONDS, self._look),
            (None, lambda: inbox.work_off(engine)),
            (None, lambda: push_jobs.launch_waiting(engine)),
            (None, self._ring),
            (2, lambda: push_jobs.adopt_retries(engine)),
            (3600, lambda: inbox.forget_old(engine)),
        )

    def keep_reviewing(self, stop: threading.Event) -> None:
        triages = RunMarksCache()
        self._repeat(
            stop,
            "reviews",
            (None, lambda: push_jobs.follow_jobs(self._engine)),
            (1, lambda: refresh.follow_triage(self._engine, triages)),
            (1, refresh.GateWatcher(self._engine).follow),
            (1, lambda: fix_jobs.follow_fixes(self._engine)),
            (None, lambda: builder.review_ready(self._engine, self._forges, triages)),
        )

    def keep_telling(self, stop: threading.Event) -> None:
        renewal = publisher.LEASE.total_seconds() / 4
        self._repeat(stop, "couriers", (renewal, self._renew), (None, self._send_out))

    def _repeat(
        self, stop: threading.Event, name: str, *steps: tuple[float | None, Callable[[], None]]
    ) -> None:
        """Each step comes with the seconds between its turns, or None for as long as there is work."""
        troubles, due = [logs.FailureLog(name) for _ in steps], [0.0] * len(steps)
        while not stop.wait(_PAUSE_SECONDS):
            for number, (seconds, step) in enumerate(steps):
                if monotonic() >= due[number] if seconds else self._has_work:
                    due[number] = monotonic() + (seconds or 0)
                    with troubles[number].noted():
                        step()

    def _look(self) -> None:
        with self._engine.connect() as connection:
            self._has_work = bool(connection.scalar(_HAS_WORK))

    def _ring(self) -> None:
        if self._bell.has_broker:
            query = select(Task.queue, func.max(Task.id)).filter_by(state=State.QUEUED, step=Step.PLAN)
            with Session(self._engine) as session:
                new = dict(session.execute(query.where(Task.id > self._last_task).group_by(Task.queue)).all())
            self._last_task = max(self._last_task, 0, *new.values())
            self._bell.ring(list(new))

    def _send_out(self) -> None:
        self._rounds = {thread: each for thread, each in self._rounds.items() if thread.is_alive()}
        for each in publisher.claim(self._engine, _COURIERS - len(self._rounds)):
            thread = threading.Thread(target=each.go, args=(self._forges, self._site), daemon=True)
            self._rounds[thread] = each
            thread.start()

    def _renew(self) -> None:
        for thread, each in self._rounds.items():
            if thread.is_alive():
                each.renew()
