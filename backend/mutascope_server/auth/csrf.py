"""Protects against cross-site request forgery, with a token in each form and a check of the origin."""

import hmac
from urllib.parse import urlsplit

from fastapi import Request, Response

from mutascope_server.auth.logins import LIFETIME
from mutascope_server.auth.tokens import hashed, new_key

#: Holds the session key, or before login a random key. The CSRF token of each form is derived from it.
COOKIE = "mutascope_session"
HEADER = "X-CSRF-Token"


def form_token(request: Request) -> str:
    """Return this browser's CSRF token. If it has no cookie yet, make a key, which `render` sets as one."""
    key = request.cookies.get(COOKIE) or getattr(request.state, "new_cookie", None)
    if not key:
        key = request.state.new_cookie = new_key()
    return hashed(key, "csrf")


def is_form_token(request: Request, given: str) -> bool:
    key = request.cookies.get(COOKIE)
    return bool(key) and hmac.compare_digest(hashed(given), hashed(hashed(key or "", "csrf")))


def is_cross_site(request: Request) -> bool:
    """Check the browser's origin headers. SameSite cookies are not enough, as ports of a host share them."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    if (origin := request.headers.get("origin")) is None:
        return False
    public_host = urlsplit(request.app.state.public_url or "").netloc
    own = {request.headers.get("host", "").lower(), public_host.lower()}
    return origin.lower().partition("://")[2] not in own - {""}


def is_secure(request: Request) -> bool:
    return request.scope["scheme"] == "https" or (request.app.state.public_url or "").startswith("https:")


def set_cookie(request: Request, response: Response, key: str) -> None:
    # The cookie outlives its login, so that a form from an old tab still leads to the login page.
    seconds = 2 * int(LIFETIME.total_seconds())
    response.set_cookie(
        COOKIE, key, max_age=seconds, httponly=True, samesite="lax", secure=is_secure(request)
    )
