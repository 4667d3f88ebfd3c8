"""The API routes that implement the protocol of Stryker's dashboard."""

import re
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from sqlalchemy.orm import Session

from mutascope_server.auth.roles import Caller, Right
from mutascope_server.projects.tables import Project
from mutascope_server.runs import queries
from mutascope_server.runs.api import exported
from mutascope_server.runs.tables import Run
from mutascope_server.uploads.api import BODY, MAX_LABEL, Label, take_body
from mutascope_server.uploads.store import Upload
from mutascope_server.web.addresses import project_path, site_url
from mutascope_server.web.api import new_router
from mutascope_server.web.guards import LOADS_RUNS, Database, Who, require, unauthorized

router = new_router("Stryker's dashboard protocol", "/api/reports")


def _split(path: str, own_name: str | None) -> tuple[str, str]:
    """Split the path into the slug (a project's name, or HOST/OWNER/REPO) and the version."""
    parts = path.split("/")
    is_name = parts[0] == own_name and ("." not in parts[0] or len(parts) < 4)
    size = 1 if is_name or len(parts) < 3 else 3 if len(parts) > 3 else 2
    version = "/".join(parts[size:])
    if not version or len(version) > MAX_LABEL or not version.isprintable():
        raise HTTPException(
            400, "The path is /api/reports/HOST/OWNER/REPO/VERSION, or has a project's name as slug."
        )
    return "/".join(parts[:size]), version


def _by_slug(session: Session, caller: Caller, path: str, right: Right) -> tuple[Project, str]:
    """Return the project and the version. The project is the token's, unless the slug names another."""
    slug, version = _split(path, caller.token_of)
    ending = re.compile(rf"[/@]{re.escape(slug)}(\.git)?/?$", re.IGNORECASE)
    projects = sorted(queries.all_projects(session), key=lambda each: each.name != caller.token_of)
    named = [
        each
        for each in projects
        if each.name == slug.rpartition("/")[2] or ending.search((each.repo or "").replace(":", "/"))
    ]
    own = [each for each in projects if each.name == caller.token_of]
    return require(caller, next(iter(named + own), None), right, f"project {slug}"), version


def _stryker_destination(request: Request, caller: Who, slug_and_version: str) -> tuple[Project, str]:
    if not caller.token_of:
        raise unauthorized("An upload needs the project's token, as `X-Api-Key`.")
    with Session(request.app.state.engine) as session:
        return _by_slug(session, caller, slug_and_version, Right.UPLOAD)


def _pull_request(version: str) -> int | None:
    found = re.fullmatch("PR-([1-9][0-9]{0,8})", version)
    return int(found[1]) if found else None


@router.put("/{slug_and_version:path}", openapi_extra=BODY)
async def put_stryker_report(
    request: Request,
    destination: Annotated[tuple[Project, str], Depends(_stryker_destination)],
    module: Label = None,
) -> dict[str, str]:
    """`X-Api-Key` holds the token. The version is the branch, and a version's modules become one run."""
    project, version = destination
    upload = Upload(
        project.id,
        project.name,
        branch=version,
        pull_request=_pull_request(version),
        is_stryker=True,
        module=module,
    )
    run, _ = await take_body(request, upload)
    project_url = site_url(request) + project_path(project.name)
    return {"href": run.url} | ({"projectHref": project_url} if module else {})


@router.get("/{slug_and_version:path}", dependencies=LOADS_RUNS, response_model=dict[str, Any])
def get_stryker_report(request: Request, session: Database, caller: Who, slug_and_version: str) -> Response:
    """The version's newest report."""
    project, version = _by_slug(session, caller, slug_and_version, Right.READ)
    if run := session.scalar(queries.runs(project, Run.branch == version).limit(1)):
        return exported(request, session, run, "report")
    raise HTTPException(404, f"The project {project.name} has no report of the version {version}.")
