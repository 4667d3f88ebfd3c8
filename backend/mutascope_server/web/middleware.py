"""Refuses requests from other sites or for unknown hosts, and adds security headers to every response."""

from collections.abc import Collection

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mutascope_server.auth import csrf
from mutascope_server.web import addresses
from mutascope_server.web.error_handlers import error_response

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, host_names: Collection[str] | None) -> None:
        self._app, self._host_names = app, host_names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if not scope["path"].startswith("/static/"):
                    # Otherwise the Back button would show a private page after logging out.
                    headers["Cache-Control"] = "no-store"
            await send(message)

        # Answer HEAD with the GET route. uvicorn keeps the original scope, and so still omits the body.
        if scope.get("method") == "HEAD":
            scope = {**scope, "method": "GET"}
        refused = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "localhost")
        if self._host_names is not None and not addresses.is_allowed(host, self._host_names):
            message = f"This server does not answer to {host}. Start it with --allow-host NAME."
            return error_response(request, 400, message)
        if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
            return error_response(request, 400, "The URL holds a NUL character.")
        if request.method not in ("GET", "HEAD", "OPTIONS") and csrf.is_cross_site(request):
            return error_response(request, 403, "This request comes from another site's page.")
        return None
