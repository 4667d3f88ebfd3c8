"""The page on which a user uploads a report by dropping its file."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from mutascope_server.uploads.api import Label
from mutascope_server.uploads.store import Upload
from mutascope_server.web.addresses import site_url
from mutascope_server.web.forms import FROM_OUR_PAGE
from mutascope_server.web.guards import UploadableProject
from mutascope_server.web.rendering import render

router = APIRouter(include_in_schema=False)


@router.get("/projects/{name}/upload")
def upload_form(request: Request, project: UploadableProject) -> HTMLResponse:
    return render(request, "uploads/upload.html", project=project)


@router.post("/projects/{name}/upload", dependencies=FROM_OUR_PAGE)
async def upload(
    request: Request,
    project: UploadableProject,
    commit: Label = None,
    branch: Label = None,
    near: Annotated[int | None, Query(gt=0, lt=2**31)] = None,
) -> dict[str, object]:
    """Store the dropped file. If it holds only test results or coverage, attach them to the run `near`."""
    commit, branch = commit and commit.strip(), branch and branch.strip()
    asked = Upload(project.id, project.name, commit, branch, site=site_url(request), near=near)
    receipt = await request.app.state.upload_receiver.receive(request, asked)
    return {"run": receipt.run_id, "url": f"/runs/{receipt.run_id}", "repeat": receipt.is_repeat}
