"""Chooses how this machine confines tasks, and makes the command line that starts one."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from mutascope.engine.host import janitor
from mutascope.engine.workspaces.copies import WRITABLE_FOLDERS
from mutascope.errors import BadInput
from mutascope_worker.sandbox import bubblewrap, landlock
from mutascope_worker.sandbox.users import User
from mutascope_worker.sandbox.view import View, entries, system

_COMMON_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


class Mechanism(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    NONE = "none"


def choose_mechanism(user: User | None) -> Mechanism:
    """Return the first mechanism that confines tasks on this machine. Raise BadInput if there is none."""
    if not (obstacle := bubblewrap.obstacle(user)):
        return Mechanism.BUBBLEWRAP
    # Without --run-as, older Landlock lets a task signal the worker or connect to its user's sockets.
    if landlock.version() >= (landlock.MOVES_FILES if user else landlock.CLOSES_SOCKET_FILES):
        return Mechanism.LANDLOCK
    lack = "needs --run-as before Linux 7.1" if landlock.version() >= landlock.MOVES_FILES else "is missing"
    raise BadInput(
        f"This worker cannot confine tested code: {obstacle}, and Landlock {lack}.\n"
        "Install bubblewrap and allow it user namespaces, or start the worker as root with --run-as USER on "
        "Linux 5.19 or newer. If you trust all code that it will test, pass --unconfined."
    )


@dataclass(frozen=True)
class Launch:
    """The arguments of `subprocess.Popen`."""

    command: list[str]
    options: dict[str, Any]


@dataclass(frozen=True)
class Sandbox:
    mechanism: Mechanism
    #: What every task sees besides the system's folders, and what is hidden from all.
    view: View
    variables: Mapping[str, str]
    user: User | None = None
    #: The TCP ports that tasks may not connect to, such as those of the database and the broker.
    closed_ports: tuple[int, ...] = ()

    @property
    def shares_home(self) -> bool:
        """Whether tasks have the worker's home folder, instead of one for each project."""
        return self.mechanism == Mechanism.NONE and not self.user

    def user_for(self, project_id: int, is_default_branch: bool) -> User | None:
        """Choose the task's user. Landlock cannot stop chmod or hide processes, so projects get their own."""
        if self.user and self.mechanism == Mechanism.LANDLOCK:
            return self.user.of_project(project_id, is_default_branch)
        return self.user

    @contextlib.contextmanager
    def launch(
        self, command: Sequence[str], own: View, variables: Mapping[str, str], user: User | None
    ) -> Iterator[Launch]:
        """Yield the sandboxed command. Its temporary folder is removed even if the worker is killed."""
        with janitor.scratch_folder(Path(__file__).parent, is_outer=True) as temporary:
            added = {"TMPDIR": str(temporary)}
            if user:
                user.give(temporary)
                added |= {"USER": user.name, "LOGNAME": user.name}
            prefix: list[str] = []
            ports: list[tuple[str, object]] = [(landlock.CLOSE, port) for port in self.closed_ports]
            if self.mechanism == Mechanism.BUBBLEWRAP:
                view = system() | self.view | own
                prefix = bubblewrap.command(entries(view), view.devices, temporary) + landlock.command(ports)
                added["TMPDIR"] = "/tmp"
            elif self.mechanism == Mechanism.LANDLOCK:
                rules = _file_rules(system() | self.view | own | View(writable=(temporary,)), user)
                prefix = landlock.command(rules + ports)
                writable = (path for kind, path in rules if kind not in (landlock.READ, landlock.LIST))
                added[WRITABLE_FOLDERS] = "\n".join(map(str, writable))
            options = {"cwd": "/", "env": {**self.variables, **added, **variables}}
            yield Launch([*prefix, *command], options | (user.for_popen if user else {}))


def _file_rules(view: View, user: User | None) -> list[tuple[str, object]]:
    """Landlock cannot give a task its own /tmp, /dev or /proc, so allow only harmless parts of ours."""
    shared = [*view.devices, *map(Path, _COMMON_DEVICES)]
    if user:  # File modes protect other users' files in these places.
        hidden = [Path(os.path.realpath(path)) for path in view.hidden]
        places = map(Path, ("/tmp", "/var/tmp", "/dev/ptmx", "/dev/pts"))
        shared += [place for place in places if not any(path.is_relative_to(place) for path in hidden)]
    found = entries(dataclasses.replace(view, writable=(*view.writable, *shared)))
    # CUDA writes its threads' names to /proc. Root may only read, as it could change kernel settings there.
    rules: list[tuple[str, object]] = [(landlock.WRITE if user or os.geteuid() else landlock.READ, "/proc")]
    rules += [(landlock.WRITE_UNLISTED, "/dev/shm")]
    rules += [(landlock.READ, path) for path in found.readable]
    rules += [(landlock.WRITE, path) for path in found.writable]
    return rules + [(landlock.LIST, path) for path in found.partial]
