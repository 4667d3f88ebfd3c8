"""From a worker's flags to its end."""

import contextlib
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import click
from sqlalchemy import Engine

from mutascope.engine.interpreter import locate_python
from mutascope.engine.resources import default_jobs
from mutascope.errors import BadInput
from mutascope.report import folder as project_folder
from mutascope_server import logs
from mutascope_server.jobs import bell
from mutascope_server.jobs.claims import DEFAULT_LEASE
from mutascope_server.secrecy import hide_own_variables
from mutascope_server.store.database import database_url, files_of, open_database
from mutascope_worker import devices, isolation
from mutascope_worker.consumer import make_consumer
from mutascope_worker.folder import Folder, has_live_node
from mutascope_worker.node import RunningNode
from mutascope_worker.outfit import Outfit

#: So that a connection to a host that has vanished fails, instead of waiting for hours.
_WATCHFUL = {"keepalives_idle": "10", "keepalives_interval": "5", "tcp_user_timeout": "30000"}


@dataclass(frozen=True)
class Flags:
    python: str | None
    name: str | None
    folder: Path | None
    slots: int | None
    jobs: int | None
    slots_per_gpu: int
    gpus_per_slot: int
    gpus: tuple[str, ...]
    no_gpu: bool
    run_as: str | None
    pass_env: tuple[str, ...]
    lease: int | None
    check: bool
    with_parent: bool


def run_worker(flags: Flags) -> None:
    if flags.check:
        sys.exit(not has_live_node(flags.folder or Path(project_folder.NAME, "nodes")))
    logs.set_up()
    hide_own_variables()
    broker, outfit = bell.broker_url(), _outfit(flags)
    node = RunningNode(outfit, ringer := bell.Bell(broker or bell.IN_MEMORY))
    _stop_on_signals(node.stop, flags.with_parent)
    consumer = make_consumer(ringer.app, outfit.name, node.row.queues, len(outfit.slots), node.work)
    node.start()
    consumer.start()
    facts = {
        "queues": node.row.queues,
        "slots": len(outfit.slots),
        "jobs": outfit.lanes,
        "python": outfit.python,
    }
    logs.event(
        "node_started", node=outfit.name, pid=os.getpid(), **facts, broker="redis" if broker else "none"
    )
    while not node.stop.wait(0.5) and consumer.is_alive():
        pass
    has_crashed = not node.stop.is_set()
    node.close()
    outfit.folder.close()
    logs.event("node_stopped", logging.ERROR if has_crashed else logging.INFO, node=outfit.name)
    os._exit(has_crashed)  # Celery's threads may be waiting for a broker that is gone


def _outfit(flags: Flags) -> Outfit:
    if flags.name is not None and not (0 < len(flags.name) <= 100 and flags.name.isprintable()):
        raise BadInput("--name has 1 to 100 printable characters.")
    if flags.no_gpu and flags.gpus:
        raise click.UsageError("--gpu and --no-gpu contradict each other.")
    gpus = [] if flags.no_gpu else list(map(devices.declared, flags.gpus)) or devices.find_gpus()
    slots = devices.make_slots(gpus, flags.slots, flags.slots_per_gpu, flags.gpus_per_slot)
    python, variables = locate_python(Path.cwd(), flags.python), isolation.variables(flags.pass_env)
    user = isolation.User.named(flags.run_as) if flags.run_as else None
    folder = Folder(flags.folder or project_folder.prepare(Path.cwd()) / "nodes", user)
    engine = _database()
    if user:
        _check_access(user, folder.path, python, variables)
        _check_secrecy(user, engine)
    name = flags.name or socket.gethostname() + f"-{folder.number}" * (folder.number > 1)
    lanes, lease = flags.jobs or max(1, default_jobs() // len(slots)), flags.lease or DEFAULT_LEASE
    return Outfit(engine, name, folder, python, slots, lanes, lease, user, variables)


def _database() -> Engine:
    url = database_url(Path.cwd())
    if url.get_backend_name() != "sqlite":
        url = url.update_query_dict(
            {name: value for name, value in _WATCHFUL.items() if name not in url.query}
        )
    return open_database(url)


def _check_access(user: isolation.User, folder: Path, python: str, variables: dict[str, str]) -> None:
    """Now, and not by failing each job."""
    for what, command in {
        "Mutascope itself": [sys.executable, "-P", "-c", "import mutascope_worker"],
        python: [python, "-c", ""],
        str(folder): ["test", "-x", str(folder)],
    }.items():
        with contextlib.suppress(OSError):
            if not subprocess.run(
                command, cwd="/", env=variables, capture_output=True, check=False, **user.for_popen
            ).returncode:
                continue
        raise BadInput(f"--run-as {user.name}: that user has no access to {what}.")


def _check_secrecy(user: isolation.User, engine: Engine) -> None:
    for path in files_of(engine.url):
        if not subprocess.run(["test", "-r", str(path.resolve())], check=False, **user.for_popen).returncode:
            raise BadInput(f"--run-as {user.name}: that user can read the database. Run: chmod go= {path}")


def _stop_on_signals(stop: threading.Event, with_parent: bool) -> None:
    """A second signal ends it at once."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=stop.set).start()  # the main thread may hold the event's lock

    def await_parent() -> None:
        os.read(0, 1)
        stop.set()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, handle)
    if with_parent:
        threading.Thread(target=await_parent, daemon=True).start()
