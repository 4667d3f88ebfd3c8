"""A workspace's own view of the git repository, for projects that ask git for their version or root."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from mutascope import git

_SHARED = ("config", "packed-refs", "shallow", "refs", "reftable", "info")
#: These settings would lead back to the user's tree, or start a process that watches the workspace.
_UNWANTED = re.compile(rb"(?im)^\s*(worktree|bare|fsmonitor)\s*=.*")


@dataclass(frozen=True)
class GitSnapshot:
    """A copy of the refs, index and settings of a repository and its submodules. Objects are shared."""

    #: The user's git folder.
    store: Path
    #: Maps each git folder in the copy ("" or a submodule's) to its `objects` folder, relative to `store`.
    objects: dict[str, str]
    files: dict[str, bytes]

    def write(self, folder: Path, store: Path) -> None:
        """Write the copy into `folder`. `store` is where tests will find the user's git folder."""
        files = dict(self.files)
        for prefix, objects in self.objects.items():
            (folder / prefix / "refs").mkdir(parents=True, exist_ok=True)
            files[f"{prefix}objects/info/alternates"] = os.fsencode(store / objects)
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)


def read_repository(top: Path) -> GitSnapshot | None:
    own, common = (git.line(top, "rev-parse", option) for option in ("--git-dir", "--git-common-dir"))
    if own is None or common is None or not (top / ".git").exists():
        return None
    found = GitSnapshot((top / common).resolve(), {}, {})
    _add(found, "", (top / own).resolve(), found.store)
    return found


def _add(found: GitSnapshot, prefix: str, own: Path, common: Path) -> None:
    """Add one git folder. `own` and `common` differ only in a worktree."""
    found.objects[prefix] = os.path.relpath(common / "objects", found.store)
    sources = {name: own / name for name in ("HEAD", "index")}
    for name in _SHARED:
        for path in (common / name, *(common / name).rglob("*")):
            sources[path.relative_to(common).as_posix()] = path
    for name, path in sources.items():
        with contextlib.suppress(OSError):
            data = path.read_bytes()
            found.files[prefix + name] = _UNWANTED.sub(b"", data) if name == "config" else data
    for folder, below, names in os.walk(own / "modules"):
        if "HEAD" in names:
            below.clear()
            _add(found, f"{prefix}{os.path.relpath(folder, own)}/", Path(folder), Path(folder))
