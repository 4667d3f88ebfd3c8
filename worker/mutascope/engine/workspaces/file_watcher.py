"""Asks Linux what was changed or opened in some folders, by any process and from any language."""

import contextlib
import ctypes
import os
import struct
import sys
from dataclasses import dataclass, field

#: inotify's MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE, DELETE_SELF and MOVE_SELF.
_CHANGES = 0xFCE
_OPEN, _OVERFLOW, _DONT_FOLLOW = 0x20, 0x4000, 0x2000000
_HEADER = struct.Struct("iIII")
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


@dataclass
class Events:
    has_changes: bool = False
    #: The files and folders that were opened. None if the system cannot tell.
    opened: set[str] | None = field(default_factory=set)


class FileWatcher:
    """Wraps inotify. If that is missing or out of watches, it reports that anything may have changed."""

    def __init__(self) -> None:
        self._descriptor: int = _LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if _LIBC else -1
        self._prefixes: dict[int, str] = {}
        self._events = Events()

    def watch(self, folder: str | os.PathLike[str], prefix: str | None = None) -> None:
        """Watch a folder for changes. With a `prefix`, also report each opened entry as `prefix + name`."""
        if _LIBC is None or self._descriptor < 0:
            return
        mask = _CHANGES | _DONT_FOLLOW | (0 if prefix is None else _OPEN)
        number = _LIBC.inotify_add_watch(self._descriptor, os.fsencode(folder), mask)
        if number < 0:
            self.close()
        self._prefixes[number] = prefix or ""

    def read(self) -> None:
        """Drain the kernel's queue, which overflows after some thousand events."""
        if self._descriptor < 0:
            self._events = Events(True, None)
            return
        with contextlib.suppress(BlockingIOError):
            while data := os.read(self._descriptor, 2**16):
                self._parse(data)

    def take(self) -> Events:
        """What has happened since the last call."""
        self.read()
        events, self._events = self._events, Events()
        return events

    def _parse(self, data: bytes) -> None:
        at = 0
        while at < len(data):
            number, mask, _, length = _HEADER.unpack_from(data, at)
            at += _HEADER.size + length
            if mask & _OVERFLOW:
                self._events = Events(True, None)
            elif mask & _CHANGES:
                self._events.has_changes = True
            elif mask & _OPEN and length and self._events.opened is not None:
                name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                self._events.opened.add(self._prefixes[number] + name)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1
