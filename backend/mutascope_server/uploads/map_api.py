"""The API routes through which CI jobs share a project's test map. The server does not interpret it."""

import gzip
import io
import zlib
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import Engine

from mutascope.errors import BadInput, TooLarge
from mutascope.json_input import parse_json
from mutascope_server.db.database import Conflict, insert_into, lock, writing
from mutascope_server.jobs.steps import verdict_cache
from mutascope_server.projects.tables import Project, UploadedMap
from mutascope_server.uploads.api import destination
from mutascope_server.uploads.receiver import GZIP
from mutascope_server.web.api import new_router
from mutascope_server.web.guards import LOADS_RUNS, Database, MapTurn, ReadableProject
from mutascope_server.web.request_body import read_body
from mutascope_server.web.schemas import ApiModel

#: The limit on a map, both as it is sent and unpacked.
MAX_BYTES = 32 * 2**20
_PATH = "/projects/{name}/test-map"
_CONTENT = {"content": {"application/json": {"schema": {"type": "object"}}}}

router = new_router("Test map")


class StoredMapSchema(ApiModel):
    size: int = Field(description="In bytes, unpacked")


@router.get(_PATH, response_class=Response, responses={200: _CONTENT}, dependencies=LOADS_RUNS)
def get_test_map(session: Database, project: ReadableProject) -> Response:
    """The map that was uploaded last, or else the newest that a job made outside a pull request."""
    uploaded = session.get(UploadedMap, project.id)
    content = uploaded.content if uploaded else verdict_cache.newest_map(session, project.id)
    if content is None:
        raise HTTPException(404, f"The project {project.name} has no test map.")
    return Response(content, media_type="application/json")


@router.put(_PATH, openapi_extra={"requestBody": {"required": True, **_CONTENT}})
async def upload_test_map(
    request: Request, project: Annotated[Project, Depends(destination)], _: MapTurn
) -> StoredMapSchema:
    """Replaces the uploaded map with a JSON object, which may be gzipped. Jobs never use it."""
    body = await read_body(request, MAX_BYTES)
    return await run_in_threadpool(_store, request.app.state.engine, project, body)


def _store(engine: Engine, project: Project, body: bytes) -> StoredMapSchema:
    content = _unpacked(body) if body.startswith(GZIP) else body
    try:
        is_object = isinstance(parse_json(content.decode()), dict)
    except ValueError as error:
        raise BadInput(f"The test map is not JSON in UTF-8: {error}.") from None
    if not is_object:
        raise BadInput("The test map is not a JSON object.")
    with writing(engine) as session:
        lock(session, "sources", shared=True)  # This keeps the project from being removed meanwhile.
        current = session.get(Project, project.id)
        if current is None or current.name != project.name:
            raise Conflict("The project has been removed.")
        insert = insert_into(session, UploadedMap).values(project_id=project.id, content=content)
        newest = {"content": insert.excluded.content}
        session.execute(insert.on_conflict_do_update(index_elements=["project_id"], set_=newest))
    return StoredMapSchema(size=len(content))


def _unpacked(body: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(body)) as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"The test map is not readable gzip: {error}.") from None
    if len(content) > MAX_BYTES:
        raise TooLarge(f"The test map unpacks to more than the limit of {MAX_BYTES:,} bytes.")
    return content
