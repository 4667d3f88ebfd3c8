"""Uploads, in our own protocol and in that of Stryker's dashboard."""

import re
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from mutascope_server.access import csrf
from mutascope_server.access.guards import LOADS_RUNS, Database, Who, require, unauthorized
from mutascope_server.access.roles import Caller, Right
from mutascope_server.api import shapes
from mutascope_server.api.routing import new_router
from mutascope_server.api.runs import exported
from mutascope_server.intake.upload import Upload
from mutascope_server.site import site_url
from mutascope_server.store import queries
from mutascope_server.store.tables import Project, Run

router = new_router("Uploads")
stryker = new_router("Stryker's dashboard protocol", "/api/reports")

_MAX_LABEL = 250
_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"
_BODY = {
    "requestBody": {
        "required": True,
        "description": "A report in any known format, which may be gzipped. The Content-Type is not read",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}

Label = Annotated[str | None, Query(max_length=_MAX_LABEL, pattern=_PRINTABLE)]
#: A CI variable that is not set gives an empty value.
Number = Annotated[str, Query(pattern="^([1-9][0-9]{0,8})?$")]


def _destination(request: Request, caller: Who, name: str) -> Project:
    """Its session is closed before the body is read."""
    if not caller.token_of and not caller.user:
        raise unauthorized("An upload needs the project's token, as `Authorization: Bearer TOKEN`.")
    if caller.user and not csrf.is_form_token(request, request.headers.get(csrf.HEADER, "")):
        raise HTTPException(403, f"An upload needs the project's token, or a login and its {csrf.HEADER}.")
    with Session(request.app.state.engine) as session:
        return require(caller, queries.project(session, name), Right.UPLOAD, f"project {name}")


async def _stored(request: Request, upload: Upload) -> tuple[shapes.Run, bool]:
    receipt = await request.app.state.intake.receive(request, upload)

    def look_up() -> shapes.Run:
        with Session(request.app.state.engine) as session:
            if run := session.get(Run, receipt.run_id):
                return shapes.Run.of(run, site_url(request))
        raise HTTPException(409, "The run was deleted as soon as it was stored.")

    return await run_in_threadpool(look_up), receipt.is_repeat


@router.post(
    "/projects/{name}/runs",
    status_code=201,
    responses={200: {"model": shapes.Run, "description": "A repeat. Nothing has changed"}},
    openapi_extra=_BODY,
)
async def upload_report(
    request: Request,
    response: Response,
    project: Annotated[Project, Depends(_destination)],
    commit: Label = None,
    branch: Label = None,
    pull_request: Number = "",
    shard: Annotated[str, Query(pattern="^([1-9][0-9]{0,5}/[1-9][0-9]{0,5})?$", description="K/N")] = "",
    run: Number = "",
) -> shapes.Run:
    """Stores all of it or nothing. The shards of a commit become one run.

    Test results and coverage attach to `run`, or else to the newest run of `commit`.
    """
    number, run_id = (int(text) if text else None for text in (pull_request, run))
    stored, is_repeat = await _stored(request, Upload(project.id, commit, branch, number, shard, run=run_id))
    response.status_code = 200 if is_repeat else 201
    return stored


def _split(path: str, own_name: str | None) -> tuple[str, str]:
    """The slug is a project's name or HOST/OWNER/REPO, and the version may have slashes too."""
    parts = path.split("/")
    is_name = parts[0] == own_name and "." not in parts[0]
    size = 1 if is_name or len(parts) < 3 else 3 if len(parts) > 3 else 2
    version = "/".join(parts[size:])
    if not version or len(version) > _MAX_LABEL or not version.isprintable():
        raise HTTPException(
            400, "The path is /api/reports/HOST/OWNER/REPO/VERSION, or has a project's name as slug."
        )
    return "/".join(parts[:size]), version


def _by_slug(session: Session, caller: Caller, path: str, right: Right) -> tuple[Project, str]:
    """The token decides the project, unless the slug plainly names another."""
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


@stryker.put("/{slug_and_version:path}", openapi_extra=_BODY)
async def put_stryker_report(
    request: Request,
    destination: Annotated[tuple[Project, str], Depends(_stryker_destination)],
    module: Label = None,
) -> dict[str, str]:
    """`X-Api-Key` holds the token. The version is the branch, and a version's modules become one run."""
    project, version = destination
    upload = Upload(
        project.id, branch=version, pull_request=_pull_request(version), is_stryker=True, module=module
    )
    run, _ = await _stored(request, upload)
    project_url = f"{site_url(request)}/projects/{quote(project.name, safe='')}"
    return {"href": run.url} | ({"projectHref": project_url} if module else {})


@stryker.get("/{slug_and_version:path}", dependencies=LOADS_RUNS, response_model=dict[str, Any])
def get_stryker_report(session: Database, caller: Who, slug_and_version: str) -> Response:
    """The version's newest report."""
    project, version = _by_slug(session, caller, slug_and_version, Right.READ)
    if runs := queries.runs(session, project, 0, 1, Run.branch == version):
        return exported(session, runs[0], "report")
    raise HTTPException(404, f"The project {project.name} has no report of the version {version}.")
