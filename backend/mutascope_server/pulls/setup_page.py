"""The page that connects a project to its forge: instructions, settings and a connection test."""

import re

from fastapi import APIRouter, Request, Response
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
from mutascope_server.web import flash, forms
from mutascope_server.web.addresses import project_path
from mutascope_server.web.flash import Flash
from mutascope_server.web.forms import Form
from mutascope_server.web.guards import Database, ManagedProject, ProbeTurn, Who, require_project
from mutascope_server.web.rendering import render

DELIVERIES_SHOWN = 10

router = APIRouter(include_in_schema=False)


@router.get("/projects/{name}/setup")
def setup(request: Request, session: Database, project: ManagedProject) -> Response:
    forges, has_token = request.app.state.forges, bool(project.forge_token)
    place = links.place_of(session, project, forges)
    deliveries = pull_queries.deliveries(Project.id == project.id).limit(DELIVERIES_SHOWN)
    return render(
        request,
        "pulls/setup.html",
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
        deliveries=session.scalars(deliveries).all(),
        has_public_url=bool(request.app.state.public_url),
    )


@router.post("/projects/{name}/setup")
def configure(request: Request, form: Form, caller: Who, project: ManagedProject) -> Response:
    # The token field is always shown empty, so an empty value alone must not clear the token.
    token = form.get("forge_token", "").strip() or ("" if "clear_token" in form else None)
    with writing(request.app.state.engine) as session:
        row = project_store.named(session, project.name)
        before = row.forge, row.forge_repo
        forge, path = (forms.text(form, name) for name in ("forge", "forge_repo"))
        if token and forge is None and forms.shown(form, "forge") not in (None, row.forge or ""):
            raise BadInput(
                "Someone has changed the Git host, so this token may not be for it. Reload the page."
            )
        project_store.configure(
            row,
            forge=forge,
            forge_repo=path,
            forge_token=token,
            gates=forms.gates(form, form["gates"], row.gates) if "gates" in form else None,
            pull_jobs=forms.switch(form, "pull_jobs"),
            pull_fix=forms.switch(form, "pull_fix"),
        )
        if (row.forge, row.forge_repo) != before:
            _check_claim(caller, row)
    return flash.redirect(request, f"{project_path(project.name)}/setup", Flash(notice="Saved."))


def _check_claim(caller: Caller, project: Project) -> None:
    """Only a server admin may link another repository.

    The project would get its events, and could write to it.
    """
    if caller.has_all_rights or not project.forge_repo:
        return
    path = re.sub(r"^(\w[\w+.-]*://[^/]*/|[^/:]*:)|(\.git)?/*$", "", project.repo or "")
    if path.lower() != project.forge_repo.lower():
        raise BadInput(
            "Only an admin of the server may name a repository other than that of the project's Git URL."
        )


@router.post("/projects/{name}/setup/test")
def test_connection(request: Request, _: Form, __: ProbeTurn, caller: Who, name: str) -> Response:
    why = "There is nothing to test yet. Choose the Git host, and enter the repository and an access token."
    # Use a short session, so that no database connection is held while the forge is called.
    with Session(request.app.state.engine) as session:
        project = require_project(session, caller, name, Right.MANAGE)
        try:
            forge = links.open_forge(session, request.app.state.forges, project)
        except NoAccess as error:
            forge, why = None, str(error)
    results = forge.test() if forge else [ConnectionResult("Connection", False, why)]
    probes = [(each.subject, each.is_fine, each.detail) for each in results]
    return flash.redirect(request, f"{project_path(name)}/setup", Flash(probes=probes))
