"""The pages that compare two runs, and that let the user choose them."""

from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.report.comparison import Change
from mutascope_server.checks.standing import known_changes
from mutascope_server.comparison.changed_files import ChangedFiles
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.runs import choice, history, queries
from mutascope_server.runs.pages.mutant_cards import MutantCards
from mutascope_server.web.addresses import project_path, query_string
from mutascope_server.web.guards import (
    LOADS_RUNS,
    Database,
    HeadAndBase,
    ReadableProject,
    ReadableRun,
    require_known,
)
from mutascope_server.web.rendering import render

FILES_LISTED, RUNS_OFFERED = 50, 30
MEANINGS = {
    Change.NEW: "Survivors in new or edited code",
    Change.REGRESSED: "Killed before, and surviving now",
    Change.FIXED: "Surviving before, and killed now",
    Change.REMOVED: "Survivors whose code is gone",
    Change.UNCHANGED: "Surviving in both runs",
    Change.UNKNOWN: "One of the two runs has no verdict on these",
}
_SHOWN = {"changed": (Change.NEW, Change.REGRESSED, Change.FIXED, Change.REMOVED)} | {
    c.value: (c,) for c in Change
}

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/compare/{base}", dependencies=LOADS_RUNS)
def compare(
    request: Request,
    session: Database,
    runs: HeadAndBase,
    show: str = "changed",
    view: Literal["unified", "split"] = "unified",
    path: str = "",
    page: int = 1,
) -> HTMLResponse:
    require_known("filter", show, _SHOWN)
    head, base = runs
    comparison = request.app.state.comparisons.sketch(session, base, head)
    files = [file for file in comparison.files if path in ("", file.path)]
    if path and not files:
        raise HTTPException(404, f"Neither run has a file {path}.")
    changes = ChangedFiles(session, base, head, files)
    shown, sections = changes.paged(_SHOWN[show], page, with_quiet=show == "changed")
    changes.fill(sections, is_split=view == "split")
    kinds = _SHOWN["changed"]
    touched = [each for each in changes.all if each.is_edited or any(map(each.changes.counts.get, kinds))]
    state = {"show": "" if show == "changed" else show, "view": "" if view == "unified" else view}
    return MutantCards(request, session, head).render(
        "comparison/compare.html",
        base=base,
        pulls=pull_queries.known(session, [head, base]),
        counts=files[0].counts if path else comparison.counts,
        meanings=MEANINGS,
        show=show,
        view=view,
        path=path,
        link=partial(query_string, **state, path=path),
        page=shown,
        sections=sections,
        touched=touched[:FILES_LISTED],
        touched_count=len(touched),
        golden=known_changes(head, comparison.golden),
        optimizers=known_changes(head, comparison.optimizers),
        numbers={case.key: case.number for case in head.golden},
        **_offers(session, head.project),
    )


def _offers(session: Session, project: Project) -> dict[str, Any]:
    recent = session.scalars(queries.runs(project).limit(RUNS_OFFERED)).all()
    return {"branches": history.branches(session, project), "recent": recent}


@router.get("/runs/{run_id}/compare")
def compare_with_base(session: Database, run: ReadableRun) -> Response:
    if base := choice.likely_base(session, run):
        return RedirectResponse(f"/runs/{run.id}/compare/{base.id}", 303)
    return RedirectResponse(f"{project_path(run.project.name)}/compare?head=run+{run.id}", 303)


@router.get("/projects/{name}/compare")
def choose(
    request: Request, session: Database, project: ReadableProject, base: str = "", head: str = ""
) -> Response:
    """Show the form. Given both `base` and `head`, such as branch names, redirect to their comparison."""
    problem = ""
    if base.strip() and head.strip():
        try:
            new, old = (choice.named_run(session, project, name) for name in (head, base))
            return RedirectResponse(f"/runs/{new.id}/compare/{old.id}", 303)
        except BadInput as error:
            problem = str(error)
    return render(
        request,
        "comparison/choose.html",
        404 if problem else 200,
        project=project,
        typed=(base, head),
        problem=problem,
        **_offers(session, project),
    )
