"""Stopping a run early, from a signal or at a deadline."""

import contextlib
import math
from collections.abc import Iterator
from time import monotonic


class Halted(Exception):
    pass


class Halt:
    def __init__(self, seconds: float | None = None) -> None:
        self.deadline = math.inf if seconds is None else monotonic() + seconds
        self.is_requested = False

    def request(self) -> None:
        self.is_requested = True

    def is_due(self) -> bool:
        return self.is_requested or monotonic() >= self.deadline

    def check(self) -> None:
        if self.is_due():
            raise Halted

    @contextlib.contextmanager
    def giving_up_after(self, seconds: float) -> Iterator[None]:
        """Leave the block when it has taken this long, and go on after it."""
        deadline, self.deadline = self.deadline, min(self.deadline, monotonic() + seconds)
        try:
            with contextlib.suppress(Halted):
                yield
        finally:
            self.deadline = deadline
        self.check()
