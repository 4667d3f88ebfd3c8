"""Names the Celery tasks, and sends their messages after the transaction that made the work has committed.

A message holds a task's name and at most the id of a row, and the task reads the rest from the database.
So a repeated message does no harm, and whoever can write to the broker cannot choose what runs. A lost
message is sent again by `celery_app.reconcile`.
"""

import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from sqlalchemy import event
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope_server import logs

if TYPE_CHECKING:
    from celery import Celery

VARIABLE = "MUTASCOPE_BROKER_URL"
SOCKET_SECONDS = 5
_SCHEMES = ("redis", "rediss", "redis+socket")

#: Nodes run this task, from the queues `cpu` and `gpu`.
RUN_NEXT_TASK = "mutascope.run_next_task"
#: Only servers consume this queue, since its tasks use the forges' credentials.
CONTROL = "control"
PROCESS_DELIVERY = "mutascope.process_delivery"
BUILD_REVIEW = "mutascope.build_review"
REFRESH_REVIEW = "mutascope.refresh_review"
PUBLISH_REVIEW = "mutascope.publish_review"


class TaskMessage(NamedTuple):
    task: str
    args: tuple[int, ...] = ()
    queue: str = CONTROL


class Outbox:
    """Publishes from a thread of its own, so that no request waits for a broker that hangs."""

    def __init__(self) -> None:
        self._app: Celery | None = None
        self._queues: Collection[str] = ()
        self._thread, self._failure_log = ThreadPoolExecutor(1), logs.FailureLog("broker")

    def open(self, app: "Celery", queues: Collection[str]) -> None:
        """Start sending to these queues. Messages for any other queue are dropped."""
        self._app, self._queues = app, queues

    def send(self, message: TaskMessage) -> None:
        if self._app and message.queue in self._queues:
            self._thread.submit(self._publish, self._app, message, monotonic() + SOCKET_SECONDS)

    def _publish(self, app: "Celery", message: TaskMessage, deadline: float) -> None:
        if monotonic() < deadline:  # Otherwise messages would pile up while the broker hangs.
            with self._failure_log.noted(), app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                app.send_task(message.task, message.args, queue=message.queue, connection=connection)


outbox = Outbox()


def send_after_commit(session: Session, task: str, *args: int, queue: str = CONTROL, copies: int = 1) -> None:
    """Send a message if and when the session commits. Asking twice for the same one does not double it."""
    session.info.setdefault("messages", {})[TaskMessage(task, args, queue)] = copies


@event.listens_for(Session, "after_commit")
def _send_messages(session: Session) -> None:
    for message, copies in session.info.pop("messages", {}).items():
        for _ in range(copies):
            outbox.send(message)


def broker_url() -> str | None:
    url = os.environ.get(VARIABLE, "").strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in _SCHEMES and parts.port != 0
    except ValueError:
        is_valid = False
    if url and not is_valid:  # The message leaves out the URL, which may hold a password.
        raise BadInput(f"{VARIABLE} is not a Redis URL, such as redis://:PASSWORD@localhost:6379/0.")
    return _with_verification(url) if url.lower().startswith("rediss:") else url or None


def _with_verification(url: str) -> str:
    """Celery checks no certificate unless the URL asks for it, and treats a misspelt value as `none`."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    mode = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if mode not in ("required", "optional", "none"):
        raise BadInput(f"In {VARIABLE}, ssl_cert_reqs is required, optional or none.")
    options = {"ssl_check_hostname": "false" if mode == "none" else "true", **options, "ssl_cert_reqs": mode}
    return parts._replace(query=urlencode(options)).geturl()
