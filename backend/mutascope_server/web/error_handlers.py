"""Turns exceptions into responses: JSON for the API, a message on a refused form's page, or an error page."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

import psycopg
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from sqlalchemy.exc import OperationalError, TimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mutascope.errors import BadInput, TooLarge
from mutascope.text import storable
from mutascope_server.auth import csrf
from mutascope_server.db.database import Conflict, DatabaseUnavailable
from mutascope_server.jobs.submit import TooManyJobs
from mutascope_server.web import flash
from mutascope_server.web.addresses import address_of, login_address, referring_page
from mutascope_server.web.rendering import render

_LOG = logging.getLogger("mutascope")
_MAX_MESSAGE = 2000
#: `HTTPStatus` names these two differently in different versions of Python.
_CODES = {413: "too_large", 422: "invalid"}
_UNAVAILABLE = (DatabaseUnavailable, OperationalError, TimeoutError, psycopg.OperationalError)


def error_response(
    request: Request, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    message = storable(message[:_MAX_MESSAGE])
    if _is_api(request):
        code = _CODES.get(status) or HTTPStatus(status).name.lower()
        fault = {"status": status, "code": code, "message": message}
        return JSONResponse({"error": fault}, status, headers)
    caller = getattr(request.state, "caller", None)
    if status == 401 and caller and request.method == "GET":
        return RedirectResponse(login_address(address_of(request)), 303)
    if status < 500 and (page := _page_of_form(request)):
        typed = getattr(request.state, "form", {})
        if status == 401:
            message = "Your login had expired, so nothing was changed. Please send the form again."
        refusal = flash.Flash(problem=message, action=request.scope["path"], typed=typed)
        return flash.redirect(request, page, refusal, login_address(page) if status == 401 else "")
    response = render(request, "web/error.html", status, code=status, message=message)
    response.headers.update(headers or {})
    return response


def add_error_handlers(app: FastAPI) -> None:
    kinds = HTTPException, RequestValidationError, BadInput, ClientDisconnect, *_UNAVAILABLE, Exception
    for kind in kinds:
        app.add_exception_handler(kind, _answer)


def _page_of_form(request: Request) -> str:
    """Return the page whose form this request sends, if the browser can be sent back there with a message."""
    is_our_form = request.method == "POST" and not csrf.is_cross_site(request)
    return referring_page(request) if is_our_form and csrf.COOKIE in request.cookies else ""


def _is_api(request: Request) -> bool:
    is_from_script = request.method == "POST" and request.headers.get("accept") == "application/json"
    return is_from_script or bool(request.scope["path"].startswith(("/api/", "/webhooks/")))


def _answer(request: Request, error: Exception) -> Response:
    missing = f"There is no such {'route' if _is_api(request) else 'page'}."
    if isinstance(error, HTTPException):
        message = missing if error.detail == "Not Found" else error.detail
        return error_response(request, error.status_code, message, error.headers)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        if fault["loc"][0] == "path":
            return error_response(request, 404, missing)
        return error_response(
            request, 422 if _is_api(request) else 400, f"{fault['loc'][1]}: {fault['msg']}."
        )
    if isinstance(error, BadInput):
        status = 413 if isinstance(error, TooLarge) else 409 if isinstance(error, Conflict) else 422
        if isinstance(error, TooManyJobs):
            return error_response(request, 429, str(error), {"Retry-After": "60"})
        return error_response(request, status, str(error))
    if isinstance(error, ClientDisconnect):
        return error_response(request, 400, "The request's body was cut off.")
    if isinstance(error, _UNAVAILABLE):
        _LOG.warning("%s", getattr(error, "orig", error))
        message = str(error) if isinstance(error, DatabaseUnavailable) else "The database does not answer."
        return error_response(request, 503, message, {"Retry-After": "5"})
    return error_response(request, 500, "The server failed. Its log says why.")
