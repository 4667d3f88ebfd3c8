"""What a project's admins may change: who sees it, its gates, its jobs, its tokens, members and runs."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.report.review.gates import CHANGED_SCORE, GOLDEN, NEW_SURVIVORS, OPTIMIZER, Gates
from mutascope_server.access import accounts, tokens
from mutascope_server.access.guards import ManagedProject, ManagedRun, SiteAdmin
from mutascope_server.access.roles import ROLES
from mutascope_server.pages import edits
from mutascope_server.pages.forms import Form
from mutascope_server.pages.rendering import render
from mutascope_server.site import project_path, site_url
from mutascope_server.store import projects, retention
from mutascope_server.store.database import writing
from mutascope_server.store.tables import Project

router = APIRouter(include_in_schema=False)


def _page(request: Request, name: str, status: int = 200, new_token: str = "", problem: str = "") -> Response:
    with Session(request.app.state.engine) as session:
        project = projects.named(session, name)
        return render(
            "settings.html",
            status,
            request=request,
            project=project,
            tokens=tokens.tokens(session, project),
            members=accounts.members(session, project),
            roles=list(ROLES),
            gates=Gates.parse(project.gates),
            repo=projects.shown_repo(project),
            site=site_url(request),
            new_token=new_token,
            problem=problem,
            is_saved="saved" in request.query_params,
        )


def _change(request: Request, name: str, work: Callable[[Session, Project], object]) -> Response:
    """A text that `work` returns is a new token, which is shown this once."""
    try:
        with writing(request.app.state.engine) as session:
            result = work(session, projects.named(session, name))
    except BadInput as error:
        return _page(request, name, 422, problem=str(error))
    if isinstance(result, str):
        return _page(request, name, new_token=result)
    return RedirectResponse(f"{project_path(name)}/settings?saved=1", 303)


@router.post("/projects")
def add_project(request: Request, form: Form, _: SiteAdmin) -> Response:
    name = form.get("name", "").strip()
    try:
        with writing(request.app.state.engine) as session:
            project = projects.add_project(session, name)
            projects.configure(project, form.get("repo") or None, None, None)
            token = tokens.add_token(session, project, "first")
    except BadInput as error:
        return render("new_project.html", 422, request=request, typed=form, problem=str(error))
    return _page(request, name, 201, new_token=token)


@router.get("/new")
def new_project(request: Request, _: SiteAdmin) -> Response:
    return render("new_project.html", request=request, typed={}, problem="")


@router.get("/projects/{name}/settings")
def settings(request: Request, project: ManagedProject) -> Response:
    return _page(request, project.name)


@router.post("/projects/{name}/settings")
def configure(request: Request, form: Form, project: ManagedProject) -> Response:
    branch, is_public = edits.text(form, "default_branch"), edits.switch(form, "public")
    return _change(request, project.name, lambda _, row: projects.configure(row, None, branch, is_public))


@router.post("/projects/{name}/settings/gates")
def set_gates(request: Request, form: Form, project: ManagedProject) -> Response:
    bars = {name: form.get(name, "").strip().replace(",", ".") for name in (NEW_SURVIVORS, CHANGED_SCORE)}
    chosen = [f"{name}={bar}" for name, bar in bars.items() if bar]
    typed = ",".join(chosen + [name for name in (GOLDEN, OPTIMIZER) if name in form])

    def work(_: Session, row: Project) -> None:
        projects.configure_pulls(row, None, None, None, edits.gates(form, typed, row.gates), None)

    return _change(request, project.name, work)


@router.post("/projects/{name}/settings/jobs")
def set_jobs(request: Request, form: Form, project: ManagedProject) -> Response:
    gpu, limit = (edits.text(form, name) for name in ("gpu", "time_limit"))
    limit = limit and limit.strip()
    return _change(request, project.name, lambda _, row: projects.configure_jobs(row, gpu, limit, None, None))


@router.post("/projects/{name}/tokens")
def add_token(request: Request, form: Form, project: ManagedProject) -> Response:
    name, upload_only = form.get("name", "").strip(), "upload_only" in form
    return _change(
        request, project.name, lambda session, row: tokens.add_token(session, row, name, upload_only)
    )


@router.post("/projects/{name}/tokens/revoke")
def revoke_token(request: Request, form: Form, project: ManagedProject) -> Response:
    return _change(
        request, project.name, lambda session, row: tokens.revoke_token(session, row, form.get("id", ""))
    )


@router.post("/projects/{name}/members")
def set_role(request: Request, form: Form, project: ManagedProject) -> Response:
    def work(session: Session, row: Project) -> None:
        accounts.set_role(
            session, row, accounts.account(session, form.get("user", "")), form.get("role") or None
        )

    return _change(request, project.name, work)


@router.post("/runs/{run_id}/delete")
def delete_run(request: Request, _: Form, run: ManagedRun) -> Response:
    retention.delete_runs(request.app.state.engine, [run.id])
    return RedirectResponse(project_path(run.project.name), 303)
