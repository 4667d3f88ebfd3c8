"""The API route that receives a report."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from mutascope_server.auth.roles import Right
from mutascope_server.projects.tables import Project
from mutascope_server.runs.schemas import RunSchema
from mutascope_server.runs.tables import Run
from mutascope_server.uploads.store import Upload
from mutascope_server.web.addresses import site_url
from mutascope_server.web.api import new_router
from mutascope_server.web.guards import Who, require_project, require_proof

router = new_router("Uploads")

MAX_LABEL = 250
_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"
BODY = {
    "requestBody": {
        "required": True,
        "description": "A report in any known format, which may be gzipped. The Content-Type is not read",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}

Label = Annotated[str | None, Query(max_length=MAX_LABEL, pattern=_PRINTABLE)]
#: An empty value is allowed, since that is what an unset CI variable gives.
Number = Annotated[str, Query(pattern="^([1-9][0-9]{0,8})?$")]


def destination(request: Request, caller: Who, name: str) -> Project:
    """Check the caller's right to upload, in a session that closes before the body is read."""
    require_proof(request, caller, "An upload")
    with Session(request.app.state.engine) as session:
        return require_project(session, caller, name, Right.UPLOAD)


async def take_body(request: Request, upload: Upload) -> tuple[RunSchema, bool]:
    receipt = await request.app.state.upload_receiver.receive(request, upload)

    def look_up() -> RunSchema:
        with Session(request.app.state.engine) as session:
            if run := session.get(Run, receipt.run_id):
                return RunSchema.of(run, site_url(request))
        raise HTTPException(409, "The run was deleted as soon as it was stored.")

    return await run_in_threadpool(look_up), receipt.is_repeat


@router.post(
    "/projects/{name}/runs",
    status_code=201,
    responses={200: {"model": RunSchema, "description": "A repeat. Nothing has changed"}},
    openapi_extra=BODY,
)
async def upload_report(
    request: Request,
    response: Response,
    project: Annotated[Project, Depends(destination)],
    commit: Label = None,
    branch: Label = None,
    pull_request: Number = "",
    shard: Annotated[str, Query(pattern="^([1-9][0-9]{0,5}/[1-9][0-9]{0,5})?$", description="K/N")] = "",
    run: Number = "",
) -> RunSchema:
    """Stores all of it or nothing. The shards of a commit become one run.

    Test results and coverage attach to `run`, or else to the run with the mutants of `commit`.
    """
    number, run_id = (int(text) if text else None for text in (pull_request, run))
    site = site_url(request)
    upload = Upload(project.id, project.name, commit, branch, number, shard, run=run_id, site=site)
    stored, is_repeat = await take_body(request, upload)
    response.status_code = 200 if is_repeat else 201
    return stored
