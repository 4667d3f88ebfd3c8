"""The address under which people reach the server."""

import os
import re
from urllib.parse import quote

from fastapi import Request

from mutascope.errors import BadInput

VARIABLE = "MUTASCOPE_PUBLIC_URL"


def public_url() -> str | None:
    url = os.environ.get(VARIABLE, "").strip().rstrip("/")
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?", url):
        raise BadInput(
            f"{VARIABLE} is a scheme and a host without a path, such as https://mutascope.example."
        )
    return url or None


def site_url(request: Request) -> str:
    return (
        request.app.state.public_url
        or f"{request.scope['scheme']}://{request.headers.get('host', 'localhost')}"
    )


def project_path(name: str) -> str:
    return f"/projects/{quote(name, safe='')}"
