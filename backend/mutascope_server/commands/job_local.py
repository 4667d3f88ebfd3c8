"""`mutascope job` where the server runs."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Engine
from sqlalchemy.orm import Session

from mutascope.cli.client import PATIENCE
from mutascope.errors import BadInput
from mutascope_server import logs
from mutascope_server.api import job_shapes
from mutascope_server.jobs import asking, journal, overview
from mutascope_server.jobs.bell import Bell, broker_url
from mutascope_server.jobs.transactions import OUTAGES, is_outage
from mutascope_server.site import public_url
from mutascope_server.store import projects
from mutascope_server.store.job_tables import Job

Record = dict[str, Any]
T = TypeVar("T")
_WHO = "the command line"
_AT_ONCE = 100


class LocalDesk:
    def __init__(self, engine: Engine) -> None:
        logs.set_up()
        self._engine, self._bell, self._site = engine, Bell(broker_url()), public_url() or ""

    def start(self, project: str, wish: Record) -> Record:
        return self._changed(
            lambda session: asking.ask(session, projects.named(session, project), _WHO, **wish)
        )

    def act(self, id: int, action: str) -> Record:
        change = asking.cancel if action == "cancel" else asking.retry
        return self._changed(lambda session: change(session, id, _WHO))

    def job(self, id: int) -> Record:
        return self._read(lambda session: self._shape(overview.of(session, [_find(session, id)])[0]))

    def jobs(self, project: str) -> list[Record]:
        with Session(self._engine) as session:
            is_its = Job.project_id == projects.named(session, project).id
            return list(map(self._shape, overview.listed(session, 0, _AT_ONCE, is_its)))

    def log(self, id: int, after: int) -> list[Record]:
        entries = self._read(lambda session: journal.after(session, _find(session, id), after, _AT_ONCE))
        return [job_shapes.LogEntry.of(entry).model_dump(mode="json") for entry in entries]

    def _read(self, question: Callable[[Session], T]) -> T:
        """A job outlasts a restart of the database, and so does waiting for it."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                with Session(self._engine) as session:
                    return question(session)
            except OUTAGES as error:
                if not is_outage(error) or time.monotonic() > deadline:
                    raise
            time.sleep(1)

    def _changed(self, change: Callable[[Session], Job]) -> Record:
        seen = asking.carry_out(self._engine, change)
        self._bell.ring(seen.queues)
        return self._shape(seen)

    def _shape(self, seen: overview.Overview) -> Record:
        return job_shapes.Job.of(seen, self._site).model_dump(mode="json")


def _find(session: Session, id: int) -> Job:
    if job := session.get(Job, id):
        return job
    raise BadInput(f"There is no job {id}.")
