"""A fix's patch as a download, for the pages and the API."""

import re

from fastapi import HTTPException, Response
from sqlalchemy.orm import Session

from mutascope_server.fixes import store
from mutascope_server.pulls import queries
from mutascope_server.pulls.tables import PullRequest
from mutascope_server.runs.tables import Run

#: The type names no charset, since the bytes go out as they came.
MEDIA_TYPE = "text/x-diff"


def of_run(session: Session, run: Run, path: str) -> Response:
    return _download(session, run.id, path, f"run-{run.id}")


def of_pull(session: Session, pull: PullRequest, path: str) -> Response:
    [(_, push)] = queries.statuses(session, [pull])
    if not (push and push.run_id):
        raise HTTPException(404, f"The head of pull request {pull.number} has no run, and so no patch.")
    return _download(session, push.run_id, path, f"pull-{pull.number}")


def _download(session: Session, run_id: int, path: str, name: str) -> Response:
    if not (content := store.patch(session, run_id, path)):
        raise HTTPException(404, f"Run {run_id} has no patch" + (f" for {path}." if path else "."))
    words = re.findall("[A-Za-z0-9_]+", path.removesuffix(".py")[-80:])
    disposition = f'attachment; filename="{"-".join(["fix", name, *words])}.patch"'
    return Response(content, headers={"Content-Type": MEDIA_TYPE, "Content-Disposition": disposition})
