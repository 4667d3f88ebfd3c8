"""Jobs and nodes."""

from collections.abc import Callable
from typing import Annotated

from fastapi import BackgroundTasks, Query, Request
from sqlalchemy.orm import Session

from mutascope_server.access.guards import (
    Database,
    Insider,
    JobWithLog,
    ReadableJob,
    ReadableProject,
    RunnableJob,
    RunnableProject,
    Who,
)
from mutascope_server.access.roles import Right
from mutascope_server.api import job_shapes
from mutascope_server.api.changes import PROVEN, described, json_body
from mutascope_server.api.paging import Paging
from mutascope_server.api.routing import new_router
from mutascope_server.api.shapes import Page
from mutascope_server.jobs import asking, journal, nodes, overview
from mutascope_server.site import site_url
from mutascope_server.store.job_tables import Job, State

router = new_router("Jobs")

LOG_ENTRIES = 200
_BODY = described(job_shapes.NewJob)


def _changed(request: Request, later: BackgroundTasks, change: Callable[[Session], Job]) -> job_shapes.Job:
    seen = asking.carry_out(request.app.state.engine, change)
    later.add_task(request.app.state.bell.ring, seen.queues)
    return job_shapes.Job.of(seen, site_url(request))


@router.post("/projects/{name}/jobs", status_code=202, openapi_extra=_BODY, dependencies=PROVEN)
def start_job(
    request: Request,
    wish: Annotated[job_shapes.NewJob, json_body(job_shapes.NewJob, '{"ref": "main"}')],
    caller: Who,
    project: RunnableProject,
    later: BackgroundTasks,
) -> job_shapes.Job:
    """Once this has answered the job is safe, even if the broker is down."""
    given = wish.model_dump(exclude_unset=True)
    return _changed(request, later, lambda session: asking.ask(session, project, caller.name, **given))


@router.get("/projects/{name}/jobs")
def list_jobs(
    request: Request,
    session: Database,
    caller: Who,
    project: ReadableProject,
    paging: Paging,
    state: State | None = None,
) -> Page[job_shapes.Job]:
    """Newest first."""
    conditions = [Job.project_id == project.id, *([Job.state == state] if state else [])]
    found = overview.listed(session, paging.offset, paging.limit, *conditions)
    with_log = Right.READ_LOGS in caller.rights(project)
    items = [job_shapes.Job.of(each, site_url(request), with_log) for each in found]
    return paging.page(items, overview.count(session, *conditions))


@router.get("/jobs/{job_id}")
def get_job(request: Request, session: Database, caller: Who, job: ReadableJob) -> job_shapes.Job:
    with_log = Right.READ_LOGS in caller.rights(job.project)
    return job_shapes.Job.of(overview.of(session, [job])[0], site_url(request), with_log)


@router.get("/jobs/{job_id}/log")
def get_log(
    session: Database, job: JobWithLog, after: Annotated[int, Query(ge=0, lt=2**63)] = 0
) -> list[job_shapes.LogEntry]:
    """Oldest first, up to 200 entries. It needs a role, also in a public project."""
    return list(map(job_shapes.LogEntry.of, journal.after(session, job, after, LOG_ENTRIES)))


@router.post("/jobs/{job_id}/cancel", dependencies=PROVEN)
def cancel_job(request: Request, caller: Who, job: RunnableJob, later: BackgroundTasks) -> job_shapes.Job:
    """What was judged stays as a partial run."""
    return _changed(request, later, lambda session: asking.cancel(session, job.id, caller.name))


@router.post("/jobs/{job_id}/retry", status_code=202, dependencies=PROVEN)
def retry_job(request: Request, caller: Who, job: RunnableJob, later: BackgroundTasks) -> job_shapes.Job:
    """Starts a new job on the same commit."""
    return _changed(request, later, lambda session: asking.retry(session, job.id, caller.name))


@router.get("/nodes")
def list_nodes(session: Database, _: Insider, paging: Paging) -> Page[job_shapes.Node]:
    """Live ones first, then those that have gone within a day."""
    return paging.cut(nodes.standings(session), job_shapes.Node.of)
