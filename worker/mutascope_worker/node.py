"""A running node: its slots, and the threads that keep it in touch with the database and the broker."""

import contextlib
import logging
import threading
from collections import deque
from time import monotonic, sleep

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope import __version__
from mutascope_server import logs
from mutascope_server.celery_app import Bell
from mutascope_server.jobs import claims, nodes, priority
from mutascope_server.jobs.recovery import JobRecovery
from mutascope_server.jobs.tables import Node, Step
from mutascope_server.jobs.transactions import changing, clock
from mutascope_server.projects.tables import Project
from mutascope_worker.node_config import NodeConfig
from mutascope_worker.remote import Remote
from mutascope_worker.task_runner import TaskRunner

#: How soon a node sees that a job was cancelled, or that work is waiting unannounced.
BEAT_SECONDS = 1.0
_PARTING_SECONDS, _TIDY_SECONDS = 25, 3600


class RunningNode:
    def __init__(self, outfit: NodeConfig, bell: Bell) -> None:
        self.stop = threading.Event()
        self._outfit, self._bell = outfit, bell
        gpus = [gpu._asdict() for gpu in dict.fromkeys(gpu for slot in outfit.slots for gpu in slot.gpus)]
        self.row = Node(
            name=outfit.name, version=__version__, gpus=gpus, has_gpu=bool(gpus), has_stopped=False
        )
        self.row.slots, self.row.lanes = len(outfit.slots), outfit.lanes
        self._free = deque(outfit.slots)
        self._duties: set[TaskRunner] = set()
        #: A task has made others, which the free slots of all nodes should hear of.
        self._has_news = threading.Event()
        self._last_claim = monotonic()

    def start(self) -> None:
        outfit = self._outfit
        with changing(outfit.engine) as session:
            nodes.register(session, self.row, outfit.lease)
        outfit.folder.mark_alive()
        sweeper = JobRecovery(outfit.engine, outfit.lease)
        for loop in self._beat, self._look_out, self._tidy, lambda: sweeper.keep_sweeping(self.stop):
            threading.Thread(target=loop, daemon=True).start()

    def work(self) -> None:
        """The Celery task: one slot does whatever is waiting, until nothing is."""
        try:
            slot = self._free.popleft()
        except IndexError:
            return
        outfit = self._outfit
        try:
            with logs.FailureLog("claim").noted():
                while not self.stop.is_set() and (
                    claim := claims.claim(outfit.engine, self.row, slot.gpu_name, outfit.lease)
                ):
                    self._last_claim = monotonic()
                    self._duties.add(duty := TaskRunner(outfit, slot, claim))
                    try:
                        duty.perform()
                    finally:
                        self._duties.discard(duty)
                    if claim.step != Step.SHARD:
                        self._has_news.set()
        finally:
            self._free.append(slot)

    def _beat(self) -> None:
        outfit, trouble, last = self._outfit, logs.FailureLog("heartbeat"), monotonic()
        while not self.stop.wait(min(BEAT_SECONDS, outfit.lease / 5)):
            duties = list(self._duties)
            if duties or monotonic() - last > min(10, outfit.lease / 5):
                with trouble.noted():
                    with changing(outfit.engine) as session:
                        kept = claims.renew(session, self.row, [duty.claim for duty in duties], outfit.lease)
                    last = monotonic()
                    for duty in duties:
                        if duty.claim not in kept:
                            duty.stop.set()
                    outfit.folder.mark_alive()

    def _look_out(self) -> None:
        """Sends the messages that were never sent, or that the broker has lost."""
        trouble, hungry_since = logs.FailureLog("lookout"), None
        while not self.stop.is_set():
            has_news = self._has_news.wait(BEAT_SECONDS)
            self._has_news.clear()
            with trouble.noted():
                queues = self._unserved(has_news) if has_news or self._free else []
                hungry_since = (hungry_since or monotonic()) if queues and self._free else None
                if hungry_since and monotonic() - max(hungry_since, self._last_claim) > self._outfit.lease:
                    logs.event("working_without_broker", logging.WARNING)
                    for _ in list(self._free):
                        threading.Thread(target=self.work, daemon=True).start()
                    hungry_since = None
                self._bell.ring(queues)

    def _tidy(self) -> None:
        trouble, pause = logs.FailureLog("tidying"), 0
        while not self.stop.wait(pause):
            pause = _TIDY_SECONDS
            with trouble.noted(), Session(self._outfit.engine) as session:
                found = session.execute(select(Project.id, Project.repo)).all()
                if not self._duties:
                    self._outfit.folder.keep_only(
                        {Remote(repo).folder_name(id) for id, repo in found if repo}
                    )

    def _unserved(self, for_all_nodes: bool) -> list[str]:
        """A queue's name for each slot that should be woken."""
        with Session(self._outfit.engine) as session:
            now, queues = clock(session), []
            for queue, count in priority.waiting_counts(
                session, None if for_all_nodes else self.row, now
            ).items():
                slots = sum(node.slots for node in nodes.live(session, queue, now))
                queues += [queue] * min(count, slots if for_all_nodes else len(self._free))
            return queues

    def close(self) -> None:
        """Hands its tasks back, so that other nodes need not wait for the leases."""
        self.stop.set()
        deadline = monotonic() + _PARTING_SECONDS
        while len(self._free) < len(self._outfit.slots) and monotonic() < deadline:
            for duty in list(self._duties):
                duty.stop.set()
            sleep(0.05)
        with contextlib.suppress(Exception), changing(self._outfit.engine) as session:
            nodes.sign_off(session, self.row)
