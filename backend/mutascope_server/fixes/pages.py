"""The pages for a run's fix and for one of its remedies, and the patch downloads."""

from collections.abc import Iterable
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.responses import HTMLResponse

from mutascope.report.model import SURVIVORS
from mutascope_server.db.database import among
from mutascope_server.fixes import downloads
from mutascope_server.runs import queries
from mutascope_server.runs.pages import annotated_source
from mutascope_server.runs.pages.mutant_cards import MutantCards, RunCards
from mutascope_server.runs.tables import MutantRow
from mutascope_server.web.guards import Database, ReadablePull, ReadableRun
from mutascope_server.web.paging import PagePosition
from mutascope_server.web.rendering import render

PER_PAGE = 50

router = APIRouter(include_in_schema=False)


def _listing(card_data: MutantCards, ids: Iterable[str], page: int) -> dict[str, object]:
    session, run, is_one = card_data.session, card_data.run, among(card_data.session, MutantRow.id, list(ids))
    found = queries.count_by_file(session, run, MutantRow.status.in_(SURVIVORS), is_one)
    counts = [(file, found[file.id]) for file in queries.files(session, run) if file.id in found]
    return annotated_source.paged(session, run, counts, SURVIVORS, page, is_one)


@router.get("/runs/{run_id}/fix")
def overview(
    request: Request,
    card_data: RunCards,
    show: Literal["remedies", "candidates", "left", "skipped"] = "remedies",
    page: int = 1,
) -> HTMLResponse:
    fix = card_data.remedies.fix
    ids = {"candidates": fix.candidates, "left": list(fix.left)}.get(show)
    rows = list(fix.skipped.items()) if show == "skipped" else list(enumerate(fix.remedies, 1))
    shown = PagePosition.nearest(page, PER_PAGE, len(rows))
    return render(
        "fixes/fix.html",
        request=request,
        run=card_data.run,
        card_data=card_data,
        show=show,
        rows=rows[shown.offset : shown.offset + shown.size],
        page=shown,
        listing=_listing(card_data, ids, page) if ids else None,
    )


@router.get("/runs/{run_id}/fix/{number}")
def remedy(
    request: Request, card_data: RunCards, number: Annotated[int, Path(gt=0)], page: int = 1
) -> HTMLResponse:
    if number > len(remedies := card_data.remedies.fix.remedies):
        raise HTTPException(404, f"Run {card_data.run.id} has no remedy {number}.")
    return render(
        "fixes/remedy.html",
        request=request,
        run=card_data.run,
        card_data=card_data,
        number=number,
        remedy=remedies[number - 1],
        listing=_listing(card_data, remedies[number - 1].mutants, page),
    )


# These repeat the API's routes, so that a browser is sent to the login page and static exports have them.
@router.get("/runs/{run_id}/fix.patch")
def run_patch(session: Database, run: ReadableRun, path: str = "") -> Response:
    return downloads.of_run(session, run, path)


@router.get("/projects/{name}/pulls/{number}/fix.patch")
def pull_patch(session: Database, pull: ReadablePull, path: str = "") -> Response:
    return downloads.of_pull(session, pull, path)
