"""A run at a glance, the mutants that filters leave, and what was not mutated."""

from collections import Counter
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import func, select

from mutascope.mutate.ignore import RULES as IGNORE_RULES
from mutascope.mutate.targets import is_test
from mutascope.report.exports import FORMATS
from mutascope.report.findings import is_set_aside
from mutascope.report.model import Coverage, Status, TestResult
from mutascope.report.optimizers import tally, targets_of
from mutascope.text import suggestion
from mutascope_server.pages import sections, tree, treemap
from mutascope_server.pages.deck import RunDeck
from mutascope_server.pages.finding_parts import Shown, by_rule, in_order
from mutascope_server.pages.golden_parts import gravest
from mutascope_server.pages.optimizer_grid import flaws
from mutascope_server.pages.paging import Page
from mutascope_server.pages.plan import first_steps
from mutascope_server.pages.rendering import render
from mutascope_server.pages.selection import Selected, families
from mutascope_server.store import pull_queries, queries
from mutascope_server.store.job_tables import Job
from mutascope_server.store.tables import File, MutantRow

CASES_SHOWN, STEPS_SHOWN, FINDINGS_SHOWN = 3, 6, 10
FILES_PER_PAGE = 200

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}")
def overview(
    request: Request, deck: RunDeck, selection: Selected, sort: str = "", folder: str = "", page: int = 1
) -> HTMLResponse:
    session, run, is_filtered = deck.session, deck.run, bool(selection.query())
    order = sort.removeprefix("-") or ("matching" if is_filtered else "survivors")
    if order not in tree.ORDERS:
        raise HTTPException(400, f"There is no order {order!r}. {suggestion(order, tree.ORDERS)}")
    files = queries.files(session, run)
    found = selection.find(session, run, files, deck.triaged)
    root = tree.grow(found.counts if is_filtered else {file: 0 for file in files if file.counts}, folder)
    rows = tree.rows(root, order, sort.startswith("-"))
    shown = Page.nearest(page, tree.MOST_ROWS, len(rows))
    return render(
        "run.html",
        request=request,
        run=run,
        deck=deck,
        files=files,
        selection=selection,
        families=families(),
        found=found,
        root=root,
        rows=rows[shown.offset : shown.offset + shown.size],
        page=shown,
        tiles=treemap.tiles(root),
        sort=sort,
        order=order,
        folder=folder,
        base=queries.likely_base(session, run),
        job=session.scalar(select(Job).filter_by(run_id=run.id, fix_of=None)),
        pulls=pull_queries.known(session, [run]),
        formats=FORMATS,
        steps=first_steps(deck, STEPS_SHOWN),
        group_count=queries.group_count(session, run),
        **_checks(deck),
    )


def _checks(deck: RunDeck) -> dict[str, Any]:
    """All that it knows beside mutants."""
    run = deck.run
    coverage = [Coverage(*row) for row in run.coverage.values()]
    targets, most = targets_of(run.optimizers), CASES_SHOWN * (1 if run.counts else 10)
    aside = list(filter(is_set_aside, run.findings))
    first = [] if run.counts or run.has_checks else in_order(run.findings)  # where they are all that it has
    return {
        "findings": [Shown.of(*pair) for pair in first[:FINDINGS_SHOWN]],
        "rules": by_rule(run.findings),
        "set_aside": aside[:FINDINGS_SHOWN],
        "set_aside_count": len(aside),
        "cases": [pair for pair in gravest(run.golden) if pair[1].status != "passed" or not run.counts][
            :most
        ],
        "flaws": flaws(targets)[:most],
        "tallies": {
            "Tests": Counter(TestResult(*row).outcome for row in run.test_results),
            "Golden cases": Counter(case["status"] for case in run.golden),
            "Optimizer checks": tally(targets),
        },
        "covered": sum(len(each.covered) for each in coverage),
        "coverable": sum(len(each.covered) + len(each.missing) for each in coverage),
    }


@router.get("/runs/{run_id}/mutants")
def mutants(request: Request, deck: RunDeck, selection: Selected, page: int = 1) -> HTMLResponse:
    session, run = deck.session, deck.run
    found = selection.find(session, run, queries.files(session, run), deck.triaged)
    counts, statuses = list(found.counts.items()), selection.verdict.statuses
    return render(
        "mutants.html",
        request=request,
        run=run,
        deck=deck,
        selection=selection,
        families=families(),
        found=found,
        listing=sections.paged(session, run, counts, statuses, page, *found.conditions),
    )


@router.get("/runs/{run_id}/unmutated")
def unmutated(request: Request, deck: RunDeck, page: int = 1) -> HTMLResponse:
    session, run = deck.session, deck.run
    files = queries.files(session, run)
    is_ignored = File.run_id == run.id, MutantRow.status == Status.IGNORED
    query = select(MutantRow.ignored_by, func.count()).join_from(MutantRow, File).where(*is_ignored)
    narrowing = "Outside this run's scope, or left out by the settings" if run.narrowed else ""
    left_out = sorted(run.other_files, key=lambda path: (is_test(path), path))
    reasons = [
        *run.skipped_files.items(),
        *((file.path, narrowing or "No operator applies to its code") for file in files if not file.counts),
        *((path, "It is test code" if is_test(path) else narrowing or _NOT_CHOSEN) for path in left_out),
    ]
    shown = Page.nearest(page, FILES_PER_PAGE, len(reasons))
    return render(
        "unmutated.html",
        request=request,
        run=run,
        ignored=Counter(dict(session.execute(query.group_by(MutantRow.ignored_by)).all())).most_common(50),
        meanings=IGNORE_RULES,
        reasons=reasons[shown.offset : shown.offset + shown.size],
        page=shown,
    )


_NOT_CHOSEN = "`mutate` does not name it, or `exclude` does. By default only the package is mutated"
