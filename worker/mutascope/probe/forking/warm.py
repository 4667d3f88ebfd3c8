"""The fork point that has collected the tests. A *lasting* fork takes more jobs, until one leaves a trace."""

from __future__ import annotations

import gc
import random
import resource
import sys
from typing import Any, Callable

import pytest

from .. import processes
from ..channel import Channel
from ..plugins.runner import Runner
from ..protocol import Job
from ..state import memory
from ..state.leaked_state import LeakedState
from ..system import os
from . import server
from .swap import CannotSwap, Swapper

#: A lasting fork ends once its memory has grown by this factor. Its first job may start a GPU.
_MOST_GROWTH = 1.2
#: Huge pages cost a copy of the heap, which pays only where mutants keep needing new forks.
_MANY_FORKS = 100


class WarmServer:
    def __init__(
        self, channel: Channel, job: Job, config: Any, runner: Runner, run: Callable[[Job], bool]
    ) -> None:
        """`run` does a job, and returns whether all has ended in order."""
        self._channel, self._runner, self._run = channel, runner, run
        self._slot, self._captured = job["slot"], _capture_files(config)
        self._swapper = Swapper(self._slot["root"], job["serve"])
        self._forks = 0

    def serve(self, items: list[Any]) -> None:
        self._runner.traces = LeakedState(self._slot, items)
        gc.freeze()
        self._channel.send({"event": "ready", "pid": os.getpid()})
        # `again` arrives here if its fork was killed while it waited. The engine learns that from `exit`.
        server.serve(
            self._channel, {"run": lambda request: self._fork(request["job"]), "again": lambda _: None}
        )

    def _fork(self, job: Job) -> None:
        for file in self._captured:  # shared with the forks, and a killed one leaves its output there
            file.seek(0)
            file.truncate()
        if job.get("swap"):
            self._swapper.prepare(job["swap"]["path"])
            self._forks += 1
            if self._forks == _MANY_FORKS:
                memory.use_huge_pages()
        state = random.getstate()
        server.await_run(self._channel, server.fork() or server.finish(lambda: self._live(job, state)))

    def _live(self, first: Job, state: Any) -> None:
        server.become_run(self._channel)
        random._inst.setstate(state)  # `random` reseeds itself in a fork
        job: Job | None = first
        room = 0.0
        while job and self._do(job) and job.get("reuse_fork") and not self._runner.has_left_traces:
            used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            room = room or _MOST_GROWTH * used
            if used > room:
                return
            self._swapper.undo()
            if processes.uses_cuda():
                sys.modules["torch.cuda"].empty_cache()
            self._runner.release_locks()
            self._channel.send({"event": "idle"})
            request = self._channel.receive()
            job = request["job"] if request else None
            if job:
                self._channel.send({"event": "started", "pid": os.getpid()})

    def _do(self, job: Job) -> bool:
        try:
            if job.get("swap"):
                self._swapper.swap(**job["swap"])
        except CannotSwap as error:
            self._channel.send({"event": "unswappable", "reason": str(error)})
            return False
        try:
            return self._run(job)
        except pytest.exit.Exception as stop:
            self._channel.send(
                {"event": "finished", "code": 2 if stop.returncode is None else stop.returncode}
            )
            return False


def fork_hazard(config: Any, descriptors: set[tuple[int, int]]) -> str:
    """Why forks would differ from this process. The `descriptors` were open before the collection."""
    opened = {number for number, _ in processes.readable_descriptors() - descriptors}
    is_open = bool(opened - _pytest_descriptors(config))
    return processes.fork_hazard(native_threads=True) or "a file or socket is open" * is_open


def _captures(config: Any) -> list[Any]:
    capturing = getattr(config.pluginmanager.getplugin("capturemanager"), "_global_capturing", None)
    return [part for name in ("in_", "out", "err") if (part := getattr(capturing, name, None))]


def _capture_files(config: Any) -> list[Any]:
    return [part.tmpfile for part in _captures(config) if getattr(part, "targetfd", 0) in (1, 2)]


def _pytest_descriptors(config: Any) -> set[int]:
    """The files with which pytest captures output."""
    held = [part for part in _captures(config) if hasattr(part, "targetfd")]
    return {0, 1, 2} | {number for part in held for number in (part.tmpfile.fileno(), part.targetfd_save)}
