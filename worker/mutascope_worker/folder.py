"""A node's files. All of them can be deleted while it is stopped.

mirrors/PROJECT/        git mirrors, for the worker alone
homes/, environments/   for tested code; see `project_folders`
slots/N/                the checkout of a running task
turns/                  locks that the slots share
"""

import contextlib
import fcntl
import itertools
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from mutascope.engine.workspaces.removal import remove
from mutascope.errors import BadInput
from mutascope_worker.project_folders import ProjectFolders

_ALIVE, _FRESH_SECONDS = "alive", 60
_MODES = {"mirrors": 0o700} | dict.fromkeys(("", "homes", "environments", "slots", "turns"), 0o755)


class Folder:
    def __init__(self, parent: Path) -> None:
        """Takes the first numbered folder that no other worker has, and holds it to the end."""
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
            raise BadInput(f"Cannot use {parent} as the node's folder: {error.strerror}.") from None
        self.projects = ProjectFolders(self.path)

    def mirror(self, project: str) -> Path:
        return self.path / "mirrors" / project

    @contextlib.contextmanager
    def desk(self, slot: int) -> Iterator[Path]:
        """An empty folder, for one task."""
        remove(path := self.path / "slots" / str(slot))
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
        """Removes what it holds of projects that are gone or have moved."""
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
