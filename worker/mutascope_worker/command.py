"""The command `mutascope worker`, which runs a node that takes tasks from the database."""

from pathlib import Path
from typing import Any

import click

from mutascope_server.commands.database import server_extra

_COUNT = click.IntRange(1, 256)
_EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.option("--python", metavar="EXE", help="Runs the jobs' tests, and is the base of their environments.")
@click.option("--name", metavar="NAME", help="As the pages show it. [default: the host's]")
@click.option(
    "--folder",
    metavar="PATH",
    type=click.Path(path_type=Path),
    envvar="MUTASCOPE_NODE_FOLDER",
    help="For mirrors, checkouts and environments. [default: .mutascope/nodes]",
)
@click.option("--slots", metavar="N", type=_COUNT, help="Without GPUs: tasks to do at once. [default: 1]")
@click.option(
    "--jobs",
    "-j",
    metavar="N",
    type=_COUNT,
    help="Mutants at once in a slot. [default: its share of the cores]",
)
@click.option(
    "--slots-per-gpu", metavar="N", type=_COUNT, default=1, help="Tasks that share a GPU. [default: 1]"
)
@click.option(
    "--gpus-per-slot", metavar="N", type=_COUNT, default=1, help="GPUs that a task sees. [default: 1]"
)
@click.option("--gpu", "gpus", metavar="ID=MODEL", multiple=True, help="Use this GPU instead of asking NVML.")
@click.option("--no-gpu", is_flag=True, help="Serve only the cpu queue.")
@click.option("--run-as", metavar="USER", help="Run tested code as this user. The worker must be root.")
@click.option(
    "--pass-env",
    metavar="NAME",
    multiple=True,
    envvar="MUTASCOPE_PASS_ENV",
    help="A further variable for tested code.",
)
@click.option(
    "--allow-read",
    metavar="PATH",
    type=_EXISTING,
    multiple=True,
    envvar="MUTASCOPE_ALLOW_READ",
    help="A further file or folder that all tested code may read, such as a data set.",
)
@click.option(
    "--allow-write",
    metavar="PATH",
    type=_EXISTING,
    multiple=True,
    envvar="MUTASCOPE_ALLOW_WRITE",
    help="A further file or folder that all tested code may change.",
)
@click.option(
    "--close-port",
    metavar="PORT",
    type=click.IntRange(1, 65535),
    multiple=True,
    help="A further TCP port that tested code may not connect to.",
)
@click.option("--unconfined", is_flag=True, help="Let tested code see all that its user can.")
@click.option(
    "--lease",
    metavar="SECONDS",
    type=click.IntRange(2, 3600),
    envvar="MUTASCOPE_LEASE_SECONDS",
    help="How long it may be silent before its tasks go to other workers. [default: 45]",
)
@click.option("--check", is_flag=True, help="Only exit with 0 if a worker of this folder is live, or else 1.")
@click.option("--with-parent", is_flag=True, hidden=True)
def worker(**flags: Any) -> None:
    """Do the server's jobs on this machine."""
    with server_extra():
        from mutascope_worker.node_config import WorkerFlags
        from mutascope_worker.startup import run_worker
    run_worker(WorkerFlags(**flags))
