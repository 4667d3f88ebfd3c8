"""`mutascope migrate`."""

import click

from mutascope_server.commands.opening import database, say


@click.command()
def migrate() -> None:
    """Bring the database up to date. Every other command does so too."""
    with database():
        say("The database is up to date.")
