"""Runs the application on uvicorn."""

import contextlib
import errno
import gc
import os
import socket
import tempfile
import threading
from collections.abc import Collection
from pathlib import Path

import click
import uvicorn
from sqlalchemy import Engine
from sqlalchemy.orm import Session

from mutascope.engine.host import janitor
from mutascope.engine.project.interpreter import locate_python
from mutascope.errors import BadInput
from mutascope.text import printable
from mutascope_server import logs
from mutascope_server.app import create_app
from mutascope_server.auth.accounts import has_accounts
from mutascope_server.background import THREADS, ControlConsumer
from mutascope_server.broker import CONTROL
from mutascope_server.db.database import database_url, open_database
from mutascope_server.embedded_worker import LocalWorker
from mutascope_server.process_secrets import hide_own_variables
from mutascope_server.web import addresses

_SHUTDOWN_SECONDS = 5


def listen(
    project: Path,
    host: str,
    port: int,
    host_names: Collection[str],
    python: str | None = None,
    has_worker: bool = True,
    unconfined: bool = False,
) -> None:
    logs.set_up()
    hide_own_variables()
    python = python and locate_python(project, python)
    with _bind(host, port) as listener, janitor.guarded_folder(Path(tempfile.gettempdir())) as upload_folder:
        address, port = listener.getsockname()[:2]
        is_private = addresses.is_loopback(address)
        names = {name.lower() for name in (host, *host_names)} if is_private else None
        engine = open_database(database_url(project))
        try:
            app = create_app(engine, project, names, upload_folder)
            for problem in app.state.local_reports.refresh():
                click.echo(printable(f"Skipped a file: {problem}"), err=True)
            _warn_of_no_users(engine, is_private, has_proxy=bool(host_names or app.state.public_url))
            shown = f"[{address}]" if ":" in address else address
            config = uvicorn.Config(
                app, log_level="warning", log_config=None, timeout_graceful_shutdown=_SHUTDOWN_SECONDS
            )
            control = ControlConsumer(engine, app.state.forges, app.state.public_url)
            control.consume(f"control-{port}@{socket.gethostname()}", [CONTROL], THREADS)
            worker = None
            if has_worker and not app.state.has_broker:
                # Keep tested code from this port: without user accounts, it gives access to every project.
                flags = ["--unconfined" if unconfined else f"--close-port={port}"]
                keep_running = LocalWorker(engine, project, python, flags).keep_running
                worker = threading.Thread(target=keep_running, args=(control.stop,), daemon=True)
                worker.start()
            with contextlib.suppress(KeyboardInterrupt):
                click.echo(printable(f"Serving {project.name} at http://{shown}:{port}/ (Ctrl-C stops)"))
                gc.freeze()  # Otherwise a full collection would walk all modules during a request.
                uvicorn.Server(config).run([listener])
            control.stop.set()
            if worker:
                worker.join(_SHUTDOWN_SECONDS)
        finally:
            engine.dispose()
    os._exit(0)  # Celery's threads may be waiting for the broker or a forge. The database has their work.


def _warn_of_no_users(engine: Engine, is_private: bool, has_proxy: bool) -> None:
    with Session(engine) as session:
        if has_accounts(session) or (is_private and not has_proxy):
            return
    state = "Whoever reaches the proxy needs no login" if is_private else "Nobody can log in"
    click.echo(f"{state}, as there are no users. Make one with `mutascope user add NAME --admin`.", err=True)


def _bind(host: str, port: int) -> socket.socket:
    """Bind the socket here, to give a clear message for a taken port and to learn the number for port 0."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family)
        # Connections inherit this. Without it, a body waits 40 ms for the headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except UnicodeError:
        raise BadInput(f"--host {host!r} is not a host name.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BadInput(f"Port {port} is in use. Choose another with --port.") from None
        reason = str(error.strerror).partition(" (while")[0]
        raise BadInput(f"Cannot listen on {host}, port {port}: {reason}.") from None
