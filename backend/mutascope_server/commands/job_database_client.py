"""The client for `mutascope job` that works directly on the database."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Engine
from sqlalchemy.orm import Session

from mutascope.cli.client.connection import PATIENCE
from mutascope.errors import BadInput
from mutascope_server import logs
from mutascope_server.broker import broker_url, outbox
from mutascope_server.jobs import job_log, queries, submit
from mutascope_server.jobs.schemas import JobSchema, LogEntrySchema
from mutascope_server.jobs.tables import QUEUES, Job
from mutascope_server.jobs.transactions import OUTAGES, is_outage
from mutascope_server.projects import store as project_store
from mutascope_server.web.addresses import public_url

Record = dict[str, Any]
T = TypeVar("T")
_WHO = "the command line"
_AT_ONCE = 100


class DatabaseJobClient:
    def __init__(self, engine: Engine) -> None:
        logs.set_up()
        self._engine, self._has_broker, self._site = engine, bool(broker_url()), public_url() or ""

    def start(self, project: str, options: Record) -> Record:
        return self._changed(
            lambda session: submit.ask(session, project_store.named(session, project), _WHO, **options)
        )

    def act(self, id: int, action: str) -> Record:
        change = submit.cancel if action == "cancel" else submit.retry
        return self._changed(lambda session: change(session, id, _WHO))

    def job(self, id: int) -> Record:
        return self._read(lambda session: self._shape(queries.of(session, [_find(session, id)])[0]))

    def jobs(self, project: str) -> list[Record]:
        with Session(self._engine) as session:
            query = queries.jobs(Job.project_id == project_store.named(session, project).id)
            return list(map(self._shape, queries.of(session, session.scalars(query.limit(_AT_ONCE)).all())))

    def log(self, id: int, after: int) -> list[Record]:
        entries = self._read(lambda session: job_log.after(session, _find(session, id), after, _AT_ONCE))
        return [LogEntrySchema.from_row(entry).model_dump(mode="json") for entry in entries]

    def _read(self, question: Callable[[Session], T]) -> T:
        """Retry while the database restarts, since the job that is being followed survives that."""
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
        if self._has_broker:
            from mutascope_server.celery_app import app  # Celery is slow to import.

            outbox.open(app, QUEUES)
        return self._shape(submit.commit_change(self._engine, change))

    def _shape(self, seen: queries.JobOverview) -> Record:
        return JobSchema.of(seen, self._site).model_dump(mode="json")


def _find(session: Session, id: int) -> Job:
    if job := session.get(Job, id):
        return job
    raise BadInput(f"There is no job {id}.")
