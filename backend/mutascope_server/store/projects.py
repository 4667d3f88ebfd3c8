"""Makes projects and changes their settings."""

import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.text import storable
from mutascope_server.store import queries
from mutascope_server.store.database import lock
from mutascope_server.store.saving import ensure_project
from mutascope_server.store.tables import Project, Token

MAX_TEXT = 1000


def named(session: Session, name: str) -> Project:
    if found := queries.project(session, storable(name)):
        return found
    raise BadInput(f"There is no project {name}. `mutascope project list` shows them.")


def add_project(session: Session, name: str) -> Project:
    """One that `serve` made from a folder's runs is taken over."""
    lock(session, "projects")
    known = queries.project(session, storable(name))
    if known and session.scalar(select(Token.id).filter_by(project_id=known.id).limit(1)):
        raise BadInput(f"The project {name} exists. `mutascope token add` makes another token for it.")
    if not known and not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise BadInput(
            "A project's name has up to 100 letters, digits and `_ . -`, and starts with a letter or digit."
        )
    return ensure_project(session, name)


def configure(project: Project, repo: str | None, default_branch: str | None, public: bool | None) -> None:
    """None leaves a setting as it is, and an empty text clears it."""
    for column, what, text in ("repo", "git URL", repo), ("default_branch", "branch", default_branch):
        if text is None:
            continue
        # git would take a leading `-` for an option, and `ext::` for a command to run.
        if len(text) > MAX_TEXT or not text.isprintable() or re.match(r"-|[\w+.-]*::", text.strip()):
            raise BadInput(f"That is not a {what} of at most {MAX_TEXT:,} characters.")
        setattr(project, column, text.strip() or None)
    if public is not None:
        project.public = public


def shown_repo(project: Project) -> str | None:
    """Without a password or token that the URL may hold."""
    return project.repo and re.sub(r"(?<=://)[^/]*@", "", project.repo)
