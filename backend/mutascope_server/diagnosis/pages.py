"""The pages for a run's groups of survivors, and for its tests with their findings, kills and tolerances."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from mutascope.report.finding_groups import count_by_severity, in_order, repeats
from mutascope.report.model import SURVIVORS, Status, TestResult
from mutascope.report.sections.findings import SEVERITIES, Finding
from mutascope.report.sections.tolerances import comparison_key, merge_tolerances
from mutascope.text import headline
from mutascope_server.diagnosis import steps
from mutascope_server.diagnosis.store import count_killers
from mutascope_server.runs import queries
from mutascope_server.runs.pages.annotated_source import paged
from mutascope_server.runs.pages.filters import MutantFilter
from mutascope_server.runs.pages.mutant_cards import Index, RunCards
from mutascope_server.runs.queries import ChosenMutants
from mutascope_server.runs.tables import MutantRow
from mutascope_server.web.guards import require_known
from mutascope_server.web.paging import page_of

PER_PAGE, FINDINGS_PER_PAGE, TOLERANCES_PER_PAGE, TESTS_PER_PAGE = 100, 100, 100, 200
FINDINGS_SHOWN, REASONS_SHOWN = 3, 10
_MOST_MUTANTS = 20_000

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/groups")
def groups(card_data: RunCards, cause: str = "", page: int = 1) -> HTMLResponse:
    shown = steps.page_of_steps(card_data.session, card_data.run, card_data.triaged, page, PER_PAGE, cause)
    return card_data.render("diagnosis/groups.html", cause=cause, page=shown)


@router.get("/runs/{run_id}/groups/{key}")
def group(card_data: RunCards, key: str, page: int = 1) -> HTMLResponse:
    session, run = card_data.session, card_data.run
    if not (found := session.scalar(queries.groups(run).filter_by(key=key).limit(1))):
        raise HTTPException(404, f"Run {run.id} has no group {key}.")
    files = {file.path: file for file in queries.files(session, run)}
    counts = {files[path]: count for path, count in found.files.items()}
    listing = paged(session, run, ChosenMutants(counts, SURVIVORS, [MutantRow.group_key == key]), page)
    following = steps.following(session, run, card_data.triaged, found)
    card_data.selection = MutantFilter(group=key)
    return card_data.render("diagnosis/group.html", group=found, following=following, listing=listing)


@router.get("/runs/{run_id}/findings")
def findings(
    card_data: RunCards, rule: str = "", severity: str = "", view: str = "", page: int = 1
) -> HTMLResponse:
    """List the findings with their repeats grouped, or with `view=all` each by itself."""
    if severity:
        require_known("severity", severity, SEVERITIES)
    found = in_order(card_data.run.findings)
    chosen = [each for each in found if rule in ("", each.rule) and severity in ("", each.severity)]
    groups = [[each] for each in chosen] if view == "all" else repeats(chosen)
    shown = page_of(groups, page, FINDINGS_PER_PAGE)
    sections = groupby(shown.items, lambda group: (group[0].severity, group[0].rule))
    return card_data.render(
        "diagnosis/findings.html",
        rule=rule,
        severity=severity,
        shows_all=view == "all",
        rules=Counter(each.rule for each in found),
        severities=count_by_severity(found),
        totals=Counter((each.severity, each.rule) for each in chosen),
        sections=[(key, list(own)) for key, own in sections],
        page=shown,
    )


@router.get("/runs/{run_id}/findings/{number}")
def finding(card_data: RunCards, number: Index, page: int = 1) -> HTMLResponse:
    found = card_data.numbered("finding", card_data.run.findings, number)
    listing = card_data.listing(found.mutants[:_MOST_MUTANTS], tuple(Status), page)
    return card_data.render("diagnosis/finding.html", finding=found, listing=listing)


@router.get("/runs/{run_id}/kills")
def kills(card_data: RunCards, page: int = 1) -> HTMLResponse:
    run = card_data.run
    return card_data.render(
        "diagnosis/kills.html",
        most=max((each["kills"] for each in run.kills), default=0),
        needed=sum(each["unique"] > 0 for each in run.kills),
        idle=sum(not each["kills"] for each in run.kills),
        page=page_of(run.kills, page, TESTS_PER_PAGE),
    )


class TestRow(NamedTuple):
    result: TestResult
    kills: int
    findings: list[Finding]


_ORDERS: dict[str, Callable[[TestRow], Any]] = {
    "time": lambda row: -(row.result.seconds or 0),
    "name": lambda row: row.result.name,
    "kills": lambda row: -row.kills,
}


@router.get("/runs/{run_id}/tests")
def tests(card_data: RunCards, sort: str = "time", q: str = "", page: int = 1) -> HTMLResponse:
    session, run, order = card_data.session, card_data.run, sort.removeprefix("-")
    require_known("order", order, _ORDERS)
    results = {name: TestResult(name, "") for name in run.tests}
    results |= {row[0]: TestResult(*row) for row in run.test_results}
    findings = in_order(run.findings)
    kills = count_killers(session, run) if run.killers is None else run.killers
    by_test, skips = defaultdict(list), defaultdict(list)
    for finding in findings:
        by_test[finding.test].append(finding)
    for result in results.values():
        if result.outcome == "skipped":
            skips[headline(result.message)].append(result.name)
    wanted = q.strip().lower()
    rows = [
        TestRow(each, kills.get(name, 0), by_test.get(name) or by_test.get(name.partition("[")[0], []))
        for name, each in results.items()
        if wanted in f"{name}\n{each.outcome}\n{each.message}".lower()
    ]
    rows.sort(key=_ORDERS[order], reverse=sort.startswith("-"))
    return card_data.render(
        "diagnosis/tests.html",
        page=page_of(rows, page, TESTS_PER_PAGE),
        sort=sort,
        order=order,
        q=q,
        count=len(results),
        outcomes=Counter(each.outcome for each in results.values() if each.outcome),
        seconds=sum(each.seconds or 0 for each in results.values()),
        slowest=max((each.seconds or 0 for each in results.values()), default=0),
        skips=sorted(skips.items(), key=lambda item: -len(item[1]))[:REASONS_SHOWN],
        reason_count=len(skips),
        findings=repeats(findings)[:FINDINGS_SHOWN],
    )


@router.get("/runs/{run_id}/tolerances")
def tolerances(card_data: RunCards, page: int = 1) -> HTMLResponse:
    """List the tolerances: first those that hide the most survivors, then the loosest."""
    run = card_data.run
    loose = (each for each in run.findings if each.rule == "loose-tolerance" and each.mutants)
    hiding = {comparison_key(each.path, each.line or 0, each.tolerance): each for each in loose}
    # Older reports list a comparison once for each of its values, and also those without a tolerance.
    entries = merge_tolerances(run.tolerances)
    rows = [
        (each, hiding.get(comparison_key(each["path"], each["line"], each["tolerance"]))) for each in entries
    ]
    rows.sort(
        key=lambda row: (-len(row[1].mutants) if row[1] else 0, "needed" not in row[0], row[0].get("used", 1))
    )
    return card_data.render("diagnosis/tolerances.html", page=page_of(rows, page, TOLERANCES_PER_PAGE))
