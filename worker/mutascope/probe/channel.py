"""The probe's end of its socket to the engine: one JSON object a line."""

from __future__ import annotations

import socket
from json import JSONEncoder, loads

from .protocol import Event, Request
from .system import os

#: Our own encoder with explicit separators, because a mutant may change the defaults of the class.
_encode = JSONEncoder(separators=(",", ":")).encode


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._buffer = b""
        self._descriptors: list[int] = []
        self.adopt()

    def adopt(self) -> None:
        """Allow this process to send. Call it after each fork that the probe makes itself."""
        self._pid = os.getpid()

    def send(self, event: Event) -> None:
        if os.getpid() != self._pid:
            os._exit(0)  # a test forked, and its child has returned into pytest's code
        # The leading newline ends any line that a killed process left half written. `event` is the first key,
        # which is how the engine recognises a whole line.
        data = ("\n" + _encode({"event": event["event"], **event}) + "\n").encode()
        while data:
            data = data[os.write(self.descriptor, data) :]

    @property
    def is_ours(self) -> bool:
        return os.getpid() == self._pid

    def receive(self) -> Request | None:
        while b"\n" not in self._buffer:
            data, descriptors, _, _ = socket.recv_fds(self._socket, 65536, 1)
            if not data:
                return None
            self._buffer += data
            self._descriptors += descriptors
        line, _, self._buffer = self._buffer.partition(b"\n")
        request: Request = loads(line)
        return request

    def take_descriptor(self) -> int:
        return self._descriptors.pop(0)

    def close(self) -> None:
        self._socket.close()
