"""File locks through which runs on one machine share its GPUs, ports and files."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from mutascope.engine.halt import Halt

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class SharedLock:
    """A fair reader-writer lock on the file `path`. A waiter holds `queue`, so that nobody overtakes it."""

    path: str | None = None
    queue: str | None = None

    @contextlib.contextmanager
    def take(self, alone: bool, halt: Halt) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            with _locked(self.queue, fcntl.LOCK_EX, halt):
                held.enter_context(_locked(self.path, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, halt))
            yield


@dataclass(frozen=True)
class HostLocks:
    #: The lock for this run's GPUs.
    gpu: SharedLock = field(default_factory=SharedLock)
    #: The lock for the machine's ports and files.
    host: SharedLock = field(default_factory=SharedLock)


@contextlib.contextmanager
def _locked(path: str | None, kind: int, halt: Halt) -> Iterator[None]:
    if path is None:
        yield
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while True:
            try:
                fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                halt.check()
                time.sleep(_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)
