"""Logging in and out."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from mutascope.text import plural
from mutascope_server.auth import accounts, csrf, logins
from mutascope_server.web.addresses import own_page
from mutascope_server.web.forms import Form
from mutascope_server.web.guards import LoginTurn, Who
from mutascope_server.web.rendering import render

router = APIRouter(include_in_schema=False)


def _form(request: Request, status: int, target: str, name: str = "", problem: str = "") -> Response:
    with Session(request.app.state.engine) as session:
        has_users = accounts.has_accounts(session)
    return render(
        request, "auth/login.html", status, target=target, name=name, problem=problem, has_users=has_users
    )


@router.get("/login")
def login_form(request: Request, caller: Who, next: str = "/") -> Response:
    if caller.user or caller.is_local:
        return RedirectResponse(own_page(next), 303)
    return _form(request, 200, next)


@router.post("/login")
def log_in(request: Request, form: Form, _: LoginTurn) -> Response:
    engine, name, target = request.app.state.engine, form.get("name", ""), form.get("next", "/")
    try:
        address = request.client.host if request.client else ""
        key = logins.log_in(engine, name, form.get("password", ""), address)
    except logins.TooManyAttempts as limit:
        wait = plural(-(-limit.seconds // 60), "minute")
        response = _form(request, 429, target, name, f"Too many attempts have failed. Try again in {wait}.")
        response.headers["Retry-After"] = str(limit.seconds)
        return response
    if key is None:
        return _form(request, 401, target, name, "The name or the password is wrong.")
    response = RedirectResponse(own_page(target), 303)
    csrf.set_cookie(request, response, key)
    return response


@router.post("/logout")
def log_out(request: Request, _: Form, __: LoginTurn) -> Response:
    logins.log_out(request.app.state.engine, request.cookies[csrf.COOKIE])
    response = RedirectResponse("/", 303)
    response.delete_cookie(csrf.COOKIE)
    return response
