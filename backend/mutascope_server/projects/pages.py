"""The list of projects, a project's home page with the chart of its score, and its list of runs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Select
from sqlalchemy.orm import Session

from mutascope.report.model import covered_score
from mutascope.report.sections.estimate import Estimate
from mutascope_server.checks import standing
from mutascope_server.diagnosis.steps import first_steps
from mutascope_server.jobs import queries as job_queries
from mutascope_server.jobs.tables import OPEN, Job
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.runs import choice, history, queries, scope
from mutascope_server.runs.pages.mutant_cards import MutantCards
from mutascope_server.runs.store.run_columns import estimate_of
from mutascope_server.runs.tables import Run
from mutascope_server.web.guards import Database, Problems, ReadableProject, ReadableProjects, Who
from mutascope_server.web.paging import page_of_rows
from mutascope_server.web.rendering import render

RUNS_PER_PAGE, RUNS_IN_TREND = 50, 60
STEPS_SHOWN, RUNS_SHOWN, PULLS_SHOWN, JOBS_SHOWN = 6, 6, 5, 10
#: The chart's vertical positions are in pixels, and horizontal ones in percent of the width.
TOP, BOTTOM = 12, 152
_MOST_LABELS = 5

router = APIRouter(include_in_schema=False)


class TrendPoint(NamedTuple):
    run: Run
    x: float
    #: The vertical positions of the score and of the score on covered code, which a sample lacks.
    y: float
    covered_y: float | None
    has_label: bool
    #: For a sample, the vertical positions of the low and the high end of its interval.
    error_bar: tuple[float, float] | None


class Trend(NamedTuple):
    spots: list[TrendPoint]
    #: The grid lines, each as a score and its vertical position.
    levels: list[tuple[int, float]]
    #: The width of each run's column, in percent.
    step: float


def trend(runs: Sequence[Run]) -> Trend | None:
    """Lay out the chart, or return None if fewer than two runs have a score."""
    scored = [(run, *_plotted(run, run.score)) for run in runs if run.score is not None]
    if len(scored) < 2:
        return None
    least = min(score.low for _, score, _ in scored)
    most = max(covered or score.high for _, score, covered in scored)
    gap = next(gap for gap in (1, 2, 5, 10, 25) if most - least <= 4 * gap)
    high = min(100, max(gap * math.floor(most / gap + 1), 2 * gap))
    low = min(gap * math.floor(least / gap), high - 2 * gap)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low), 1)

    step, every = 100 / len(scored), math.ceil(len(scored) / _MOST_LABELS)
    spots = []
    for place, (run, score, covered) in enumerate(scored):
        has_label = (len(scored) - 1 - place) % every == 0
        x, covered_y = round(step * (place + 0.5), 2), None if covered is None else y(covered)
        error_bar = (y(score.low), y(score.high)) if covered is None else None
        spots.append(TrendPoint(run, x, y(score.score), covered_y, has_label, error_bar))
    return Trend(spots, [(level, y(level)) for level in range(low, high + 1, gap)], round(step, 2))


def _plotted(run: Run, score: float) -> tuple[Estimate, float | None]:
    """Return a sample's estimate, or a whole run's exact score and its score on covered code."""
    estimate = estimate_of(run) if run.sample else None
    if estimate:
        return estimate, None
    return Estimate(score, score, score), covered_score(run.counts) or score


@router.get("/")
def projects(
    request: Request, session: Database, caller: Who, readable: ReadableProjects, problems: Problems
) -> HTMLResponse:
    scored = choice.score_runs(session, caller.readable())
    return render(
        request,
        "projects/list.html",
        projects=[(project, scored.get(project.id)) for project in readable],
        run_counts=queries.run_counts(session),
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
    recent = session.scalars(_runs(project, branch).limit(RUNS_SHOWN)).all()
    if branch and not recent:
        raise HTTPException(404, f"The project {project.name} has no run of the branch {branch}.")
    latest = choice.score_run(session, project, branch)
    checked = latest or choice.newest_of_branch(session, project, branch)
    open_jobs = job_queries.jobs(Job.project_id == project.id, Job.state.in_(OPEN))
    jobs = session.scalars(open_jobs.limit(JOBS_SHOWN)).all()
    open_pulls = page_of_rows(session, pull_queries.pulls(project, "open"), 1, PULLS_SHOWN)
    return render(
        request,
        "projects/home.html",
        project=project,
        problems=problems,
        branches=history.branches(session, project),
        branch=branch,
        runs=recent,
        latest=latest,
        jobs=job_queries.of(session, jobs),
        pulls=pull_queries.known(session, [*recent, *jobs]),
        open_pulls=pull_queries.statuses(session, open_pulls.items),
        open_count=open_pulls.total,
        checked=checked,
        is_served=request.app.state.local_reports.serves(project),
        **(_scores(MutantCards(request, session, latest)) if latest else {}),
        **(_checks(session, checked) if checked else {}),
    )


def _scores(cards: MutantCards) -> dict[str, Any]:
    session, run = cards.session, cards.run
    line = history.trend(session, run, RUNS_IN_TREND)
    earlier = line[: line.index(run)] if run in line else []
    return {
        "trend": trend(line),
        "before": next((each for each in reversed(earlier) if each.complete), None),
        "newest": choice.newest_scored(session, run),
        "triaged": cards.triaged,
        "steps": first_steps(session, run, cards.triaged, STEPS_SHOWN),
    }


def _checks(session: Session, run: Run) -> dict[str, Any]:
    """Summarise the checks of the run's branch. They may have been uploaded in runs of their own."""
    is_of_branch = Run.branch == run.branch, scope.IS_OF_BRANCH
    return {
        "golden": standing.summarise(standing.golden_results(session, run, *is_of_branch)),
        "optimizers": standing.summarise(standing.optimizer_results(session, run, *is_of_branch)),
    }


def _runs(project: Project, branch: str) -> Select[Run]:
    return queries.runs(project, Run.branch == branch) if branch else queries.runs(project)


@router.get("/projects/{name}/runs")
def runs(
    request: Request, session: Database, project: ReadableProject, branch: str = "", page: int = 1
) -> HTMLResponse:
    shown = page_of_rows(session, _runs(project, branch), page, RUNS_PER_PAGE)
    return render(
        request,
        "projects/runs.html",
        project=project,
        page=shown,
        branches=history.branches(session, project),
        branch=branch,
        pulls=pull_queries.known(session, shown.items),
    )
