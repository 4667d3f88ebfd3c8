"""The triage page, with a project's marks and their history, and the forms that change them."""

from collections import Counter
from typing import Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse

from mutascope.errors import BadInput
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import STATES
from mutascope_server.db.database import among
from mutascope_server.runs import choice, queries
from mutascope_server.runs.pages.filters import MutantFilter
from mutascope_server.runs.pages.mutant_cards import just_done
from mutascope_server.runs.tables import MutantRow
from mutascope_server.triage import decisions, marks, places
from mutascope_server.triage.served_file import CHANGES_MARKS
from mutascope_server.triage.tables import TriageAction
from mutascope_server.web import flash
from mutascope_server.web.addresses import own_page, project_path
from mutascope_server.web.forms import FROM_OUR_PAGE, Form
from mutascope_server.web.guards import (
    Database,
    Problems,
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

PER_PAGE, MARKS_NAMED = 100, 5
#: A mark is lapsed if its function has changed, and idle if no branch's newest run has its survivor.
LAPSED, IDLE = "lapsed", "idle"

router = APIRouter(include_in_schema=False)


@router.get("/projects/{name}/triage")
def listed(
    request: Request,
    session: Database,
    project: ReadableProject,
    problems: Problems,
    view: Literal["marks", "record"] = "marks",
    show: str = "all",
    page: int = 1,
) -> HTMLResponse:
    filters = "all", *STATES, LAPSED, IDLE
    require_known("filter", show, filters)
    cache, local = request.app.state.run_marks, request.app.state.local_reports
    all_marks = cache.marks(session, project.id)
    found = places.find(session, cache, project, all_marks)
    held = [(mark, found.get(mark[:2])) for mark in reversed(all_marks)]
    states = [place.state if place else IDLE for _, place in held]
    counts = Counter(states)
    chosen = [each for each, state in zip(held, states, strict=True) if show in ("all", state)]
    action_count = marks.action_count(session, project.id)
    shown = nearest_page(page, PER_PAGE, len(chosen) if view == "marks" else action_count)
    actions = marks.actions(session, project.id, shown.offset, shown.size) if view == "record" else []
    is_served = local.serves(project)
    return render(
        request,
        "triage/triage.html",
        project=project,
        latest=choice.score_run(session, project) or session.scalar(queries.runs(project).limit(1)),
        view=view,
        show=show,
        counts={"all": len(held)} | {name: counts[name] for name in filters[1:]},
        marks=chosen[shown.offset : shown.offset + shown.size],
        places=found,
        actions=actions,
        changed=marks.first_marks(session, [action.id for action, _ in actions], MARKS_NAMED),
        action_count=action_count,
        page=shown,
        just_done=just_done(request, session, project.id),
        problems=problems if is_served else [],
        is_served=is_served,
        is_unsaved=is_served and local.lacks_marks(all_marks),
    )


def _back(target: str, fallback: str, action: TriageAction | None) -> str:
    path, _, spot = own_page(target, fallback).partition("#")
    told = f"{'&' if '?' in path else '?'}triaged={action.id}" if action else ""
    return path + told + (f"#{spot}" if spot else "")


@router.post("/runs/{run_id}/triage", dependencies=CHANGES_MARKS)
def decide(request: Request, form: Form, session: Database, caller: Who, run: TriageableRun) -> Response:
    """Mark the ticked survivors, or with `all` every survivor that the filters `query` and `file` select."""
    triaged, state = request.app.state.run_marks.of(session, run), form.get("state", "")
    if "all" in form:
        selection = MutantFilter.of(dict(parse_qsl(form.get("query", "").replace("%00", ""))))
        files = [file for file in queries.files(session, run) if form.get("file", "") in ("", file.path)]
        which = selection.find(session, files, triaged).where(session)
    else:
        which = [among(session, MutantRow.id, [name[2:] for name in form if name.startswith("m:")])]
    note = form.get("note", "").strip() or None
    chosen = decisions.decided(session, run, triaged, state, note, caller.name, *which)
    made = decisions.record(request.app.state.engine, run.project, state, caller.name, chosen, run)
    return RedirectResponse(_back(form.get("back", ""), f"/runs/{run.id}/mutants", made), 303)


@router.post("/projects/{name}/triage/{action_id}/undo", dependencies=CHANGES_MARKS)
def undo(request: Request, form: Form, caller: Who, project: TriageableProject, action_id: RowId) -> Response:
    made = decisions.undo(request.app.state.engine, project, action_id, caller.name)
    return RedirectResponse(_back(form.get("back", ""), f"{project_path(project.name)}/triage", made), 303)


@router.post("/projects/{name}/triage/clear", dependencies=CHANGES_MARKS)
def clear(
    request: Request, form: Form, session: Database, caller: Who, project: TriageableProject
) -> Response:
    """Remove the ticked marks. Each checkbox is named by its mark's anchor and path."""
    held = request.app.state.run_marks.marks(session, project.id)
    chosen = [marks.cleared(mark, caller.name) for mark in held if f"m:{mark.anchor}:{mark.path}" in form]
    made = decisions.record(request.app.state.engine, project, decisions.NONE, caller.name, chosen)
    return RedirectResponse(_back(form.get("back", ""), f"{project_path(project.name)}/triage", made), 303)


@router.post("/projects/{name}/triage/import", dependencies=[*FROM_OUR_PAGE, *CHANGES_MARKS])
async def import_file(request: Request, caller: Who, project: TriageableProject) -> dict[str, str]:
    data = await read_body(request, triage_file.MAX_BYTES)
    engine = request.app.state.engine
    made = await run_in_threadpool(decisions.import_file, engine, project, data, caller.name)
    if not made:
        return {"message": "Nothing has changed: the project has these marks already, or later ones."}
    return {"url": _back("", f"{project_path(project.name)}/triage", made)}


@router.post("/projects/{name}/triage/save")
def save(request: Request, _: Form, caller: Who, project: TriageableProject) -> Response:
    """Write the project's marks to the triage file in the served folder, if that lacks some."""
    local = request.app.state.local_reports
    if not local.serves(project):
        raise HTTPException(403, "Only the project of the served folder can be saved there.")
    local.save_marks()
    if local.save_problem:
        # The reason names paths on the server.
        raise BadInput(local.save_problem if caller.has_all_rights else "The file could not be written.")
    saved = flash.Flash(notice=f"Saved as `{triage_file.NAME}`. Commit it to share the marks.")
    return flash.redirect(request, f"{project_path(project.name)}/triage", saved)
