"""A node's files: git mirrors, checkouts, locks, and each project's homes and environments.

All of them can be deleted while the node is stopped.

    mirrors/PROJECT/              a git mirror, which only the worker can read
    homes/PROJECT/SCOPE/          the home folder of tested code
    environments/PROJECT/SCOPE/   the environments that the project's setup builds
    slots/N/                      the checkout of a running task
    turns/                        locks that the slots share

Code on the default branch has the scope DEFAULT_BRANCH. Other code has the scope of its pull request or
ref, and can only read the folders of the default branch.
"""

import contextlib
import fcntl
import itertools
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from mutascope.engine.host.cleanup import remove
from mutascope.errors import BadInput
from mutascope_worker.sandbox.users import User
from mutascope_worker.task_process.messages import ScopeFolders

DEFAULT_BRANCH = "default-branch"
#: How many scopes each project keeps, besides the default branch's and those in use.
KEPT_SCOPES = 4


class ProjectFolders:
    def __init__(self, node: Path) -> None:
        self._node, self._lock, self._in_use = node, threading.Lock(), Counter[ScopeFolders]()

    def scope(self, project: str, name: str) -> ScopeFolders:
        home, environments = self._node / "homes", self._node / "environments"
        return ScopeFolders(home / project / name, environments / project / name)

    @contextlib.contextmanager
    def opened(self, project: str, name: str, user: User | None) -> Iterator[ScopeFolders]:
        scope = self.scope(project, name)
        with self._lock:
            self._in_use[scope] += 1
        try:
            with self._lock:
                for folder in scope:
                    _make(folder, user)
                self._remove_oldest(project)
            yield scope
        finally:
            with self._lock:
                self._in_use[scope] -= 1

    def _remove_oldest(self, project: str) -> None:
        homes = (self._node / "homes" / project).iterdir()
        others = [self.scope(project, home.name) for home in homes if home.name != DEFAULT_BRANCH]
        for scope in sorted(others, key=lambda each: each.home.stat().st_mtime)[:-KEPT_SCOPES]:
            if not self._in_use[scope]:
                remove(scope.environments)
                remove(scope.home)


def _make(folder: Path, user: User | None) -> None:
    folder.parent.mkdir(exist_ok=True)
    folder.parent.chmod(0o755)
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.touch()
    if user and folder.stat().st_uid != user.uid:
        user.give(folder)


_ALIVE, _FRESH_SECONDS = "alive", 60
_MODES = {"mirrors": 0o700} | dict.fromkeys(("", "homes", "environments", "slots", "turns"), 0o755)


class NodeFolder:
    def __init__(self, parent: Path) -> None:
        """Take the first numbered folder that no other worker has locked, and lock it until `close`."""
        try:
            for self.number in itertools.count(1):
                self.path = parent.resolve() / str(self.number)
                self.path.mkdir(parents=True, exist_ok=True)
                self._lock = open(self.path / "lock", "w")  # noqa: SIM115
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                self._lock.close()
            remove(self.path / "slots")
            for name, mode in _MODES.items():
                (self.path / name).mkdir(exist_ok=True)
                (self.path / name).chmod(mode)
        except OSError as error:
            raise BadInput(f"Cannot use {parent} as the worker's folder: {error.strerror}.") from None
        self.projects = ProjectFolders(self.path)

    def mirror(self, project: str) -> Path:
        return self.path / "mirrors" / project

    @contextlib.contextmanager
    def slot_folder(self, slot: int) -> Iterator[Path]:
        """Give one task an empty folder, and remove it afterwards."""
        path = self.path / "slots" / str(slot)
        remove(path)
        path.mkdir()
        path.chmod(0o755)
        try:
            yield path
        finally:
            with contextlib.suppress(OSError):
                remove(path)

    def turns(self, name: str) -> list[str]:
        paths = [self.path / "turns" / f"{name}.{part}" for part in ("room", "door")]
        for path in paths:
            path.touch()
            path.chmod(0o644)
        return list(map(str, paths))

    def keep_only(self, projects: Collection[str]) -> None:
        """Remove the folders of projects that were deleted or whose repository has moved."""
        for name in "mirrors", "homes", "environments":
            for path in (self.path / name).iterdir():
                if path.name not in projects:
                    remove(path)

    def mark_alive(self) -> None:
        (self.path / _ALIVE).touch()

    def close(self) -> None:
        (self.path / _ALIVE).unlink(missing_ok=True)
        self._lock.close()


def has_live_node(parent: Path) -> bool:
    return any(time.time() - mark.stat().st_mtime < _FRESH_SECONDS for mark in parent.glob(f"*/{_ALIVE}"))
