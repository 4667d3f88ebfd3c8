"""The command `mutascope serve`, which runs the dashboard."""

from pathlib import Path

import click

from mutascope.cli import options
from mutascope.errors import BadInput
from mutascope_server.commands.database import server_extra


@click.command()
@options.project
@click.option(
    "--host", metavar="HOST", default="127.0.0.1", show_default=True, help="The address to listen on."
)
@click.option(
    "--port",
    metavar="PORT",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes a free one.",
)
@click.option(
    "--allow-host", metavar="NAME", multiple=True, help="Also answer to this name, as behind a proxy."
)
@click.option("--python", metavar="EXE", help="Runs the tests of jobs on the server's own worker.")
@click.option("--no-worker", is_flag=True, help="Start no worker, even without a broker.")
@click.option("--unconfined", is_flag=True, help="Let tested code see all your files.")
def serve(
    path: Path,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    python: str | None = None,
    no_worker: bool = False,
    unconfined: bool = False,
) -> None:
    """Serve the dashboard and the REST API. Without a broker, also do the jobs."""
    if not path.is_dir():
        raise BadInput(f"{path} is not a project folder.")
    with server_extra():
        from mutascope_server.server import listen
    listen(path.resolve(), host, port, allow_host, python, has_worker=not no_worker, unconfined=unconfined)
