"""The engine's end of a probe process that starts test runs."""

import contextlib
import json
import socket
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import psutil

from mutascope.engine.execution import shipping
from mutascope.engine.host.process_tree import kill_tree
from mutascope.probe.protocol import Event, Request

_SEND_SECONDS = 300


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
        command = [
            python,
            "-c",
            boot,
            role,
            str(server.far_end.fileno()),
            *([boot] if role == "launcher" else []),
        ]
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
                # A killed run may have left half a line.
                if (line := self._lines.popleft()).startswith(b'{"event"'):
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
