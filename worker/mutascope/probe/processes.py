"""A process's view of its own children and threads."""

from __future__ import annotations

import contextlib
import ctypes
import signal
import stat
import sys
import threading

from .compat import cpython, torch_internals
from .system import fcntl, open, os, time

_PR_SET_CHILD_SUBREAPER = 36
_LISTENING = "0A"
#: Linux assigns ports from this number on to sockets that ask for any free port.
_FIRST_FREE_PORT = 32768

#: How to spot multiprocessing's resource tracker, and the seconds it gets to free shared memory at the end.
TRACKER, TRACKER_SECONDS = "multiprocessing.resource_tracker import", 2.0

HAS_PROC = os.path.isdir("/proc/self/task")


def adopt_orphans() -> None:
    """On Linux, descendants that lose their parent become our children, even in their own session."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def volunteer_for_oom_killer() -> None:
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def children() -> list[int]:
    """Living children; none where there is no /proc."""
    if not HAS_PROC:
        return []
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if int(parent) == os.getpid() and state != b"Z":
                found.append(int(name))
    return found


def has_workers() -> bool:
    """Whether a child that may run the project's code is alive. multiprocessing's helpers never do."""
    others = set(children()) - cpython.helper_pids()
    return bool(others) or any(process.is_alive() for process in cpython.started_processes())


def sweep(leader: int) -> None:
    """Kill the processes that a finished run has left. The probe has no psutil, so it reads /proc."""
    if not HAS_PROC:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
    deadline = time.monotonic() + TRACKER_SECONDS
    with contextlib.suppress(ChildProcessError):
        while True:
            for pid in children():
                with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", errors="replace") as command:
                    if TRACKER not in command.read() or time.monotonic() > deadline:
                        os.kill(pid, signal.SIGKILL)
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            if not HAS_PROC:
                return
            time.sleep(0.002)


def listens_on_fixed_port() -> bool:
    """Whether this process listens on a fixed port, even from native code such as `torch.distributed`."""
    sockets = set()
    for number in os.listdir("/proc/self/fd") if HAS_PROC else ():
        with contextlib.suppress(OSError):
            status = os.fstat(int(number))
            if stat.S_ISSOCK(status.st_mode):
                sockets.add(str(status.st_ino))
    if len(sockets) < 2:  # one socket is the channel to the engine
        return False
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError), open(f"/proc/self/net/{table}") as rows:
            for row in map(str.split, rows):
                if row[3] == _LISTENING and row[9] in sockets and int(row[1][-4:], 16) < _FIRST_FREE_PORT:
                    return True
    return False


def fork_hazard(native_threads: bool, own_maps: int = 0) -> str:
    """Why forking is unsafe, such as a running thread, or "". The probe has `own_maps` shared mappings."""
    if threading.active_count() > 1:
        return "a thread is running"
    if torch_internals.uses_cuda():
        return "CUDA is initialised"
    if has_workers():
        return "a child process is running"
    if _shared_maps() > own_maps:
        return "a multiprocessing lock or shared memory is in use"
    if native_threads and HAS_PROC and len(os.listdir("/proc/self/task")) > 1:
        return "a native thread pool is running"
    return ""


def _shared_maps() -> int:
    if not HAS_PROC:
        return 0
    with open("/proc/self/maps", "rb") as file:
        maps = file.read()
    shared = [line for line in maps.splitlines() if b" rw-s " in line] if b" rw-s " in maps else []
    return sum(b"/dev/nvidia" not in line and b"__KMP_" not in line for line in shared)


def readable_descriptors() -> set[tuple[int, int]]:
    """Open files, pipes and sockets that can be read from. Forks would share their position."""
    found = set()
    for number in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY:
                found.add((number, os.fstat(number).st_ino))
    return found
