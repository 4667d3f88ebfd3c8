"""A `map` that spreads pure computation over the cores."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
#: The function to map. Forks inherit it here, because a closure cannot be pickled.
_WORK: list[Callable[[str], Any]] = []
#: Each fork needs at least this many items to be worth starting.
_LEAST_SHARE = 4


def parallel_map(work: Callable[[str], T], items: Sequence[str], jobs: int) -> Generator[T, None, None]:
    """`map(work, items)` in forks. After a failure the rest runs in this process, and raises as usual."""
    done, jobs = 0, min(jobs, len(items) // _LEAST_SHARE)
    # A daemon thread, such as the one that draws the progress, holds no lock that pure computation needs.
    is_alone = all(each.daemon for each in threading.enumerate() if each is not threading.current_thread())
    if jobs > 1 and sys.platform == "linux" and is_alone:
        context = multiprocessing.get_context("fork")
        with contextlib.suppress(Exception):
            pool = ProcessPoolExecutor(jobs, context, _adopt, (work, os.getpid()))
            try:
                for result in pool.map(_do, items):
                    done += 1
                    yield result
            finally:
                pool.shutdown(cancel_futures=True)
    yield from map(work, items[done:])


def _adopt(work: Callable[[str], Any], parent: int) -> None:
    _WORK.append(work)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if os.getppid() != parent:
        os._exit(0)


def _do(item: str) -> Any:
    return _WORK[0](item)
