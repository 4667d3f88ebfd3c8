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
from mutascope_server.access.guards import TURNS
from mutascope_server.api import (
    comparison,
    docs,
    fixes,
    jobs,
    metrics,
    projects,
    pulls,
    runs,
    stryker,
    triage,
    uploads,
    webhooks,
)
from mutascope_server.forges.connecting import Credentials, Forges
from mutascope_server.gate import Gate
from mutascope_server.intake.receiving import Intake
from mutascope_server.jobs.bell import Bell, broker_url
from mutascope_server.pages import (
    causes,
    compare,
    deliveries,
    file,
    findings,
    fix,
    golden,
    home,
    login,
    optimizers,
    run,
    settings,
    setup,
    testing,
)
from mutascope_server.pages import jobs as job_pages
from mutascope_server.pages import pulls as pull_pages
from mutascope_server.pages import triage as triage_pages
from mutascope_server.pages import uploads as upload_pages
from mutascope_server.refusals import handle_failures
from mutascope_server.site import public_url
from mutascope_server.store.comparing import Comparisons
from mutascope_server.store.pickup import Pickup
from mutascope_server.store.tables import Project
from mutascope_server.store.triaged import Triages
from mutascope_ui import STATIC

_API = uploads, projects, runs, fixes, comparison, triage, jobs, pulls, stryker, webhooks, docs, metrics
_RUN_PAGES = run, file, causes, fix, findings, testing, compare, golden, optimizers
_PAGES = home, upload_pages, triage_pages, job_pages, pull_pages, setup, deliveries, login, settings
ROUTERS = tuple(module.router for module in (*_API, *_RUN_PAGES, *_PAGES))


def create_app(
    engine: Engine, project: Path, host_names: Collection[str] | None = (), upload_folder: Path | None = None
) -> FastAPI:
    """For loopback: it answers to addresses, `localhost` and `host_names`, and is open until a user exists.

    With None, for any other address: it answers to any name, and always needs a login.
    """
    app = FastAPI(
        title="Mutascope",
        version=__version__,
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    state = app.state
    state.engine, state.public_url, state.is_loopback = engine, public_url(), host_names is not None
    state.pickup, state.intake, state.comparisons = (
        Pickup(engine, project),
        Intake(engine, upload_folder),
        Comparisons(),
    )
    state.bell, state.forges, state.held_bytes = Bell(broker_url()), Forges(Credentials.from_environment()), 0
    state.triages, state.is_static = Triages(), False
    state.turns = {kind: anyio.Semaphore(size) for kind, size in TURNS.items()}
    if host_names is not None and state.public_url:
        host_names = {*host_names, urlsplit(state.public_url).hostname or ""}
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static/swagger", StaticFiles(directory=docs.SWAGGER_UI))
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(Gate, host_names=host_names)
    handle_failures(app)

    @app.get("/healthz", include_in_schema=False)
    def health() -> Response:
        try:
            with engine.connect() as connection:
                connection.execute(select(Project.id).limit(1))
        except SQLAlchemyError:
            return JSONResponse({"status": "the database does not answer"}, 503)
        return JSONResponse({"status": "ok"})

    return app
