"""Chooses overlays or copies for a run's workspaces, and switches if that choice may have failed a test."""

import dataclasses
import os
import re
import threading
from collections.abc import Collection
from pathlib import Path

from mutascope.engine.host.cleanup import remove
from mutascope.engine.project.inventory import Inventory
from mutascope.engine.workspaces.backing import Backing, BackingUnavailable, mirrored
from mutascope.engine.workspaces.copies import Copies, CopyPlan, plan_copies
from mutascope.engine.workspaces.overlay import Overlay
from mutascope.errors import CannotJudge

#: An overlay's errors on renaming a data folder, moving a file to or from TMPDIR, or writing a file that
#: another group owns.
_REFUSED_BY_OVERLAY = re.compile(r"cross-device link|too large for defined data type", re.IGNORECASE)
_DENIED = re.compile(r"permission denied(?:: '([^']+)')?|read-?only (?:database|file)", re.IGNORECASE)
_WAYS_OUT = (
    "Allow user namespaces (the setting kernel.apparmor_restrict_unprivileged_userns on Ubuntu, the seccomp "
    "profile in Docker), put TMPDIR on the data's file system if that can clone files, mount the data "
    "read-only, move it out of the repository, or name it in the setting `copy` to have it copied anyway."
)


class BackingProvider:
    def __init__(self, inventory: Inventory, scratch: Path, slots: int, copy: Collection[str]) -> None:
        self._inventory, self._scratch, self._slots, self._copy = inventory, scratch, slots, copy
        self._lock = threading.Lock()
        #: None while overlays are used. When the plan changes, each workspace rebuilds itself.
        self.plan: CopyPlan | None = None

    def backing(self, folder: Path, tree: Path) -> tuple[Backing, CopyPlan | None]:
        """Make a backing for one slot. Raises CannotJudge if none would keep the user's files safe."""
        with self._lock:
            if self.plan is None:
                try:
                    return Overlay(folder, mirrored(tree, self._inventory.top), self._inventory), None
                except OSError as no_overlay:
                    remove(folder / "store")
                    self._use_copies(str(no_overlay))
            assert self.plan
        return Copies(folder, tree, self._inventory, self.plan), self.plan

    def add_beside(self, paths: Collection[Path]) -> None:
        """Give all workspaces these files from beside the repository. Raises CannotJudge."""
        with self._lock:
            self._inventory.add_beside(paths)
            self._use_copies(f"the tests need {min(paths)} from beside the repository")

    def _use_copies(self, why: str) -> None:
        try:
            self.plan = plan_copies(self._inventory, self._scratch, self._slots, self._copy)
        except BackingUnavailable as no_copies:
            raise CannotJudge(
                "Mutants could change your files, so none was run. "
                f"They cannot be protected by an overlay file system ({why}) or by "
                f"Landlock, and {no_copies}.\n{_WAYS_OUT}"
            ) from None

    def obstacle(self, failure: str, plan: CopyPlan | None, root: Path) -> str:
        """Why a workspace made under `plan` may have caused this failure, or "" if it cannot have.

        Where another plan would avoid it, that one takes over.
        """
        with self._lock:
            if plan is None and _REFUSED_BY_OVERLAY.search(failure):
                why = "the tests change files in a way that an overlay file system does not support"
                try:
                    if self.plan is None:
                        self._use_copies(why)
                except CannotJudge:
                    return f"{why}, and the data is too large to copy; name it in the setting `copy`"
                return why
            denial = _DENIED.search(failure)
            if plan is None or denial is None or not plan.uses_landlock:
                return ""
            return self._denied(Path(os.path.realpath(root / denial[1])) if denial[1] else None, plan)

    def _denied(self, path: Path | None, plan: CopyPlan) -> str:
        protected = [self._inventory.top, *(bulk.path for bulk in self._inventory.outside)]
        if plan.linked and (path is None or any(path.is_relative_to(bulk.path) for bulk in plan.linked)):
            return (
                "it may write to data that is read-only because it is too large to copy; name that in the "
                "setting `copy`"
            )
        if path and any(map(path.is_relative_to, protected)):
            return f"it writes to {path}, which is your own file and not the temporary copy"
        if path and any(path.parent in each.parents for each in protected):
            # To make a folder read-only, Landlock must also forbid new files in the folders above it. If all
            # data was copied, no test needs that protection, so the next try goes without it.
            if not plan.linked:
                self.plan = dataclasses.replace(plan, uses_landlock=False)
            return (
                f"{path.parent} takes no new files while the data below it is read-only; see the setting "
                "`copy`"
            )
        return ""

    def notes(self) -> list[str]:
        linked = self.plan.linked if self.plan else []
        return [
            f"{bulk.path} is too large to copy, so the tests could only read it. "
            "If they or the code can write there, name it in the setting `copy`."
            for bulk in linked
        ]
