"""Transactions that change jobs. They lock the job's row and use the database's clock."""

import contextlib
import sqlite3
from collections.abc import Iterator
from datetime import datetime

import psycopg
from sqlalchemy import Engine, exc, func, select, text
from sqlalchemy.orm import Session

from mutascope_server.db.base import now
from mutascope_server.db.database import is_postgres, writing
from mutascope_server.jobs.tables import Job

OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, psycopg.OperationalError)
#: The SQLSTATE prefixes of an outage: lost connections, deadlocks, too many clients and shutdowns.
_AWAY = ("08", "40", "53300", "57P")
#: The lock timeout for `reconcile`, which must never hang: only it can disconnect a frozen lock holder.
SHORT_WAIT = "3s"
_MARK = "mutascope job"
_END_ABANDONED = text("""
    SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
    WHERE application_name = :mark AND datname = current_database() AND usename = current_user
        AND wait_event IN ('ClientRead', 'ClientWrite')
        AND state_change < clock_timestamp() - make_interval(secs => :seconds)
""")


def is_outage(error: Exception) -> bool:
    """Whether the database was away or busy, so that the same statement may work later."""
    if not isinstance(error, OUTAGES):
        return False
    cause = getattr(error, "orig", None) or error
    if isinstance(cause, sqlite3.Error):
        return "locked" in str(cause)
    return str(getattr(cause, "sqlstate", None) or "08").startswith(_AWAY)


@contextlib.contextmanager
def changing(engine: Engine, lock_timeout: str = "0") -> Iterator[Session]:
    """Open a write transaction that `end_abandoned` can find. A `lock_timeout` of 0 means no limit."""
    with writing(engine) as session:
        if is_postgres(session):
            mark = func.set_config("application_name", _MARK, True)
            session.execute(select(mark, func.set_config("lock_timeout", lock_timeout, True)))
        yield session


def end_abandoned(engine: Engine, seconds: float) -> None:
    """Disconnect processes that froze or were cut off inside `changing`, to release their locks."""
    if engine.dialect.name == "postgresql":
        with engine.connect() as connection:
            connection.execute(_END_ABANDONED, {"mark": _MARK, "seconds": seconds})


def clock(session: Session) -> datetime:
    """Return the database's time, since the nodes' own clocks may disagree."""
    if not is_postgres(session):
        return now()
    moment: datetime = session.execute(select(func.timezone("UTC", func.clock_timestamp()))).scalar_one()
    return moment


def locked(session: Session, job_id: int) -> Job | None:
    """Lock the job. Writers do so before they touch its tasks or its run, so they cannot deadlock."""
    query = select(Job).filter_by(id=job_id).with_for_update(of=Job, key_share=True)
    return session.scalar(query.execution_options(populate_existing=True))
