"""Child processes that end when their task does."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import Any

import psutil

#: A process must use this much CPU time or write this much to count as progressing. Keep-alives do less.
_LEAST_SECONDS, _LEAST_BYTES = 0.5, 2**14


class Stopped(Exception):
    """The task is no longer this node's, or the node is stopping."""


@contextlib.contextmanager
def started(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a process in a new session, and kill its whole process group on exit.

    `kill_tree` would also kill the task's janitors, which must live to end its tests and remove its files.
    """
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait(process: "subprocess.Popen[bytes]", stop: threading.Event, patience: float) -> int | None:
    """Return the exit code, or None after `patience` seconds without progress. Raises Stopped."""
    last, since = (0.0, 0.0), monotonic()
    while not stop.is_set():
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(0.2)
        effort = _effort(process.pid)
        if abs(effort[0] - last[0]) >= _LEAST_SECONDS or abs(effort[1] - last[1]) >= _LEAST_BYTES:
            last, since = effort, monotonic()
        if monotonic() - since > patience:
            return None
    raise Stopped


def _effort(pid: int) -> tuple[float, float]:
    seconds = written = 0.0
    with contextlib.suppress(psutil.Error):
        top = psutil.Process(pid)
        for each in (top, *top.children(recursive=True)):
            seconds += sum(each.cpu_times()[:2])
            written += getattr(each.io_counters(), "write_chars", 0) if hasattr(each, "io_counters") else 0
    return seconds, written
