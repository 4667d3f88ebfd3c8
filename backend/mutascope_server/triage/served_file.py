"""Writes the served folder's triage file after every request that changes its project's marks."""

from collections.abc import Iterator

from fastapi import Depends, Request
from sqlalchemy.orm import Session

from mutascope_server.runs import queries
from mutascope_server.runs.store.local_reports import LocalReports
from mutascope_server.triage import marks


def _edition(request: Request, local: LocalReports) -> int:
    with Session(request.app.state.engine) as session:
        project = queries.project(session, local.name)
        return marks.edition(session, project.id) if project else 0


def _write_afterwards(request: Request) -> Iterator[None]:
    local: LocalReports = request.app.state.local_reports
    local.refresh()
    before = _edition(request, local)
    yield
    if _edition(request, local) != before:
        local.save_marks()


#: Every route that changes marks depends on this.
CHANGES_MARKS = [Depends(_write_afterwards, scope="function")]
