"""The Celery app, as in `celery -A mutascope_server.celery_app inspect active`, and its periodic task.

A server runs the tasks in `background.py`, and a node runs the one in `mutascope_worker/node.py`.
"""

import contextlib
import functools
import logging
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, ClassVar, Self

from celery import Celery, signals
from celery.exceptions import Retry
from celery.worker import WorkController
from celery.worker.control import Panel

from mutascope_server import logs
from mutascope_server.broker import CONTROL, SOCKET_SECONDS, TaskMessage, broker_url, outbox
from mutascope_server.jobs.tables import QUEUES

#: Flower needs these remote commands. Others could stop a worker, or make a node consume `control`.
_ALLOWED_COMMANDS = ("enable_events", "disable_events", "heartbeat")
_CLEANUP_SECONDS = 3600


def celery_settings() -> dict[str, Any]:
    """Without a broker, messages go through memory and reach only this process."""
    for name in "BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND":
        os.environ.pop(f"CELERY_{name}", None)  # Another application's variable would override our setting.
    url = broker_url()
    timeouts = {"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": SOCKET_SECONDS}
    return {
        "broker_url": url or "memory://localhost",
        "broker_transport_options": timeouts if url else {"polling_interval": 0.1},
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "accept_content": ["json"],
        "task_ignore_result": True,
        "task_publish_retry": False,
        # A busy node must leave the messages to the free ones.
        "worker_prefetch_multiplier": 1,
        "worker_disable_prefetch": bool(url),
        "worker_enable_remote_control": bool(url),
        "worker_hijack_root_logger": False,
    }


# Celery's Django fixup would import the settings of the project that is being served.
app = Celery("mutascope", set_as_current=False, fixups=[])
app.add_defaults(celery_settings)


class QueueConsumer(ABC):
    """The Celery worker inside a server or a node. It holds what that process's tasks need."""

    #: The consumer of this process.
    current: ClassVar[Self]

    def __init__(self, steps: Sequence[Callable[[], None]], interval: float, patience: float) -> None:
        """`reconcile` runs the `steps` every `interval` seconds.

        If work is due and no message arrives for `patience` seconds, it runs the tasks without the broker.
        """
        self.stop = threading.Event()
        self._steps = {step: logs.FailureLog("reconcile") for step in (*steps, self._resend, self._hourly)}
        self._interval, self._patience = interval, patience
        self._lock = threading.Lock()
        self._waiting_since: float | None = None
        self._is_broker_away = False
        self._next_cleanup = 0.0

    @abstractmethod
    def due_messages(self) -> list[TaskMessage]:
        """Return a message for each piece of work in the database that this process has room for."""

    @abstractmethod
    def clean_up(self) -> None:
        """Delete what is no longer needed. This is called hourly."""

    def consume(self, name: str, queues: Sequence[str], threads: int) -> threading.Thread:
        """Start the worker and the periodic task. Return the worker's thread."""
        QueueConsumer.current = self
        has_broker = broker_url() is not None
        for command, facts in Panel.meta.items():
            if facts.type == "control" and command not in _ALLOWED_COMMANDS:
                Panel.data.pop(command, None)
        app.set_default()
        signals.task_received.connect(self._on_message, weak=False)
        # Tasks only wait for processes and for the network, so threads are enough.
        self.new_worker = functools.partial(
            WorkController,
            app=app,
            hostname=name,
            queues=list(queues),
            pool_cls="threads",
            concurrency=threads,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=not has_broker,
        )
        thread = threading.Thread(target=self.run_worker, args=(self.new_worker(),), daemon=True)
        outbox.open(app, (CONTROL, *QUEUES) if has_broker else queues)
        thread.start()
        threading.Thread(target=self._keep_reconciling, daemon=True).start()
        return thread

    def run_worker(self, worker: WorkController) -> None:
        """Return if the worker dies. A node then exits, so that its service manager restarts it."""
        worker.start()

    def reconcile(self) -> None:
        with self._lock:
            for step, failure_log in self._steps.items():
                with failure_log.noted():
                    step()

    def _keep_reconciling(self) -> None:
        # Not Celery beat: it sends through the broker, and `reconcile` must run when the broker is down.
        while not self.stop.is_set():
            reconcile()
            self.stop.wait(self._interval)

    def dispatch(self, message: TaskMessage) -> None:
        """Send a message. While the broker is away, also run its task here."""
        outbox.send(message)
        if self._is_broker_away:
            threading.Thread(target=_run_directly, args=(message,), daemon=True).start()

    def _on_message(self, **_: object) -> None:
        self._waiting_since, self._is_broker_away = None, False

    def _resend(self) -> None:
        messages, now = self.due_messages(), monotonic()
        since = self._waiting_since or now
        self._waiting_since = since if messages else None
        if messages and now - since > self._patience and not self._is_broker_away:
            self._is_broker_away = True
            logs.event("working_without_broker", logging.WARNING)
        for message in messages:
            self.dispatch(message)

    def _hourly(self) -> None:
        if monotonic() >= self._next_cleanup:
            self._next_cleanup = monotonic() + _CLEANUP_SECONDS
            self.clean_up()


@app.task(name="mutascope.reconcile")
def reconcile() -> None:
    """Do the periodic repairs: take back expired leases, and resend messages for work that is still due."""
    QueueConsumer.current.reconcile()


def _run_directly(message: TaskMessage) -> None:
    with logs.FailureLog("task").noted(), contextlib.suppress(Retry):
        app.tasks[message.task](*message.args)
