"""Takes turns with the other runs on a machine, at what they all share."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from mutascope.engine.halt import Halt

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Turns:
    """Two existing files. Whoever wants the room alone holds the door, so that no more come in."""

    room: str | None = None
    door: str | None = None

    @contextlib.contextmanager
    def take(self, alone: bool, halt: Halt) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            with _locked(self.door, fcntl.LOCK_EX, halt):
                held.enter_context(_locked(self.room, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, halt))
            yield


@dataclass(frozen=True)
class Neighbours:
    #: At this run's GPUs.
    gpu: Turns = field(default_factory=Turns)
    #: At the machine's ports and files.
    host: Turns = field(default_factory=Turns)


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
