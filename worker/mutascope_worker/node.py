"""A running node: its slots, its Celery task, and the heartbeat that renews its leases."""

import contextlib
import threading
from collections import deque
from time import monotonic, sleep

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope import __version__
from mutascope_server import logs
from mutascope_server.broker import RUN_NEXT_TASK, TaskMessage
from mutascope_server.celery_app import QueueConsumer, app
from mutascope_server.jobs import claims, nodes, priority
from mutascope_server.jobs.recovery import JobRecovery
from mutascope_server.jobs.tables import Node
from mutascope_server.jobs.transactions import changing, clock
from mutascope_server.projects.tables import Project
from mutascope_worker.node_config import NodeConfig
from mutascope_worker.remote import Remote
from mutascope_worker.task_runner import TaskRunner

#: How soon a node sees that a job was cancelled.
HEARTBEAT_SECONDS = 1.0
_SHUTDOWN_SECONDS = 25


@app.task(name=RUN_NEXT_TASK)
def run_next_task() -> None:
    """Have a free slot claim and run the most urgent task in the database, and go on until none is left."""
    RunningNode.current.run_tasks()


class RunningNode(QueueConsumer):
    def __init__(self, config: NodeConfig) -> None:
        recovery = JobRecovery(config.engine, config.lease)
        super().__init__([recovery.sweep], recovery.interval, patience=config.lease)
        self._config = config
        gpus = [gpu._asdict() for gpu in dict.fromkeys(gpu for slot in config.slots for gpu in slot.gpus)]
        self.row = Node(
            name=config.name, version=__version__, gpus=gpus, has_gpu=bool(gpus), has_stopped=False
        )
        self.row.slots, self.row.lanes = len(config.slots), config.lanes
        self._free = deque(config.slots)
        self._runners: set[TaskRunner] = set()

    def start(self) -> threading.Thread:
        """Register the node and start taking work. Return the thread of the Celery worker."""
        config = self._config
        with changing(config.engine) as session:
            nodes.register(session, self.row, config.lease)
        config.folder.mark_alive()
        threading.Thread(target=self._heartbeat, daemon=True).start()
        return self.consume(f"mutascope@{config.name}", self.row.queues, len(config.slots))

    def run_tasks(self) -> None:
        try:
            slot = self._free.popleft()
        except IndexError:
            return
        config = self._config
        with logs.FailureLog("claim").noted():
            while not self.stop.is_set():
                claim = claims.claim(config.engine, self.row, slot.gpu_name, config.lease)
                if claim is None:
                    break
                runner = TaskRunner(config, slot, claim)
                self._runners.add(runner)
                try:
                    runner.perform()
                finally:
                    self._runners.discard(runner)
        self._free.append(slot)

    def due_messages(self) -> list[TaskMessage]:
        if not self._free:
            return []
        with Session(self._config.engine) as session:
            waiting = priority.waiting_counts(session, self.row, clock(session))
        return [
            TaskMessage(RUN_NEXT_TASK, queue=queue)
            for queue, count in waiting.items()
            for _ in range(min(count, len(self._free)))
        ]

    def clean_up(self) -> None:
        with Session(self._config.engine) as session:
            found = session.execute(select(Project.id, Project.repo)).all()
        if not self._runners:
            self._config.folder.keep_only({Remote(repo).folder_name(id) for id, repo in found if repo})

    def _heartbeat(self) -> None:
        """Renew the leases, and stop any task whose lease is lost. This thread must do nothing slow."""
        config, failure_log, last = self._config, logs.FailureLog("heartbeat"), monotonic()
        while not self.stop.wait(min(HEARTBEAT_SECONDS, config.lease / 5)):
            runners = list(self._runners)
            if runners or monotonic() - last > min(10, config.lease / 5):
                with failure_log.noted():
                    with changing(config.engine) as session:
                        kept = claims.renew(session, self.row, [each.claim for each in runners], config.lease)
                    last = monotonic()
                    for runner in runners:
                        if runner.claim not in kept:
                            runner.stop.set()
                    config.folder.mark_alive()

    def close(self) -> None:
        """Hand the running tasks back, so that other nodes need not wait for the leases."""
        self.stop.set()
        deadline = monotonic() + _SHUTDOWN_SECONDS
        while len(self._free) < len(self._config.slots) and monotonic() < deadline:
            for runner in list(self._runners):
                runner.stop.set()
            sleep(0.05)
        with contextlib.suppress(Exception), changing(self._config.engine) as session:
            nodes.sign_off(session, self.row)
