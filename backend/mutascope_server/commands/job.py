"""The command `mutascope job`, which starts and follows jobs on the server's workers."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from mutascope.text import printable
from mutascope_server.commands.database import database, print_table, say
from mutascope_server.process_secrets import hide_own_variables

if TYPE_CHECKING:
    from mutascope_server.commands.job_database_client import DatabaseJobClient
    from mutascope_server.commands.job_http_client import HttpJobClient, Record

    JobClient = DatabaseJobClient | HttpJobClient

_POLL_SECONDS = 0.5
_id = click.argument("id", type=click.IntRange(1, 2**31 - 1))
_project = click.argument("project")
_wait = click.option(
    "--wait", is_flag=True, help="Follow its log, and exit with 3 if it fails or is cancelled."
)


def _with_client(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--url", metavar="URL", envvar="MUTASCOPE_URL", help="A server, in place of the database.")
    @functools.wraps(command)
    def opened(url: str | None, **flags: Any) -> None:
        # The imports come late, so that `--help` is quick and `--url` needs no `server` extra.
        hide_own_variables()
        if url:
            from mutascope_server.commands.job_http_client import HttpJobClient

            return command(HttpJobClient(url), **flags)
        with database() as engine:
            from mutascope_server.commands.job_database_client import DatabaseJobClient

            return command(DatabaseJobClient(engine), **flags)

    return opened


@click.group()
def job() -> None:
    """Start and follow jobs on the server's workers.

    With --url or MUTASCOPE_URL they go to that server, with the token in MUTASCOPE_TOKEN.
    """


@job.command()
@_project
@click.option("--ref", metavar="REF", help="A branch, tag or commit. [default: the default branch]")
@click.option(
    "--kind",
    "kinds",
    metavar="KIND",
    multiple=True,
    help="mutants, golden, optim or fix. [default: all but fix]",
)
@click.option("--run", metavar="ID", type=click.IntRange(1, 2**31 - 1), help="Make the fix of this run.")
@click.option("--pull-request", metavar="N", type=click.IntRange(1, 10**9 - 1), help="Gives it priority.")
@click.option("--no-cache", is_flag=True, help="Reuse no earlier verdict.")
@_wait
@_with_client
def start(client: JobClient, project: str, wait: bool, **options: Any) -> None:
    """Start a job, and print its id."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    _announce(client, client.start(project, given), wait)


@job.command()
@_id
@_wait
@_with_client
def retry(client: JobClient, id: int, wait: bool) -> None:
    """Start a job again on its commit, and print the new one's id."""
    _announce(client, client.act(id, "retry"), wait)


@job.command()
@_id
@_with_client
def cancel(client: JobClient, id: int) -> None:
    """End a job. What it has judged stays."""
    say(_state(client.act(id, "cancel")))


@job.command()
@_id
@_wait
@_with_client
def show(client: JobClient, id: int, wait: bool) -> None:
    """Print a job's log and state."""
    _follow(client, id, wait, lambda text: click.echo(printable(text)))


@job.command("list")
@_project
@_with_client
def list_jobs(client: JobClient, project: str) -> None:
    """List a project's newest 100 jobs."""
    rows = []
    for each in client.jobs(project):
        commit, progress = (each["commit"] or "")[:8], f"{each['judged']}/{each['total']}"
        rows.append((each["id"], each["state"], each["ref"], commit, progress, each["waiting"]))
    print_table(rows, f"There are no jobs. `mutascope job start {project}` starts one.")


def _announce(client: JobClient, found: Record, wait: bool) -> None:
    click.echo(found["id"])
    if wait:
        _follow(client, found["id"], wait, say)
    else:
        say(_state(found))


def _follow(client: JobClient, id: int, wait: bool, show_line: Callable[[str], None]) -> None:
    last, said = 0, ""
    try:
        while True:
            found = client.job(id)  # Read the state before the log, so that an ended job's log is complete.
            while entries := client.log(id, last):
                last = entries[-1]["id"]
                for entry in entries:
                    for line in entry["text"].split("\n"):
                        show_line(f"{entry['source'] or 'job'}: {line}")
            if not wait or found["ended"]:
                break
            if found["waiting"] not in ("", said):
                said = found["waiting"]
                show_line(said)
            time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        say(f"The job goes on. `mutascope job cancel {id}` ends it.")
        raise
    show_line(_state(found))
    if wait and found["state"] != "done":
        raise click.exceptions.Exit(3)


def _state(found: Record) -> str:
    state = "has failed" if found["state"] == "failed" else f"is {found['state']}"
    progress = f", with {found['judged']:,} of {found['total']:,} mutants tested" if found["total"] else ""
    run = f" in run {found['run']}" if found["run"] and progress else ""
    return f"Job {found['id']} {state}{progress}{run}: {found['url']} {found['waiting']}".strip()
