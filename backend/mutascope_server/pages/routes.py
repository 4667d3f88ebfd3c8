"""Projects, a project's runs, a run's files, and a file."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Request
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from mutascope.text import suggestion
from mutascope_server.pages.annotated import annotate
from mutascope_server.pages.groups import FILTERS
from mutascope_server.pages.paging import Page
from mutascope_server.pages.rendering import render
from mutascope_server.store import queries
from mutascope_server.store.tables import Run

RUNS_PER_PAGE = 50
MUTANTS_PER_PAGE = 500

router = APIRouter(include_in_schema=False)


def _problems(request: Request) -> list[str]:
    """Looks for new reports, so a reload shows a run that has just ended."""
    problems: list[str] = request.app.state.pickup.refresh()
    return problems


Problems = Annotated[list[str], Depends(_problems)]


def _session(request: Request, _: Problems) -> Iterator[Session]:
    with Session(request.app.state.engine) as session:
        yield session


Database = Annotated[Session, Depends(_session)]


def _run(session: Database, run_id: Annotated[int, Path(gt=0, lt=2**31)]) -> Run:
    if run := session.get(Run, run_id):
        return run
    raise HTTPException(404, f"There is no run {run_id}.")


FoundRun = Annotated[Run, Depends(_run)]


@router.get("/")
def projects(request: Request, session: Database, problems: Problems) -> HTMLResponse:
    folder = str(request.app.state.pickup.project)
    return render("projects.html", projects=queries.projects(session), problems=problems, folder=folder)


@router.get("/projects/{name}")
def runs(session: Database, problems: Problems, name: str, page: int = 1) -> HTMLResponse:
    project = queries.project(session, name)
    if project is None:
        raise HTTPException(404, f"There is no project {name}.")
    shown = Page.nearest(page, RUNS_PER_PAGE, queries.run_count(session, project))
    found = queries.runs(session, project, shown.offset, shown.size)
    return render("runs.html", project=project, runs=found, page=shown, problems=problems)


@router.get("/runs/{run_id}")
def files(session: Database, run: FoundRun) -> HTMLResponse:
    return render("run.html", run=run, files=queries.files(session, run))


@router.get("/runs/{run_id}/files/{path:path}")
def file(session: Database, run: FoundRun, path: str, show: str = "survivors", page: int = 1) -> HTMLResponse:
    ranked = queries.files(session, run)
    place = next((place for place, each in enumerate(ranked) if each.path == path), None)
    if place is None:
        raise HTTPException(404, f"Run {run.id} has no file {path}.")
    if show not in FILTERS:
        raise HTTPException(400, f"There is no filter {show!r}. {suggestion(show, FILTERS)}")
    found, group = ranked[place], FILTERS[show]
    shown = Page.nearest(page, MUTANTS_PER_PAGE, group.count_in(found.counts))
    mutants = queries.mutants(session, run, found, group.statuses, shown.offset, shown.size)
    functions: dict[str, list[str]] = {}
    for mutant in mutants:
        functions.setdefault(mutant.function, []).append(mutant.id)
    aside = {finding["test"] for finding in run.findings}
    return render(
        "file.html",
        suite=[test for test in run.tests if test not in aside],
        run=run,
        file=found,
        group=group,
        page=shown,
        blocks=annotate(found.source.text, mutants),
        functions=functions,
        following=next((each for each in ranked[place + 1 :] if group.count_in(each.counts)), None),
    )
