"""The pages for a run's groups of survivors, its findings on tests, and what each test kills."""

from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request
from fastapi.responses import HTMLResponse

from mutascope.report.model import SURVIVORS, Status
from mutascope_server.db.database import among
from mutascope_server.diagnosis.finding_view import by_rule, in_order
from mutascope_server.runs import queries
from mutascope_server.runs.pages import annotated_source
from mutascope_server.runs.pages.mutant_cards import RunCards
from mutascope_server.runs.tables import MutantRow
from mutascope_server.web.guards import ReadableRun
from mutascope_server.web.paging import PagePosition
from mutascope_server.web.rendering import render

PER_PAGE = 100

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/groups")
def groups(request: Request, card_data: RunCards, cause: str = "", page: int = 1) -> HTMLResponse:
    session, run, aside = card_data.session, card_data.run, card_data.triaged.in_groups
    shown = PagePosition.nearest(page, PER_PAGE, queries.group_count(session, run, cause))
    found = queries.groups(session, run, shown.offset, shown.size, cause)
    steps = [(each, each.count - aside.get(each.key, 0)) for each in found]
    return render("diagnosis/groups.html", request=request, run=run, cause=cause, steps=steps, page=shown)


@router.get("/runs/{run_id}/groups/{key}")
def group(request: Request, card_data: RunCards, key: str, page: int = 1) -> HTMLResponse:
    session, run = card_data.session, card_data.run
    if not (found := queries.group(session, run, key)):
        raise HTTPException(404, f"Run {run.id} has no group {key}.")
    files = {file.path: file for file in queries.files(session, run)}
    counts = [(files[path], count) for path, count in found.files.items()]
    return render(
        "diagnosis/group.html",
        request=request,
        run=run,
        card_data=card_data,
        group=found,
        following=next(iter(queries.groups(session, run, found.rank, 1)), None),
        listing=annotated_source.paged(session, run, counts, SURVIVORS, page, MutantRow.group_key == key),
    )


_MOST_MUTANTS = 20_000
FINDINGS_PER_PAGE, TESTS_PER_PAGE = 100, 200


@router.get("/runs/{run_id}/findings")
def findings(request: Request, run: ReadableRun, rule: str = "", page: int = 1) -> HTMLResponse:
    chosen = [each for each in in_order(run.findings) if rule in ("", each.rule)]
    part = PagePosition.nearest(page, FINDINGS_PER_PAGE, len(chosen))
    found = chosen[part.offset : part.offset + part.size]
    return render(
        "diagnosis/findings.html",
        request=request,
        run=run,
        rule=rule,
        counts=by_rule(run.findings),
        sections=[(name, list(own)) for name, own in groupby(found, lambda each: each.rule)],
        page=part,
    )


@router.get("/runs/{run_id}/findings/{number}")
def finding(
    request: Request, card_data: RunCards, number: Annotated[int, Path(ge=0)], page: int = 1
) -> HTMLResponse:
    session, run = card_data.session, card_data.run
    if number >= len(run.findings):
        raise HTTPException(404, f"Run {run.id} has no finding {number}.")
    found = run.findings[number]
    is_hidden = among(session, MutantRow.id, found.mutants[:_MOST_MUTANTS])
    by_id = queries.count_by_file(session, run, is_hidden)
    counts = [(file, by_id[file.id]) for file in queries.files(session, run) if file.id in by_id]
    listing = annotated_source.paged(session, run, counts, tuple(Status), page, is_hidden)
    return render(
        "diagnosis/finding.html",
        request=request,
        run=run,
        card_data=card_data,
        finding=found,
        listing=listing,
    )


@router.get("/runs/{run_id}/kills")
def kills(request: Request, run: ReadableRun, page: int = 1) -> HTMLResponse:
    part = PagePosition.nearest(page, TESTS_PER_PAGE, len(run.kills))
    return render(
        "diagnosis/kills.html",
        request=request,
        run=run,
        tests=run.kills[part.offset : part.offset + part.size],
        most=max((each["kills"] for each in run.kills), default=0),
        needed=sum(each["unique"] > 0 for each in run.kills),
        idle=sum(not each["kills"] for each in run.kills),
        page=part,
    )
