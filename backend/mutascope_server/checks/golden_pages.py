"""A run's golden cases, and one of them with its values and its history."""

from collections import Counter, defaultdict
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request
from fastapi.responses import HTMLResponse

from mutascope.report.sections.golden import CHECK_STATUSES, GoldenCase
from mutascope.text import suggestion
from mutascope_server.auth.guards import Database, ReadableRun
from mutascope_server.checks import golden_history, golden_view
from mutascope_server.web.paging import PagePosition
from mutascope_server.web.rendering import render

PER_PAGE = 200

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/goldens")
def cases(request: Request, run: ReadableRun, show: str = "all", page: int = 1) -> HTMLResponse:
    if show not in (filters := ("all", *CHECK_STATUSES)):
        raise HTTPException(400, f"There is no filter {show!r}. {suggestion(show, filters)}")
    found = run.golden
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for case in found:
        tallies[case.suite][case.status] += 1
    ranks = {
        suite: rank
        for rank, suite in enumerate(sorted(tallies, key=lambda suite: not tallies[suite]["failed"]))
    }
    chosen = [case for case in found if show in ("all", case.status)]
    chosen.sort(key=lambda case: ranks[case.suite])
    shown = PagePosition.nearest(page, PER_PAGE, len(chosen))
    suites: dict[str, list[GoldenCase]] = defaultdict(list)
    for case in chosen[shown.offset : shown.offset + shown.size]:
        suites[case.suite].append(case)
    return render(
        "checks/goldens.html",
        request=request,
        run=run,
        suites=suites,
        tallies=tallies,
        counts={
            status: sum(tally[status] for tally in tallies.values()) for status in golden_view.GRAVEST_FIRST
        },
        show=show,
        page=shown,
    )


@router.get("/runs/{run_id}/goldens/{number}")
def case(
    request: Request, session: Database, run: ReadableRun, number: Annotated[int, Path(ge=0)]
) -> HTMLResponse:
    if number >= len(run.golden):
        raise HTTPException(404, f"Run {run.id} has no golden case {number}.")
    found = run.golden[number]
    return render(
        "checks/golden.html",
        request=request,
        run=run,
        case=found,
        values=golden_view.values_of(found),
        chart=golden_view.chart(golden_history.history(session, run, found.key)),
    )
