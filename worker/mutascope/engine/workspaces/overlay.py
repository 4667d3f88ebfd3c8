"""A backing that copies nothing: an overlay in a mount namespace diverts the tests' writes to a slot's layer.

The workspace is also mounted over the user's repository there, so even an absolute path leads to the mutant.
"""

import itertools
import json
import os
import stat
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

from mutascope.engine.host.cleanup import remove
from mutascope.engine.project.inventory import Inventory
from mutascope.engine.workspaces import mount_helper
from mutascope.engine.workspaces.backing import BackingUnavailable
from mutascope.engine.workspaces.mount_helper import Mount
from mutascope.probe.protocol import Confinement

#: A folder of the upper layer with this attribute hides the lower one.
_OPAQUE = "user.overlay.opaque"


class Overlay:
    def __init__(self, folder: Path, top: Path, inventory: Inventory) -> None:
        """`folder` is the slot's, and `top` is where tests see the repository. Raises BackingUnavailable."""
        self._folder, self._top, self._inventory = folder, top, inventory
        self._upper, self._numbers = folder / "layers" / "top", itertools.count()
        lowers = enumerate(_outside_folders(inventory))
        self._outside = {lower: folder / "layers" / f"outside-{number}" for number, lower in lowers}
        self._shown = [path.relative_to(inventory.top) for path in inventory.left_on_disk]
        #: The ancestors of the large data. In these folders, the lower layer must show through the upper.
        self._merged = sorted({Path(), *(parent for path in self._shown for parent in path.parents)})
        self._descriptors: list[int] = []
        self._check()
        self._prepare_upper()
        self._mount()

    @property
    def top(self) -> Path:
        return Path(f"/proc/self/fd/{self._descriptors[0]}")

    @property
    def confinement(self) -> Confinement:
        return {"namespaces": [f"/proc/{os.getpid()}/fd/{number}" for number in self._descriptors[1:]]}

    def link_target(self, link: Path, target: Path) -> str:
        is_inside = target.is_relative_to(self._inventory.top)
        return os.path.relpath(target, link.parent) if is_inside else str(target)

    def is_changed(self) -> bool:
        is_whole = self._descriptors and self._is_merged()
        return not is_whole or any(itertools.starmap(_differs, self._layers()))

    def reset(self) -> None:
        self.close()
        if not self._is_merged():
            self._prepare_upper()
        for upper, lower in self._layers():
            if _differs(upper, lower):
                remove(upper)
        self._mount()

    def close(self) -> None:
        """Close our descriptors. The kernel unmounts once no process or descriptor uses the namespace."""
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _check(self) -> None:
        if sys.platform != "linux":
            raise BackingUnavailable("only Linux has overlays")
        points = [Path(each.mountpoint) for each in psutil.disk_partitions(all=True)]
        for lower in (self._inventory.top, *self._outside):
            if inner := [each for each in points if each != lower and each.is_relative_to(lower)]:
                raise BackingUnavailable(f"another file system is mounted at {inner[0]}")
            if self._folder.is_relative_to(lower) or lower in self._inventory.top.parents:
                raise BackingUnavailable(f"{lower} holds both data and the project or TMPDIR")
        try:
            os.setxattr(self._folder, "user.mutascope", b"")
        except OSError as error:
            raise BackingUnavailable(f"TMPDIR takes no extended attributes ({error.strerror})") from None

    def _prepare_upper(self) -> None:
        """Hide all but the large data. The rest comes from the inventory, as it was when the run began."""
        remove(self._upper)
        kept = {*self._shown, *self._merged}
        for folder in self._merged:
            (self._upper / folder).mkdir(parents=True)
            for path in (folder / name for name in os.listdir(self._inventory.top / folder)):
                try:
                    if path not in kept:
                        os.mknod(self._upper / path, stat.S_IFCHR, 0)  # a whiteout, which hides it
                except PermissionError:
                    raise BackingUnavailable("this kernel lets only root prepare an overlay") from None

    def _mount(self) -> None:
        remove(self._folder / "work")
        overlays = [self._writable(self._inventory.top, self._upper, self._top)]
        overlays += [self._writable(lower, upper, lower) for lower, upper in self._outside.items()]
        if repository := self._inventory.repository:
            store = self._folder / "store"
            store.mkdir(exist_ok=True)
            # A read-only overlay needs two layers, so the empty mount point serves as the second.
            lowers = [str(repository.store), str(store)]
            overlays.insert(0, Mount(lowers=lowers, upper="", work="", target=str(store)))
        order = {"overlays": overlays, "workspace": str(self._top), "original": str(self._inventory.top)}
        command = [sys.executable, "-I", "-S", mount_helper.__file__]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd="/", start_new_session=True) as helper:
            assert helper.stdin and helper.stdout
            helper.stdin.write(json.dumps(order).encode() + b"\n")
            helper.stdin.flush()
            answer = json.loads(helper.stdout.readline() or '{"error": "the mounting process was killed"}')
            if "error" in answer:
                raise BackingUnavailable(answer["error"])
            for name in (f"root{self._top}", *(f"ns/{kind}" for kind in answer["namespaces"])):
                self._descriptors.append(os.open(f"/proc/{helper.pid}/{name}", os.O_RDONLY))

    def _writable(self, lower: Path, upper: Path, target: Path) -> Mount:
        work = self._folder / "work" / str(next(self._numbers))
        for folder in (upper, work, target):
            folder.mkdir(parents=True, exist_ok=True)
        if lower == target:
            upper.chmod(stat.S_IMODE(lower.stat().st_mode))
        return Mount(lowers=[str(lower)], upper=str(upper), work=str(work), target=str(target))

    def _layers(self) -> Iterable[tuple[Path, Path]]:
        yield from ((self._upper / path, self._inventory.top / path) for path in self._shown)
        yield from ((upper, lower) for lower, upper in self._outside.items())

    def _is_merged(self) -> bool:
        return all(_shows_lower(self._upper / folder) for folder in self._merged)


def _outside_folders(inventory: Inventory) -> list[Path]:
    """The smallest set of folders that contains every link target outside the repository."""
    folders = {each.path if each.path.is_dir() else each.path.parent for each in inventory.outside}
    return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))


def _shows_lower(upper: Path) -> bool:
    try:
        return stat.S_ISDIR(upper.lstat().st_mode) and _OPAQUE not in os.listxattr(upper)
    except OSError:
        return False


def _differs(upper: Path, lower: Path) -> bool:
    """Whether tests have written anything but bytecode to the upper layer, at or below this path."""
    if upper.name == "__pycache__" or not os.path.lexists(upper):
        return False
    if not _shows_lower(upper) or not lower.is_dir() or upper.stat().st_mode != lower.stat().st_mode:
        return True
    return any(_differs(upper / name, lower / name) for name in os.listdir(upper))
