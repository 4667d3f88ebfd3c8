"""A process that outlives the engine just long enough to end its processes and remove its files.

It waits for its standard input to close, which happens however the engine ends.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from mutascope import git
from mutascope.engine.host import outages
from mutascope.engine.host.cleanup import kill_tree, remove
from mutascope.errors import BadInput, CannotJudge, MutascopeError
from mutascope.probe.processes import TRACKER_SECONDS

#: This variable holds the scratch folder's path. The janitor kills processes with it, and their descendants.
MARKER = "MUTASCOPE_SCRATCH"

#: The longest path for the scratch folder's parent. Tests create sockets below it, limited to 103 bytes.
_LONGEST_PARENT = 44
_PREFIX = "mutascope-"
#: The janitor gets only these variables. Others may hold secrets, which the user's processes could read.
_NEEDED_VARIABLES = (MARKER, "LD_", "DYLD_", "LC_", "LANG")
_NAME_BYTES = len(f"/{_PREFIX}12345678")

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"


@contextlib.contextmanager
def scratch_folder(project: Path, is_outer: bool = False) -> Iterator[Path]:
    """A `guarded_folder` outside the project. `is_outer` keeps its path short enough to nest another."""
    parent = _parent(git.top_level(project) or project, _LONGEST_PARENT - (_NAME_BYTES if is_outer else 0))
    with guarded_folder(parent) as scratch:
        try:
            yield scratch
        except Exception as error:
            is_said = isinstance(error, MutascopeError) and "No space left on device" in str(error)
            if is_said or outages.is_disk_full(error, scratch):
                raise CannotJudge(
                    f"The disk that holds {parent} is full. Free some space, or set TMPDIR to another disk. "
                    "The next run reuses the verdicts so far."
                ) from None
            raise


@contextlib.contextmanager
def guarded_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder. Even after a kill, the janitor removes it and ends the processes marked with it."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    except OSError as error:
        raise BadInput(f"Cannot create a folder in {parent}: {error.strerror}. Set TMPDIR.") from None
    search = (str(Path(entry).absolute()) for entry in sys.path)
    with subprocess.Popen(
        [sys.executable, "-I", "-B", "-c", _START, str(folder), *search],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        cwd="/",
        env={name: value for name, value in os.environ.items() if name.startswith(_NEEDED_VARIABLES)},
        start_new_session=True,
    ):
        yield folder


def _parent(project: Path, longest: int) -> Path:
    places = [Path(name).resolve() for name in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    # Inside the project, a workspace would inherit its configuration and be collected by its pytest.
    usable = [place for place in places if not place.is_relative_to(project) and os.access(place, os.W_OK)]
    return min(usable or places, key=lambda place: len(os.fsencode(place)) > longest)


def serve(scratch: str) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # a service manager sends these to every process
        signal.signal(number, signal.SIG_IGN)
    sys.stdin.buffer.read()
    deadline = time.monotonic() + TRACKER_SECONDS
    for _ in range(500):
        members = [process for process in psutil.process_iter() if _is_member(process, scratch)]
        if not members:
            break
        kill_tree(*members, spare_trackers=time.monotonic() < deadline)
        time.sleep(0.01)
    with contextlib.suppress(OSError):
        remove(Path(scratch))


def _is_member(process: psutil.Process, scratch: str) -> bool:
    try:
        return process.environ().get(MARKER) == scratch
    except (psutil.Error, OSError):
        return False
