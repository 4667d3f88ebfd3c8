"""Projects, their runs and their badges."""

from typing import Annotated

from fastapi import Query, Request, Response

from mutascope.report.exports import FORMATS
from mutascope.report.exports.badge import badge
from mutascope_server.access.guards import Database, ReadableProject, ReadableProjects
from mutascope_server.api import shapes
from mutascope_server.api.paging import Paging
from mutascope_server.api.routing import new_router
from mutascope_server.site import site_url
from mutascope_server.store import queries
from mutascope_server.store.tables import Run

router = new_router("Projects")


@router.get("/projects")
def list_projects(projects: ReadableProjects, paging: Paging) -> shapes.Page[shapes.Project]:
    return paging.cut(projects, shapes.Project.of)


@router.get("/projects/{name}")
def get_project(project: ReadableProject) -> shapes.Project:
    return shapes.Project.of(project)


@router.get("/projects/{name}/runs")
def list_runs(
    request: Request,
    session: Database,
    project: ReadableProject,
    paging: Paging,
    commit: Annotated[str | None, Query(description="Whole, or its start")] = None,
    branch: str | None = None,
    pull_request: Annotated[int | None, Query(gt=0, lt=2**31)] = None,
) -> shapes.Page[shapes.Run]:
    """Newest first."""
    conditions = [Run.commit.startswith(commit[:1000], autoescape=True)] if commit else []
    conditions += [Run.branch == branch] if branch else []
    conditions += [Run.pull_request == pull_request] if pull_request else []
    runs = queries.runs(session, project, paging.offset, paging.limit, *conditions)
    total = queries.run_count(session, project, *conditions)
    return paging.page([shapes.Run.of(run, site_url(request)) for run in runs], total)


@router.get(
    "/projects/{name}/badge.svg", response_class=Response, responses={200: {"content": {"image/svg+xml": {}}}}
)
def get_badge(session: Database, project: ReadableProject, branch: str | None = None) -> Response:
    """The score of the newest whole run of the branch, or of the default branch."""
    run = queries.latest_whole_run(session, project, branch)
    return Response(badge(run.score if run else None), media_type=FORMATS["badge"].media_type)
