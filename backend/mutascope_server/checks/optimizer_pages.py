"""The pages that show a run's optimizers, schedulers and other targets as a grid, and one in full."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Path, Request
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from mutascope.report.sections.optimizers import RESULTS, CheckChange, compare_checks, count_results
from mutascope.text import suggestion
from mutascope_server.checks import optimizer_view
from mutascope_server.runs import queries
from mutascope_server.runs.tables import Run
from mutascope_server.web.guards import Database, ReadableRun
from mutascope_server.web.paging import PagePosition
from mutascope_server.web.rendering import render

PER_PAGE = 200

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/optimizers")
def optimizers(
    request: Request,
    session: Database,
    run: ReadableRun,
    show: str = "all",
    name: str = "",
    check: str = "",
    page: int = 1,
) -> HTMLResponse:
    if show not in (filters := ("all", *RESULTS)):
        raise HTTPException(400, f"There is no filter {show!r}. {suggestion(show, filters)}")
    targets = run.optimizers
    named = [each for each in targets if name.strip().lower() in each.title.lower()]
    results = {each.number: set(optimizer_view.results_of(each, check)) for each in named}
    named = [each for each in named if results[each.number] or not check]
    chosen = [each for each in named if show == "all" or show in results[each.number]]
    shown = PagePosition.nearest(page, PER_PAGE, len(chosen))
    rows = optimizer_view.gravest_first(chosen, check)[shown.offset : shown.offset + shown.size]
    base, changes = _changes(session, run)
    keys = {each.key for each in chosen}
    if (show, name, check) != ("all", "", ""):
        changes = [each for each in changes if each.target.key in keys and check in ("", each.check.name)]
    return render(
        "checks/optimizers.html",
        request=request,
        run=run,
        grids=optimizer_view.grids(rows),
        check_count=sum(len(each.checks) for each in targets),
        counts={"all": len(named)}
        | {each: sum(each in found for found in results.values()) for each in RESULTS},
        show=show,
        name=name,
        check=check,
        link=lambda **new: urlencode(
            {k: v for k, v in ({"show": show, "name": name, "check": check} | new).items() if v}
        ),
        page=shown,
        base=base,
        changes=changes,
        marks={(each.target.key, each.check.name): each for each in changes},
    )


@router.get("/runs/{run_id}/optimizers/{number}")
def optimizer(
    request: Request, session: Database, run: ReadableRun, number: Annotated[int, Path(ge=0)]
) -> HTMLResponse:
    if number >= len(run.optimizers):
        raise HTTPException(404, f"Run {run.id} has no optimizer {number}.")
    target = run.optimizers[number]
    base, changes = _changes(session, run)
    return render(
        "checks/optimizer.html",
        request=request,
        run=run,
        target=target,
        tally=count_results([target]),
        built=optimizer_view.built(target),
        checks=optimizer_view.checks_of(target),
        state=optimizer_view.state_of(target),
        base=base,
        changes=[each for each in changes if each.target.key == target.key],
    )


def _changes(session: Session, run: Run) -> tuple[Run | None, list[CheckChange]]:
    base = queries.optimizers_base(session, run)
    found = compare_checks(base.optimizers, run.optimizers) if base else []
    return base, [each for each in found if each.change != "unchanged"]
