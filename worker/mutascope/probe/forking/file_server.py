"""A server that has loaded pytest's settings and first conftests, and forks to collect and run one test file.

Many projects take longer to import than a file's tests take to run, and this imports them only once.
"""

from __future__ import annotations

import gc
import random
from typing import Any

from ..channel import Channel
from ..compat import cpython, pytest_internals
from ..protocol import ProbeJob, Request
from ..system import os
from ..tracing.observer import SHARED_MAPS
from . import server, warm


class _InFork(Exception):
    """Leaves the server's loop in a new fork. Its argument is the fork's job."""


def fork_for_each_job(channel: Channel, config: Any, descriptors: set[tuple[int, int]]) -> ProbeJob:
    """Returns in each fork, with its job, so that pytest goes on there. The server itself never returns."""

    def fork(request: Request) -> None:
        warm.empty(captured)
        if pid := server.fork():
            server.await_run(channel, pid)
        else:
            raise _InFork(request["job"])

    if hazard := warm.fork_hazard(config, descriptors, SHARED_MAPS):
        channel.send({"event": "unsafe", "reason": hazard})
        os._exit(0)
    captured, state = pytest_internals.capture_files(config), random.getstate()
    gc.freeze()
    channel.send({"event": "ready", "pid": os.getpid()})
    try:
        server.serve(channel, {"run": fork})
        os._exit(0)
    except _InFork as started:
        job: ProbeJob = started.args[0]
    server.become_run(channel)
    cpython.shared_generator(random).setstate(state)  # `random` reseeds itself in a fork
    return job
