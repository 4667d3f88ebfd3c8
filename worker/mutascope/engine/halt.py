"""Stopping a run early, from a signal or at a deadline."""

import math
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
