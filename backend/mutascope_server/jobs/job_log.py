"""Writes and reads a job's log."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mutascope.text import printable
from mutascope_server.jobs.tables import Job, LogEntry, Task
from mutascope_server.jobs.transactions import clock


def write(session: Session, job: Job, task: Task | None, text: str) -> None:
    """Add an entry. The caller holds the job's lock, so entries become visible in the order of their ids."""
    entry = LogEntry(job_id=job.id, source=task.name if task else "", at=clock(session))
    entry.text = printable(text.rstrip("\n"))
    session.add(entry)


def after(session: Session, job: Job, id: int, limit: int) -> Sequence[LogEntry]:
    query = select(LogEntry).where(LogEntry.job_id == job.id, LogEntry.id > id).order_by(LogEntry.id)
    return session.scalars(query.limit(limit)).all()


def as_text(at: datetime, source: str, text: str) -> str:
    return "".join(f"{at:%Y-%m-%dT%H:%M:%SZ} {source or 'job'}: {line}\n" for line in text.split("\n"))


def last(session: Session, job: Job, limit: int) -> tuple[Sequence[LogEntry], bool]:
    """Return the newest entries, oldest first, and whether there are earlier ones."""
    query = select(LogEntry).filter_by(job_id=job.id).order_by(LogEntry.id.desc())
    total = session.scalar(select(func.count()).where(LogEntry.job_id == job.id)) or 0
    return session.scalars(query.limit(limit)).all()[::-1], total > limit
