"""Makes imports of the user's tree resolve to the workspace, and seeds the subprocesses of tests.

The engine puts a `sitecustomize` on each slot's path, which installs this in subprocesses too.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.util
import sys
from typing import TYPE_CHECKING, Any

from .imports import after_import, find_elsewhere
from .system import inside, open, os

if TYPE_CHECKING:  # imported by every Python subprocess of a test, so keep this module light
    from .protocol import SlotPaths, SlotSetup


_EDITABLE = ("__editable__", "_editable", "editables")
_installed: Isolation | None = None


@functools.cache
def project_path(filename: str) -> str | None:
    """A file's path relative to the project, with links resolved. None for a file outside it."""
    assert _installed
    real = os.path.realpath(filename)
    if _installed.is_covered:
        real = _installed.counterpart(real)
    return os.path.relpath(real, _installed.root) if inside(real, _installed.root) else None


class Isolation:
    def __init__(self, slot: SlotPaths) -> None:
        self.root = slot["root"]
        self.original = slot["original"]
        self.folder = slot["folder"]
        self.boot = slot["boot"]
        #: True if the workspace is mounted over the user's tree, so that both paths lead to the same files.
        self.is_covered = os.path.samefile(self.root, self.original)
        self._environments = slot["environments"]
        #: A second checkout that an editable install points to. Imports from it are redirected too.
        self._twin = slot["twin"]

    def counterpart(self, path: str) -> str:
        """The workspace's version of a path in the user's tree. Other paths come back unchanged."""
        real = os.path.realpath(path)
        for tree in filter(None, (self.original, self._twin)):
            mapped = self.root + real[len(tree) :]
            if self._is_users(real, tree) and os.path.lexists(mapped):
                return path if inside(os.path.abspath(path), self.root) else mapped
        return path

    def is_stale(self, spec: Any) -> bool:
        """Whether the module exists in the second checkout (`twin`), but not in the commit under test."""
        if not self._twin or spec is None or not spec.has_location or not spec.origin:
            return False
        real = os.path.realpath(spec.origin)
        is_current = any(inside(real, place) for place in (self.root, self.original, self.folder, sys.prefix))
        return inside(real, self._twin) and not is_current and self.counterpart(spec.origin) == spec.origin

    def _is_users(self, real: str, tree: str) -> bool:
        is_installed = any(inside(real, kept) for kept in self._environments)
        return inside(real, tree) and not inside(real, self.folder) and not is_installed

    def find_spec(
        self, name: str, path: Any = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        """Redirect an import that an editable install or a `sys.path` entry leads to the user's tree."""
        spec = find_elsewhere(self, name, path, target)
        if spec is None or not spec.has_location or not spec.origin:
            return spec
        if self.is_stale(spec):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        mapped = self.counterpart(spec.origin)
        return spec if mapped == spec.origin else importlib.util.spec_from_file_location(name, mapped)

    def follow_into_subprocesses(self, subprocess: Any) -> None:
        """Keep our `sitecustomize` on the path of subprocesses that get an environment of their own."""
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
                    search = os.pathsep.join(filter(None, (self.boot, search)))
                    keywords["env"] = {**given, "PYTHONPATH": search}
            start(popen, *arguments, **keywords)

        subprocess.Popen.__init__ = start_isolated


class _Current:
    """Wraps an editable install's finder, so that it does not find modules that this commit lacks."""

    def __init__(self, finder: Any, isolation: Isolation) -> None:
        self._finder, self._isolation = finder, isolation

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._finder.find_spec(name, path, target)
        return None if self._isolation.is_stale(spec) else spec


def _heeding_environment(command: Any) -> list[Any] | None:
    """Rewrite a Python command without `-I` and `-E`, which skip our `sitecustomize`. None if unchanged."""
    if not isinstance(command, (list, tuple)) or not command or command[0] != sys.executable:
        return None
    import re

    rest, switches = list(command[1:]), ""
    while rest and re.fullmatch(r"-[bBEIOPqsuv]+", str(rest[0])):
        switches += rest.pop(0)[1:]
    kept = switches.replace("I", "sP" if sys.version_info >= (3, 11) else "s").replace("E", "")
    return None if kept == switches else [command[0], *(f"-{letter}" for letter in kept), *rest]


def install(slot: SlotPaths) -> None:
    global _installed  # noqa: PLW0603 - there is one for each process
    if _installed:
        return
    _installed = isolation = Isolation(slot)
    mapped = [isolation.counterpart(entry) if entry else entry for entry in sys.path]
    has_finder = any(name.startswith(_EDITABLE) for name in sys.modules)
    if (mapped != sys.path or has_finder) and (slot["twin"] or not isolation.is_covered):
        after_import("subprocess", isolation.follow_into_subprocesses)
    sys.path[:] = mapped + [entry for entry in slot["last_resort"] if entry not in mapped]
    if slot["twin"]:
        sys.meta_path[:] = [
            _Current(finder, isolation) if finder.__module__.startswith(_EDITABLE) else finder
            for finder in sys.meta_path
        ]
    sys.meta_path.insert(0, isolation)


def enter(slot: SlotSetup) -> None:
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
    python_path = slot["environment"]["PYTHONPATH"].split(os.pathsep)
    sys.path[:] = dict.fromkeys([slot["root"], *python_path, *sys.path])


def customize_site(slot: SlotPaths) -> None:
    """Called by the slot's `sitecustomize`. It also runs the `sitecustomize` that ours shadows."""
    install(slot)
    _seed_on_import(slot["folder"])
    rest = [entry for entry in sys.path if entry != slot["boot"]]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _seed_file(folder: str) -> str:
    return os.path.join(folder, "tmp", "cache", "seeds")


def write_seed_file(folder: str, number: int) -> None:
    """Write the test's seed. Each subprocess appends a byte, and adds the file's length to the seed."""
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(_seed_file(folder)), exist_ok=True)
        with open(_seed_file(folder), "wb") as file:
            file.write(number.to_bytes(4, "big"))


def _seed_on_import(folder: str) -> None:
    """Give this subprocess of a test its own random seed, which is the same in every run."""

    @functools.cache
    def next_seed() -> int:
        with open(_seed_file(folder), "ab+", buffering=0) as file:
            file.write(b".")
            return (int.from_bytes(os.pread(file.fileno(), 4, 0), "big") + file.tell()) % 2**32

    def seed(module: Any) -> None:
        with contextlib.suppress(OSError, AttributeError):  # the module may be the project's own
            is_torch = module.__name__ == "torch"
            (module.default_generator.manual_seed if is_torch else module.seed)(next_seed())

    if os.path.exists(_seed_file(folder)):
        for name in ("random", "numpy.random", "torch"):
            after_import(name, seed)
