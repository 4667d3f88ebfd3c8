"""The warm server, which collects the tests once and forks for jobs. A clean fork may take further jobs."""

from __future__ import annotations

import gc
import random
import resource
import sys
from typing import Any, Callable

import pytest

from .. import processes
from ..channel import Channel
from ..compat import cpython, pytest_internals, torch_internals
from ..plugins.runner import Runner
from ..protocol import ProbeJob
from ..system import os
from . import server
from .swap import CannotSwap, Swapper

#: A reused fork exits once its peak memory exceeds this multiple of that after its first job.
_MOST_GROWTH = 1.2


class WarmServer:
    def __init__(
        self, channel: Channel, job: ProbeJob, config: Any, runner: Runner, run: Callable[[ProbeJob], bool]
    ) -> None:
        """`run` runs one job, and returns whether the process can take another."""
        self._channel, self._runner, self._run = channel, runner, run
        self._slot, self._captured = job["slot"], pytest_internals.capture_files(config)
        self._swapper = Swapper(self._slot["root"], job["serve"])

    def serve(self, items: list[Any]) -> None:
        self._runner.watch_state(items)
        gc.freeze()
        self._channel.send({"event": "ready", "pid": os.getpid()})
        # `again` is meant for an idle fork, and gets here only if that died. The `exit` event reports that.
        server.serve(
            self._channel, {"run": lambda request: self._fork(request["job"]), "again": lambda _: None}
        )

    def _fork(self, job: ProbeJob) -> None:
        empty(self._captured)
        for swap in job.get("swap", ()):
            self._swapper.prepare(swap["path"])
        state = random.getstate()
        server.await_run(self._channel, server.fork() or server.finish(lambda: self._serve_jobs(job, state)))

    def _serve_jobs(self, first: ProbeJob, state: Any) -> None:
        server.become_run(self._channel)
        cpython.shared_generator(random).setstate(state)  # `random` reseeds itself in a fork
        job: ProbeJob | None = first
        room = 0.0
        while job and self._do(job) and job.get("reuse_fork") and not self._runner.has_leaked_state:
            used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            room = room or _MOST_GROWTH * used
            if used > room:
                return
            self._swapper.undo()
            if torch_internals.uses_cuda():
                sys.modules["torch.cuda"].empty_cache()
            self._runner.release_locks()
            self._channel.send({"event": "idle"})
            request = self._channel.receive()
            job = request["job"] if request else None
            if job:
                self._channel.send({"event": "started", "pid": os.getpid()})

    def _do(self, job: ProbeJob) -> bool:
        try:
            for swap in job.get("swap", ()):
                self._swapper.swap(**swap)
        except CannotSwap as error:
            self._channel.send({"event": "unswappable", "reason": str(error)})
            return False
        try:
            return self._run(job)
        except pytest.exit.Exception as stop:
            code = 2 if stop.returncode is None else stop.returncode
            self._channel.send({"event": "finished", "code": code})
            return False


def empty(captured: list[Any]) -> None:
    """Forks share the files in which pytest captures output, and a killed fork leaves its own there."""
    for file in captured:
        file.seek(0)
        file.truncate()


def fork_hazard(config: Any, descriptors: set[tuple[int, int]], own_maps: int = 0) -> str:
    """Why forking now is unsafe, or "". `descriptors` were open before collection, and so are ignored."""
    opened = {number for number, _ in processes.readable_descriptors() - descriptors}
    is_open = opened - {0, 1, 2} - pytest_internals.capture_descriptors(config)
    hazard = processes.fork_hazard(native_threads=True, own_maps=own_maps)
    return hazard or ("a file or socket is open" if is_open else "")
