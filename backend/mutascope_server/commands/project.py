"""`mutascope project`."""

from collections.abc import Callable
from typing import Any

import click

from mutascope.text import plural
from mutascope_server.commands.opening import database, print_table, say, transaction


def _settings(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--public/--private", default=None, help="Whether anyone may read it. [default: private]"
        ),
        click.option("--default-branch", metavar="BRANCH", help="The branch behind its score and badge."),
        click.option("--repo", metavar="URL", help="Its git repository."),
    ):
        command = option(command)
    return command


@click.group()
def project() -> None:
    """Make and change the server's projects."""


@project.command()
@click.argument("name")
@_settings
def add(name: str, **settings: Any) -> None:
    """Make a project, and print its token."""
    with transaction() as session:
        from mutascope_server.access.tokens import add_token
        from mutascope_server.store import projects

        added = projects.add_project(session, name)
        projects.configure(added, **settings)
        token = add_token(session, added, "first")
    say(f"Made the project {name}. Keep its token as MUTASCOPE_TOKEN, since it is not shown again:")
    click.echo(token)


@project.command("set")
@click.argument("name")
@_settings
def configure(name: str, **settings: Any) -> None:
    """Change a project. An empty value clears a setting."""
    if all(value is None for value in settings.values()):
        raise click.UsageError("Say what to change.")
    with transaction() as session:
        from mutascope_server.store import projects

        projects.configure(projects.named(session, name), **settings)
    say(f"Changed the project {name}.")


@project.command("list")
def list_projects() -> None:
    """List the projects."""
    with transaction(writes=False) as session:
        from mutascope_server.store import projects, queries

        rows = [
            (
                each.name,
                "public" if each.public else "private",
                plural(queries.run_count(session, each), "run"),
                projects.shown_repo(each) or "",
            )
            for each in queries.all_projects(session)
        ]
    print_table(rows, "There are no projects. `mutascope project add NAME` makes one.")


@project.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
def remove(name: str, yes: bool) -> None:
    """Delete a project with all its runs and tokens."""
    with database() as engine:
        from sqlalchemy.orm import Session

        from mutascope_server.store import projects, queries, retention

        with Session(engine) as session:
            found = projects.named(session, name)
            runs = plural(queries.run_count(session, found), "run")
        if not yes:
            click.confirm(f"Delete the project and its {runs}?", abort=True, err=True)
        retention.delete_project(engine, found)
    say(f"Deleted the project {name} and its {runs}.")
