"""A backing for systems without overlays: clones or copies of the large data, within a limit."""

import contextlib
import ctypes
import fcntl
import os
import shutil
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from mutascope.engine.host.cleanup import remove
from mutascope.engine.project.inventory import Inventory, LargeData
from mutascope.engine.workspaces.backing import BackingUnavailable, mirrored
from mutascope.engine.workspaces.file_watcher import FileWatcher
from mutascope.mutate.targets import matches
from mutascope.probe.confinement import has_landlock
from mutascope.probe.protocol import Confinement

#: Limits on copying without `--copy`: bytes and entries per slot, and the share of free disk for all slots.
MAX_BYTES, MAX_ENTRIES, _DISK_SHARE = 2 * 2**30, 100_000, 0.5
_FICLONE = 0x40049409
#: A sandboxed run cannot list all folders, so this environment variable names the ones it may write to.
WRITABLE_FOLDERS = "MUTASCOPE_WRITABLE"


@dataclass(frozen=True)
class CopyPlan:
    #: The data that is too large to copy. It is linked, and the kernel refuses any write to it.
    linked: list[LargeData]
    uses_landlock: bool


def plan_copies(inventory: Inventory, scratch: Path, slots: int, wanted: Collection[str]) -> CopyPlan:
    """Decide which data to copy, the smallest first. `wanted` has globs for what to copy at any size."""
    room = min(MAX_BYTES, _DISK_SHARE * shutil.disk_usage(scratch).free / slots)
    entries, linked = MAX_ENTRIES, []
    everything = *inventory.bulk, *inventory.siblings, *inventory.outside
    for bulk in sorted(everything, key=lambda each: each.size):
        if any(_is_named(name, wanted) for name in inventory.names_of(bulk)):
            continue
        size = 0 if bulk.largest and _can_clone(bulk.largest, scratch) else bulk.size
        if size <= room and bulk.entries <= entries:
            room, entries = room - size, entries - bulk.entries
        else:
            linked.append(bulk)
    exposed = [bulk for bulk in linked if not os.statvfs(bulk.path).f_flag & os.ST_RDONLY]
    if exposed and not has_landlock():
        raise BackingUnavailable(
            f"{exposed[-1].path} is too large to copy for each of {slots} parallel test processes"
        )
    return CopyPlan(linked, has_landlock())


def _is_named(path: str, globs: Collection[str]) -> bool:
    return any(matches(path, glob) or Path(glob).is_relative_to(path) for glob in globs)


class Copies:
    def __init__(self, folder: Path, tree: Path, inventory: Inventory, plan: CopyPlan) -> None:
        self._tree, self.top = tree, mirrored(tree, inventory.top)
        protected = [inventory.top, *(each.path for each in inventory.outside)]
        self.confinement: Confinement = {}
        if plan.uses_landlock:
            self.confinement = {"protected": list(map(str, protected)), "writable": str(folder.parent)}
            self.confinement["unlisted"] = os.environ.get(WRITABLE_FOLDERS, "").splitlines()
        #: The user's paths that are mirrored in this workspace.
        self._shown = set(protected)
        everything = (*inventory.bulk, *inventory.siblings, *inventory.outside)
        self._copied = {bulk.path: bulk for bulk in everything if bulk not in plan.linked}
        self._sources = [*inventory.left_on_disk, *(each.path for each in inventory.outside)]
        self._states: dict[Path, object] = {}
        self._watcher, self._is_suspect = FileWatcher(), False
        if inventory.repository:
            (folder / "store").symlink_to(inventory.repository.store)
        self.reset()

    def link_target(self, link: Path, target: Path) -> str:
        is_shown = not self._shown.isdisjoint((target, *target.parents))
        return os.path.relpath(target, link.parent) if is_shown else str(target)

    def is_changed(self) -> bool:
        self._is_suspect |= self._watcher.take().has_changes
        self._is_suspect = self._is_suspect and bool(self._stale())
        return self._is_suspect or self.top.is_symlink() or not self.top.is_dir()

    def reset(self) -> None:
        if self.top.is_symlink() or not self.top.is_dir():
            remove(self.top)
            self.top.mkdir(parents=True)
        for source in self._stale():
            place = mirrored(self._tree, source)
            for parent in reversed(place.parents):  # a test may have put a file or a link in its way
                if parent.is_relative_to(self._tree) and (parent.is_symlink() or not parent.is_dir()):
                    remove(parent)
            place.parent.mkdir(parents=True, exist_ok=True)
            remove(place)
            if source in self._copied:
                self._copy(source, place)
            else:
                place.symlink_to(source)
            self._states[source] = _state(place)
            for folder in (place.parent, *(() if place.is_symlink() else _folders_in(place))):
                self._watcher.watch(folder)
        self._watcher.take()
        self._is_suspect = False

    def close(self) -> None:
        self._watcher.close()

    def _stale(self) -> list[Path]:
        states = {each: _state(mirrored(self._tree, each)) for each in self._sources}
        return [each for each, state in states.items() if self._states.get(each, ()) != state]

    def _copy(self, source: Path, place: Path) -> None:
        if not os.access(source, os.R_OK):
            return
        if source.is_symlink():
            place.symlink_to(self.link_target(source, Path(os.path.realpath(source))))
        elif source.is_dir():
            place.mkdir()
            for name in os.listdir(source):
                self._copy(source / name, place / name)
            shutil.copystat(source, place)
        elif source.is_file():
            if not _clone(source, place):
                shutil.copyfile(source, place)
            shutil.copystat(source, place)


def _folders_in(place: Path) -> list[str]:
    return [folder for folder, _, _ in os.walk(place)]


def _state(place: Path) -> object:
    """A value that changes whenever anything at or below this path does, apart from bytecode."""
    try:
        status = place.lstat()
        if place.is_symlink() or not place.is_dir():
            return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        names = sorted(set(os.listdir(place)) - {"__pycache__"})
        return hash((status.st_mode, *((name, _state(place / name)) for name in names)))
    except OSError:
        return None


def _clone(source: Path, place: Path) -> bool:
    """Make a copy that shares its blocks until it is written, as Btrfs, XFS and APFS can."""
    if sys.platform == "darwin":
        return not ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(place), 0)
    with contextlib.suppress(OSError), source.open("rb") as original, place.open("wb") as copy:
        fcntl.ioctl(copy, _FICLONE, original.fileno())
        return True
    return False


def _can_clone(file: Path, scratch: Path) -> bool:
    try:
        return _clone(file, scratch / "clone")
    finally:
        remove(scratch / "clone")
