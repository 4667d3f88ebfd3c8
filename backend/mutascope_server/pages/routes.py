"""Projects, a project's runs, a run's files, and a file."""

from collections import Counter

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import select

from mutascope.report.exports import FORMATS
from mutascope.report.findings import is_set_aside
from mutascope.report.model import Coverage, TestResult
from mutascope.report.optimizers import tally, targets_of
from mutascope.text import suggestion
from mutascope_server.access.guards import (
    Database,
    Problems,
    ReadableProject,
    ReadableProjects,
    ReadableRun,
    Who,
)
from mutascope_server.access.roles import Right
from mutascope_server.jobs import overview
from mutascope_server.pages.annotated import Block, annotate, diffs
from mutascope_server.pages.finding_parts import Shown, by_rule, in_order
from mutascope_server.pages.golden_parts import gravest
from mutascope_server.pages.groups import FILTERS
from mutascope_server.pages.optimizer_grid import flaws
from mutascope_server.pages.paging import Page
from mutascope_server.pages.rendering import render
from mutascope_server.pages.sections import suite_of
from mutascope_server.site import site_url
from mutascope_server.store import pull_queries, queries
from mutascope_server.store.job_tables import OPEN, Job

RUNS_PER_PAGE = 50
OPEN_JOBS_SHOWN, CASES_SHOWN = 10, 3
GROUPS_SHOWN, FINDINGS_SHOWN = 6, 10
MUTANTS_PER_PAGE = 500

router = APIRouter(include_in_schema=False)


@router.get("/")
def projects(
    request: Request, session: Database, caller: Who, readable: ReadableProjects, problems: Problems
) -> HTMLResponse:
    overviews = queries.projects(session, caller.readable())
    with_runs = {each.run.project_id for each in overviews}
    return render(
        "projects.html",
        request=request,
        projects=overviews,
        empty=[project for project in readable if project.id not in with_runs],
        problems=problems,
        folder=str(request.app.state.pickup.project),
    )


@router.get("/projects/{name}")
def runs(
    request: Request,
    session: Database,
    caller: Who,
    project: ReadableProject,
    problems: Problems,
    page: int = 1,
) -> HTMLResponse:
    shown = Page.nearest(page, RUNS_PER_PAGE, queries.run_count(session, project))
    found = queries.runs(session, project, shown.offset, shown.size)
    jobs = overview.listed(session, 0, OPEN_JOBS_SHOWN, Job.project_id == project.id, Job.state.in_(OPEN))
    return render(
        "runs.html",
        request=request,
        project=project,
        runs=found,
        page=shown,
        problems=problems,
        site=site_url(request),
        may_manage=Right.MANAGE in caller.rights(project),
        may_run=Right.RUN in caller.rights(project),
        jobs=jobs,
        pulls=pull_queries.known(session, [*found, *(each.job for each in jobs)]),
        open_pulls=pull_queries.counts(session, project)["open"],
        job_count=overview.count(session, Job.project_id == project.id),
    )


@router.get("/runs/{run_id}")
def files(request: Request, session: Database, caller: Who, run: ReadableRun) -> HTMLResponse:
    results = [TestResult(*row) for row in run.test_results]
    coverage = [Coverage(*row) for row in run.coverage.values()]
    targets, most = targets_of(run.optimizers), CASES_SHOWN * (1 if run.counts else 10)
    aside = list(filter(is_set_aside, run.findings))
    first = [] if run.counts or run.has_checks else in_order(run.findings)  # where they are all that it has
    return render(
        "run.html",
        request=request,
        run=run,
        files=queries.files(session, run),
        base=queries.likely_base(session, run),
        job=session.scalar(select(Job).filter_by(run_id=run.id)),
        pulls=pull_queries.known(session, [run]),
        formats=FORMATS,
        groups=queries.groups(session, run, 0, GROUPS_SHOWN),
        group_count=queries.group_count(session, run),
        findings=[Shown.of(*pair) for pair in first[:FINDINGS_SHOWN]],
        rules=by_rule(run.findings),
        set_aside=aside[:FINDINGS_SHOWN],
        set_aside_count=len(aside),
        cases=gravest(run.golden)[:most],
        flaws=flaws(targets)[:most],
        tallies={
            "Tests": Counter(result.outcome for result in results),
            "Golden cases": Counter(case["status"] for case in run.golden),
            "Optimizer checks": tally(targets),
        },
        covered=sum(len(each.covered) for each in coverage),
        coverable=sum(len(each.covered) + len(each.missing) for each in coverage),
        may_manage=Right.MANAGE in caller.rights(run.project),
    )


@router.get("/runs/{run_id}/files/{path:path}")
def file(
    request: Request, session: Database, run: ReadableRun, path: str, show: str = "survivors", page: int = 1
) -> HTMLResponse:
    ranked = queries.files(session, run)
    place = next((place for place, each in enumerate(ranked) if each.path == path), None)
    if place is None:
        raise HTTPException(404, f"Run {run.id} has no file {path}.")
    if show not in FILTERS:
        raise HTTPException(400, f"There is no filter {show!r}. {suggestion(show, FILTERS)}")
    found, group = ranked[place], FILTERS[show]
    shown = Page.nearest(page, MUTANTS_PER_PAGE, queries.listed(found, group.statuses))
    mutants = queries.mutants(session, run, found, group.statuses, shown.offset, shown.size)
    functions: dict[str, list[str]] = {}
    for mutant in mutants:
        functions.setdefault(mutant.function, []).append(mutant.id)
    if found.partial:
        blocks = [Block([], diffs(found.source.text, mutants, found.language, partial=True))]
    else:
        blocks = annotate(found.source.text, mutants, found.language)
    return render(
        "file.html",
        request=request,
        suite=suite_of(run),
        run=run,
        file=found,
        group=group,
        page=shown,
        blocks=blocks,
        functions=functions if any(functions) or not run.tool else {},
        following=next((each for each in ranked[place + 1 :] if group.count_in(each.counts)), None),
    )
