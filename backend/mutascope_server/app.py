"""The FastAPI application."""

from collections.abc import Collection
from pathlib import Path
from urllib.parse import urlsplit

import anyio
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy import Engine, select
from sqlalchemy.exc import SQLAlchemyError

from mutascope import __version__
from mutascope_server.auth import pages as auth_pages
from mutascope_server.broker import broker_url
from mutascope_server.checks import golden_pages, optimizer_pages
from mutascope_server.comparison import api as comparison_api
from mutascope_server.comparison import pages as comparison_pages
from mutascope_server.comparison.cache import ComparisonCache
from mutascope_server.diagnosis import pages as diagnosis_pages
from mutascope_server.fixes import api as fix_api
from mutascope_server.fixes import pages as fix_pages
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.credentials import Credentials
from mutascope_server.jobs import api as job_api
from mutascope_server.jobs import metrics
from mutascope_server.jobs import pages as job_pages
from mutascope_server.projects import api as project_api
from mutascope_server.projects import pages as project_pages
from mutascope_server.projects import settings_page
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import api as pull_api
from mutascope_server.pulls import pages as pull_pages
from mutascope_server.pulls import setup_page
from mutascope_server.pulls.webhooks import api as webhook_api
from mutascope_server.pulls.webhooks import pages as webhook_pages
from mutascope_server.runs import api as run_api
from mutascope_server.runs.pages import file, run
from mutascope_server.runs.store.local_reports import LocalReports
from mutascope_server.triage import api as triage_api
from mutascope_server.triage import pages as triage_pages
from mutascope_server.triage.matches import RunMarksCache
from mutascope_server.uploads import api as upload_api
from mutascope_server.uploads import map_api, stryker_api
from mutascope_server.uploads import pages as upload_pages
from mutascope_server.uploads.receiver import UploadReceiver
from mutascope_server.web import api as web_api
from mutascope_server.web.addresses import public_url
from mutascope_server.web.error_handlers import add_error_handlers
from mutascope_server.web.guards import TURNS
from mutascope_server.web.middleware import SecurityMiddleware
from mutascope_ui import STATIC

#: Every module with routes must be listed here. API modules come first, in the OpenAPI document's order.
_API = upload_api, project_api, run_api, fix_api, comparison_api, triage_api, job_api, pull_api, map_api
_INTEGRATIONS = stryker_api, webhook_api, web_api, metrics
_RUN_PAGES = run, file, diagnosis_pages, fix_pages, comparison_pages
_CHECK_PAGES = golden_pages, optimizer_pages
_PROJECT_PAGES = project_pages, upload_pages, triage_pages, job_pages, pull_pages, setup_page, webhook_pages
_PAGES = *_RUN_PAGES, *_CHECK_PAGES, *_PROJECT_PAGES, auth_pages, settings_page
ROUTERS = tuple(module.router for module in (*_API, *_INTEGRATIONS, *_PAGES))


def create_app(
    engine: Engine, project: Path, host_names: Collection[str] | None = (), upload_folder: Path | None = None
) -> FastAPI:
    """Build the application for a server on loopback or, if `host_names` is None, on another address.

    On loopback it answers only to IP addresses, `localhost` and `host_names`, and needs no login until a
    user exists. Otherwise it answers to any name, and always needs a login.
    """
    app = FastAPI(
        title="Mutascope",
        version=__version__,
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    state = app.state
    state.engine, state.public_url, state.is_loopback = engine, public_url(), host_names is not None
    state.local_reports = LocalReports(engine, project)
    state.upload_receiver = UploadReceiver(engine, upload_folder)
    state.comparisons = ComparisonCache()
    state.has_broker = broker_url() is not None
    state.forges, state.held_bytes = Forges(Credentials.from_environment()), 0
    state.run_marks, state.is_static = RunMarksCache(), False
    state.turns = {kind: anyio.Semaphore(size) for kind, size in TURNS.items()}
    if host_names is not None and state.public_url:
        host_names = {*host_names, urlsplit(state.public_url).hostname or ""}
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static/swagger", StaticFiles(directory=web_api.SWAGGER_UI))
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(SecurityMiddleware, host_names=host_names)
    add_error_handlers(app)

    @app.get("/healthz", include_in_schema=False)
    def health() -> Response:
        try:
            with engine.connect() as connection:
                connection.execute(select(Project.id).limit(1))
        except SQLAlchemyError:
            return JSONResponse({"status": "the database does not answer"}, 503)
        return JSONResponse({"status": "ok"})

    return app
