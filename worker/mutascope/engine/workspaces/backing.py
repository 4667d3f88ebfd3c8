"""What a workspace shows beyond the project's small files: large data, and what lies beside the repository.

A backing provides the large data, in a form that tests may write to.
"""

import contextlib
import os
from pathlib import Path
from typing import Protocol

from mutascope.engine.project.inventory import CONFIGURATION, Inventory
from mutascope.probe.protocol import Confinement

_NOWHERE = "/proc/self/nowhere"
#: A new link's atime and mtime. By default Linux updates atime only if it is older than mtime.
_UNUSED = (0, 1)
#: These get no link, since git and pytest would then treat the folder above as the project.
_HIDDEN = {".git", "setup.py", *CONFIGURATION}


def mirrored(tree: Path, path: Path) -> Path:
    """Map `/a/b` to `tree/a/b`. A slot's tree mirrors the user's whole file system."""
    return tree / path.relative_to(path.anchor)


class BackingUnavailable(OSError):
    """This kind of backing cannot be used here. The message says why."""


class Backing(Protocol):
    """A folder that stands for the top of the repository, and at first holds only the large data."""

    @property
    def top(self) -> Path:
        """The path by which the engine reaches that folder. Tests may see it under another."""

    @property
    def confinement(self) -> Confinement:
        """The namespaces or Landlock rules that `probe.confinement` applies before project code runs."""

    def link_target(self, link: Path, target: Path) -> str:
        """The target to give the workspace's copy of the user's `link`, which resolves to `target`."""

    def is_changed(self) -> bool: ...

    def reset(self) -> None:
        """Undo the changes to the large data. No process may be using the workspace."""

    def close(self) -> None: ...


class OutsidePaths:
    """Finds what the tests need from beside the repository, where a path such as `../data` leads.

    Each entry of the folders above the repository starts as a link to nowhere. The kernel notes in a link's
    access time that some process has followed it, whatever the language.
    """

    def __init__(self, tree: Path, inventory: Inventory, backing: Backing) -> None:
        self._placeholders: dict[Path, Path] = {}
        for path in _entries_above(inventory.top):
            place = mirrored(tree, path)
            if os.path.lexists(place) or path.name in _HIDDEN or tree.is_relative_to(path):
                continue
            if path in inventory.beside:
                place.symlink_to(backing.link_target(path, inventory.beside[path]))
            else:
                place.symlink_to(_NOWHERE)
                os.utime(place, _UNUSED, follow_symlinks=False)
                self._placeholders[path] = place

    def wanted(self) -> list[Path]:
        """The user's files and folders that tests have tried to use, and that the workspace lacks."""
        return [path for path, place in self._placeholders.items() if _is_used(place)]


def _entries_above(top: Path) -> list[Path]:
    found: list[Path] = []
    for folder in top.parents:
        with contextlib.suppress(OSError):
            found += folder.iterdir()
    return found


def _is_used(place: Path) -> bool:
    try:
        return place.lstat().st_atime != _UNUSED[0]
    except OSError:
        return True
