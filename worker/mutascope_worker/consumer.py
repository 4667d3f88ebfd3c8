"""The Celery worker, with its one task."""

import threading
from collections.abc import Callable, Sequence

from celery import Celery
from celery.worker import WorkController

from mutascope_server.jobs.bell import TASK


def make_consumer(
    app: Celery, name: str, queues: Sequence[str], slots: int, work: Callable[[], None]
) -> threading.Thread:
    """Threads, as a slot only waits for a process. Leases guard the work, so no ack comes late."""

    @app.task(name=TASK)
    def wake(*_: object, **__: object) -> None:
        work()

    app.set_default()
    app.amqp.queues.select(list(queues))
    controller = WorkController(
        app=app,
        hostname=f"mutascope@{name}",
        pool_cls="threads",
        concurrency=slots,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    return threading.Thread(target=controller.start, daemon=True)
