"""The folders that a project's tasks keep between jobs: a home, and the environments that its setup builds.

    homes/PROJECT/SCOPE/
    environments/PROJECT/SCOPE/

Code that is on the default branch has the scope DEFAULT_BRANCH. Any other has the scope of its pull request
or ref, and can only read the folders of the default branch.
"""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mutascope.engine.workspaces.removal import remove
from mutascope_worker.sandbox.users import User

DEFAULT_BRANCH = "default-branch"
#: For each project, beside the default branch's and those in use.
KEPT_SCOPES = 4


class Scope(NamedTuple):
    home: Path
    environments: Path


class ProjectFolders:
    def __init__(self, node: Path) -> None:
        self._node, self._lock, self._in_use = node, threading.Lock(), Counter[Scope]()

    def scope(self, project: str, name: str) -> Scope:
        return Scope(self._node / "homes" / project / name, self._node / "environments" / project / name)

    @contextlib.contextmanager
    def opened(self, project: str, name: str, user: User | None) -> Iterator[Scope]:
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
