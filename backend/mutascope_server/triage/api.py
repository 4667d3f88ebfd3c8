"""The API routes for triage: import and export of marks, and marking a run's survivors."""

from typing import Annotated, Literal, Self

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ConfigDict, Field

from mutascope.errors import BadInput
from mutascope.report.model import SURVIVORS
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import MarkMatch
from mutascope.text import storable
from mutascope_server.db.database import among
from mutascope_server.runs import queries
from mutascope_server.runs.tables import MutantRow
from mutascope_server.triage import decisions, marks
from mutascope_server.triage.served_file import CHANGES_MARKS
from mutascope_server.triage.tables import TriageAction
from mutascope_server.web.api import PROVEN, Paging, described, json_body, new_router
from mutascope_server.web.guards import (
    Database,
    ReadableProject,
    ReadableRun,
    RowId,
    TriageableProject,
    TriageableRun,
    Who,
)
from mutascope_server.web.request_body import read_body
from mutascope_server.web.schemas import ApiModel, PageSchema

router = new_router("Triage")
_CHANGE = [*PROVEN, *CHANGES_MARKS]

_FILE = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


class DecisionSchema(ApiModel):
    model_config = ConfigDict(extra="forbid")

    mutants: list[str] = Field(min_length=1, description="Ids of the run's survivors")
    state: Literal["equivalent", "accepted", "to-fix", "none"]
    note: str | None = Field(None, description="Without it, each survivor keeps the note that it has")


class ChangedSchema(ApiModel):
    action: int | None = Field(description="For an undo. Null if everything was so already")
    count: int

    @classmethod
    def of(cls, made: TriageAction | None) -> Self:
        return cls(action=made.id if made else None, count=made.count if made else 0)


class TriagedMutantSchema(ApiModel):
    id: str
    path: str
    state: str = Field(description="`equivalent`, `accepted` or `to-fix`")
    lapsed: bool = Field(description="Its function has changed since, so the mark does not count")
    note: str
    by: str
    at: str

    @classmethod
    def of(cls, path: str, id: str, match: MarkMatch) -> Self:
        return cls.from_row(match.mark, id=id, path=path, lapsed=match.is_lapsed)


class RunTriageSchema(PageSchema[TriagedMutantSchema]):
    adjusted_score: float | None = Field(description="Without the equivalent and the accepted survivors")


@router.get("/projects/{name}/triage", response_model=dict[str, object])
def export_triage(session: Database, project: ReadableProject) -> Response:
    """In the form of `mutascope-triage.json`, which `mutascope run` reads."""
    headers = {"Content-Disposition": f'attachment; filename="{triage_file.NAME}"'}
    return Response(triage_file.dump(marks.current(session, project.id)), 200, headers, "application/json")


@router.post("/projects/{name}/triage", dependencies=_CHANGE, openapi_extra=_FILE)
async def import_triage(request: Request, caller: Who, project: TriageableProject) -> ChangedSchema:
    """Imports such a file. Where the project has a later decision on a survivor, that one stays."""
    data = await read_body(request, triage_file.MAX_BYTES)
    return ChangedSchema.of(
        await run_in_threadpool(decisions.import_file, request.app.state.engine, project, data, caller.name)
    )


@router.post("/projects/{name}/triage/{action_id}/undo", dependencies=_CHANGE)
def undo_triage(request: Request, caller: Who, project: TriageableProject, action_id: RowId) -> ChangedSchema:
    return ChangedSchema.of(decisions.undo(request.app.state.engine, project, action_id, caller.name))


@router.get("/runs/{run_id}/triage")
def list_triaged(request: Request, session: Database, run: ReadableRun, paging: Paging) -> RunTriageSchema:
    triaged = request.app.state.run_marks.of(session, run)
    found = sorted((path, id, each) for path, own in triaged.by_path.items() for id, each in own.items())
    page = paging.cut(found, lambda row: TriagedMutantSchema.of(*row))
    return RunTriageSchema(**dict(page), adjusted_score=triaged.score(run))


@router.post("/runs/{run_id}/triage", dependencies=_CHANGE, openapi_extra=described(DecisionSchema))
def triage_survivors(
    request: Request,
    asked: Annotated[
        DecisionSchema, json_body(DecisionSchema, '{"mutants": ["1a2b3c"], "state": "accepted"}')
    ],
    session: Database,
    caller: Who,
    run: TriageableRun,
) -> ChangedSchema:
    """All of them or none."""
    ids = list(map(storable, asked.mutants))
    known = queries.with_ids(session, run, queries.files(session, run), ids)
    if wrong := [id for id in ids if id not in known or known[id].status not in SURVIVORS]:
        raise BadInput(f"Run {run.id} has no survivor {wrong[0][:100]!r}.")
    triaged, which = request.app.state.run_marks.of(session, run), among(session, MutantRow.id, ids)
    chosen = decisions.decided(session, run, triaged, asked.state, asked.note, caller.name, which)
    engine = request.app.state.engine
    return ChangedSchema.of(decisions.record(engine, run.project, asked.state, caller.name, chosen, run))
