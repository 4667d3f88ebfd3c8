"""Recognises failures that an outage may have caused, such as a full disk, and waits for it to end."""

import errno
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from mutascope.engine.halt import Halt

#: We wait for an outage to end for this many times the `timeout` setting.
PATIENCE = 3
#: An outage is over after this many passes in a row, or after passing for this many seconds.
_STEADY_RUNS, _STEADY_SECONDS = 8, 5.0
_PAUSE = 0.2
_LEAST_FREE_BYTES = 2**20
_SYSTEM_ERROR = re.compile(r"\[Errno \d+\]|\b(OS|Memory|Timeout|Connection\w*)Error\b|No space left")
_TEMPORARY_ERROR = re.compile(
    r"No space left|quota exceeded|disk is full|[Cc]onnect|timed out|[Uu]navailable"
)


def is_system_error(message: str) -> bool:
    """Whether this is an OS error, like a full disk. Even a pure test can get one from pytest's capture."""
    return bool(_SYSTEM_ERROR.search(message))


def sounds_temporary(message: str) -> bool:
    return bool(_TEMPORARY_ERROR.search(message))


def is_disk_full(error: BaseException, folder: Path) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return folder.is_dir() and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES


def recovers(passes: Callable[[], bool], patience: float, halt: Halt) -> bool:
    """Call `passes` until it is true several times in a row. False if it still fails after `patience` s."""
    failed = time.monotonic()
    deadline, streak = failed + patience, 0
    while streak < _STEADY_RUNS and not (streak > 1 and time.monotonic() - failed > _STEADY_SECONDS):
        halt.check()
        if passes():
            streak += 1
            continue
        if time.monotonic() > deadline:
            return False
        time.sleep(_PAUSE)
        failed, streak = time.monotonic(), 0
    return True
