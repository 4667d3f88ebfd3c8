"""The project as it stood when the run began, so that edits made meanwhile change nothing."""

import contextlib
import os
import stat
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mutascope import git
from mutascope.engine.project.git_snapshot import GitSnapshot, read_repository
from mutascope.errors import BadInput
from mutascope.mutate.targets import is_environment, python_files
from mutascope.settings_file import PYTEST_FILES

#: The files that configure pytest for their folder and all below it.
CONFIGURATION = ("conftest.py", *PYTEST_FILES)
MAX_FILE_BYTES = 2**20
MAX_TOTAL_BYTES = 256 * 2**20
#: The most entries that are counted in any folder.
MAX_ENTRIES = 500_000
#: A folder without code is not read into memory if it has more entries or bytes than this.
_BULK = (2000, 64 * 2**20)
_IGNORED_BULK = (200, 8 * 2**20)
_LEFT_OUT = {".hg", ".hypothesis", ".mutascope", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__"}
_DEVICES = ("/dev", "/proc", "/sys")


@dataclass(frozen=True)
class FileSnapshot:
    data: bytes
    mode: int = 0o644
    modified: int = 10**18


@dataclass(eq=False)
class LargeData:
    """A file or folder that is not read into memory."""

    path: Path
    size: int = 0
    entries: int = 0
    largest: Path | None = None
    #: The target of each symbolic link within it.
    links: dict[Path, Path] = field(default_factory=dict)


@dataclass
class Inventory:
    project: Path
    #: The top of the repository. Tests may reach for files between it and the project.
    top: Path
    folders: list[str] = field(default_factory=list)
    files: dict[str, FileSnapshot] = field(default_factory=dict)
    #: The target of each symbolic link in the project or beside it.
    links: dict[Path, Path] = field(default_factory=dict)
    #: Data left on disk: in the project, in the rest of the repository, and outside it behind links.
    bulk: list[LargeData] = field(default_factory=list)
    siblings: list[LargeData] = field(default_factory=list)
    outside: list[LargeData] = field(default_factory=list)
    #: The paths such as `../data` that tests were found to use, each with its real path. Filled during a run.
    beside: dict[Path, Path] = field(default_factory=dict)
    environments: list[str] = field(default_factory=list)
    repository: GitSnapshot | None = None
    #: Another checkout that an editable install points to. Imports from it are redirected to the workspace.
    twin: str | None = None

    def line_counts(self) -> dict[str, int]:
        return {path: line_count(file.data) for path, file in self.files.items() if path.endswith(".py")}

    @property
    def left_on_disk(self) -> list[Path]:
        """The paths in the repository that are not in memory. Workspaces get them from their backing."""
        return [*(each.path for each in (*self.bulk, *self.siblings)), *map(Path, self.environments)]

    def unread(self) -> list[str]:
        """The project-relative paths of the links and the large data, which are not in `files`."""
        paths = (*self.links, *(each.path for each in self.bulk))
        inside = [path for path in paths if path.is_relative_to(self.project)]
        return [path.relative_to(self.project).as_posix() for path in inside]

    def names_of(self, bulk: LargeData) -> list[str]:
        """The paths, relative to the project, that lead to this data."""
        ways = self.links | self.beside
        links = [link for link, target in ways.items() if target.is_relative_to(bulk.path)]
        return [os.path.relpath(path, self.project) for path in (bulk.path, *links)]

    def add_beside(self, paths: Collection[Path]) -> None:
        self.beside.update({path: _resolved(path) for path in paths})
        _add_outside(self)


def line_count(data: bytes) -> int:
    return len(data.splitlines()) + 1


def take_inventory(project: Path, targets: Collection[str]) -> Inventory:
    top = git.top_level(project)
    inventory = Inventory(project, top if top and project.is_relative_to(top) else project)
    inventory.repository = read_repository(inventory.top)
    _add_project(inventory, targets)
    for folder in (each for each in project.parents if each.is_relative_to(inventory.top)):
        for entry in _entries(folder, inventory):
            path = Path(entry.path)
            if entry.is_symlink():
                inventory.links[path] = _resolved(path)
            elif entry.is_dir() and is_environment(path):
                inventory.environments.append(entry.path)
            elif not project.is_relative_to(path):
                inventory.siblings.append(survey(path))
    _add_outside(inventory)
    return inventory


def _add_project(inventory: Inventory, targets: Collection[str]) -> None:
    project, room = inventory.project, MAX_TOTAL_BYTES
    ignored = git.ignored(project)
    with_code = {str(up) for path in (*python_files(project), *targets) for up in PurePosixPath(path).parents}
    pending = [("", False)]
    for prefix, within_ignored in pending:
        for entry in _entries(project / prefix, inventory):
            name, path = prefix + entry.name, Path(entry.path)
            is_ignored = within_ignored or name in ignored
            if entry.is_symlink():
                inventory.links[path] = _resolved(path)
            elif entry.is_dir() and name not in with_code and is_environment(path):
                inventory.environments.append(entry.path)
            elif entry.is_dir():
                bulk = None if name in with_code else survey(path)
                if bulk and _is_left_on_disk(bulk, is_ignored, project):
                    inventory.bulk.append(bulk)
                else:
                    inventory.folders.append(name)
                    pending.append((name + "/", is_ignored))
            elif entry.is_file():
                if file := _read(entry, None if name.endswith(".py") else min(MAX_FILE_BYTES, room)):
                    inventory.files[name] = file
                    room -= len(file.data)
                else:
                    inventory.bulk.append(survey(path))


def _is_left_on_disk(folder: LargeData, is_ignored: bool, project: Path) -> bool:
    """Whether a folder counts as large data. One with links to the project's code never does."""
    entries, size = _IGNORED_BULK if is_ignored else _BULK
    if any(each.suffix == ".py" and each.is_relative_to(project) for each in folder.links.values()):
        return False
    return folder.entries > entries or folder.size > size


def _add_outside(inventory: Inventory) -> None:
    """Add the link targets outside the repository, except its own parent folders and devices."""
    pending = [*inventory.links.values(), *inventory.beside.values()]
    pending += (target for bulk in (*inventory.bulk, *inventory.siblings) for target in bulk.links.values())
    found: dict[Path, LargeData] = {}
    for target in pending:
        if target.is_relative_to(inventory.top) or target in inventory.top.parents:
            continue
        is_known = not found.keys().isdisjoint((target, *target.parents))
        is_plain = os.path.isdir(target) or os.path.isfile(target)
        is_device = any(map(target.is_relative_to, _DEVICES))
        if is_plain and not (is_known or is_device or is_environment(target)):
            found[target] = survey(target)
            pending += found[target].links.values()
    inventory.outside = [bulk for path, bulk in found.items() if found.keys().isdisjoint(path.parents)]


def survey(path: Path) -> LargeData:
    """Measure the size, entries and links of a file or tree, skipping what cannot be read."""
    bulk, largest = LargeData(path), 0
    pending = [(str(path), False)]
    for current, is_installed in pending:
        with contextlib.suppress(OSError):
            status = os.lstat(current)
            if stat.S_ISDIR(status.st_mode) and len(pending) < MAX_ENTRIES:
                is_within = is_installed or is_environment(Path(current))
                pending += ((f"{current}/{name}", is_within) for name in os.listdir(current))
            elif stat.S_ISLNK(status.st_mode) and not is_installed:
                bulk.links[Path(current)] = _resolved(Path(current))
            elif stat.S_ISREG(status.st_mode):
                bulk.size += status.st_size
                if status.st_size > largest:
                    bulk.largest, largest = Path(current), status.st_size
    bulk.entries = len(pending)
    return bulk


def _entries(folder: Path, inventory: Inventory) -> list[os.DirEntry[str]]:
    """List a folder, without caches and the top's `.git`, which each workspace has its own copy of."""
    left_out = _LEFT_OUT | {".git"} if folder == inventory.top else _LEFT_OUT
    try:
        return sorted((each for each in os.scandir(folder) if each.name not in left_out), key=os.fspath)
    except (PermissionError, FileNotFoundError):
        return []
    except OSError as error:
        raise BadInput(f"Cannot read {folder}: {error.strerror}.") from None


def _resolved(link: Path) -> Path:
    return Path(os.path.realpath(link))


def _read(entry: os.DirEntry[str], limit: int | None) -> FileSnapshot | None:
    try:
        status = entry.stat()
        if limit is not None and status.st_size > limit:
            return None
        return FileSnapshot(Path(entry.path).read_bytes(), stat.S_IMODE(status.st_mode), status.st_mtime_ns)
    except OSError:
        return None
