"""A run's groups of survivors, and one of them as diffs."""

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse

from mutascope.report.model import SURVIVORS
from mutascope_server.pages import sections
from mutascope_server.pages.deck import RunDeck
from mutascope_server.pages.paging import Page
from mutascope_server.pages.rendering import render
from mutascope_server.store import queries
from mutascope_server.store.tables import MutantRow

PER_PAGE = 100

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/groups")
def groups(request: Request, deck: RunDeck, cause: str = "", page: int = 1) -> HTMLResponse:
    session, run, aside = deck.session, deck.run, deck.triaged.in_groups
    shown = Page.nearest(page, PER_PAGE, queries.group_count(session, run, cause))
    found = queries.groups(session, run, shown.offset, shown.size, cause)
    steps = [(each, each.count - aside.get(each.key, 0)) for each in found]
    return render("groups.html", request=request, run=run, cause=cause, steps=steps, page=shown)


@router.get("/runs/{run_id}/groups/{key}")
def group(request: Request, deck: RunDeck, key: str, page: int = 1) -> HTMLResponse:
    session, run = deck.session, deck.run
    if not (found := queries.group(session, run, key)):
        raise HTTPException(404, f"Run {run.id} has no group {key}.")
    files = {file.path: file for file in queries.files(session, run)}
    counts = [(files[path], count) for path, count in found.files.items()]
    return render(
        "group.html",
        request=request,
        run=run,
        deck=deck,
        group=found,
        following=next(iter(queries.groups(session, run, found.rank, 1)), None),
        listing=sections.paged(session, run, counts, SURVIVORS, page, MutantRow.group_key == key),
    )
