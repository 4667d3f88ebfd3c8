"""A slot's own copy of the project, which mutants and tests may do anything to."""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from mutascope.engine import repository
from mutascope.engine.alterations import Alterations
from mutascope.engine.inventory import File, Inventory

Signature = tuple[int, ...]


class Workspace:
    def __init__(self, folder: Path, inventory: Inventory) -> None:
        self._inventory = inventory
        self.top = folder / (inventory.top.name or "root")
        self.root = self.top / inventory.project.relative_to(inventory.top)
        self._expected: dict[str, Signature] = {}
        self._edits = itertools.count(1)
        self._alterations = Alterations()
        #: For each folder above the project: the entry that leads to it, and links for the others.
        self._siblings: dict[Path, tuple[str, dict[str, str]]] = {}
        original, copy = inventory.project, self.root
        while original != inventory.top:
            original, copy, own = original.parent, copy.parent, original.name
            names = set(os.listdir(original)) - {own, ".git", "__pycache__"}
            links = {name: str(original / name) for name in names}
            if original == inventory.top and inventory.git_files:
                links[".git"] = repository.LINK
            self._siblings[copy] = own, links
        self._build()

    @contextlib.contextmanager
    def edited(self, contents: Mapping[str, bytes | None]) -> Iterator[None]:
        """Hold these files for a while. None removes one."""
        # Bytecode counts as fresh if size and second of the source match, so no two edits share a second.
        age = next(self._edits) * 2 * 10**9
        for path, data in contents.items():
            remove(self.root / path)
            self._expected.pop(path, None)
            if data is not None:
                was = self._inventory.files.get(path, File(b""))
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                self._write(path, File(data, was.mode, abs(was.modified - age)))
        self._alterations.happened()  # by our own hand
        try:
            yield
        finally:
            for path in contents:
                remove(self.root / path)
                self._expected.pop(path, None)
                self._create(path)

    def can_edit(self, path: str) -> bool:
        """Not through a link, which leads to the user's tree, nor where a file and a folder have swapped."""
        inventory, parents = self._inventory, [parent.as_posix() for parent in Path(path).parents]
        is_below_file = any(parent in inventory.links or parent in inventory.files for parent in parents)
        return not is_below_file and path not in inventory.links and not (self.root / path).is_dir()

    def restore(self) -> bool:
        """Undo what tests did. Returns whether they had left anything."""
        if not self.root.is_dir() or self.root.is_symlink():
            remove(self.top)
            self._build()
            return True
        if not self._alterations.happened():
            return False
        intact: set[str] = set()
        found_strays = self._sweep(str(self.root), "", intact) | self._link_siblings()
        if len(intact) == len(self._expected):
            return found_strays
        for path in sorted(self._expected.keys() - intact):
            self._create(path)
        return True

    def close(self) -> None:
        self._alterations.close()

    def _sweep(self, folder: str, prefix: str, intact: set[str]) -> bool:
        found_strays = False
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            path = prefix + entry.name
            if entry.name == "__pycache__":
                continue
            status = entry.stat(follow_symlinks=False)
            if _signature(status) != self._expected.get(path):
                remove(Path(entry.path))
                found_strays = True
                continue
            intact.add(path)
            if stat.S_ISDIR(status.st_mode):
                found_strays |= self._sweep(entry.path, path + "/", intact)
        return found_strays

    def _build(self) -> None:
        self.root.mkdir(parents=True)
        for folder in (self.root, *self._siblings):
            self._alterations.watch(folder)
        if files := self._inventory.git_files:
            repository.write_git_folder(self.top.parents[1] / "git", files)
        self._link_siblings()
        for path in (*self._inventory.folders, *self._inventory.files, *self._inventory.links):
            self._create(path)

    def _link_siblings(self) -> bool:
        """Link the rest of the repository. Returns whether a test had replaced or added anything there."""
        found_strays = False
        for folder, (own, links) in self._siblings.items():
            with os.scandir(folder) as listing:
                present = {entry.name: entry.is_symlink() for entry in listing}
            for name in present.keys() - {own, "__pycache__"}:
                if not present[name] or name not in links:
                    remove(folder / name)
                    del present[name]
                    found_strays = True
            for name in links.keys() - present.keys():
                (folder / name).symlink_to(links[name])
        return found_strays

    def _create(self, path: str) -> None:
        inventory, place = self._inventory, self.root / path
        if path in inventory.files:
            self._write(path, inventory.files[path])
            return
        if path in inventory.links:
            place.symlink_to(inventory.links[path])
        elif path in inventory.folders:
            place.mkdir(exist_ok=True)
            self._alterations.watch(place)
        else:
            return
        self._expected[path] = _signature(place.lstat())

    def _write(self, path: str, file: File) -> None:
        with open(self.root / path, "xb") as opened:
            opened.write(file.data)
            opened.flush()
            os.chmod(opened.fileno(), file.mode)
            os.utime(opened.fileno(), ns=(file.modified, file.modified))
            self._expected[path] = _signature(os.fstat(opened.fileno()))


def _signature(status: os.stat_result) -> Signature:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def remove(path: Path) -> None:
    """Remove whatever is there, also folders that a test has locked. Never follows a link."""
    if path.is_symlink() or not path.is_dir():
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()
