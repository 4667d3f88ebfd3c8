"""Opens the database and brings its tables up to date."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

import mutascope_migrations
from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.text import headline

VARIABLE = "MUTASCOPE_DATABASE_URL"
_BUSY_SECONDS = 60


def database_url(project: Path) -> URL:
    if not (given := os.environ.get(VARIABLE)):
        return URL.create("sqlite", database=str(folder.prepare(project) / "mutascope.db"))
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        raise BadInput(f"{VARIABLE} is not an SQLAlchemy URL, such as sqlite:///mutascope.db.") from None
    if url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:"):
        raise BadInput(f"{VARIABLE} must name a file, such as sqlite:///mutascope.db.")
    return url


def open_database(url: URL) -> Engine:
    is_sqlite = url.get_backend_name() == "sqlite"
    name = url.database if is_sqlite else url.render_as_string(hide_password=True)
    try:
        engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS} if is_sqlite else {})
    except (ArgumentError, ImportError) as error:
        raise BadInput(f"There is no driver for the database {name}: {error}.") from None
    if is_sqlite:
        event.listen(engine, "connect", _configure_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
    try:
        with writing(engine) as session:
            _migrate(session.connection(), str(name))
    except BaseException as error:
        engine.dispose()
        if isinstance(error, DBAPIError):
            raise BadInput(f"Cannot open the database {name}: {headline(str(error.orig))}.") from None
        raise
    return engine


@contextlib.contextmanager
def writing(engine: Engine) -> Iterator[Session]:
    """One transaction. On SQLite it takes the write lock first, so that writers queue instead of failing."""
    with Session(engine.execution_options(writes=True)) as session, session.begin():
        yield session


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # the driver's own transactions leave out schema changes
    connection.execute("PRAGMA foreign_keys = ON")
    with contextlib.suppress(sqlite3.OperationalError):  # another process is switching it on
        connection.execute("PRAGMA journal_mode = WAL")


def _begin_sqlite(connection: Connection) -> None:
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
    )


def _migrate(connection: Connection, name: str) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(mutascope_migrations.FOLDER).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if not known.issuperset(MigrationContext.configure(connection).get_current_heads()):
        raise BadInput(f"The database {name} was written by a newer Mutascope. Upgrade this one.")
    command.upgrade(config, "head")
