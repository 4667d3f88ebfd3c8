"""The API routes for jobs and nodes."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Query, Request
from sqlalchemy.orm import Session

from mutascope_server.auth.roles import Right
from mutascope_server.jobs import job_log, nodes, queries, submit
from mutascope_server.jobs.schemas import JobSchema, LogEntrySchema, NewJobSchema, NodeSchema
from mutascope_server.jobs.tables import Job, State
from mutascope_server.web import guards
from mutascope_server.web.addresses import site_url
from mutascope_server.web.api import PROVEN, Paging, described, json_body, new_router
from mutascope_server.web.guards import Database, ReadableJob, ReadableProject, RunnableProject, Who
from mutascope_server.web.schemas import PageSchema

router = new_router("Jobs")

LOG_ENTRIES = 200
_BODY = described(NewJobSchema)


def _changed(request: Request, change: Callable[[Session], Job]) -> JobSchema:
    return JobSchema.of(submit.commit_change(request.app.state.engine, change), site_url(request))


@router.post("/projects/{name}/jobs", status_code=202, openapi_extra=_BODY, dependencies=PROVEN)
def start_job(
    request: Request,
    new_job: Annotated[NewJobSchema, json_body(NewJobSchema, '{"ref": "main"}')],
    caller: Who,
    project: RunnableProject,
) -> JobSchema:
    """Once this has answered the job is safe, even if the broker is down."""
    given = new_job.model_dump(exclude_unset=True)
    return _changed(request, lambda session: submit.ask(session, project, caller.name, **given))


@router.get("/projects/{name}/jobs")
def list_jobs(
    request: Request,
    session: Database,
    caller: Who,
    project: ReadableProject,
    paging: Paging,
    state: State | None = None,
) -> PageSchema[JobSchema]:
    """Newest first."""
    query = queries.jobs(Job.project_id == project.id, *([Job.state == state] if state else []))
    found, total = paging.read(session, query)
    site, with_log = site_url(request), Right.READ_LOGS in caller.rights(project)
    return paging.page([JobSchema.of(each, site, with_log) for each in queries.of(session, found)], total)


@router.get("/jobs/{job_id}")
def get_job(request: Request, session: Database, caller: Who, job: ReadableJob) -> JobSchema:
    with_log = Right.READ_LOGS in caller.rights(job.project)
    return JobSchema.of(queries.of(session, [job])[0], site_url(request), with_log)


@router.get("/jobs/{job_id}/log")
def get_log(
    session: Database, job: guards.JobWithLog, after: Annotated[int, Query(ge=0, lt=2**63)] = 0
) -> list[LogEntrySchema]:
    """Oldest first, up to 200 entries. It needs a role, also in a public project."""
    return list(map(LogEntrySchema.from_row, job_log.after(session, job, after, LOG_ENTRIES)))


@router.post("/jobs/{job_id}/cancel", dependencies=PROVEN)
def cancel_job(request: Request, caller: Who, job: guards.RunnableJob) -> JobSchema:
    """What was judged stays as a partial run."""
    return _changed(request, lambda session: submit.cancel(session, job.id, caller.name))


@router.post("/jobs/{job_id}/retry", status_code=202, dependencies=PROVEN)
def retry_job(request: Request, caller: Who, job: guards.RunnableJob) -> JobSchema:
    """Starts a new job on the same commit."""
    return _changed(request, lambda session: submit.retry(session, job.id, caller.name))


@router.get("/nodes")
def list_nodes(session: Database, _: guards.Insider, paging: Paging) -> PageSchema[NodeSchema]:
    """Live ones first, then those that have gone within a day."""
    return paging.cut(nodes.statuses(session), NodeSchema.of)
