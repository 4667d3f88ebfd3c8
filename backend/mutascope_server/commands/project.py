"""The command `mutascope project`, which adds, changes and removes projects."""

import os
from collections.abc import Callable
from typing import Any

import click

from mutascope.errors import BadInput
from mutascope.text import decode, plural
from mutascope_server.commands.database import database, print_table, say, transaction

_MAX_SECRET = 2**16


def _secret(_: click.Context, option: click.Parameter, name: str | None) -> str | None:
    """Read a secret from a file. Errors never quote the file's name, which may be the secret itself."""
    if not name:
        return name
    try:
        with click.open_file(name, "rb") as file:
            data = file.read(_MAX_SECRET + 1)
        text = decode(data).strip() if len(data) <= _MAX_SECRET else ""
        if text:
            return text
        problem = "It is empty or too large"
    except OSError as error:
        problem = f"Cannot read it: {error.strerror}"
    except UnicodeDecodeError:
        problem = "It is not text"
    raise BadInput(f"{option.opts[0]} takes a file of up to 64 KiB, or - for stdin. {problem}.")


def _repository(_: click.Context, __: click.Parameter, repo: str | None) -> str | None:
    """Make a local folder's path absolute, since nodes have other working directories."""
    path = os.path.expanduser(repo or "")
    return os.path.abspath(path) if os.path.isdir(path) else repo


def _checked_as(setting: str) -> Callable[[click.Context, click.Parameter, str | None], str | None]:
    """Check a flag's value early, so that the error names the flag."""

    def check(_: click.Context, option: click.Parameter, value: str | None) -> str | None:
        from mutascope.settings import checked

        if value:
            checked(setting, value, option.opts[0])
        return value

    return check


def _settings(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--public/--private", default=None, help="Whether anyone may read it. [default: private]"
        ),
        click.option(
            "--pull-fix/--no-pull-fix",
            default=None,
            help="Whether a job writes tests for a review's survivors. [default: it does not]",
        ),
        click.option(
            "--pull-jobs/--no-pull-jobs",
            default=None,
            help="Whether webhook events start jobs. If not, reviews come from uploads. [default: they do]",
        ),
        click.option(
            "--gates", metavar="GATES", help="What fails a pull request's check. [default: nothing]"
        ),
        click.option(
            "--forge-token",
            metavar="FILE",
            callback=_secret,
            help="A file with a token for comments and statuses, or - for stdin. [default: the server's]",
        ),
        click.option("--forge-repo", metavar="PATH", help="Such as owner/name. [default: as --repo says]"),
        click.option("--forge", metavar="NAME", help="github or gitlab. [default: as --repo says]"),
        click.option(
            "--time-limit",
            callback=_checked_as("max-time"),
            metavar="TIME",
            help="For each job, such as 90m. [default: 6h]",
        ),
        click.option(
            "--gpu",
            callback=_checked_as("gpu"),
            metavar="POLICY",
            help="never, prefer or require. [default: as its files say]",
        ),
        click.option("--deploy-key", metavar="FILE", callback=_secret, help="A private key for an SSH URL."),
        click.option(
            "--repo-token",
            metavar="FILE",
            callback=_secret,
            help="A file with a token for an HTTPS URL, or - for stdin.",
        ),
        click.option(
            "--default-branch",
            metavar="BRANCH",
            help="The branch that gives the project its score and badge.",
        ),
        click.option("--repo", metavar="URL", callback=_repository, help="Its git repository, for jobs."),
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
        from mutascope_server.auth.tokens import add_token
        from mutascope_server.projects import store as project_store

        added = project_store.add_project(session, name)
        project_store.configure(added, **settings)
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
        from mutascope_server.projects import store as project_store

        project_store.configure(project_store.named(session, name), **settings)
    say(f"Changed the project {name}.")


@project.command("list")
def list_projects() -> None:
    """List the projects."""
    with transaction(writes=False) as session:
        from mutascope_server.db.database import count_rows
        from mutascope_server.projects import store as project_store
        from mutascope_server.runs import queries

        rows = []
        for each in queries.all_projects(session):
            access = "public" if each.public else "private"
            runs = plural(count_rows(session, queries.runs(each)), "run")
            rows.append((each.name, access, runs, project_store.shown_repo(each) or ""))
    print_table(rows, "There are no projects. `mutascope project add NAME` makes one.")


@project.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask.")
def remove(name: str, yes: bool) -> None:
    """Delete a project with all its runs and tokens."""
    with database() as engine:
        from sqlalchemy.orm import Session

        from mutascope_server.db.database import count_rows
        from mutascope_server.projects import store as project_store
        from mutascope_server.runs import queries
        from mutascope_server.runs.store import retention

        with Session(engine) as session:
            found = project_store.named(session, name)
            runs = plural(count_rows(session, queries.runs(found)), "run")
        if not yes:
            click.confirm(f"Delete the project and its {runs}?", abort=True, err=True)
        retention.delete_project(engine, found)
    say(f"Deleted the project {name} and its {runs}.")
