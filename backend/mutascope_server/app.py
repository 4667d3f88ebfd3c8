"""The FastAPI application."""

from collections.abc import Awaitable, Callable, Collection
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy import Engine, select
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException

from mutascope import __version__
from mutascope_server import hosts
from mutascope_server.pages import routes
from mutascope_server.pages.rendering import render
from mutascope_server.store.pickup import Pickup
from mutascope_server.store.tables import Project
from mutascope_ui import STATIC

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def create_app(engine: Engine, project: Path, host_names: Collection[str] | None = ()) -> FastAPI:
    """It answers to addresses, `localhost` and `host_names`; with None, to any name."""
    app = FastAPI(title="Mutascope", version=__version__, openapi_url=None)
    app.state.engine, app.state.pickup = engine, Pickup(engine, project)
    app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.api_route("/healthz", methods=["GET", "HEAD"])
    def health() -> Response:
        try:
            with engine.connect() as connection:
                connection.execute(select(Project.id).limit(1))
        except SQLAlchemyError:
            return JSONResponse({"status": "the database does not answer"}, 503)
        return JSONResponse({"status": "ok"})

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        host = request.headers.get("host", "localhost")
        if host_names is None or hosts.is_allowed(host, host_names):
            response = await proceed(request)
        else:
            response = _error(400, f"This server does not answer to {host}. Start it with --allow-host NAME.")
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(HTTPException)
    def refuse(_: Request, error: HTTPException) -> Response:
        response = _error(
            error.status_code, "There is no such page." if error.detail == "Not Found" else error.detail
        )
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    def refuse_value(_: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        if fault["loc"][0] == "path":
            return _error(404, "There is no such page.")
        return _error(400, f"{fault['loc'][-1]}: {fault['msg']}.")

    return app


def _error(status: int, message: str) -> Response:
    return render("error.html", status, code=status, message=message)
