"""Starts a worker from its flags, and stops it on a signal."""

import logging
import os
import signal
import socket
import sys
import threading
from pathlib import Path

import click
from sqlalchemy import Engine

from mutascope.engine.host.resources import default_jobs
from mutascope.engine.project.interpreter import locate_python
from mutascope.errors import BadInput
from mutascope.report import folder as project_folder
from mutascope_server import logs
from mutascope_server.broker import broker_url
from mutascope_server.db.database import database_url, open_database
from mutascope_server.jobs.claims import DEFAULT_LEASE
from mutascope_server.process_secrets import hide_own_variables
from mutascope_worker import devices
from mutascope_worker.node import RunningNode
from mutascope_worker.node_config import NodeConfig, WorkerFlags, make_sandbox
from mutascope_worker.node_folder import NodeFolder, has_live_node

#: With TCP keepalives, a connection to a vanished host fails instead of hanging for hours.
_KEEPALIVES = {"keepalives_idle": "10", "keepalives_interval": "5", "tcp_user_timeout": "30000"}


def run_worker(flags: WorkerFlags) -> None:
    if flags.check:
        sys.exit(not has_live_node(flags.folder or Path(project_folder.NAME, "nodes")))
    logs.set_up()
    hide_own_variables()
    broker = broker_url()
    config = _read_config(flags, broker)
    node = RunningNode(config)
    _stop_on_signals(node.stop, flags.with_parent)
    consumer = node.start()
    facts = {
        "queues": node.row.queues,
        "slots": len(config.slots),
        "jobs": config.lanes,
        "python": config.python,
        "confinement": config.sandbox.mechanism,
    }
    broker_kind = "redis" if broker else "none"
    logs.event("node_started", node=config.name, pid=os.getpid(), **facts, broker=broker_kind)
    while not node.stop.wait(0.5) and consumer.is_alive():
        pass
    has_crashed = not node.stop.is_set()
    node.close()
    config.folder.close()
    logs.event("node_stopped", logging.ERROR if has_crashed else logging.INFO, node=config.name)
    os._exit(has_crashed)  # Celery's threads may be waiting for a broker that is gone.


def _read_config(flags: WorkerFlags, broker: str | None) -> NodeConfig:
    if flags.name is not None and not (0 < len(flags.name) <= 100 and flags.name.isprintable()):
        raise BadInput("--name has 1 to 100 printable characters.")
    if flags.no_gpu and flags.gpus:
        raise click.UsageError("--gpu and --no-gpu contradict each other.")
    gpus = [] if flags.no_gpu else list(map(devices.declared, flags.gpus)) or devices.find_gpus()
    slots = devices.make_slots(gpus, flags.slots, flags.slots_per_gpu, flags.gpus_per_slot)
    python = locate_python(Path.cwd(), flags.python)
    folder = NodeFolder(flags.folder or project_folder.prepare(Path.cwd()) / "nodes")
    engine = _database()
    sandbox = make_sandbox(flags, python, folder.path, engine, broker)
    passed = {name: sandbox.variables[name] for name in flags.pass_env}
    name = flags.name or socket.gethostname() + (f"-{folder.number}" if folder.number > 1 else "")
    lanes, lease = flags.jobs or max(1, default_jobs() // len(slots)), flags.lease or DEFAULT_LEASE
    return NodeConfig(engine, name, folder, python, slots, lanes, lease, sandbox, passed)


def _database() -> Engine:
    url = database_url(Path.cwd())
    if url.get_backend_name() != "sqlite":
        unset = {name: value for name, value in _KEEPALIVES.items() if name not in url.query}
        url = url.update_query_dict(unset)
    return open_database(url)


def _stop_on_signals(stop: threading.Event, with_parent: bool) -> None:
    """Set `stop` on SIGINT, on SIGTERM or when the parent exits. A second signal ends the process at once."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=stop.set).start()  # The interrupted thread may hold the event's lock.

    def await_parent() -> None:
        os.read(0, 1)
        stop.set()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, handle)
    if with_parent:
        threading.Thread(target=await_parent, daemon=True).start()
