"""Carries the outcome of a form to the page that follows it, in a short-lived cookie.

Every form is answered by a redirect, so that reloading a page never sends a form again.
"""

import base64
import binascii
import re
from urllib.parse import unquote, urlsplit

import msgspec
from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from mutascope_server.auth import csrf

COOKIE = "mutascope_flash"
#: Long enough to log in again between a refused form and its page.
_SECONDS = 600
#: Browsers drop a cookie of more than 4,096 bytes, and base64 adds a third.
_MAX_BYTES = 2900
_SECRET_FIELDS = ("csrf", "password", "forge_token")
_URL_LOGIN = re.compile(r"(https?://).*@", re.IGNORECASE)


class Flash(msgspec.Struct, omit_defaults=True):
    #: The path of the page that shows it.
    page: str = ""
    notice: str = ""
    #: Why a form was refused, the path that it was sent to, and what it held.
    problem: str = ""
    action: str = ""
    typed: dict[str, str] = {}
    new_token: str = ""
    #: Each row of a connection test has its subject, whether it is fine, and the details.
    probes: list[tuple[str, bool | None, str]] = []

    def value(self, name: str, stored: object = None) -> object:
        """Return what a text field should show."""
        return self.typed.get(name, "" if stored is None else stored)

    def is_ticked(self, action: str, name: str, stored: object = False) -> bool:
        """Return the state of a checkbox in the form whose address ends with `action`."""
        return name in self.typed if self.typed and self.action.endswith(action) else bool(stored)


def redirect(request: Request, target: str, flash: Flash, by_way_of: str = "") -> Response:
    """Redirect to `target`, or to `by_way_of` first, and have `target` show the flash."""
    flash.page = unquote(urlsplit(target).path)
    flash.typed = {name: value for name, value in flash.typed.items() if name not in _SECRET_FIELDS}
    if _URL_LOGIN.search(url := flash.typed.get("repo", "")):
        flash.typed["repo"] = _URL_LOGIN.sub(r"\1", url)
        flash.problem += " Enter the user and the password of the Git URL again."
    _shorten(flash)
    response = RedirectResponse(by_way_of or target, 303)
    value = base64.urlsafe_b64encode(msgspec.json.encode(flash)).decode().rstrip("=")
    response.set_cookie(COOKIE, value, _SECONDS, httponly=True, secure=csrf.is_secure(request))
    return response


def _shorten(flash: Flash) -> None:
    """Make it fit in a cookie. The longest of the typed values go first."""
    width = 1000
    while len(msgspec.json.encode(flash)) > _MAX_BYTES and width:
        if flash.typed and width <= 250:
            del flash.typed[max(flash.typed, key=lambda name: len(name + flash.typed[name]))]
            continue
        width //= 2
        flash.problem = flash.problem[:width]
        flash.probes = [(subject, is_fine, detail[:width]) for subject, is_fine, detail in flash.probes]


def read(request: Request) -> Flash:
    """Return the flash for this page, which is empty if there is none."""
    try:
        data = base64.urlsafe_b64decode(request.cookies.get(COOKIE, "") + "===")
        found = msgspec.json.decode(data, type=Flash)
    except (binascii.Error, ValueError):
        return Flash()
    return found if found.page == request.scope["path"] else Flash()
