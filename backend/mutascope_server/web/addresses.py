"""The URL under which people reach the server, and which addresses count as this machine."""

import ipaddress
import os
import re
from collections.abc import Collection
from urllib.parse import quote, urlencode, urlsplit

from fastapi import Request

from mutascope.errors import BadInput


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def is_allowed(header: str, names: Collection[str]) -> bool:
    """Check the Host header against DNS rebinding.

    Another site can point a name of its own at 127.0.0.1, so we accept only IP addresses and known names.
    """
    try:
        name = urlsplit(f"//{header}").hostname or ""
        if name != "localhost" and not name.endswith(".localhost") and name not in names:
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


VARIABLE = "MUTASCOPE_PUBLIC_URL"


def public_url() -> str | None:
    url = os.environ.get(VARIABLE, "").strip().rstrip("/")
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?", url):
        raise BadInput(
            f"{VARIABLE} is a scheme and a host without a path, such as https://mutascope.example."
        )
    return url or None


def site_url(request: Request) -> str:
    host = request.headers.get("host", "localhost")
    return request.app.state.public_url or f"{request.scope['scheme']}://{host}"


def project_path(name: str) -> str:
    return f"/projects/{quote(name, safe='')}"


def own_page(target: str, fallback: str = "/") -> str:
    """Return `target` if it is a path on this site. Browsers take `//host` and `/\\host` for another site."""
    return target if re.fullmatch(r"/(?!/)[!-\[\]-~]*", target) else fallback


def address_of(request: Request) -> str:
    """Return the path and the query that were asked for."""
    query = request.scope["query_string"].decode("latin-1")
    return quote(request.scope["path"]) + (f"?{query}" if query else "")


def referring_page(request: Request) -> str:
    """Return the path and the query of the page that a request came from, or "" if it names none."""
    found = re.match(r"https?://[^/]*(/.*)", request.headers.get("referer", ""))
    return own_page(found[1], "") if found else ""


def login_address(then: str) -> str:
    return f"/login?{urlencode({'next': then})}"


def query_string(**parameters: object) -> str:
    """Encode the parameters that are not empty."""
    return urlencode({name: value for name, value in parameters.items() if value})
