"""The users that tested code runs as, under `--run-as`."""

import dataclasses
import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutascope.errors import BadInput

#: Neither distributions nor systemd hand out the ids just below this one.
_HIGHEST_FREE_ID = 0x7FFDFFFF


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    #: The user's other groups, one of which may give access to the GPUs.
    groups: tuple[int, ...]
    #: True for a user made by `of_project`, which has a numeric id and the project's own group.
    is_of_project: bool = False

    @classmethod
    def named(cls, name: str) -> "User":
        try:
            entry = pwd.getpwnam(name)
        except KeyError:
            raise BadInput(f"--run-as {name}: there is no such user.") from None
        if entry.pw_uid == 0:
            raise BadInput("--run-as needs a user other than root.")
        if os.geteuid() != 0:
            raise BadInput("--run-as needs a worker that runs as root.")
        return cls(name, entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(name, entry.pw_gid)))

    def of_project(self, project_id: int, is_default_branch: bool) -> "User":
        """Return the user for the project's default branch, or the one for other refs, in the same group."""
        first, _, count = map(int, Path("/proc/self/uid_map").read_text().split()[-3:])
        # A rootless container may have only 65,536 ids, of which the last two are reserved.
        gid = min(first + count - 4, _HIGHEST_FREE_ID) - 2 * project_id
        uid = gid if is_default_branch else gid - 1
        return dataclasses.replace(self, uid=uid, gid=gid, is_of_project=True)

    @property
    def for_popen(self) -> dict[str, Any]:
        found: dict[str, Any] = {"user": self.uid, "group": self.gid, "extra_groups": self.groups}
        return found | ({"umask": 0o027} if self.is_of_project else {})

    def give(self, tree: Path) -> None:
        """Make this user own the tree.

        The top folder comes last, so the user cannot swap in a link meanwhile.
        """
        tree.chmod(0o700)
        for folder, folders, names in os.walk(tree, topdown=False):
            for name in (*folders, *names):
                os.chown(os.path.join(folder, name), self.uid, self.gid, follow_symlinks=False)
        os.chown(tree, self.uid, self.gid)
        tree.chmod(0o750 if self.is_of_project else 0o700)
