"""The list of projects, a project's home page, and its list of runs."""

from collections import Counter
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from mutascope.report.sections.optimizers import count_results
from mutascope_server.jobs import queries as job_queries
from mutascope_server.jobs.tables import OPEN, Job
from mutascope_server.projects.tables import Project
from mutascope_server.projects.trend_chart import trend
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.runs import history, queries
from mutascope_server.runs.pages.mutant_cards import MutantCards, first_steps
from mutascope_server.runs.tables import Run
from mutascope_server.web.addresses import site_url
from mutascope_server.web.guards import Database, Problems, ReadableProject, ReadableProjects, Who
from mutascope_server.web.paging import PagePosition
from mutascope_server.web.rendering import render

RUNS_PER_PAGE, RUNS_IN_TREND = 50, 60
STEPS_SHOWN, RUNS_SHOWN, PULLS_SHOWN, JOBS_SHOWN = 6, 6, 5, 10

router = APIRouter(include_in_schema=False)


@router.get("/")
def projects(
    request: Request, session: Database, caller: Who, readable: ReadableProjects, problems: Problems
) -> HTMLResponse:
    overviews = queries.projects(session, caller.readable())
    with_runs = {each.run.project_id for each in overviews}
    return render(
        "projects/list.html",
        request=request,
        projects=overviews,
        empty=[project for project in readable if project.id not in with_runs],
        problems=problems,
        folder=str(request.app.state.local_reports.project),
    )


@router.get("/projects/{name}")
def home(
    request: Request,
    session: Database,
    project: ReadableProject,
    problems: Problems,
    branch: str = "",
    page: int = 1,
) -> Response:
    if page > 1:
        return runs(request, session, project, branch, page)
    recent = queries.runs(session, project, 0, RUNS_SHOWN, *([Run.branch == branch] if branch else []))
    if branch and not recent:
        raise HTTPException(404, f"The project {project.name} has no run of the branch {branch}.")
    latest = queries.latest_whole_run(session, project, branch) or next(iter(recent), None)
    jobs = job_queries.listed(session, 0, JOBS_SHOWN, Job.project_id == project.id, Job.state.in_(OPEN))
    return render(
        "projects/home.html",
        request=request,
        project=project,
        problems=problems,
        site=site_url(request),
        branches=history.branches(session, project),
        branch=branch,
        runs=recent,
        latest=latest,
        jobs=jobs,
        pulls=pull_queries.known(session, [*recent, *(each.job for each in jobs)]),
        open_pulls=pull_queries.pulls(session, project, "open", 0, PULLS_SHOWN),
        open_count=pull_queries.counts(session, project)["open"],
        **(
            _score_summary(MutantCards(request, session, latest))
            | _check_summary(session, project, latest.branch)
            if latest
            else {}
        ),
    )


def _score_summary(cards: MutantCards) -> dict[str, Any]:
    run = cards.run
    line = history.trend(cards.session, run, RUNS_IN_TREND) if run.complete and not run.narrowed else []
    return {
        "trend": trend(line),
        "before": line[-2] if line[1:] else None,
        "triaged": cards.triaged,
        "steps": first_steps(cards, STEPS_SHOWN),
        "group_count": queries.group_count(cards.session, run),
    }


def _check_summary(session: Session, project: Project, branch: str | None) -> dict[str, Any]:
    """Find the latest golden and optimizer results. CI may upload each in a run of its own."""
    golden, checked = (
        queries.latest_with(session, project, branch, each) for each in (Run.golden, Run.optimizers)
    )
    return {
        "golden": golden and (golden, Counter(case.status for case in golden.golden)),
        "optimizers": checked and (checked, count_results(checked.optimizers)),
    }


@router.get("/projects/{name}/runs")
def runs(
    request: Request, session: Database, project: ReadableProject, branch: str = "", page: int = 1
) -> HTMLResponse:
    conditions = [Run.branch == branch] if branch else []
    shown = PagePosition.nearest(page, RUNS_PER_PAGE, queries.run_count(session, project, *conditions))
    found = queries.runs(session, project, shown.offset, shown.size, *conditions)
    return render(
        "projects/runs.html",
        request=request,
        project=project,
        runs=found,
        page=shown,
        site=site_url(request),
        branches=history.branches(session, project),
        branch=branch,
        pulls=pull_queries.known(session, found),
    )
