"""What is wrong with a run's tests, the mutants that one finding hides, and what each test kills."""

from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request
from fastapi.responses import HTMLResponse

from mutascope.report.model import Status
from mutascope_server.access.guards import ReadableRun
from mutascope_server.pages import sections
from mutascope_server.pages.deck import RunDeck
from mutascope_server.pages.finding_parts import Shown, by_rule, in_order
from mutascope_server.pages.paging import Page
from mutascope_server.pages.rendering import render
from mutascope_server.store import queries
from mutascope_server.store.database import among
from mutascope_server.store.tables import MutantRow

FINDINGS_PER_PAGE, TESTS_PER_PAGE = 100, 200

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/findings")
def findings(request: Request, run: ReadableRun, rule: str = "", page: int = 1) -> HTMLResponse:
    chosen = [(number, each) for number, each in in_order(run.findings) if rule in ("", each["rule"])]
    part = Page.nearest(page, FINDINGS_PER_PAGE, len(chosen))
    found = (Shown.of(*pair) for pair in chosen[part.offset : part.offset + part.size])
    return render(
        "findings.html",
        request=request,
        run=run,
        rule=rule,
        counts=by_rule(run.findings),
        sections=[(name, list(own)) for name, own in groupby(found, lambda each: each.rule)],
        page=part,
    )


@router.get("/runs/{run_id}/findings/{number}")
def finding(
    request: Request, deck: RunDeck, number: Annotated[int, Path(ge=0)], page: int = 1
) -> HTMLResponse:
    session, run = deck.session, deck.run
    if number >= len(run.findings):
        raise HTTPException(404, f"Run {run.id} has no finding {number}.")
    found = Shown.of(number, run.findings[number])
    is_hidden = among(session, MutantRow.id, found.mutants)
    by_id = queries.count_by_file(session, run, is_hidden)
    counts = [(file, by_id[file.id]) for file in queries.files(session, run) if file.id in by_id]
    listing = sections.paged(session, run, counts, tuple(Status), page, is_hidden)
    return render("finding.html", request=request, run=run, deck=deck, finding=found, listing=listing)


@router.get("/runs/{run_id}/kills")
def kills(request: Request, run: ReadableRun, page: int = 1) -> HTMLResponse:
    part = Page.nearest(page, TESTS_PER_PAGE, len(run.kills))
    return render(
        "kills.html",
        request=request,
        run=run,
        tests=run.kills[part.offset : part.offset + part.size],
        most=max((each["kills"] for each in run.kills), default=0),
        needed=sum(each["unique"] > 0 for each in run.kills),
        idle=sum(not each["kills"] for each in run.kills),
        page=part,
    )
