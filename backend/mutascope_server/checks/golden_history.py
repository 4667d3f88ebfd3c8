"""Stores each golden case's result per run, so that a case's history need not load whole runs."""

import math
from typing import NamedTuple

from sqlalchemy import case, delete, insert, select
from sqlalchemy.orm import Session

from mutascope.report.sections.golden import Key
from mutascope.text import digest_of
from mutascope_server.runs.scope import IS_COMMITTED, IS_OF_BRANCH, NEWEST_FIRST
from mutascope_server.runs.tables import GoldenPoint, Run

RUNS = 40
_LARGEST = 1e300


class DriftPoint(NamedTuple):
    run: int
    commit: str | None
    #: The case's index in that run's list.
    number: int
    device: str
    status: str
    used: float | None


def _name(key: Key) -> str:
    """Return a name for the case that is the same on every device."""
    return digest_of(*key[:2])[:24]


def store_points(session: Session, run: Run) -> None:
    session.execute(delete(GoldenPoint).filter_by(run_id=run.id))
    rows = [
        {"run_id": run.id, "number": number, "name": _name(case.key), "device": case.key[2][:100]}
        | {"status": case.status, "used": case.used and min(case.used, _LARGEST)}
        for number, case in enumerate(run.golden)
    ]
    if rows:
        session.connection().execute(insert(GoldenPoint), rows)


def history(session: Session, run: Run, key: Key) -> list[DriftPoint]:
    """Return the case's results up to this run, oldest first. Other pull requests and edits are left out."""
    point, is_case = GoldenPoint, GoldenPoint.name == _name(key)
    is_related = IS_OF_BRANCH | (Run.pull_request == (run.pull_request or 0))
    is_related &= IS_COMMITTED | (Run.id == run.id)
    has_case = select(point.run_id).where(point.run_id == Run.id, is_case).exists()
    is_earlier = Run.project_id == run.project_id, Run.started <= run.started
    recent = select(Run.id).where(*is_earlier, is_related, has_case)
    ids = session.scalars(recent.order_by(*NEWEST_FIRST).limit(RUNS)).all()
    columns = Run.id, case((IS_COMMITTED, Run.commit)), point.number, point.device, point.status, point.used
    query = select(*columns).join_from(point, Run)
    found = session.execute(query.where(Run.id.in_(ids), is_case).order_by(Run.started, Run.id, point.number))
    return [DriftPoint(*row[:-1], math.inf if row.used == _LARGEST else row.used) for row in found]
