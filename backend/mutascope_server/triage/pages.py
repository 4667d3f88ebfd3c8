"""The triage page, with a project's marks and their history, and the forms that change them."""

from collections import Counter
from typing import Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse

from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import STATES
from mutascope_server.db.database import among
from mutascope_server.projects.tables import Project
from mutascope_server.runs import queries
from mutascope_server.runs.pages.filters import MutantFilter
from mutascope_server.runs.pages.mutant_cards import just_done
from mutascope_server.runs.tables import MutantRow
from mutascope_server.triage import decisions, marks
from mutascope_server.triage.tables import TriageAction
from mutascope_server.web.addresses import project_path
from mutascope_server.web.forms import FROM_OUR_PAGE, Form, own_page
from mutascope_server.web.guards import (
    Database,
    ReadableProject,
    RowId,
    TriageableProject,
    TriageableRun,
    Who,
    require_known,
)
from mutascope_server.web.paging import nearest_page
from mutascope_server.web.rendering import render
from mutascope_server.web.request_body import read_body

PER_PAGE = 100
#: A mark is lapsed if its function has changed in the newest run, and idle if it matches no survivor there.
LAPSED, IDLE = "lapsed", "idle"

router = APIRouter(include_in_schema=False)


@router.get("/projects/{name}/triage")
def listed(
    request: Request,
    session: Database,
    caller: Who,
    project: ReadableProject,
    view: Literal["marks", "record"] = "marks",
    show: str = "all",
    page: int = 1,
) -> HTMLResponse:
    filters = "all", *STATES, LAPSED, IDLE
    require_known("filter", show, filters)
    latest = queries.latest_whole_run(session, project) or session.scalar(queries.runs(project).limit(1))
    standings = request.app.state.run_marks.of(session, latest).by_id if latest else {}
    places = {each.mark[:2]: (id, each.state) for id, each in standings.items()}
    all_marks = request.app.state.run_marks.marks(session, project.id)
    held = [(mark, *places.get(mark[:2], ("", IDLE))) for mark in all_marks]
    counts = Counter(state for *_, state in held)
    chosen = [each for each in reversed(held) if show in ("all", each[2])]
    actions = marks.action_count(session, project.id)
    shown = nearest_page(page, PER_PAGE, len(chosen) if view == "marks" else actions)
    return render(
        request,
        "triage/triage.html",
        project=project,
        latest=latest,
        view=view,
        show=show,
        counts={"all": len(held)} | {name: counts[name] for name in filters[1:]},
        marks=chosen[shown.offset : shown.offset + shown.size],
        actions=marks.actions(session, project.id, shown.offset, shown.size) if view == "record" else [],
        action_count=actions,
        page=shown,
        just_done=just_done(request, session, project.id),
        is_saved="saved" in request.query_params,
        may_save=caller.has_all_rights and _is_served(request, project),
    )


def _is_served(request: Request, project: Project) -> bool:
    return bool(project.name == request.app.state.local_reports.name)


def _back(target: str, fallback: str, action: TriageAction | None) -> str:
    path, _, spot = own_page(target, fallback).partition("#")
    told = f"{'&' if '?' in path else '?'}triaged={action.id}" if action else ""
    return path + told + (f"#{spot}" if spot else "")


@router.post("/runs/{run_id}/triage")
def decide(request: Request, form: Form, session: Database, caller: Who, run: TriageableRun) -> Response:
    """Mark the ticked survivors, or with `all` every survivor that the filters `query` and `file` select."""
    triaged, state = request.app.state.run_marks.of(session, run), form.get("state", "")
    if "all" in form:
        selection = MutantFilter.of(dict(parse_qsl(form.get("query", "").replace("%00", ""))))
        files = [file for file in queries.files(session, run) if form.get("file", "") in ("", file.path)]
        which = selection.find(session, files, triaged).where(session)
    else:
        which = [among(session, MutantRow.id, [name[2:] for name in form if name.startswith("m:")])]
    chosen = decisions.decided(session, run, triaged, state, form.get("note", ""), caller.name, *which)
    made = decisions.record(request.app.state.engine, run.project, state, caller.name, chosen, run)
    return RedirectResponse(_back(form.get("back", ""), f"/runs/{run.id}/mutants", made), 303)


@router.post("/projects/{name}/triage/{action_id}/undo")
def undo(request: Request, form: Form, caller: Who, project: TriageableProject, action_id: RowId) -> Response:
    made = decisions.undo(request.app.state.engine, project, action_id, caller.name)
    return RedirectResponse(_back(form.get("back", ""), f"{project_path(project.name)}/triage", made), 303)


@router.post("/projects/{name}/triage/clear")
def clear(
    request: Request, form: Form, session: Database, caller: Who, project: TriageableProject
) -> Response:
    """Remove the ticked marks. Each checkbox is named by its mark's anchor and path."""
    held = request.app.state.run_marks.marks(session, project.id)
    chosen = [marks.cleared(mark, caller.name) for mark in held if f"m:{mark.anchor}:{mark.path}" in form]
    made = decisions.record(request.app.state.engine, project, decisions.NONE, caller.name, chosen)
    return RedirectResponse(_back(form.get("back", ""), f"{project_path(project.name)}/triage", made), 303)


@router.post("/projects/{name}/triage/import", dependencies=FROM_OUR_PAGE)
async def import_file(request: Request, caller: Who, project: TriageableProject) -> dict[str, str]:
    data = await read_body(request, triage_file.MAX_BYTES)
    engine = request.app.state.engine
    made = await run_in_threadpool(decisions.import_file, engine, project, data, caller.name)
    if not made:
        return {"message": "Nothing has changed: the project has these marks already, or later ones."}
    return {"url": _back("", f"{project_path(project.name)}/triage", made)}


@router.post("/projects/{name}/triage/save")
def save(request: Request, _: Form, session: Database, caller: Who, project: TriageableProject) -> Response:
    """Write the project's marks to the triage file in the served folder."""
    if not (caller.has_all_rights and _is_served(request, project)):
        raise HTTPException(403, "Only the project of the served folder can be saved there, by an admin.")
    folder = request.app.state.local_reports.project
    # This raises if the file is unreadable, so that we never overwrite marks that we have not imported.
    triage_file.read(folder)
    triage_file.write(folder, marks.current(session, project.id))
    return RedirectResponse(f"{project_path(project.name)}/triage?saved=1", 303)
