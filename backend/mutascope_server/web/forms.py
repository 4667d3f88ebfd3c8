"""Reads a posted form, checks its CSRF token, and finds which settings it changes.

Each field has a hidden twin with the value that the page showed. Only a field that differs from its twin is
saved, so that an older tab cannot undo what was changed since it was opened.
"""

import dataclasses
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request

from mutascope.review.gates import Gates
from mutascope.text import storable
from mutascope_server.auth import csrf
from mutascope_server.web.request_body import read_body

MAX_BYTES = 2**16


async def _fields(request: Request) -> dict[str, str]:
    body = await read_body(request, MAX_BYTES)
    fields = {name: storable(value) for name, value in parse_qsl(body.decode(errors="replace"), True)}
    request.state.form = fields  # If the form is refused, its page shows these again.
    if not csrf.is_form_token(request, fields.get("csrf", "")):
        raise HTTPException(
            403, "This form had expired, or cookies are off. Please send it again from its page."
        )
    return fields


def _proof(request: Request) -> None:
    if not csrf.is_form_token(request, request.headers.get(csrf.HEADER, "")):
        raise HTTPException(403, "This page has expired, or cookies are off. Reload it and try again.")


#: The CSRF check for a route whose body is a file, and so has no form field for the token.
FROM_OUR_PAGE = [Depends(_proof)]
Form = Annotated[dict[str, str], Depends(_fields)]


def shown(form: Mapping[str, str], name: str) -> str | None:
    return form.get(f"shown-{name}")


def text(form: Mapping[str, str], name: str) -> str | None:
    """Return a text field's new value, or None if the user did not change it."""
    typed = form.get(name)
    return None if typed == shown(form, name) else typed


def switch(form: Mapping[str, str], name: str) -> bool | None:
    """Return a checkbox's new state, or None if it is unchanged. Browsers send only the ticked ones."""
    is_on, before = name in form, shown(form, name)
    return None if before is not None and bool(before) == is_on else is_on


def gates(form: Mapping[str, str], typed: str, stored: str) -> str:
    """Return the stored gates with the form's changes applied. Gates that the user did not edit stay."""
    if (before := shown(form, "gates")) is None:
        return typed
    old, new = (dataclasses.asdict(Gates.parse(each)) for each in (before, typed))
    changed = {name: value for name, value in new.items() if value != old[name]}
    return str(dataclasses.replace(Gates.parse(stored), **changed))
