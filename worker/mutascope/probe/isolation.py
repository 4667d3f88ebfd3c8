"""Keeps tests inside their workspace: imports resolve to it, and writes never reach the user's tree.

The engine puts a `sitecustomize` on each slot's path, which installs this in subprocesses too.
"""

from __future__ import annotations

import errno
import importlib.machinery
import importlib.util
import os
import sys
from os.path import abspath, islink, realpath  # bound now, since tests may patch the module
from typing import Any, Callable

from . import tickets, writers
from .imports import after_import, find_elsewhere

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Audit event to its path arguments: (position, that of its dir_fd, whether a final link is followed).
_WRITES: dict[str, tuple[tuple[int, int | None, bool], ...]] = {
    "open": ((0, None, True),),
    "os.chmod": ((0, 2, True),),
    "os.link": ((1, 3, False),),
    "os.mkdir": ((0, 2, False),),
    "os.remove": ((0, 1, False),),
    "os.rename": ((0, 2, False), (1, 3, False)),
    "os.rmdir": ((0, 1, False),),
    "os.symlink": ((1, 2, False),),
    "os.truncate": ((0, None, True),),
    "os.utime": ((0, 3, True),),
    "shutil.rmtree": ((0, 1, True),),
    "sqlite3.connect": ((0, None, True),),
}

_EDITABLE = ("__editable__", "_editable", "editables")

#: Called with each path that is about to be written.
write_listeners: list[Callable[[str], None]] = []
_installed: Isolation | None = None


def inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


class Isolation:
    def __init__(self, slot: dict[str, Any]) -> None:
        self.root: str = slot["root"]
        self.original: str = slot["original"]
        self.folder: str = slot["folder"]
        self.boot: str = slot["boot"]
        #: The same two for the whole repository, whose other folders are linked into the workspace.
        self._top: str = slot["top"]
        self._original_top: str = slot["original_top"]
        self._environments: list[str] = slot["environments"]
        #: Another checkout, which stands for the user's tree in an editable install.
        self._twin: str | None = slot["twin"]
        self._unsharing = False

    def counterpart(self, path: str) -> str:
        """The workspace's version of a path in the user's tree. Other paths come back unchanged."""
        real = realpath(path)
        for tree in filter(None, (self.original, self._twin)):
            if self._is_users(real, tree) and os.path.lexists(mapped := self.root + real[len(tree) :]):
                return path if inside(abspath(path), self.root) else mapped
        return path

    def is_stale(self, spec: Any) -> bool:
        """Whether it is of a module that the twin still has, and this commit has not."""
        if not self._twin or spec is None or not spec.has_location or not spec.origin:
            return False
        real = realpath(spec.origin)
        is_current = any(inside(real, place) for place in (self.root, self.original, self.folder, sys.prefix))
        return inside(real, self._twin) and not is_current and self.counterpart(spec.origin) == spec.origin

    def _is_users(self, real: str, tree: str = "") -> bool:
        is_installed = any(inside(real, kept) for kept in self._environments)
        return inside(real, tree or self.original) and not inside(real, self.folder) and not is_installed

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        """Editable installs and absolute `sys.path` entries point at the user's tree."""
        spec = find_elsewhere(self, name, path, target)
        if spec is None or not spec.has_location or not spec.origin:
            return spec
        if self.is_stale(spec):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        mapped = self.counterpart(spec.origin)
        return spec if mapped == spec.origin else importlib.util.spec_from_file_location(name, mapped)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _WRITES and (event != "open" or arguments[2] & _WRITING):
            for position, relative_to, follows in _WRITES[event]:
                if relative_to is None or arguments[relative_to : relative_to + 1] in ((), (None,), (-1,)):
                    self.before_write(arguments[position], follows, event == "os.mkdir")

    def before_write(self, target: Any, follows: bool = True, is_mkdir: bool = False) -> None:
        if self._unsharing or not isinstance(target, (str, bytes, os.PathLike)):
            return
        try:
            path = abspath(os.fsdecode(target))
        except (OSError, ValueError):
            return
        if "__pycache__" in path or path.endswith((":memory:", "\0")) or (is_mkdir and os.path.isdir(path)):
            return
        folder, name = os.path.split(path)
        real = realpath(path) if follows else os.path.join(realpath(folder), name)
        if self._is_users(real) and not inside(path, self._top):
            raise PermissionError(errno.EACCES, "Mutascope keeps tests from writing to your tree", path)
        if inside(path, self._top) and self._is_users(real, self._original_top):
            self._unsharing = True
            try:
                self._unshare(path if follows else folder)
            finally:
                self._unsharing = False
        for listener in write_listeners:
            listener(path)

    def _unshare(self, path: str) -> None:
        """Copy on write: replace each link on the way to `path` by something of the workspace's own."""
        import shutil

        current = self._top
        for part in os.path.relpath(path, self._top).split(os.sep):
            current = os.path.join(current, part)
            if islink(current) and self._is_users(real := realpath(current), self._original_top):
                os.unlink(current)
                if os.path.isdir(real):
                    os.mkdir(current)
                    for name in os.listdir(real):
                        os.symlink(os.path.join(real, name), os.path.join(current, name))
                elif os.path.isfile(real):
                    shutil.copy2(real, current)

    def follow_into_subprocesses(self, subprocess: Any) -> None:
        """A child with an environment of its own would import the user's tree through an editable install."""
        start = subprocess.Popen.__init__

        def start_isolated(popen: Any, *arguments: Any, **keywords: Any) -> None:
            given = keywords.get("env")
            if command := _heeding_environment(arguments[0] if arguments else None):
                arguments = (command, *arguments[1:])
                given = os.environ if given is None else given
                given = {name: value for name, value in given.items() if not str(name).startswith("PYTHON")}
            if given is not None and all(isinstance(name, str) for name in given):
                search = os.fspath(given.get("PYTHONPATH", ""))
                if self.boot not in search:
                    keywords["env"] = {
                        **given,
                        "PYTHONPATH": os.pathsep.join(filter(None, (self.boot, search))),
                    }
            start(popen, *arguments, **keywords)

        subprocess.Popen.__init__ = start_isolated


class _Current:
    """An editable install's finder, blind to stale modules. `find_spec` then gives None, as it should."""

    def __init__(self, finder: Any, isolation: Isolation) -> None:
        self._finder, self._isolation = finder, isolation

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._finder.find_spec(name, path, target)
        return None if self._isolation.is_stale(spec) else spec


def _heeding_environment(command: Any) -> list[Any] | None:
    """For `python -I` or `-E`, the same command without that switch, which would shut us out."""
    if not isinstance(command, (list, tuple)) or not command or command[0] != sys.executable:
        return None
    import re

    rest, switches = list(command[1:]), ""
    while rest and re.fullmatch(r"-[bBEIOPqsuv]+", str(rest[0])):
        switches += rest.pop(0)[1:]
    kept = switches.replace("I", "sP" if sys.version_info >= (3, 11) else "s").replace("E", "")
    return None if kept == switches else [command[0], *(f"-{letter}" for letter in kept), *rest]


def install(slot: dict[str, Any]) -> None:
    global _installed  # noqa: PLW0603 - audit hooks cannot be removed, so there is one a process
    if _installed:
        return
    _installed = isolation = Isolation(slot)
    mapped = [isolation.counterpart(entry) if entry else entry for entry in sys.path]
    has_finder = any(name.startswith(_EDITABLE) for name in sys.modules)
    if mapped != sys.path or has_finder:
        after_import("subprocess", isolation.follow_into_subprocesses)
    sys.path[:] = mapped + [entry for entry in slot["last_resort"] if entry not in mapped]
    if slot["twin"]:
        sys.meta_path[:] = [
            _Current(finder, isolation) if finder.__module__.startswith(_EDITABLE) else finder
            for finder in sys.meta_path
        ]
    sys.meta_path.insert(0, isolation)
    sys.addaudithook(isolation.audit)
    writers.announce_writes(isolation.before_write)


def enter(slot: dict[str, Any]) -> None:
    """Make this process look like `python -m pytest` started in the slot's workspace."""
    os.environ.update(slot["environment"])
    os.chdir(slot["root"])
    if tempfile := sys.modules.get("tempfile"):
        tempfile.tempdir = None  # type: ignore[attr-defined]
    log = os.open(slot["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)
    install(slot)
    sys.path[:] = dict.fromkeys(
        [slot["root"], *slot["environment"]["PYTHONPATH"].split(os.pathsep), *sys.path]
    )


def customize_site(slot: dict[str, Any]) -> None:
    """The body of the slot's `sitecustomize`. The interpreter's own one still runs."""
    install(slot)
    tickets.seed_on_import(slot["folder"])
    rest = [entry for entry in sys.path if entry != slot["boot"]]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
