"""The process that imports third-party modules once, for every fork to inherit."""

import contextlib
import threading
from collections.abc import Callable
from time import monotonic

from mutascope.engine.execution.probe_process import ProbeLost, ProbeProcess
from mutascope.engine.halt import Halt
from mutascope.probe.protocol import Event, ImportEvent, ProbeJob

_MAX_RESTARTS = 4


class Zygote:
    def __init__(self, start: Callable[[], ProbeProcess], halt: Halt) -> None:
        self._start, self._halt = start, halt
        self._server = start()
        self._imports: list[ImportEvent] = []
        self._lock = threading.Lock()
        self._sealed_with: tuple[list[str], float] | None = None

    def preload(self, event: Event) -> None:
        """Import a module that the running baseline has just imported. Other events are ignored."""
        if event["event"] == "import" and self._sealed_with is None:
            self._imports.append(event)
            with contextlib.suppress(ProbeLost):  # `seal` restarts a zygote that has died
                self._server.send({"op": "preload", "module": event})

    def seal(self, own: list[str], patience: float) -> None:
        """Finish preloading. Restarts without any import that started a thread or loaded an `own` module."""
        if self._sealed_with is None:
            self._sealed_with = own, patience
            self._settle(own, patience)

    def _settle(self, own: list[str], patience: float) -> None:
        for restarts in range(_MAX_RESTARTS + 1):
            try:
                self._server.send({"op": "seal", "own": own})
                tainted = self._await_seal(patience)
            except ProbeLost:
                tainted = 0
            if tainted is None:
                return
            self._server.close()
            if tainted < 0 or not self._imports:
                return
            del self._imports[tainted if restarts < _MAX_RESTARTS - 1 else 0 :]
            self._restart()

    def _restart(self) -> None:
        self._server = self._start()
        with contextlib.suppress(ProbeLost):
            for module in self._imports:
                self._server.send({"op": "preload", "module": module})

    def _await_seal(self, patience: float) -> int | None:
        deadline = monotonic() + patience
        while (event := self._server.receive(0.1)) is None:
            self._halt.check()
            if monotonic() > deadline:
                raise ProbeLost
        assert event["event"] == "sealed"
        return event["tainted"]

    def branch(self, warm_up: ProbeJob | None) -> ProbeProcess:
        """Fork a cold server, or a warm one that first collects the tests. Raises ProbeLost."""
        server = ProbeProcess()
        with self._lock, server.far_end as far_end:
            try:
                self._server.send({"op": "branch", "job": warm_up} if warm_up else {"op": "branch"}, far_end)
            except ProbeLost:
                if self._sealed_with and self._imports:  # killed from outside
                    self._server.close()
                    self._restart()
                    self._settle(*self._sealed_with)
                server.close()
                raise
        return server

    def close(self) -> None:
        self._server.close()
