"""Entry points of the probe's processes.

A *launcher* starts a new interpreter for each run. The *zygote* imports third-party modules once and
branches into each slot's *cold* server, whose forks import the project anew, and its *warm* server,
whose forks find the tests collected.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import json
import signal
import subprocess
import sys
from typing import Callable

from . import isolation
from .channel import Channel
from .compat import torch_internals
from .confinement import confine
from .forking import server
from .imports import Preloader
from .protocol import ProbeJob, Request
from .system import os


def main() -> None:
    role, descriptor, *rest = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit it as ignored
    channel = Channel(int(descriptor))
    roles: dict[str, Callable[..., None]] = {"launcher": _launcher, "zygote": _zygote, "run": _fresh_run}
    roles[role](channel, *rest)
    os._exit(0)


def _launcher(channel: Channel, boot: str) -> None:
    def run(request: Request) -> None:
        job = request["job"]
        variables = {**os.environ, **job["slot"]["environment"], **job.get("variables", {})}
        child = subprocess.Popen(
            [sys.executable, "-c", boot, "run", str(channel.descriptor)],
            stdin=subprocess.PIPE,
            pass_fds=[channel.descriptor],
            env={name: value for name, value in variables.items() if value is not None},
            preexec_fn=functools.partial(confine, job["slot"]["confinement"]),  # noqa: PLW1509 - one thread
        )
        with contextlib.suppress(BrokenPipeError), child.stdin as pipe:  # type: ignore[union-attr]
            pipe.write(json.dumps(job).encode())
        server.await_run(channel, child.pid)
        child.returncode = 0  # already reaped

    server.serve(channel, {"run": run})


def _fresh_run(channel: Channel) -> None:
    job = json.load(sys.stdin)
    empty = os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    server.become_run(channel)
    _session(channel, job)


def _zygote(channel: Channel) -> None:
    preloader = Preloader()

    def seal(request: Request) -> None:
        tainted = preloader.seal(request["own"])
        importlib.import_module(".sessions.session", __package__)
        torch_internals.make_seeding_cheap()
        gc.freeze()  # keeps the collector from copying, in every fork, the pages that it visits
        gc.enable()
        channel.send({"event": "sealed", "tainted": tainted})

    def branch(request: Request) -> None:
        descriptor = channel.take_descriptor()
        if server.fork() == 0:
            channel.close()
            server.finish(lambda: _branch(Channel(descriptor), request.get("job")))
        os.close(descriptor)

    gc.disable()
    server.serve(
        channel,
        {"preload": lambda request: preloader.load(request["module"]), "seal": seal, "branch": branch},
    )


def _branch(channel: Channel, warm_up: ProbeJob | None) -> None:
    def start(job: ProbeJob) -> None:
        server.become_run(channel)
        confine(job["slot"]["confinement"])
        _session(channel, job)

    def run(request: Request) -> None:
        server.await_run(channel, server.fork() or server.finish(lambda: start(request["job"])))

    if warm_up:
        start(warm_up)
    else:
        channel.send({"event": "ready", "pid": os.getpid()})
        server.serve(channel, {"run": run})


def _session(channel: Channel, job: ProbeJob) -> None:
    isolation.enter(job["slot"])
    if job.get("plain"):
        from .sessions.plain import run_plain

        run_plain(channel, job)
        return
    from .tracing.observer import Observer

    observes_collection = job.get("observe") and not job.get("observe_only_tests")
    observer = Observer(channel, job) if observes_collection else None
    if observer:
        observer.start()
    from .sessions.session import run_pytest

    run_pytest(channel, job, observer)
