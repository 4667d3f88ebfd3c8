"""The settings page, on which a project's admins manage its visibility, gates, jobs, tokens and members."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.review.gates import CHANGED_SCORE, GOLDEN, NEW_SURVIVORS, OPTIMIZER, Gates
from mutascope_server.auth import accounts, tokens
from mutascope_server.auth.roles import ROLES
from mutascope_server.db.database import writing
from mutascope_server.projects import store
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store import retention
from mutascope_server.web import forms
from mutascope_server.web.addresses import project_path
from mutascope_server.web.forms import Form
from mutascope_server.web.guards import ManagedProject, ManagedRun, SiteAdmin
from mutascope_server.web.rendering import render

router = APIRouter(include_in_schema=False)


def _page(request: Request, name: str, status: int = 200, new_token: str = "", problem: str = "") -> Response:
    with Session(request.app.state.engine) as session:
        project = store.named(session, name)
        return render(
            request,
            "projects/settings.html",
            status,
            project=project,
            tokens=tokens.tokens(session, project),
            members=accounts.members(session, project),
            roles=list(ROLES),
            gates=Gates.parse(project.gates),
            repo=store.shown_repo(project),
            new_token=new_token,
            problem=problem,
            is_saved="saved" in request.query_params,
        )


def _change(request: Request, name: str, work: Callable[[Session, Project], object]) -> Response:
    """Apply a change in one transaction. If `work` returns a new token, the page shows it this once."""
    try:
        with writing(request.app.state.engine) as session:
            result = work(session, store.named(session, name))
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
            project = store.add_project(session, name)
            store.configure(project, repo=form.get("repo") or None)
            token = tokens.add_token(session, project, "first")
    except BadInput as error:
        return render(request, "projects/new.html", 422, typed=form, problem=str(error))
    return _page(request, name, 201, new_token=token)


@router.get("/new")
def new_project(request: Request, _: SiteAdmin) -> Response:
    return render(request, "projects/new.html", typed={}, problem="")


@router.get("/projects/{name}/settings")
def settings(request: Request, project: ManagedProject) -> Response:
    return _page(request, project.name)


@router.post("/projects/{name}/settings")
def configure(request: Request, form: Form, project: ManagedProject) -> Response:
    branch, public = forms.text(form, "default_branch"), forms.switch(form, "public")
    return _change(
        request, project.name, lambda _, row: store.configure(row, default_branch=branch, public=public)
    )


@router.post("/projects/{name}/settings/gates")
def set_gates(request: Request, form: Form, project: ManagedProject) -> Response:
    bars = {name: form.get(name, "").strip().replace(",", ".") for name in (NEW_SURVIVORS, CHANGED_SCORE)}
    chosen = [f"{name}={bar}" for name, bar in bars.items() if bar]
    typed = ",".join(chosen + [name for name in (GOLDEN, OPTIMIZER) if name in form])
    return _change(
        request, project.name, lambda _, row: store.configure(row, gates=forms.gates(form, typed, row.gates))
    )


@router.post("/projects/{name}/settings/jobs")
def set_jobs(request: Request, form: Form, project: ManagedProject) -> Response:
    gpu, limit = (forms.text(form, name) for name in ("gpu", "time_limit"))
    limit = limit and limit.strip()
    return _change(request, project.name, lambda _, row: store.configure(row, gpu=gpu, time_limit=limit))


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
        account = accounts.account(session, form.get("user", ""))
        accounts.set_role(session, row, account, form.get("role") or None)

    return _change(request, project.name, work)


@router.post("/runs/{run_id}/delete")
def delete_run(request: Request, _: Form, run: ManagedRun) -> Response:
    retention.delete_runs(request.app.state.engine, [run.id])
    return RedirectResponse(project_path(run.project.name), 303)
