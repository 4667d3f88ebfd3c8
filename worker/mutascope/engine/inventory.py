"""The project as it stood when the run began, so that edits made meanwhile change nothing."""

import os
import stat
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mutascope import git
from mutascope.engine import repository
from mutascope.errors import BadInput
from mutascope.mutate.targets import is_environment, matches, python_files

MAX_FILE_BYTES = 2**20
MAX_TOTAL_BYTES = 256 * 2**20
#: Entries and bytes from which a folder without code is linked.
_BULK = (2000, 64 * 2**20)
_IGNORED_BULK = (200, 8 * 2**20)
_LEFT_OUT = {
    ".git", ".hg", ".hypothesis", ".mutascope", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__",
}  # fmt: skip


@dataclass(frozen=True)
class File:
    data: bytes
    mode: int = 0o644
    modified: int = 10**18


@dataclass
class Inventory:
    project: Path
    #: The top of the repository. Tests may reach for files between it and the project.
    top: Path
    folders: list[str] = field(default_factory=list)
    files: dict[str, File] = field(default_factory=dict)
    #: The project's own symbolic links, and links to whatever is too large to copy.
    links: dict[str, str] = field(default_factory=dict)
    environments: list[str] = field(default_factory=list)
    git_files: dict[str, bytes] = field(default_factory=dict)
    #: Another checkout, to which the interpreter's editable install leads.
    twin: str | None = None

    def line_counts(self) -> dict[str, int]:
        return {path: line_count(file.data) for path, file in self.files.items() if path.endswith(".py")}

    def shared(self) -> list[str]:
        """Large files and folders that the workspaces share with the user."""
        return [each for each in self.links.values() if os.path.isabs(each) and each not in self.environments]


def line_count(data: bytes) -> int:
    return len(data.splitlines()) + 1


def take_inventory(project: Path, targets: Collection[str], copy: Collection[str] = ()) -> Inventory:
    inventory = Inventory(project, git.top_level(project) or project)
    if not project.is_relative_to(inventory.top):
        inventory.top = project
    if (inventory.top / ".git").exists():
        inventory.git_files = repository.git_files(inventory.top)
    if inventory.git_files and inventory.top == project:
        inventory.links[".git"] = repository.LINK
    ignored = git.ignored(project)
    with_code = {str(up) for path in (*python_files(project), *targets) for up in PurePosixPath(path).parents}
    with_code |= {str(up) for glob in copy for up in PurePosixPath(glob).parents}
    room = MAX_TOTAL_BYTES
    pending = [("", False)]
    for prefix, within_ignored in pending:
        for entry in _entries(project / prefix):
            path = prefix + entry.name
            is_ignored = within_ignored or path in ignored
            is_wanted = any(matches(path, glob) for glob in copy)
            if entry.name in _LEFT_OUT:
                continue
            if entry.is_symlink():
                inventory.links[path] = _link_target(project, Path(entry.path))
            elif entry.is_dir():
                if path not in with_code and is_environment(Path(entry.path)):
                    inventory.environments.append(entry.path)
                    inventory.links[path] = entry.path
                elif path in with_code or is_wanted or not _is_bulky(entry.path, is_ignored):
                    inventory.folders.append(path)
                    pending.append((path + "/", is_ignored))
                else:
                    inventory.links[path] = entry.path
            elif entry.is_file():
                limit = None if is_wanted or path.endswith(".py") else min(MAX_FILE_BYTES, room)
                if file := _read(entry, limit):
                    inventory.files[path] = file
                    room -= len(file.data)
                else:
                    inventory.links[path] = entry.path
    return inventory


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except (PermissionError, FileNotFoundError):
        return []
    except OSError as error:
        raise BadInput(f"Cannot read {folder}: {error.strerror}.") from None


def _read(entry: os.DirEntry[str], limit: int | None) -> File | None:
    try:
        status = entry.stat()
        if limit is not None and status.st_size > limit:
            return None
        return File(Path(entry.path).read_bytes(), stat.S_IMODE(status.st_mode), status.st_mtime_ns)
    except OSError:
        return None


def _link_target(project: Path, link: Path) -> str:
    """A link within the project must stay within the workspace."""
    real = Path(os.path.realpath(link))
    return os.path.relpath(real, link.parent) if real.is_relative_to(project) else str(real)


def _is_bulky(folder: str, is_ignored: bool) -> bool:
    entries, size = _IGNORED_BULK if is_ignored else _BULK
    pending = [folder]
    try:
        for current in pending:
            with os.scandir(current) as found:
                for entry in found:
                    entries -= 1
                    size -= entry.stat(follow_symlinks=False).st_size
                    if entries < 0 or size < 0:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
    except OSError:
        return True
    return False
