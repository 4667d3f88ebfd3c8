"""A posted form, once it is known to be one of ours."""

import re
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request

from mutascope.text import storable
from mutascope_server.access import csrf
from mutascope_server.intake.receiving import chunks

MAX_BYTES = 2**16


async def _fields(request: Request) -> dict[str, str]:
    body = b"".join([chunk async for chunk in chunks(request, MAX_BYTES)])
    fields = {name: storable(value) for name, value in parse_qsl(body.decode(errors="replace"), True)}
    if not csrf.is_form_token(request, fields.get("csrf", "")):
        raise HTTPException(
            403, "This form has expired, or cookies are off. Reload its page and send it again."
        )
    return fields


def _proof(request: Request) -> None:
    if not csrf.is_form_token(request, request.headers.get(csrf.HEADER, "")):
        raise HTTPException(403, "This page has expired, or cookies are off. Reload it and try again.")


def own_page(target: str, fallback: str = "/") -> str:
    """Browsers take `//host` and `/\\host` for another site."""
    return target if re.fullmatch(r"/(?!/)[!-\[\]-~]*", target) else fallback


#: For a file that one of our pages sends as the body.
FROM_OUR_PAGE = [Depends(_proof)]
Form = Annotated[dict[str, str], Depends(_fields)]
