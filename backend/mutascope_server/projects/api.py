"""The API routes for projects, their runs and their badges."""

from typing import Annotated, Self

from fastapi import Query, Request, Response

from mutascope.formats.exports import FORMATS
from mutascope.formats.exports.badge import badge
from mutascope_server.projects.store import shown_repo
from mutascope_server.projects.tables import Project
from mutascope_server.runs import choice, queries, scope
from mutascope_server.runs.schemas import RunSchema
from mutascope_server.runs.store.run_columns import estimate_of
from mutascope_server.runs.tables import Run
from mutascope_server.web.addresses import site_url
from mutascope_server.web.api import Paging, new_router
from mutascope_server.web.guards import Database, ReadableProject, ReadableProjects
from mutascope_server.web.schemas import ApiModel, PageSchema


class ProjectSchema(ApiModel):
    name: str
    public: bool
    repo: str | None
    default_branch: str | None

    @classmethod
    def of(cls, project: Project) -> Self:
        return cls.from_row(project, repo=shown_repo(project))


router = new_router("Projects")


@router.get("/projects")
def list_projects(projects: ReadableProjects, paging: Paging) -> PageSchema[ProjectSchema]:
    return paging.cut(projects, ProjectSchema.of)


@router.get("/projects/{name}")
def get_project(project: ReadableProject) -> ProjectSchema:
    return ProjectSchema.of(project)


@router.get("/projects/{name}/runs")
def list_runs(
    request: Request,
    session: Database,
    project: ReadableProject,
    paging: Paging,
    commit: Annotated[str | None, Query(description="Whole, or its start")] = None,
    branch: str | None = None,
    pull_request: Annotated[int | None, Query(gt=0, lt=2**31)] = None,
) -> PageSchema[RunSchema]:
    """Newest first."""
    conditions = [Run.commit.startswith(commit[:1000], autoescape=True)] if commit else []
    conditions += [Run.branch == branch] if branch else []
    conditions += [Run.pull_request == pull_request] if pull_request else []
    runs, total = paging.read(session, queries.runs(project, *conditions))
    return paging.page([RunSchema.of(run, site_url(request)) for run in runs], total)


@router.get(
    "/projects/{name}/badge.svg", response_class=Response, responses={200: {"content": {"image/svg+xml": {}}}}
)
def get_badge(session: Database, project: ReadableProject, branch: str | None = None) -> Response:
    """The score that the project's home page shows, for this branch or the default one."""
    run = choice.score_run(session, project, branch)
    # A badge has no room to say that a run is unfinished.
    is_shown = run and scope.has_project_score(run)
    image = badge(run.score, estimate_of(run), run.uncommitted) if run and is_shown else badge(None)
    return Response(image, media_type=FORMATS["badge"].media_type)
