"""The pages that list a run's tests with their time, kills and skips, and their tolerances."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse

from mutascope.report.model import TestResult
from mutascope.report.sections.findings import Finding
from mutascope.text import headline, suggestion
from mutascope_server.diagnosis.finding_view import in_order
from mutascope_server.diagnosis.store import count_killers
from mutascope_server.web.guards import Database, ReadableRun
from mutascope_server.web.paging import PagePosition
from mutascope_server.web.rendering import render

TESTS_PER_PAGE, TOLERANCES_PER_PAGE = 200, 100
FINDINGS_SHOWN, REASONS_SHOWN = 3, 10

router = APIRouter(include_in_schema=False)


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
def tests(
    request: Request, session: Database, run: ReadableRun, sort: str = "time", q: str = "", page: int = 1
) -> HTMLResponse:
    if (order := sort.removeprefix("-")) not in _ORDERS:
        raise HTTPException(400, f"There is no order {order!r}. {suggestion(order, _ORDERS)}")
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
    shown = PagePosition.nearest(page, TESTS_PER_PAGE, len(rows))
    return render(
        "diagnosis/tests.html",
        request=request,
        run=run,
        rows=rows[shown.offset : shown.offset + shown.size],
        page=shown,
        sort=sort,
        order=order,
        q=q,
        count=len(results),
        outcomes=Counter(each.outcome for each in results.values() if each.outcome),
        seconds=sum(each.seconds or 0 for each in results.values()),
        slowest=max((each.seconds or 0 for each in results.values()), default=0),
        skips=sorted(skips.items(), key=lambda item: -len(item[1]))[:REASONS_SHOWN],
        reason_count=len(skips),
        findings=findings[:FINDINGS_SHOWN],
    )


@router.get("/runs/{run_id}/tolerances")
def tolerances(request: Request, run: ReadableRun, page: int = 1) -> HTMLResponse:
    """List the tolerances: first those that hide the most survivors, then the loosest."""
    loose = (each for each in run.findings if each.rule == "loose-tolerance" and each.mutants)
    hiding = {(each.path, each.line, each.tolerance): each for each in loose}
    rows = [(each, hiding.get((each["path"], each["line"], each["tolerance"]))) for each in run.tolerances]
    rows.sort(
        key=lambda row: (-len(row[1].mutants) if row[1] else 0, "needed" not in row[0], row[0].get("used", 1))
    )
    shown = PagePosition.nearest(page, TOLERANCES_PER_PAGE, len(rows))
    return render(
        "diagnosis/tolerances.html",
        request=request,
        run=run,
        rows=rows[shown.offset : shown.offset + shown.size],
        page=shown,
    )
