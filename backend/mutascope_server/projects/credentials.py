"""A project's credentials, which the database holds only in encrypted form."""

import re
from collections.abc import Iterator
from typing import Literal, get_args

from cryptography.fernet import InvalidToken
from sqlalchemy import URL, select
from sqlalchemy.orm import Session, object_session

from mutascope_server.db.key_file import KEYS_VARIABLE, KeyUnavailable, cipher, encrypt, key_file
from mutascope_server.projects.tables import Project

Name = Literal["repo_login", "repo_token", "deploy_key", "forge_token"]
_URL_WITH_LOGIN = re.compile(r"(https?://)([^/]*)@(.*)", re.IGNORECASE | re.DOTALL)


def load(project: Project, name: Name) -> str | None:
    """Decrypt a credential. Raise KeyUnavailable if this process lacks its key."""
    if not (stored := getattr(project, name)):
        return None
    url = _url(project)
    try:
        return cipher(url).decrypt(stored.encode()).decode()
    except InvalidToken:
        raise KeyUnavailable(
            f"The credentials of {project.name} were encrypted with a key that is not in "
            f"{key_file(url) or KEYS_VARIABLE}. The server and all workers need the same keys. "
            "If the key is lost, run `mutascope key forget` and enter them again."
        ) from None


def store(project: Project, name: Name, value: str | None) -> None:
    """Encrypt and store a credential, or remove it if the value is empty. May raise KeyUnavailable."""
    if not value:
        setattr(project, name, None)
        return
    for other, its_name in _all_stored(_session(project)):
        # Raises if our key cannot read the stored credentials, so that we never mix two unrelated keys.
        load(other, its_name)
    setattr(project, name, encrypt(_url(project), value))


def store_repo(project: Project, url: str | None) -> None:
    """Store a repository's URL. A user and password in it are stored separately, encrypted."""
    parts = _URL_WITH_LOGIN.fullmatch(url or "")
    store(project, "repo_login", parts[2] if parts else None)
    project.repo = parts[1] + parts[3] if parts else url


def load_repo(project: Project) -> str:
    """Return the repository's URL with its user and password put back."""
    login, url = load(project, "repo_login"), project.repo or ""
    return url.replace("://", f"://{login}@", 1) if login else url


def encrypt_again(session: Session) -> int:
    """Encrypt all credentials again with the newest key, and return how many there are."""
    found = [(project, name, load(project, name)) for project, name in _all_stored(session)]
    for project, name, value in found:
        setattr(project, name, encrypt(_url(project), value or ""))
    return len(found)


def unreadable(session: Session) -> list[tuple[Project, Name]]:
    found: list[tuple[Project, Name]] = []
    for project, name in _all_stored(session):
        try:
            load(project, name)
        except KeyUnavailable:
            found.append((project, name))
    return found


def _all_stored(session: Session) -> Iterator[tuple[Project, Name]]:
    for name in get_args(Name):
        for project in session.scalars(select(Project).where(getattr(Project, name).is_not(None))).all():
            yield project, name


def _session(project: Project) -> Session:
    session = object_session(project)
    assert session is not None
    return session


def _url(project: Project) -> URL:
    return _session(project).get_bind().engine.url
