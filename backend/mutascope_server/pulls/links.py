"""Links projects to repositories: finds the projects that an event is for, and a project's forge."""

import logging
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope_server import logs
from mutascope_server.db.key_file import KeyUnavailable
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.model import FORGES, GITHUB, TITLES, Forge, ForgeRepository, NoAccess
from mutascope_server.projects import credentials
from mutascope_server.projects.tables import Project
from mutascope_server.pulls.tables import PullRequest

#: Matches a URL with a scheme, or scp's form `user@host:path`.
_URL = re.compile(r"[\w+.-]+://(?:[^/]*@)?(\[[^]/]*\]|[^/:]*)(?::\d*)?(/.*)|(?:[^/@]*@)?([^/:]+):(.*)")


class ForgeLocation(NamedTuple):
    forge: str
    path: str


def projects_for(session: Session, forge: str, repository: ForgeRepository) -> list[Project]:
    found = session.scalars(select(Project).order_by(Project.id))
    return [project for project in found if is_for(project, forge, repository)]


def is_for(project: Project, forge: str, repository: ForgeRepository) -> bool:
    path = repository.path.lower()
    if project.forge not in (None, forge):
        return False
    if project.forge_repo or not project.repo:
        return (project.forge_repo or "").lower() == path
    host, own = host_and_path(project.repo.lower())
    is_local_copy = not host and f"/{own}".endswith(f"/{path}")
    return is_local_copy or (host, own) in {host_and_path(url.lower()) for url in repository.urls}


def host_and_path(url: str) -> tuple[str, str]:
    """Return a repository URL's host and path, which are the same for https and ssh."""
    found = _URL.fullmatch(url)
    host, path = (found[1] or found[3] or "", unquote(found[2] or found[4])) if found else ("", url)
    return host, path.rstrip("/").removesuffix(".git").strip("/")


def place_of(session: Session, project: Project, forges: Forges) -> ForgeLocation | None:
    """Find the project on a forge by its settings, else by its last event, else by its git URL."""
    query = select(PullRequest.forge, PullRequest.repository).filter_by(project_id=project.id)
    heard = session.execute(query.where(PullRequest.forge != "").order_by(PullRequest.touched.desc())).first()
    host, path = host_and_path(project.repo or "")
    same_host = (each for each in FORGES if host_and_path(f"x://{forges.host(each)}/")[0] == host.lower())
    by_host = next(same_host, None)
    forge = project.forge or (heard and heard.forge) or by_host
    known = heard.repository if heard and heard.forge == forge else ""
    path = project.forge_repo or known or (path if host else "")
    return ForgeLocation(forge, path) if forge and path else None


def lines_url(
    session: Session, forges: Forges, project: Project, commit: str | None
) -> tuple[str, str] | None:
    """Return the forge's name, and the URL prefix of its file pages at that commit."""
    if not commit or not (project.repo or project.forge_repo):
        return None
    host, path = host_and_path(project.repo or "")
    named = next((ForgeLocation(each, path) for each in FORGES if each in host.lower()), None)
    place = place_of(session, project, forges) or named
    if not place:
        return None
    own = re.match(r"(https?://)(?:[^/]*@)?([\w.:-]+)/", project.repo or "")
    site = own[1] + own[2] if own else f"https://{quote(host or forges.host(place.forge))}"
    blob = "blob" if place.forge == GITHUB else "-/blob"
    return TITLES[place.forge], f"{site}/{quote(place.path)}/{blob}/{quote(commit, safe='')}/"


def open_forge(
    session: Session, forges: Forges, project: Project, pull: PullRequest | None = None
) -> Forge | None:
    """Open the project's repository. Return None if its forge is unknown or has no credentials."""
    place = (
        ForgeLocation(pull.forge, pull.repository)
        if pull and pull.forge
        else place_of(session, project, forges)
    )
    if not place:
        return None
    try:
        token = credentials.load(project, "forge_token")
    except KeyUnavailable as error:
        logs.event("key_unavailable", logging.ERROR, error=error)
        raise NoAccess("The server lacks the key to the project's token. Its log says more.", 401) from None
    return forges.open(*place, token, pull.installation if pull else None)


def check_name(project: Project) -> str:
    """Return the check's name on the forge. It names the project, since projects may share a repository."""
    return f"mutascope/{project.name}"


def marker(project: Project) -> str:
    return f"<!-- mutascope:{quote(project.name, safe='').replace('-', '%2D')} -->"
