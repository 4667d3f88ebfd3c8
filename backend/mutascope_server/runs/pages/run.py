"""The pages of a run's overview, of its filtered mutants, and of the code that was not mutated."""

from collections import Counter
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import func, select

from mutascope.formats.exports import FORMATS
from mutascope.mutate.ignore import RULES as IGNORE_RULES
from mutascope.project_layout import is_test
from mutascope.report.model import Coverage, Status, TestResult
from mutascope.report.sections.optimizers import count_results
from mutascope.text import suggestion
from mutascope_server.checks.golden_pages import gravest
from mutascope_server.checks.optimizer_view import flaws
from mutascope_server.diagnosis.finding_view import by_rule, in_order
from mutascope_server.jobs.tables import Job
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.runs import queries
from mutascope_server.runs.pages import annotated_source, file_tree
from mutascope_server.runs.pages.filters import Selected, families
from mutascope_server.runs.pages.mutant_cards import RunCards, first_steps
from mutascope_server.runs.tables import FileRow, MutantRow
from mutascope_server.web.paging import PagePosition
from mutascope_server.web.rendering import render

CASES_SHOWN, STEPS_SHOWN, FINDINGS_SHOWN = 3, 6, 10
FILES_PER_PAGE = 200

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}")
def overview(
    request: Request,
    card_data: RunCards,
    selection: Selected,
    sort: str = "",
    folder: str = "",
    page: int = 1,
) -> HTMLResponse:
    session, run, is_filtered = card_data.session, card_data.run, bool(selection.query())
    order = sort.removeprefix("-") or ("matching" if is_filtered else "survivors")
    if order not in file_tree.ORDERS:
        raise HTTPException(400, f"There is no order {order!r}. {suggestion(order, file_tree.ORDERS)}")
    files = queries.files(session, run)
    found = selection.find(session, run, files, card_data.triaged)
    root = file_tree.build_tree(
        found.counts if is_filtered else {file: 0 for file in files if file.counts}, folder
    )
    rows = file_tree.rows(root, order, sort.startswith("-"))
    shown = PagePosition.nearest(page, file_tree.MOST_ROWS, len(rows))
    return render(
        "runs/run.html",
        request=request,
        run=run,
        card_data=card_data,
        files=files,
        selection=selection,
        families=families(),
        found=found,
        root=root,
        rows=rows[shown.offset : shown.offset + shown.size],
        page=shown,
        tiles=file_tree.tiles(root),
        sort=sort,
        order=order,
        folder=folder,
        base=queries.likely_base(session, run),
        job=session.scalar(select(Job).filter_by(run_id=run.id, fix_of=None)),
        pulls=pull_queries.known(session, [run]),
        formats=FORMATS,
        steps=first_steps(card_data, STEPS_SHOWN),
        group_count=queries.group_count(session, run),
        **_checks(card_data),
    )


def _checks(card_data: RunCards) -> dict[str, Any]:
    """Gathers what the overview shows beside mutants: findings, checks, test results and coverage."""
    run = card_data.run
    coverage = [Coverage(*row) for row in run.coverage.values()]
    targets, most = run.optimizers, CASES_SHOWN * (1 if run.counts else 10)
    aside = [finding for finding in run.findings if finding.is_set_aside]
    # Findings are listed only if the run has nothing else.
    first = [] if run.counts or run.has_checks else in_order(run.findings)
    return {
        "findings": first[:FINDINGS_SHOWN],
        "rules": by_rule(run.findings),
        "set_aside": aside[:FINDINGS_SHOWN],
        "set_aside_count": len(aside),
        "cases": [case for case in gravest(run.golden) if case.status != "passed" or not run.counts][:most],
        "flaws": flaws(targets)[:most],
        "tallies": {
            "Tests": Counter(TestResult(*row).outcome for row in run.test_results),
            "Golden cases": Counter(case.status for case in run.golden),
            "Optimizer checks": count_results(targets),
        },
        "covered": sum(len(each.covered) for each in coverage),
        "coverable": sum(len(each.covered) + len(each.missing) for each in coverage),
    }


@router.get("/runs/{run_id}/mutants")
def mutants(request: Request, card_data: RunCards, selection: Selected, page: int = 1) -> HTMLResponse:
    session, run = card_data.session, card_data.run
    found = selection.find(session, run, queries.files(session, run), card_data.triaged)
    counts, statuses = list(found.counts.items()), selection.verdict.statuses
    return render(
        "runs/mutants.html",
        request=request,
        run=run,
        card_data=card_data,
        selection=selection,
        families=families(),
        found=found,
        listing=annotated_source.paged(session, run, counts, statuses, page, *found.conditions),
    )


@router.get("/runs/{run_id}/unmutated")
def unmutated(request: Request, card_data: RunCards, page: int = 1) -> HTMLResponse:
    session, run = card_data.session, card_data.run
    files = queries.files(session, run)
    is_ignored = FileRow.run_id == run.id, MutantRow.status == Status.IGNORED
    query = select(MutantRow.ignored_by, func.count()).join_from(MutantRow, FileRow).where(*is_ignored)
    narrowing = "Outside this run's scope, or left out by the settings" if run.narrowed else ""
    left_out = sorted(run.other_files, key=lambda path: (is_test(path), path))
    reasons = [
        *run.skipped_files.items(),
        *((file.path, narrowing or "No operator applies to its code") for file in files if not file.counts),
        *((path, "It is test code" if is_test(path) else narrowing or _NOT_CHOSEN) for path in left_out),
    ]
    shown = PagePosition.nearest(page, FILES_PER_PAGE, len(reasons))
    return render(
        "runs/unmutated.html",
        request=request,
        run=run,
        ignored=Counter(dict(session.execute(query.group_by(MutantRow.ignored_by)).all())).most_common(50),
        meanings=IGNORE_RULES,
        reasons=reasons[shown.offset : shown.offset + shown.size],
        page=shown,
    )


_NOT_CHOSEN = "`mutate` does not name it, or `exclude` does. By default only the package is mutated"
