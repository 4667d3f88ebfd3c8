"""The Celery message that wakes a free slot.

It says nothing but that a queue has work. The slot asks the database which, so a message that is lost
or comes twice does no harm, and whoever can write to the broker cannot choose what runs.
"""

import functools
import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode, urlsplit

from mutascope.errors import BadInput
from mutascope_server import logs

if TYPE_CHECKING:
    from celery import Celery

VARIABLE = "MUTASCOPE_BROKER_URL"
TASK = "mutascope.work"
#: Within one process, for a worker that has no broker.
IN_MEMORY = "memory://"
_SCHEMES = ("redis", "rediss", "redis+socket")
_SOCKET_SECONDS = 5


def broker_url() -> str | None:
    url = os.environ.get(VARIABLE, "").strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in _SCHEMES and parts.port != 0
    except ValueError:
        is_valid = False
    if url and not is_valid:  # not shown, as it may hold a password
        raise BadInput(f"{VARIABLE} is not a Redis URL, such as redis://:PASSWORD@localhost:6379/0.")
    return _verifying(url) if url.lower().startswith("rediss:") else url or None


def _verifying(url: str) -> str:
    """Celery checks no certificate unless the URL asks for it, and treats a misspelt value as `none`."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    mode = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if mode not in ("required", "optional", "none"):
        raise BadInput(f"In {VARIABLE}, ssl_cert_reqs is required, optional or none.")
    options = {"ssl_check_hostname": "false" if mode == "none" else "true", **options, "ssl_cert_reqs": mode}
    return parts._replace(query=urlencode(options)).geturl()


class Bell:
    def __init__(self, url: str | None) -> None:
        self._url, self._lock, self._trouble = url, threading.Lock(), logs.FailureLog("broker")

    @property
    def has_broker(self) -> bool:
        return self._url is not None

    @functools.cached_property
    def app(self) -> "Celery":
        from celery import Celery  # late, since a server without a broker needs none

        for name in (
            "CELERY_BROKER_URL",
            "CELERY_BROKER_READ_URL",
            "CELERY_BROKER_WRITE_URL",
            "CELERY_RESULT_BACKEND",
        ):
            os.environ.pop(name, None)  # another application's, which would override ours
        app = Celery("mutascope", broker=self._url, set_as_current=False)
        patience = {"socket_timeout": _SOCKET_SECONDS, "socket_connect_timeout": _SOCKET_SECONDS}
        app.conf.update(
            accept_content=["json"],
            task_serializer="json",
            task_ignore_result=True,
            task_publish_retry=False,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_transport_options={"polling_interval": 0.1} if self._url == IN_MEMORY else patience,
            # A busy node must leave the messages to the free ones.
            worker_prefetch_multiplier=1,
            worker_disable_prefetch=self._url != IN_MEMORY,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_cancel_long_running_tasks_on_connection_loss=False,
        )
        return app

    def ring(self, queues: Sequence[str]) -> None:
        """After the commit. If this fails or is skipped, each free node rings again by itself."""
        if self._url and queues and self._lock.acquire(timeout=1):
            try:
                with self._trouble.noted(), self.app.connection_for_write() as connection:
                    connection.ensure_connection(max_retries=0)
                    for queue in queues:
                        self.app.send_task(TASK, queue=queue, connection=connection)
            finally:
                self._lock.release()
