"""Builds a project's virtual environment with its `setup`, and caches it by a hash of its lock files."""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from mutascope import git
from mutascope.engine.cache.environment_digest import digest, signature
from mutascope.engine.host import janitor
from mutascope.engine.host.cleanup import remove
from mutascope.engine.progress import Progress
from mutascope.engine.project.interpreter import Interpreter
from mutascope.errors import MutascopeError
from mutascope.mutate.targets import is_environment, matches, python_files
from mutascope.project_layout import is_test
from mutascope.settings import Settings
from mutascope.text import write_atomically
from mutascope_worker.task_process.messages import ScopeFolders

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
#: How many environments each scope keeps, besides those in use.
KEPT = 3
_READY, _SUBMODULE, _LEFT_OUT = "made.json", "160000", (".git", "__pycache__")
#: These caches are large, and a finished environment does not need them.
_PACKAGE_CACHES = (".cache/pip", ".cache/uv", ".cache/pypoetry/cache")


class SetupFailed(MutascopeError):
    """The setup has failed. Another try may work, as when a package index did not answer."""


@dataclass(frozen=True)
class Environment:
    python: str
    #: The environment's folder, and the copy of the project inside it where the setup ran.
    folder: Path | None = None
    twin: Path | None = None


@contextlib.contextmanager
def environment(
    settings: Settings, python: str, own: ScopeFolders, progress: Progress, shared: ScopeFolders | None = None
) -> Iterator[Environment]:
    """Yield the project's environment, or the node's own if it has no setup, and lock it while in use.

    A matching environment in the `shared` folders is used read-only.
    """
    if not settings.setup:
        yield Environment(python)
        return
    staged = git.paths(settings.project, "ls-files", "--stage")
    pins = [entry for entry in staged if entry.startswith(_SUBMODULE)]
    key = digest(settings.setup, settings.project.name, _hashes(settings), pins, python, signature(python))
    progress.stage("Looking for the project's environment")
    while True:
        with contextlib.ExitStack() as locks:
            borrowed = _borrowed(shared, own, key, locks) if shared else None
            folder = borrowed or _built(settings, python, own.environments, key, locks, progress)
            twin = _twin(folder, settings)
            made = json.loads((folder / _READY).read_text())
            inputs = {path: _state(settings.project / path) for path, was in made.items() if was}
            if all(state == made[path] for path, state in inputs.items()):
                for path, was in made.items():
                    _bring_over(twin / path, settings.project / path, replaces=bool(was))
                inner = twin / ".venv" / "bin" / "python"  # The setup may have created its own `.venv`.
                yield Environment(
                    str(inner if inner.exists() else folder / "venv" / "bin" / "python"), folder, twin
                )
                return
        # The cached setup rewrote a file that differs in this commit. Derive a new key from those files.
        key = digest(key, inputs)


def _twin(folder: Path, settings: Settings) -> Path:
    return folder / "source" / settings.project.name


def _locked(path: Path, mode: str, kind: int) -> IO[str]:
    file = path.open(mode)
    fcntl.flock(file, kind)
    return file


def _built(
    settings: Settings, python: str, parent: Path, key: str, locks: contextlib.ExitStack, progress: Progress
) -> Path:
    folder = parent / key
    locks.enter_context(_locked(parent / f"{key}.use", "w", fcntl.LOCK_SH))
    with _locked(parent / f"{key}.build", "w", fcntl.LOCK_EX):
        if not (folder / _READY).exists():
            _evict(parent)
            _build(settings, python, folder, _twin(folder, settings), progress)
    (folder / _READY).touch()
    return folder


def _borrowed(shared: ScopeFolders, own: ScopeFolders, key: str, locks: contextlib.ExitStack) -> Path | None:
    """Return the default branch's environment for `key`, if built. Copy its home too, for cached data."""
    try:
        locks.enter_context(_locked(shared.environments / f"{key}.use", "r", fcntl.LOCK_SH))
    except OSError:
        return None
    if not (shared.environments / key / _READY).exists():
        return None
    with _locked(own.environments / "home.lock", "w", fcntl.LOCK_EX):
        copied = own.environments / f"{key}.home"
        if not copied.exists():
            _copy_home(shared.home, own.home)
            copied.touch()
    return shared.environments / key


def _copy_home(source: Path, target: Path) -> None:
    for folder, folders, names in os.walk(source):
        here = Path(folder).relative_to(source)
        folders[:] = [name for name in folders if (here / name).as_posix() not in _PACKAGE_CACHES]
        for name in (*folders, *names):
            with contextlib.suppress(FileNotFoundError, PermissionError):  # A running task may own the file.
                _bring_over(source / here / name, target / here / name, replaces=False)


def editable_checkout(interpreter: Interpreter, project: Path) -> Path | None:
    """Return the folder from which the node's interpreter has this project installed in editable mode."""
    sample = list(itertools.islice(python_files(project), 50))
    pattern = "*.dist-info/direct_url.json"
    for record in (found for folder in interpreter.path for found in Path(folder).glob(pattern)):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            origin = json.loads(record.read_text())
            folder = Path(unquote(urlsplit(origin["url"]).path)).resolve()
            modules = [path for path in sample if "/" in path and not is_test(path)]
            shared = [path for path in modules if (folder / path).exists()]
            present = sum((folder / path).exists() for path in sample)
            if origin["dir_info"]["editable"] and shared and 2 * present > len(sample):
                return folder
    return None


def _hashes(settings: Settings) -> list[tuple[str, str]]:
    """Hash the lock files, and the files that the setup command names, such as its script."""
    named = {os.path.normpath(word) for word in re.findall(r"[\w./-]+", " ".join(settings.setup))}
    globs = (*LOCK_FILES, *settings.lock_files)
    return [
        (path, _state(settings.project / path))
        for path in sorted(_entries(settings.project))
        if (path in named or any(matches(path, glob) for glob in globs))
        and (settings.project / path).is_file()
    ]


def _build(settings: Settings, python: str, folder: Path, twin: Path, progress: Progress) -> None:
    """Run the setup in `twin`, a copy of the project that is kept because editable installs point to it."""
    progress.stage("Building the project's environment")
    remove(folder)
    shutil.copytree(settings.project, twin, symlinks=True)
    venv = folder / "venv"
    steps = [("python -m venv", [python, "-m", "venv", str(venv)])]
    steps += [(command, ["/bin/sh", "-ec", command]) for command in settings.setup]
    with janitor.scratch_folder(twin) as scratch:
        variables = {**os.environ, **activation(str(venv / "bin" / "python")), janitor.MARKER: str(scratch)}
        variables |= {"UV_PROJECT_ENVIRONMENT": str(venv), "UV_VENV_CLEAR": "1"}
        for shown, command in steps:
            print(f"$ {shown}", flush=True)
            if code := subprocess.call(command, cwd=twin, env=variables, stdin=subprocess.DEVNULL):
                raise SetupFailed(
                    f"The setup command `{shown}` failed with exit code {code}. "
                    "It is the repository's setting `setup`, under `[tool.mutascope]` in `pyproject.toml` "
                    "or in `mutascope.toml`."
                )
    remove(twin / ".git")
    before = {path: _state(settings.project / path) for path in _entries(settings.project)}
    # Map each path that the setup has made or changed to its state before the setup.
    made = {
        path: before.get(path)
        for path in sorted(_entries(twin))
        if path not in before or before[path] != _state(twin / path)
    }
    write_atomically(folder / _READY, json.dumps(made).encode())


def activation(python: str) -> dict[str, str]:
    scripts = Path(python).parent
    search_path = os.environ.get("PATH", os.defpath)
    return {"PATH": f"{scripts}{os.pathsep}{search_path}", "VIRTUAL_ENV": str(scripts.parent)}


def _entries(tree: Path) -> Iterator[str]:
    """Yield the tree's files, links and folders, without git's data, bytecode and virtual environments."""
    for folder, folders, names in os.walk(tree):
        here = Path(folder)
        folders[:] = [name for name in folders if name not in _LEFT_OUT and not is_environment(here / name)]
        kept = [name for name in (*folders, *names) if name not in _LEFT_OUT]
        yield from ((here / name).relative_to(tree).as_posix() for name in kept)


def _state(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return os.readlink(path) if path.is_symlink() else "folder" if path.is_dir() else "none"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _bring_over(source: Path, target: Path, replaces: bool) -> None:
    """Copy one thing that the setup left, such as a compiled module, a version file or a link to data."""
    if replaces:
        remove(target)
    if not os.path.lexists(target) and target.parent.is_dir():
        if source.is_dir() and not source.is_symlink():
            target.mkdir()
        elif source.is_symlink() or source.is_file():
            shutil.copy2(source, target, follow_symlinks=False)


def _evict(parent: Path) -> None:
    def last_use(folder: Path) -> float:
        with contextlib.suppress(OSError):
            return (folder / _READY).stat().st_mtime
        return 0.0

    folders = sorted(filter(Path.is_dir, parent.iterdir()), key=last_use, reverse=True)
    for rank, folder in enumerate(folders, 1):
        if rank >= KEPT or not last_use(folder):
            with open(f"{folder}.use", "w") as use, contextlib.suppress(BlockingIOError):
                fcntl.flock(use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                (folder / _READY).unlink(missing_ok=True)
                remove(folder)
