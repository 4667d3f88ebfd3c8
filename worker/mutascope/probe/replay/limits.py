"""Time limits for the calls that `fix` makes itself."""

from __future__ import annotations

import contextlib
import signal
import sys
from collections.abc import Iterator
from typing import Any

from .effects import is_importing

#: The wall-clock seconds that a call gets beyond its CPU seconds.
_WAITING = 2.0
#: JAX compiles each operation when it first meets a shape, so its calls get this many times as long.
_COMPILING = 8
_SIGNALS = (signal.SIGALRM, signal.SIGPROF)


class Overdue(BaseException):
    """A call's time is up. It is a BaseException, so `except Exception` cannot swallow it."""


@contextlib.contextmanager
def limited(seconds: float, waits_for_imports: bool = True) -> Iterator[None]:
    """Limit the CPU time, so that a busy machine changes nothing, and the wall time more loosely."""
    seconds *= _COMPILING if "jax" in sys.modules else 1

    def start() -> None:
        signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)
        signal.setitimer(signal.ITIMER_REAL, seconds + _WAITING, 0.1)

    def on_timer(*_: Any) -> None:
        if not (waits_for_imports and is_importing()):
            raise Overdue
        start()

    handlers = [signal.signal(number, on_timer) for number in _SIGNALS]
    start()
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in zip(_SIGNALS, handlers):
            signal.signal(number, handler)
