"""The pages for a run's fix and for one of its remedies, and the patch downloads."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Path
from fastapi.responses import HTMLResponse

from mutascope.report.model import SURVIVORS
from mutascope_server.fixes import api
from mutascope_server.runs.pages.mutant_cards import RunCards
from mutascope_server.web.paging import page_of

PER_PAGE = 50

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/fix")
def overview(
    card_data: RunCards,
    show: Literal["remedies", "candidates", "left", "skipped", ""] = "",
    page: int = 1,
) -> HTMLResponse:
    fix = card_data.remedies.fix
    parts = {"remedies": fix.remedies, "left": fix.left, "candidates": fix.candidates, "skipped": fix.skipped}
    part: str = str(show) or next((name for name, items in parts.items() if items), "remedies")
    ids = {"candidates": fix.candidates, "left": list(fix.left)}.get(part)
    shows_skipped = part == "skipped"
    rows: Sequence[object] = list(fix.skipped.items()) if shows_skipped else list(enumerate(fix.remedies, 1))
    listing = card_data.listing(ids, SURVIVORS, page) if ids else None
    return card_data.render("fixes/fix.html", show=part, page=page_of(rows, page, PER_PAGE), listing=listing)


@router.get("/runs/{run_id}/fix/{number}")
def remedy(card_data: RunCards, number: Annotated[int, Path(gt=0)], page: int = 1) -> HTMLResponse:
    found = card_data.numbered("remedy", card_data.remedies.fix.remedies, number, first=1)
    listing = card_data.listing(found.mutants, SURVIVORS, page)
    return card_data.render("fixes/remedy.html", number=number, remedy=found, listing=listing)


# These repeat the API's routes, so that a browser is sent to the login page and static exports have them.
router.get("/runs/{run_id}/fix.patch")(api.patch_of_run)
router.get("/projects/{name}/pulls/{number}/fix.patch")(api.patch_of_pull)
