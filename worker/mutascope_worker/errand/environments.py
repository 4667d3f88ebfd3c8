"""Environments that a project's setup command builds, kept by the hash of its lock files."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mutascope.engine import janitor
from mutascope.engine.progress import Progress
from mutascope.engine.surroundings import digest, signature
from mutascope.engine.workspace import remove
from mutascope.errors import MutascopeError
from mutascope.mutate.targets import is_environment, matches
from mutascope.settings import Settings
from mutascope.text import write_atomically

LOCK_FILES = (
    *(
        "requirements*.txt",
        "*-requirements.txt",
        "requirements",
        "constraints*.txt",
        "*.lock",
        "pylock*.toml",
    ),
    *("pyproject.toml", "setup.py", "setup.cfg", "environment.y*ml"),
)
#: For each project, beside those in use.
KEPT = 3
_READY = "made.json"


class SetupFailed(MutascopeError):
    """Another try may work, as when a package index did not answer."""


@dataclass(frozen=True)
class Environment:
    python: str
    #: Its folder, and in it the copy of the project where the setup ran.
    folder: Path | None = None
    twin: Path | None = None


@contextlib.contextmanager
def environment(settings: Settings, python: str, shelf: Path, progress: Progress) -> Iterator[Environment]:
    """The node's own if the project has no setup. While in use it is neither built nor removed."""
    if not settings.setup:
        yield Environment(python)
        return
    key = digest(settings.setup, settings.project.name, _hashes(settings), python, signature(python))
    folder = shelf / key
    twin = folder / "source" / settings.project.name
    shelf.mkdir(exist_ok=True)
    with open(shelf / f"{key}.use", "w") as use, open(shelf / f"{key}.build", "w") as building:
        fcntl.flock(use, fcntl.LOCK_SH)
        progress.stage("Looking for the project's environment")
        fcntl.flock(building, fcntl.LOCK_EX)
        if not (folder / _READY).exists():
            _evict(shelf)
            _build(settings, python, folder, twin, progress)
        building.close()
        (folder / _READY).touch()
        for path in json.loads((folder / _READY).read_text()):
            _copy_if_absent(twin / path, settings.project / path)
        own = twin / ".venv" / "bin" / "python"  # a setup that makes its own
        yield Environment(str(own if own.exists() else folder / "venv" / "bin" / "python"), folder, twin)


def _hashes(settings: Settings) -> list[tuple[str, str]]:
    """Also of the files that the setup names, such as its script."""
    named = {os.path.normpath(word) for word in re.findall(r"[\w./-]+", " ".join(settings.setup))}
    globs = (*LOCK_FILES, *settings.lock_files)
    return [
        (path, hashlib.sha256((settings.project / path).read_bytes()).hexdigest())
        for path in sorted(_files(settings.project))
        if (path in named or any(matches(path, glob) for glob in globs))
        and (settings.project / path).is_file()
    ]


def _build(settings: Settings, python: str, folder: Path, twin: Path, progress: Progress) -> None:
    """In a copy that stays, since an editable install names its folder."""
    progress.stage("Building the project's environment")
    remove(folder)
    shutil.copytree(settings.project, twin, symlinks=True)
    venv = folder / "venv"
    steps = [("python -m venv", [python, "-m", "venv", str(venv)])]
    steps += [(command, ["/bin/sh", "-ec", command]) for command in settings.setup]
    with janitor.scratch_folder(twin) as scratch:
        variables = {**os.environ, **activation(str(venv / "bin" / "python")), janitor.MARKER: str(scratch)}
        variables["UV_PROJECT_ENVIRONMENT"] = str(venv)
        for shown, command in steps:
            print(f"$ {shown}", flush=True)
            if code := subprocess.call(command, cwd=twin, env=variables, stdin=subprocess.DEVNULL):
                raise SetupFailed(f"The setup command `{shown}` failed with code {code}.")
    remove(twin / ".git")
    made = sorted(set(_files(twin)) - set(_files(settings.project)))
    write_atomically(folder / _READY, json.dumps(made).encode())


def activation(python: str) -> dict[str, str]:
    scripts = Path(python).parent
    return {
        "PATH": f"{scripts}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "VIRTUAL_ENV": str(scripts.parent),
    }


def _files(tree: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(tree):
        here = Path(folder)
        folders[:] = [
            name
            for name in folders
            if name not in (".git", "__pycache__") and not is_environment(here / name)
        ]
        yield from ((here / name).relative_to(tree).as_posix() for name in names)


def _copy_if_absent(source: Path, target: Path) -> None:
    """What the setup left in the tree, such as a compiled module or a version file."""
    if not os.path.lexists(target):
        with contextlib.suppress(FileExistsError, NotADirectoryError):  # this commit has a file there
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)


def _evict(shelf: Path) -> None:
    def last_use(folder: Path) -> float:
        with contextlib.suppress(OSError):
            return (folder / _READY).stat().st_mtime
        return 0.0

    folders = sorted(filter(Path.is_dir, shelf.iterdir()), key=last_use, reverse=True)
    for rank, folder in enumerate(folders, 1):
        if rank >= KEPT or not last_use(folder):
            with open(f"{folder}.use", "w") as use, contextlib.suppress(BlockingIOError):
                fcntl.flock(use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                (folder / _READY).unlink(missing_ok=True)
                remove(folder)
