"""Entry points of the probe's processes.

A *launcher* starts a new interpreter for each run. The *zygote* imports third-party modules once and
branches into each slot's *cold* server, whose forks import the project anew, and its *warm* server,
whose forks find the tests collected.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import signal
import subprocess
import sys
from typing import Callable

from . import isolation, server
from .channel import Channel, Message
from .imports import Preloader


def main() -> None:
    role, descriptor, *rest = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit it as ignored
    channel = Channel(int(descriptor))
    roles: dict[str, Callable[..., None]] = {"launcher": _launcher, "zygote": _zygote, "run": _fresh_run}
    roles[role](channel, *rest)
    os._exit(0)


def _launcher(channel: Channel, boot: str) -> None:
    def run(job: Message) -> None:
        path = os.path.join(job["slot"]["folder"], "job.json")
        with open(path, "w") as file:
            json.dump(job, file)
        child = subprocess.Popen(
            [sys.executable, "-c", boot, "run", str(channel.descriptor), path],
            pass_fds=[channel.descriptor],
            env={**os.environ, **job["slot"]["environment"], **job.get("variables", {})},
            cwd=job["slot"]["folder"],
        )
        server.await_run(channel, child.pid)
        child.returncode = 0  # already reaped

    server.serve(channel, {"run": run})


def _fresh_run(channel: Channel, path: str) -> None:
    with open(path) as file:
        job = json.load(file)
    server.become_run(channel)
    _session(channel, job)


def _zygote(channel: Channel) -> None:
    preloader = Preloader()

    def seal(request: Message) -> None:
        tainted = preloader.seal(request["own"])
        importlib.import_module(".session", __package__)
        importlib.import_module(".randomness", __package__).make_seeding_cheap()
        gc.freeze()  # keeps the collector from copying, in every fork, the pages that it visits
        gc.enable()
        channel.send("sealed", tainted=tainted)

    def branch(request: Message) -> None:
        descriptor = channel.take_descriptor()
        if server.fork() == 0:
            channel.close()
            server.finish(lambda: _branch(Channel(descriptor), request["job"]))
        os.close(descriptor)

    gc.disable()
    server.serve(channel, {"preload": preloader.load, "seal": seal, "branch": branch})


def _branch(channel: Channel, warm_up: Message | None) -> None:
    def run(job: Message) -> None:
        def child() -> None:
            server.become_run(channel)
            _session(channel, job)

        server.await_run(channel, server.fork() or server.finish(child))

    if warm_up:
        server.become_run(channel)
        _session(channel, warm_up)
    else:
        channel.send("ready", pid=os.getpid())
        server.serve(channel, {"run": run})


def _session(channel: Channel, job: Message) -> None:
    isolation.enter(job["slot"])
    from .observer import Observer

    observer = Observer(channel, job) if job.get("observe") else None
    if observer:
        observer.start()
    from .session import run_pytest

    run_pytest(channel, job, observer)
