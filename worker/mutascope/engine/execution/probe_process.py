"""The engine's end of the probe's processes, which start test runs."""

import contextlib
import json
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any, cast

import psutil

from mutascope.engine.execution import shipping
from mutascope.engine.halt import Halt
from mutascope.engine.host.cleanup import kill_tree
from mutascope.probe.protocol import Event, ImportEvent, ProbeJob, Request

_SEND_SECONDS = 300
_MAX_RESTARTS = 4


class ProbeLost(Exception):
    """A probe process has died or no longer answers."""


class ProbeProcess:
    def __init__(self) -> None:
        self._socket, self.far_end = socket.socketpair()
        self._buffer = bytearray()
        self._lines: deque[bytearray] = deque()
        self._child: subprocess.Popen[bytes] | None = None
        self.process: psutil.Process | None = None

    @classmethod
    def start(cls, python: str, role: str, scratch: Path, environment: Mapping[str, str]) -> "ProbeProcess":
        server = cls()
        boot = shipping.boot(scratch, "probe.main")
        command = [python, "-c", boot, role, str(server.far_end.fileno())]
        if role == "launcher":  # it starts new interpreters with the same code
            command.append(boot)
        with open(scratch / "servers.log", "ab") as log:
            server.launch(command, env=environment, cwd=scratch / "shared", stdout=log, stderr=log)
        return server

    def launch(self, command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
        """Start the command, which inherits `far_end`, the probe's end of the socket."""
        with self.far_end as far_end:
            self._child = subprocess.Popen(
                command,
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # only the engine should receive Ctrl-C
                **options,
            )
        self.process = psutil.Process(self._child.pid)
        return self._child

    def send(self, request: Request, passing: socket.socket | None = None) -> None:
        data = json.dumps(request).encode() + b"\n"
        try:
            self._socket.settimeout(_SEND_SECONDS)
            sent = socket.send_fds(self._socket, [data], [passing.fileno()]) if passing else 0
            if sent < len(data):
                self._socket.sendall(data[sent:])
        except OSError as error:
            raise ProbeLost from error

    def receive(self, seconds: float) -> Event | None:
        """The next event, or None if there is none in time."""
        has_ended = False
        while True:
            while self._lines:
                line = self._lines.popleft()
                if line.startswith(b'{"event"'):  # a killed run may have left half a line
                    with contextlib.suppress(ValueError):
                        return cast(Event, json.loads(line))
            try:
                self._socket.settimeout(seconds)
                data = self._socket.recv(2**16)
            except TimeoutError:
                if has_ended:
                    raise ProbeLost from None
                if not self.process or _is_alive(self.process):
                    return None
                has_ended = True  # It may have sent its last event since the timeout, so read once more.
                continue
            except OSError as error:
                raise ProbeLost from error
            if not data:
                raise ProbeLost
            self._buffer += data
            if b"\n" in data:
                *lines, self._buffer = self._buffer.split(b"\n")
                self._lines += lines

    def close(self) -> None:
        if self.process:
            kill_tree(self.process)
        if self._child:
            self._child.wait()
        self._socket.close()
        self.far_end.close()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Zygote:
    """The process that imports third-party modules once, for every fork to inherit."""

    def __init__(self, start: Callable[[], ProbeProcess], halt: Halt) -> None:
        self._start, self._halt = start, halt
        self._server = start()
        self._imports: list[ImportEvent] = []
        self._lock = threading.Lock()
        self._sealed_with: tuple[list[str], float] | None = None

    @property
    def is_sealed(self) -> bool:
        return self._sealed_with is not None

    @property
    def has_imports(self) -> bool:
        return self.is_sealed or bool(self._imports)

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
