"""Opens the database and brings its tables up to date."""

import contextlib
import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ARRAY,
    URL,
    BigInteger,
    ColumnElement,
    Connection,
    Engine,
    Integer,
    Select,
    SQLColumnExpression,
    Text,
    any_,
    create_engine,
    event,
    false,
    func,
    literal,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.text import headline
from mutascope_server.db.base import Base

VARIABLE = "MUTASCOPE_DATABASE_URL"
#: On SQLite, a writer waits this long for earlier writers, such as a large upload, to finish.
_BUSY_SECONDS = 600
_POOL = {"pool_size": 8, "max_overflow": 24}
_POSTGRES = {"connect_timeout": 10, "client_encoding": "utf8"}
#: Behind a pooler such as PgBouncer, each transaction may get another session. So nothing may outlast a
#: transaction: no prepared statement, and no setting, lock or cursor of the session.
_NO_PREPARING: dict[str, Any] = {"prepare_threshold": None}


class DatabaseUnavailable(Exception):
    """A temporary failure of the server. The same request may work later."""


class Conflict(BadInput):
    """A request contradicts what is stored, such as the other shards of a run or the state of a job."""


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
    """Connects, and migrates if need be."""
    # Imported here, so that the process which stores an upload need not load Alembic.
    from mutascope_server.db import migrations

    engine, name = connect(url), _name(url)
    try:
        with engine.connect() as connection:
            _check_encoding(connection, name)
            is_current = migrations.is_current(connection, name)
        if not is_current:
            with writing(engine) as session:
                lock(session, "migration")
                # This raises if a newer release migrated the database while we waited for the lock.
                migrations.is_current(session.connection(), name)
                has_encrypted = migrations.upgrade(session.connection())
            if has_encrypted:
                migrations.erase_old_rows(engine)
    except BaseException as error:
        engine.dispose()
        if isinstance(error, DBAPIError):
            raise BadInput(f"Cannot open the database {name}: {headline(str(error.orig))}.") from None
        raise
    return engine


def connect(url: URL) -> Engine:
    backend = url.get_backend_name()
    try:
        if backend in ("postgres", "postgresql"):
            defaults = {name: value for name, value in _POSTGRES.items() if name not in url.query}
            # With repeatable read, a reader never sees a run in which a shard is half replaced.
            return create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args=defaults | _NO_PREPARING,
                isolation_level="REPEATABLE READ",
                pool_pre_ping=True,
                **_POOL,
            )
        if backend != "sqlite":
            raise ArgumentError("it must be sqlite or postgresql")
        engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, **_POOL)
    except (ArgumentError, ImportError) as error:
        raise BadInput(f"There is no driver for the database {_name(url)}: {error}.") from None
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def files_of(url: URL) -> list[Path]:
    """Return the files that an SQLite database may consist of. Postgres has none."""
    suffixes = ("", "-wal", "-shm", "-journal") if url.get_backend_name() == "sqlite" else ()
    return [Path(f"{url.database}{suffix}") for suffix in suffixes]


def is_postgres(session: Session) -> bool:
    return session.get_bind().dialect.name == "postgresql"


def among(
    session: Session, column: SQLColumnExpression[Any], values: Sequence[int] | Sequence[str]
) -> ColumnElement[bool]:
    """Like SQL's IN, but with a single parameter, since both databases limit the number of parameters."""
    if not values:
        return false()
    if is_postgres(session):
        # Postgres hashes the array only if it has the column's type. Otherwise it scans it for each row.
        kind: Any = Text() if isinstance(values[0], str) else BigInteger()
        if type(column.label(None).type) is Integer and all(abs(int(each)) < 2**31 for each in values):
            kind = Integer()
        return column == any_(literal(list(values), ARRAY(kind)))
    return column.in_(select(func.json_each(json.dumps(list(values))).table_valued("value").c.value))


def count_rows(session: Session, query: Select[Any]) -> int:
    counting = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
    return session.scalar(counting) or 0


def insert_into(session: Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """Return the database's own INSERT, which has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return postgresql.insert(table) if is_postgres(session) else sqlite.insert(table)


def lock(session: Session, *key: object, shared: bool = False) -> None:
    """Take an advisory lock until the transaction ends. SQLite needs none, as it has one writer at a time."""
    if is_postgres(session):
        number = int.from_bytes(hashlib.sha256(ascii(("mutascope", key)).encode()).digest()[:8], signed=True)
        take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
        session.execute(select(take(number)))


@contextlib.contextmanager
def writing(engine: Engine) -> Iterator[Session]:
    """One transaction. On SQLite it takes the write lock first, so that writers queue instead of failing."""
    # On Postgres, a writer must see what was committed while it waited for a lock.
    is_sqlite = engine.dialect.name == "sqlite"
    options: dict[str, Any] = {"writes": True} if is_sqlite else {"isolation_level": "READ COMMITTED"}
    with Session(engine.execution_options(**options), expire_on_commit=False) as session, session.begin():
        yield session


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # We begin transactions ourselves, since sqlite3's implicit ones do not cover schema changes.
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    # This fails if another process is enabling WAL at the same moment.
    with contextlib.suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA journal_mode = WAL")


def _begin_sqlite(connection: Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def _name(url: URL) -> str:
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    # The query string is left out, since it may hold a password too.
    return url.set(query={}).render_as_string(hide_password=True)


def _check_encoding(connection: Connection, name: str) -> None:
    if connection.dialect.name == "postgresql":
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise BadInput(f"The database {name} is in {encoding}. Make one with `createdb -E UTF8`.")
