"""The settings page, on which a project's admins manage its visibility, gates, jobs, tokens and members."""

from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy.orm import Session

from mutascope.review.gates import CHANGED_SCORE, GOLDEN, NEW_SURVIVORS, OPTIMIZER, Gates
from mutascope_server.auth import accounts, tokens
from mutascope_server.auth.roles import ROLES
from mutascope_server.db.database import Conflict, lock, writing
from mutascope_server.projects import store
from mutascope_server.projects.tables import Project
from mutascope_server.runs import choice
from mutascope_server.runs.store import retention
from mutascope_server.web import flash, forms
from mutascope_server.web.addresses import project_path
from mutascope_server.web.flash import Flash
from mutascope_server.web.forms import Form
from mutascope_server.web.guards import Database, ManagedProject, ManagedRun, SiteAdmin, Who
from mutascope_server.web.rendering import render

router = APIRouter(include_in_schema=False)


def _change(request: Request, project: Project, work: Callable[[Session, Project], object]) -> Response:
    """Apply a change in one transaction. If `work` returns a new token, the page shows it this once."""
    with writing(request.app.state.engine) as session:
        result = work(session, store.named(session, project.name))
    outcome = Flash(new_token=result) if isinstance(result, str) else Flash(notice="Saved.")
    return flash.redirect(request, f"{project_path(project.name)}/settings", outcome)


@router.post("/projects")
def add_project(request: Request, form: Form, _: SiteAdmin) -> Response:
    with writing(request.app.state.engine) as session:
        project = store.add_project(session, form.get("name", "").strip())
        store.configure(project, repo=form.get("repo") or None)
        token = tokens.add_token(session, project, "first")
    return flash.redirect(request, f"{project_path(project.name)}/settings", Flash(new_token=token))


@router.get("/new")
def new_project(request: Request, _: SiteAdmin) -> Response:
    return render(request, "projects/new.html")


@router.get("/projects/{name}/settings")
def settings(request: Request, session: Database, project: ManagedProject) -> Response:
    scored = choice.score_run(session, project)
    return render(
        request,
        "projects/settings.html",
        branch=project.default_branch or (scored and scored.branch) or "main",
        project=project,
        tokens=tokens.tokens(session, project),
        members=accounts.members(session, project),
        roles=list(ROLES),
        gates=Gates.parse(project.gates),
        repo=store.shown_repo(project),
    )


@router.post("/projects/{name}/settings")
def configure(request: Request, form: Form, caller: Who, project: ManagedProject) -> Response:
    branch, repo = forms.text(form, "default_branch"), forms.text(form, "repo")
    # Workers fetch from this URL with the project's credentials, and it decides whose webhooks arrive here.
    if repo is not None and not caller.has_all_rights:
        raise HTTPException(403, "Only an admin of the server may change a project's Git URL.")

    def work(_: Session, row: Project) -> None:
        url = repo and store.with_stored_login(row, repo.strip())
        store.configure(row, repo=url, default_branch=branch, public=forms.switch(form, "public"))

    return _change(request, project, work)


@router.post("/projects/{name}/settings/gates")
def set_gates(request: Request, form: Form, project: ManagedProject) -> Response:
    bars = {name: form.get(name, "").strip().replace(",", ".") for name in (NEW_SURVIVORS, CHANGED_SCORE)}
    chosen = [f"{name}={bar}" for name, bar in bars.items() if bar]
    typed = ",".join(chosen + [name for name in (GOLDEN, OPTIMIZER) if name in form])
    return _change(
        request, project, lambda _, row: store.configure(row, gates=forms.gates(form, typed, row.gates))
    )


@router.post("/projects/{name}/settings/jobs")
def set_jobs(request: Request, form: Form, project: ManagedProject) -> Response:
    gpu, limit = (forms.text(form, name) for name in ("gpu", "time_limit"))
    limit = limit and limit.strip()
    return _change(request, project, lambda _, row: store.configure(row, gpu=gpu, time_limit=limit))


@router.post("/projects/{name}/tokens")
def add_token(request: Request, form: Form, project: ManagedProject) -> Response:
    name = form.get("name", "").strip()

    def work(session: Session, row: Project) -> str:
        # This also keeps a form that is sent twice from making a second token.
        lock(session, "tokens", row.id)
        if any(each.name == name and not each.revoked for each in tokens.tokens(session, row)):
            raise Conflict(f"There already is a token named {name}. Choose another name, or revoke that one.")
        return tokens.add_token(session, row, name, "upload_only" in form)

    return _change(request, project, work)


@router.post("/projects/{name}/tokens/revoke")
def revoke_token(request: Request, form: Form, project: ManagedProject) -> Response:
    return _change(
        request, project, lambda session, row: tokens.revoke_token(session, row, form.get("id", ""))
    )


@router.post("/projects/{name}/members")
def set_role(request: Request, form: Form, caller: Who, project: ManagedProject) -> Response:
    user, role = accounts.normal_name(form.get("user", "")), form.get("role") or None
    steps_down = user == caller.user and role != "admin" and not caller.has_all_rights
    if steps_down and "confirmed" not in form:
        raise Conflict("This would take away your own access to these settings. Confirm it under Members.")

    def work(session: Session, row: Project) -> None:
        accounts.set_role(session, row, accounts.account(session, user), role)

    response = _change(request, project, work)
    if steps_down:
        return flash.redirect(request, "/", Flash(notice=f"You are no longer an admin of {project.name}."))
    return response


@router.post("/runs/{run_id}/delete")
def delete_run(request: Request, _: Form, run: ManagedRun) -> Response:
    retention.delete_runs(request.app.state.engine, [run.id])
    return flash.redirect(request, project_path(run.project.name), Flash(notice=f"Deleted run {run.id}."))
