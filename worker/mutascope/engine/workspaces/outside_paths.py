"""Finds what the tests need from beside the repository, where a path such as `../data` leads.

Each entry of the folders above the repository starts as a link to nowhere. The kernel notes in a link's
access time that some process has followed it, whatever the language.
"""

import contextlib
import os
from pathlib import Path

from mutascope.engine.project.inventory import CONFIGURATION, Inventory
from mutascope.engine.workspaces.backing import Backing

_NOWHERE = "/proc/self/nowhere"
#: A new link's atime and mtime. By default Linux updates atime only if it is older than mtime.
_UNUSED = (0, 1)
#: These get no link, since git and pytest would then treat the folder above as the project.
_HIDDEN = {".git", "setup.py", *CONFIGURATION}


def mirrored(tree: Path, path: Path) -> Path:
    """Map `/a/b` to `tree/a/b`. A slot's tree mirrors the user's whole file system."""
    return tree / path.relative_to(path.anchor)


class OutsidePaths:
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
