"""A backing gives a workspace the user's large data, in a form that tests may write to."""

from pathlib import Path
from typing import Protocol

from mutascope.probe.protocol import Confinement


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
