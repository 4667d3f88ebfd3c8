"""Finds the server, the project and the token for an upload."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from mutascope.errors import BadInput
from mutascope.settings import TOKEN_VARIABLE, Settings
from mutascope.text import storable

_URL, _PROJECT = "MUTASCOPE_URL", "MUTASCOPE_PROJECT"
VARIABLES = (TOKEN_VARIABLE, _URL, _PROJECT)


@dataclass(frozen=True)
class Destination:
    url: str
    project: str
    token: str = field(repr=False)

    @property
    def project_url(self) -> str:
        return f"{self.url}/api/v1/projects/{quote(storable(self.project), safe='')}"


def find_destination(url: str | None, project: str | None, settings: Callable[[], Settings]) -> Destination:
    """Use the flags, then the environment, then the settings file.

    That file comes last because a pull request can edit it to send the token elsewhere.
    """
    settings = functools.cache(settings)
    url = url or _variable(_URL) or settings().url
    project = project or _variable(_PROJECT) or settings().project_name
    if not url:
        raise BadInput(f"An upload needs a server. Pass --url or set {_URL}.")
    if not project:
        raise BadInput(f"An upload needs the project's name. Pass --project or set {_PROJECT}.")
    if not project.strip("."):
        raise BadInput(f"{project!r} is not a project's name.")
    token = find_token("An upload")
    return Destination(checked_url(url), project, token)


def find_token(what: str) -> str:
    if not (token := _variable(TOKEN_VARIABLE)):
        raise BadInput(
            f"{what} needs a token in {TOKEN_VARIABLE}; `mutascope project add` prints one."
            " In CI, jobs for a fork's pull request get no secrets."
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise BadInput(f"{TOKEN_VARIABLE} holds spaces or characters that no token has.")
    return token


def _variable(name: str) -> str:
    """Read a variable without surrounding whitespace, since a pasted secret often ends in a line break."""
    return os.environ.get(name, "").strip()


def checked_url(url: str) -> str:
    url = url.strip()
    if re.match(r"(\w+://)?[^/]*@", url):  # do not print the URL, which may hold a password
        raise BadInput(f"The server's URL must not hold a user or password. Set {TOKEN_VARIABLE}.")
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        is_valid = parts.scheme in ("http", "https") and bool(host) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable() or re.search(r"[ ?#]", url):
        raise BadInput(f"{url!r} is not a server's URL, such as https://mutascope.example.org.")
    return url.rstrip("/")
