"""A slot's own copy of the project, which mutants and tests may do anything to."""

import contextlib
import itertools
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from mutascope.engine.host.cleanup import remove
from mutascope.engine.project.inventory import FileSnapshot, Inventory
from mutascope.engine.workspaces.backing import OutsidePaths, mirrored
from mutascope.engine.workspaces.file_watcher import FileWatcher
from mutascope.engine.workspaces.provider import BackingProvider
from mutascope.probe.protocol import Confinement

Signature = tuple[int, ...]
_MOST_LEFT = 100


class Workspace:
    """Code and small files come from the inventory, and large data from the backing.

    Paths are relative to the project in arguments and results, and to the repository's top within.
    """

    def __init__(
        self, folder: Path, inventory: Inventory, provider: BackingProvider, vacate: Callable[[], None]
    ) -> None:
        """`folder` is the slot's. `vacate` ends the processes that stay in the workspace between runs."""
        self._folder, self._inventory, self._provider, self._vacate = folder, inventory, provider, vacate
        inner = inventory.project.relative_to(inventory.top)
        #: `tree` mirrors the user's whole file system. `root` is the project in it, as the tests see it.
        self.tree = folder / "tree"
        self.root = mirrored(self.tree, inventory.project)
        self._prefix = "".join(f"{part}/" for part in inner.parts)
        self._files = {self._prefix + path: file for path, file in inventory.files.items()}
        self._links = {self._within(link): target for link, target in inventory.links.items()}
        self._folders = {self._prefix + path for path in inventory.folders}
        self._folders |= {path.as_posix() for path in (inner, *inner.parents)} - {"."}
        self._large = set(map(self._within, inventory.left_on_disk))
        self._paths = sorted({*self._folders, *self._files, *self._links})
        self._expected: dict[str, Signature] = {}
        self._edits = itertools.count(1)
        self._watcher = FileWatcher()
        #: What the last run has opened, or None if that is unknown.
        self.opened: set[str] | None = None
        #: What the last run has added or changed. Of the files in a new folder, it has only the first few.
        self.left: list[str] = []
        #: The empty folders that the last run has made, if it has left nothing else.
        self.new_folders: list[str] = []
        if inventory.repository:
            inventory.repository.write(folder / "git", folder / "store")
            self._paths.append(".git")
        self._take_backing()
        self.restore()

    def _take_backing(self) -> None:
        self._is_sound = False
        self._backing, self.plan = self._provider.backing(self._folder, self.tree)
        self.beside = OutsidePaths(self.tree, self._inventory, self._backing)

    @property
    def confinement(self) -> Confinement:
        return self._backing.confinement

    def make_ready(self) -> None:
        """Retry a failed `restore`, and rebuild the workspace if the provider has switched backings."""
        if self.plan is not self._provider.plan:
            self._vacate()
            self._backing.close()
            for name in ("tree", "layers", "work", "store"):
                remove(self._folder / name)
            self._take_backing()
        if not self._is_sound:
            self.restore()

    @contextlib.contextmanager
    def edited(self, contents: Mapping[str, bytes | None]) -> Iterator[None]:
        """Write these files for the duration of the block. None removes a file."""
        # Python reuses bytecode if the source's size and mtime match, so give each edit its own mtime.
        age = next(self._edits) * 2 * 10**9
        edits = {self._prefix + path: data for path, data in contents.items()}
        try:
            for path, data in edits.items():
                self._remove(path)
                if data is not None:
                    was = self._files.get(path, FileSnapshot(b""))
                    (self._backing.top / path).parent.mkdir(parents=True, exist_ok=True)
                    self._write(path, FileSnapshot(data, was.mode, abs(was.modified - age)))
            self._watcher.take()  # we made these changes ourselves
            yield
            for path in edits:
                self._remove(path)
                self._create(path)
        except BaseException:
            self._is_sound = False
            for path in edits:
                self._expected.pop(path, None)
            raise

    @contextlib.contextmanager
    def with_folders(self, paths: Sequence[str]) -> Iterator[None]:
        """Make these `new_folders` again, as a part of the project, for the duration of the block."""
        usual = self._paths, self._folders
        if paths:
            self._paths, self._folders = [*self._paths, *paths], {*self._folders, *paths}
        try:
            for path in paths:
                self._create(path)
            yield
        finally:
            self._paths, self._folders = usual
            for path in reversed(paths):
                self._remove(path)

    def can_edit(self, path: str) -> bool:
        """Whether this path can be edited: not in large data, through a link, or in place of a folder."""
        own = self._prefix + path
        parents = [each.as_posix() for each in Path(own).parents]
        is_foreign = any(each in self._large or each in self._links for each in (own, *parents))
        return not is_foreign and own not in self._folders and self._files.keys().isdisjoint(parents)

    def read_events(self) -> None:
        """Read the file watcher's events. Call this during a run, so that its queue does not overflow."""
        self._watcher.read()

    def restore(self) -> bool:
        """Undo what tests did. Returns whether they had left anything."""
        events, was_sound, self._is_sound = self._watcher.take(), self._is_sound, False
        self.opened = events.opened and {path.removeprefix(self._prefix) for path in events.opened}
        self.left, self.new_folders, has_left = [], [], self._backing.is_changed()
        if has_left:
            self._vacate()
            self._backing.reset()
        if has_left or not was_sound:
            self._watcher.close()
            self._watcher = FileWatcher()
        if has_left or not was_sound or events.has_changes:
            intact: set[str] = set()
            has_left |= self._sweep("", intact)
            for path in self._paths:
                if path not in intact and (path in self._expected or not was_sound):
                    has_left = True
                    self._create(path)
            for path in self._expected.keys() - intact - set(self._paths):
                del self._expected[path]
        self._is_sound, self.new_folders = True, [] if has_left else self.new_folders
        return has_left or bool(self.new_folders)

    def close(self) -> None:
        self._watcher.close()
        self._backing.close()

    def _within(self, path: Path) -> str:
        return path.relative_to(self._inventory.top).as_posix()

    def _sweep(self, prefix: str, intact: set[str]) -> bool:
        """Remove the entries that tests added or changed. Returns whether any was more than a new folder."""
        folder, found_strays = f"{self._backing.top}/{prefix}.", False
        self._watcher.watch(folder, prefix)
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
            is_folder = stat.S_ISDIR(status.st_mode)
            if path in self._large:
                continue
            if entry.name == "__pycache__" and is_folder:
                self._keep_only_bytecode(Path(entry.path))
            elif is_folder and path in self._folders:  # never removed, since it may hold large data
                if self._expected.setdefault(path, _signature(status)) != _signature(status):
                    os.chmod(entry.path, self._expected[path][0])
                    found_strays = True
                intact.add(path)
                found_strays |= self._sweep(path + "/", intact)
            elif _signature(status) == self._expected.get(path):
                intact.add(path)
            else:
                self._note_left(path)
                is_new = is_folder and path not in self._expected
                folders = self._empty_folders(path) if is_new else []
                remove(Path(entry.path))
                self.new_folders += folders
                found_strays |= not folders
        return found_strays

    def _empty_folders(self, path: str) -> list[str]:
        """This folder and all below it, outermost first. Nothing if any of them holds something else."""
        top = self._backing.top
        found = [top / path, *itertools.islice((top / path).rglob("*"), _MOST_LEFT)]
        is_empty = len(found) <= _MOST_LEFT and all(each.is_dir() and not each.is_symlink() for each in found)
        return sorted(each.relative_to(top).as_posix() for each in found) if is_empty else []

    def _note_left(self, path: str) -> None:
        top = self._backing.top
        below = (f"{folder}/{name}" for folder, _, names in os.walk(top / path) for name in names)
        paths = itertools.chain([path], (os.path.relpath(each, top) for each in below))
        room = max(1, _MOST_LEFT - len(self.left))
        self.left += (each.removeprefix(self._prefix) for each in itertools.islice(paths, room))

    def _keep_only_bytecode(self, folder: Path) -> None:
        """Remove Numba's cache, which would hide a mutant in the callees of a compiled function."""
        self._watcher.watch(folder)
        for name in os.listdir(folder):
            if not name.endswith(".pyc"):
                remove(folder / name)

    def _remove(self, path: str) -> None:
        remove(self._backing.top / path)
        self._expected.pop(path, None)

    def _create(self, path: str) -> None:
        place = self._backing.top / path
        if path in self._files:
            self._write(path, self._files[path])
            return
        if path in self._links:
            place.symlink_to(self._backing.link_target(self._inventory.top / path, self._links[path]))
        elif path in self._folders:
            place.mkdir(exist_ok=True)
            self._watcher.watch(place, f"{path}/")
        elif path == ".git":
            place.symlink_to(self._folder / "git")
        else:
            return
        self._expected[path] = _signature(place.lstat())

    def _write(self, path: str, file: FileSnapshot) -> None:
        with open(self._backing.top / path, "xb") as opened:
            opened.write(file.data)
            opened.flush()
            os.chmod(opened.fileno(), file.mode)
            os.utime(opened.fileno(), ns=(file.modified, file.modified))
            self._expected[path] = _signature(os.fstat(opened.fileno()))


def _signature(status: os.stat_result) -> Signature:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
