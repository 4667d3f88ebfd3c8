"""A workspace's own view of the git repository, for projects that ask git for their version or root."""

import contextlib
import os
import re
from pathlib import Path

from mutascope import git

#: From the top of a workspace to the slot's git folder.
LINK = "../../git"
_SHARED = ("config", "packed-refs", "shallow", "refs", "reftable", "info")


def git_files(top: Path) -> dict[str, bytes]:
    """A git folder that borrows the user's objects, and through which nothing of theirs can be written."""
    own, common = (git.line(top, "rev-parse", option) for option in ("--git-dir", "--git-common-dir"))
    if own is None or common is None:
        return {}
    sources = {name: top / own / name for name in ("HEAD", "index")}
    for name in _SHARED:
        for path in (top / common / name, *(top / common / name).rglob("*")):
            sources[path.relative_to(top / common).as_posix()] = path
    files = {"objects/info/alternates": os.fsencode(top / common / "objects")}
    for name, path in sources.items():
        with contextlib.suppress(OSError):
            files[name] = path.read_bytes()
    # These would lead back to the user's tree, or start a process that watches this one.
    files["config"] = re.sub(rb"(?im)^\s*(worktree|bare|fsmonitor)\s*=.*", b"", files.get("config", b""))
    return files


def write_git_folder(folder: Path, files: dict[str, bytes]) -> None:
    (folder / "refs").mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
