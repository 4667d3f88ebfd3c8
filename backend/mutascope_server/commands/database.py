"""Opens the database for the server's commands, and defines `mutascope migrate`."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mutascope.errors import BadInput
from mutascope.text import headline, printable

if TYPE_CHECKING:
    from sqlalchemy import Engine
    from sqlalchemy.orm import Session


@contextlib.contextmanager
def server_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise BadInput(
            f"The server needs {error.name}. Install Mutascope with its `server` extra: "
            "pip install '.[server]' in its folder."
        ) from None


@contextlib.contextmanager
def database() -> Iterator["Engine"]:
    """Open the database that `serve` uses in the working directory."""
    with server_extra():
        from sqlalchemy.exc import OperationalError

        from mutascope_server.db.database import database_url, open_database

        engine = open_database(database_url(Path.cwd()))
        try:
            yield engine
        except OperationalError as error:
            raise BadInput(f"The database failed: {headline(str(error.orig))}.") from None
        finally:
            engine.dispose()


@contextlib.contextmanager
def transaction(writes: bool = True) -> Iterator["Session"]:
    with database() as engine:
        from sqlalchemy.orm import Session

        from mutascope_server.db.database import writing

        with writing(engine) if writes else Session(engine) as session:
            yield session


def say(message: str) -> None:
    """Print to stderr, which leaves stdout to tokens and tables."""
    click.echo(printable(message), err=True)


def print_table(rows: Iterable[Iterable[object]], if_empty: str) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if not cells:
        say(if_empty)


@click.command()
def migrate() -> None:
    """Bring the database up to date. Every other command does so too."""
    with database():
        say("The database is up to date.")
