"""What all routes of the API have in common."""

from typing import Any

from fastapi import APIRouter, Security
from fastapi.security import HTTPBearer

from mutascope_server.api.shapes import Error

PREFIX = "/api/v1"

_BEARER = HTTPBearer(auto_error=False, scheme_name="token", description="A project's token")


def new_router(tag: str, prefix: str = PREFIX) -> APIRouter:
    refusals: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": Error, "description": "Refused. Nothing was stored"},
        503: {"model": Error, "description": "Try again later"},
    }
    return APIRouter(prefix=prefix, tags=[tag], responses=refusals, dependencies=[Security(_BEARER)])
