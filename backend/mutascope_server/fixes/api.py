"""The API routes for a run's fix, and for its patch by file, run or pull request."""

import re
from typing import Annotated, Any

from fastapi import HTTPException, Query, Request, Response
from pydantic import Field
from sqlalchemy.orm import Session

from mutascope.report.sections import remedies
from mutascope_server.fixes import store
from mutascope_server.pulls import pushes
from mutascope_server.web.addresses import site_url
from mutascope_server.web.api import PREFIX, new_router
from mutascope_server.web.guards import Database, ReadablePull, ReadableRun
from mutascope_server.web.schemas import ApiModel

router = new_router("Fixes")

#: The type names no charset, since the bytes go out as they came.
MEDIA_TYPE = "text/x-diff"
_DOWNLOAD: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {MEDIA_TYPE: {}}}}}
MutatedFile = Annotated[str, Query(description="Only the part that kills this mutated file's survivors")]


class RemedySchema(ApiModel):
    kind: str = Field(examples=[*remedies.KINDS])
    test: str
    code: str = Field(description="The new test, or the edited lines")
    mutants: list[str] = Field(description="The ids of the survivors that it kills")


class FixSchema(ApiModel):
    url: str = Field(description="Its page")
    patch_url: str | None = Field(description="Null without remedies")
    paths: list[str] = Field(description="The mutated files that have a patch of their own")
    killed: int = Field(description="How many survivors the remedies kill")
    remedies: list[RemedySchema]
    candidates: list[str] = Field(
        description="The ids of survivors for which no input was found. Newer fixes list them in `left`"
    )
    left: dict[str, str] = Field(description="Id to reason, for the other survivors without a remedy")
    skipped: dict[str, str] = Field(description="Function to reason, for calls that were not replayed")
    notes: list[str]
    test_seconds: float = Field(description="What the new tests take")
    seconds: float


@router.get("/runs/{run_id}/fix")
def get_fix(request: Request, session: Database, run: ReadableRun) -> FixSchema:
    if not (row := store.of(session, run.id)):
        raise HTTPException(404, f"Run {run.id} has no fix.")
    fix, site = remedies.Fix.of(row.body), site_url(request)
    return FixSchema.from_row(
        fix,
        url=f"{site}/runs/{run.id}/fix",
        patch_url=f"{site}{PREFIX}/runs/{run.id}/fix.patch" if row.has_patch else None,
        paths=store.patched_paths(session, row),
        killed=row.killed,
        remedies=list(map(RemedySchema.from_row, fix.remedies)),
    )


@router.get("/runs/{run_id}/fix.patch", **_DOWNLOAD)
def patch_of_run(session: Database, run: ReadableRun, path: MutatedFile = "") -> Response:
    """For `git apply`."""
    return _download(session, run.id, path, f"run-{run.id}")


@router.get("/projects/{name}/pulls/{number}/fix.patch", **_DOWNLOAD)
def patch_of_pull(session: Database, pull: ReadablePull, path: MutatedFile = "") -> Response:
    """That of the run of its head."""
    push = pushes.current(session, pull)
    if not (push and push.run_id):
        raise HTTPException(404, f"The head of pull request {pull.number} has no run, and so no patch.")
    return _download(session, push.run_id, path, f"pull-{pull.number}")


def _download(session: Session, run_id: int, path: str, name: str) -> Response:
    if not (content := store.patch(session, run_id, path)):
        raise HTTPException(404, f"Run {run_id} has no patch" + (f" for {path}." if path else "."))
    words = re.findall("[A-Za-z0-9_]+", path.removesuffix(".py")[-80:])
    disposition = f'attachment; filename="{"-".join(["fix", name, *words])}.patch"'
    return Response(content, headers={"Content-Type": MEDIA_TYPE, "Content-Disposition": disposition})
