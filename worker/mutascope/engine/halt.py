"""Stopping a run early, from a signal or at a deadline."""

import contextlib
import math
from collections.abc import Callable, Iterator
from time import monotonic


class Halted(Exception):
    pass


class Halt:
    def __init__(self, seconds: float | None = None) -> None:
        self.deadline = math.inf if seconds is None else monotonic() + seconds
        self.is_requested = False
        self._gives_up: Callable[[], bool] | None = None

    def request(self) -> None:
        self.is_requested = True

    def is_due(self) -> bool:
        return self.is_requested or monotonic() >= self.deadline or bool(self._gives_up and self._gives_up())

    def check(self) -> None:
        if self.is_due():
            raise Halted

    @contextlib.contextmanager
    def giving_up_when(self, condition: Callable[[], bool]) -> Iterator[None]:
        """Leave the block once the condition holds, and go on after it."""
        self._gives_up = condition
        try:
            with contextlib.suppress(Halted):
                yield
        finally:
            self._gives_up = None
        self.check()
