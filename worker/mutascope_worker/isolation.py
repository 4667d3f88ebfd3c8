"""What tested code gets of the worker's variables, and who it runs as."""

import os
import pwd
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mutascope.errors import BadInput

_PASSED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|TZ|TMPDIR|CC|CXX|CPATH|(LD_)?LIBRARY_PATH|CONDA_PREFIX"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|(?i:(http|https|all|no)_proxy)|XDG_CACHE_HOME"
    r"|(LC|CUDA|CUBLAS|CUDNN|NVIDIA|NCCL|OMP|MKL|OPENBLAS|TRITON|HF|PIP|UV|PYENV)_\w+|(PYTHON|PYTORCH|TORCH)\w+"
)
_SECRET_NAME = re.compile(r"TOKEN|PASS|SECRET|KEY|CREDENTIAL|AUTH")
_SECRET_VALUE = re.compile(r"://[^/\s]*@|^[^/\s]+:[^/\s]+@")
_NEVER = re.compile(r"MUTASCOPE_|PG[A-Z]")


def variables(more: Collection[str]) -> dict[str, str]:
    """A list of what may pass, since no list of secrets would be complete."""
    for name in more:
        if _NEVER.match(name):
            raise BadInput(f"--pass-env {name}: tested code never gets the worker's own settings.")
        if name not in os.environ:
            raise BadInput(f"--pass-env {name}: there is no such variable.")
    found = {
        name: value
        for name, value in os.environ.items()
        if name in more
        or (_PASSED.fullmatch(name) and not _SECRET_NAME.search(name) and not _SECRET_VALUE.search(value))
    }
    if search := found.get("PYTHONPATH"):  # tasks start in another folder
        found["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search.split(os.pathsep)))
    return found


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int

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
        return cls(name, entry.pw_uid, entry.pw_gid)

    @property
    def for_popen(self) -> dict[str, Any]:
        """With the user's own groups, one of which may give access to the GPUs."""
        return {"user": self.uid, "group": self.gid, "extra_groups": os.getgrouplist(self.name, self.gid)}

    def give(self, tree: Path) -> None:
        """The top comes last, so that the user cannot swap anything for a link meanwhile."""
        tree.chmod(0o700)
        for folder, folders, names in os.walk(tree, topdown=False):
            for name in (*folders, *names):
                os.chown(os.path.join(folder, name), self.uid, self.gid, follow_symlinks=False)
        os.chown(tree, self.uid, self.gid)
