"""The page that connects a project to its forge: instructions, settings and a connection test."""

import re
from collections.abc import Mapping, Sequence

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope_server.auth.roles import Caller, Right
from mutascope_server.db.database import writing
from mutascope_server.forges.model import ConnectionResult, NoAccess
from mutascope_server.jobs import nodes
from mutascope_server.projects import store as project_store
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import links
from mutascope_server.pulls import queries as pull_queries
from mutascope_server.web import forms
from mutascope_server.web.addresses import project_path
from mutascope_server.web.forms import Form
from mutascope_server.web.guards import ManagedProject, ProbeTurn, Who, require_project
from mutascope_server.web.rendering import render

DELIVERIES_SHOWN = 10

router = APIRouter(include_in_schema=False)


def _page(
    request: Request,
    name: str,
    status: int = 200,
    problem: str = "",
    typed: Mapping[str, str] | None = None,
    probes: Sequence[ConnectionResult] = (),
) -> Response:
    """Render the page. `typed` holds the values of a form that was rejected."""
    forges = request.app.state.forges
    with Session(request.app.state.engine) as session:
        project = project_store.named(session, name)
        place = links.place_of(session, project, forges)
        has_token = bool(project.forge_token)
        values = {key: getattr(project, key) or "" for key in ("forge", "forge_repo", "gates")}
        shown = values | {key: "on" if getattr(project, key) else "" for key in ("pull_jobs", "pull_fix")}
        return render(
            request,
            "pulls/setup.html",
            status,
            project=project,
            place=place,
            repo=project_store.shown_repo(project),
            has_token=has_token,
            way=place and forges.way(place.forge, has_token),
            servers={
                forge: {
                    "has_secret": bool(given.secret),
                    "way": forges.way(forge, False),
                    "api_url": given.api_url,
                }
                for forge, given in forges.settings.items()
            },
            has_node=any(each.state == "live" for each in nodes.statuses(session)),
            check_name=links.check_name(project),
            values={key: (typed or {}).get(key, value) for key, value in values.items()},
            shown={key: (typed or {}).get(f"shown-{key}", value) for key, value in shown.items()},
            starts_jobs=project.pull_jobs if typed is None else "pull_jobs" in typed,
            makes_fixes=project.pull_fix if typed is None else "pull_fix" in typed,
            deliveries=session.scalars(
                pull_queries.deliveries(Project.id == project.id).limit(DELIVERIES_SHOWN)
            ).all(),
            has_public_url=bool(request.app.state.public_url),
            problem=problem,
            probes=probes,
        )


@router.get("/projects/{name}/setup")
def setup(request: Request, project: ManagedProject) -> Response:
    return _page(request, project.name)


@router.post("/projects/{name}/setup")
def configure(request: Request, form: Form, caller: Who, project: ManagedProject) -> Response:
    engine = request.app.state.engine
    # The token field is always shown empty, so an empty value alone must not clear the token.
    token = form.get("forge_token", "").strip() or ("" if "clear_token" in form else None)
    try:
        with writing(engine) as session:
            row = project_store.named(session, project.name)
            before = row.forge, row.forge_repo
            forge, path = (forms.text(form, name) for name in ("forge", "forge_repo"))
            if token and forge is None and forms.shown(form, "forge") not in (None, row.forge or ""):
                raise BadInput("The forge was changed meanwhile, so this token may be another's. Reload.")
            gates = forms.gates(form, form["gates"], row.gates) if "gates" in form else None
            jobs, fix = forms.switch(form, "pull_jobs"), forms.switch(form, "pull_fix")
            project_store.configure(
                row,
                forge=forge,
                forge_repo=path,
                forge_token=token,
                gates=gates,
                pull_jobs=jobs,
                pull_fix=fix,
            )
            if (row.forge, row.forge_repo) != before:
                _check_claim(caller, row)
    except BadInput as error:
        return _page(request, project.name, 422, str(error), form)
    return RedirectResponse(f"{project_path(project.name)}/setup", 303)


def _check_claim(caller: Caller, project: Project) -> None:
    """Only a server admin may link another repository.

    The project would get its events, and could write to it.
    """
    if caller.has_all_rights or not project.forge_repo:
        return
    path = re.sub(r"^(\w[\w+.-]*://[^/]*/|[^/:]*:)|(\.git)?/*$", "", project.repo or "")
    if path.lower() != project.forge_repo.lower():
        raise BadInput(
            "Only an admin of the server may name a repository other than that of the project's git URL."
        )


@router.post("/projects/{name}/setup/test")
def test_connection(request: Request, _: Form, __: ProbeTurn, caller: Who, name: str) -> Response:
    # Use a short session, so that no database connection is held while the forge is called.
    with Session(request.app.state.engine) as session:
        project = require_project(session, caller, name, Right.MANAGE)
        try:
            forge = links.open_forge(session, request.app.state.forges, project)
        except NoAccess as error:
            return _page(request, name, probes=[ConnectionResult("Connection", False, str(error))])
    missing = ConnectionResult(
        "Connection", False, "It needs a forge, a repository and credentials for them."
    )
    return _page(request, name, probes=forge.test() if forge else [missing])
