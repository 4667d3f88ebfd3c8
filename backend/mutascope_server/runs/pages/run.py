"""The pages of a run's overview, of its filtered mutants, and of the code that was not mutated."""

from collections import Counter
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlalchemy import func, select

from mutascope.formats.exports import FORMATS
from mutascope.mutate.ignore import RULES as IGNORE_RULES
from mutascope.project_layout import is_test
from mutascope.report.finding_groups import by_severity_and_rule, repeats
from mutascope.report.model import Coverage, Status, TestResult
from mutascope.report.sections.optimizers import count_results
from mutascope_server.checks.golden_pages import worst_first
from mutascope_server.checks.optimizer_pages import flaws
from mutascope_server.diagnosis.steps import first_steps
from mutascope_server.jobs.tables import Job
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.runs import choice, queries
from mutascope_server.runs.pages import annotated_source, file_tree
from mutascope_server.runs.pages.filters import Selected, families
from mutascope_server.runs.pages.mutant_cards import RunCards
from mutascope_server.runs.tables import FileRow, MutantRow
from mutascope_server.web.guards import require_known
from mutascope_server.web.paging import page_of

CASES_SHOWN, STEPS_SHOWN, FINDINGS_SHOWN = 3, 6, 10
FILES_PER_PAGE = 200

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}")
def overview(
    card_data: RunCards, selection: Selected, sort: str = "", folder: str = "", page: int = 1
) -> HTMLResponse:
    session, run, is_filtered = card_data.session, card_data.run, bool(selection.query())
    order = sort.removeprefix("-") or ("matching" if is_filtered else "survivors")
    require_known("order", order, file_tree.ORDERS)
    files = queries.files(session, run)
    found = selection.find(session, files, card_data.triaged)
    root = file_tree.build_tree(files, found.counts if is_filtered else None, folder)
    rows = file_tree.rows(root, order, sort.startswith("-"))
    return card_data.render(
        "runs/run.html",
        files=files,
        selection=selection,
        families=families(),
        found=found,
        root=root,
        page=page_of(rows, page, file_tree.MOST_ROWS),
        tiles=file_tree.tiles(root),
        sort=sort,
        order=order,
        folder=folder,
        base=choice.likely_base(session, run),
        job=session.scalar(select(Job).filter_by(run_id=run.id, fix_of=None)),
        pulls=pull_queries.known(session, [run]),
        formats=FORMATS,
        steps=first_steps(session, run, card_data.triaged, STEPS_SHOWN),
        **_checks(card_data),
    )


def _checks(card_data: RunCards) -> dict[str, Any]:
    """Gathers what the overview shows beside mutants: findings, checks, test results and coverage."""
    run = card_data.run
    coverage = [Coverage(*row) for row in run.coverage.values()]
    targets, most = run.optimizers, CASES_SHOWN * (1 if run.counts else 10)
    aside = [finding for finding in run.findings if finding.is_set_aside]
    # Findings are listed only if the run has nothing else.
    first = [] if run.counts or run.has_checks else repeats(run.findings)
    cases = [case for case in worst_first(run.golden) if case.status != "passed" or not run.counts]
    return {
        "findings": first[:FINDINGS_SHOWN],
        "rules": by_severity_and_rule(run.findings),
        "set_aside": aside[:FINDINGS_SHOWN],
        "set_aside_count": len(aside),
        "cases": cases[:most],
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
def mutants(card_data: RunCards, selection: Selected, page: int = 1) -> HTMLResponse:
    card_data.selection = selection
    session, run = card_data.session, card_data.run
    found = selection.find(session, queries.files(session, run), card_data.triaged)
    listing = annotated_source.paged(session, run, found, page)
    return card_data.render(
        "runs/mutants.html", selection=selection, families=families(), found=found, listing=listing
    )


@router.get("/runs/{run_id}/unmutated")
def unmutated(card_data: RunCards, page: int = 1) -> HTMLResponse:
    session, run = card_data.session, card_data.run
    files = queries.files(session, run)
    is_ignored = FileRow.run_id == run.id, MutantRow.status == Status.IGNORED
    query = select(MutantRow.ignored_by, func.count()).join_from(MutantRow, FileRow).where(*is_ignored)
    narrowing = "Outside this run's scope, or left out by the settings" if run.narrowed else ""
    left_out = sorted(run.other_files, key=lambda path: (is_test(path), path))
    reasons = [
        *run.skipped_files.items(),
        *(
            (file.path, narrowing or "It has no code that a mutant could change")
            for file in files
            if not file.counts
        ),
        *((path, "It is test code" if is_test(path) else narrowing or _NOT_CHOSEN) for path in left_out),
    ]
    return card_data.render(
        "runs/unmutated.html",
        ignored=Counter(dict(session.execute(query.group_by(MutantRow.ignored_by)).all())).most_common(50),
        meanings=IGNORE_RULES,
        page=page_of(reasons, page, FILES_PER_PAGE),
    )


_NOT_CHOSEN = (
    "The setting `mutate` does not include it, or `exclude` does. By default only the package is mutated"
)
