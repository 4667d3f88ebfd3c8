"""The pages that list a project's pull requests and show one with its review, and their buttons."""

from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.review.annotations import LABELS, why
from mutascope.review.model import Review
from mutascope_server.jobs import queries
from mutascope_server.jobs.tables import OPEN, Job
from mutascope_server.jobs.transactions import changing
from mutascope_server.pulls import pushes
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.pulls.tables import PullRequest, Push, PushState
from mutascope_server.runs.pages.annotated_source import sides
from mutascope_server.runs.pages.mutant_cards import MutantCards, just_done, return_address
from mutascope_server.runs.tables import Run
from mutascope_server.web import guards
from mutascope_server.web.addresses import project_path
from mutascope_server.web.forms import Form
from mutascope_server.web.guards import Database, ReadableProject, ReadablePull, RunnablePull, Who
from mutascope_server.web.paging import page_of_rows
from mutascope_server.web.rendering import render

PULLS_PER_PAGE = PUSHES_PER_PAGE = 50

router = APIRouter(include_in_schema=False)


def _is_moving(push: Push | None) -> bool:
    """Whether the push's review is under way."""
    return push is not None and push.state in (PushState.WAITING, PushState.TESTING, PushState.COMPARING)


@router.get("/projects/{name}/pulls")
def pulls(
    request: Request,
    session: Database,
    project: ReadableProject,
    state: Literal["open", "closed", "all"] = "open",
    page: int = 1,
) -> HTMLResponse:
    shown = page_of_rows(session, pull_queries.pulls(project, state), page, PULLS_PER_PAGE)
    found = pull_queries.statuses(session, shown.items)
    return render(
        request,
        "pulls/pulls.html",
        project=project,
        pulls=found,
        counts=pull_queries.counts(session, project),
        state=state,
        page=shown,
    )


@router.get("/projects/{name}/pulls/{number}")
def pull(request: Request, session: Database, pull: ReadablePull, page: int = 1) -> HTMLResponse:
    push = pushes.current(session, pull)
    ids = [push.job_id, push.base_job_id] if push else []
    jobs = session.scalars(select(Job).where(Job.id.in_(ids), Job.state.in_(OPEN)).order_by(Job.id)).all()
    try:
        review, unreadable = Review.from_json(push.review) if push and push.review else None, ""
    except BadInput as error:  # A newer release wrote the review.
        review, unreadable = None, str(error)
    run = session.get(Run, push.run_id) if review and push and push.run_id else None
    card_data = MutantCards(request, session, run) if run else None
    return render(
        request,
        "pulls/pull.html",
        project=pull.project,
        pull=pull,
        push=push,
        review=review,
        unreadable=unreadable,
        earlier_job=pull_queries.job_that_ran(session, pull),
        card_data=card_data,
        just_done=just_done(request, session, pull.project_id),
        here=return_address(request),
        jobs=queries.of(session, jobs) if jobs else [],
        page=page_of_rows(session, pull_queries.pushes(pull), page, PUSHES_PER_PAGE),
        is_moving=_is_moving(push),
        starts_jobs=pushes.starts_jobs(pull.project),
        told={"label": LABELS.get, "why": why, "sides": sides},
    )


def _changed(request: Request, pull: PullRequest, change: Callable[[Session], PullRequest]) -> Response:
    with changing(request.app.state.engine) as session:
        change(session)
    return RedirectResponse(f"{project_path(pull.project.name)}/pulls/{pull.number}", 303)


@router.post("/projects/{name}/pulls/{number}/approve")
def approve(request: Request, form: Form, caller: Who, pull: guards.ApprovablePull) -> Response:
    commit = form.get("commit", "")
    return _changed(request, pull, lambda session: pushes.approve(session, pull.id, commit, caller.name))


@router.post("/projects/{name}/pulls/{number}/run-again")
def run_again(request: Request, _: Form, caller: Who, pull: RunnablePull) -> Response:
    return _changed(request, pull, lambda session: pushes.run_again(session, pull.id, caller.name))
