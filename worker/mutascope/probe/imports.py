"""Hooks into the import system: acting after an import, and repeating the baseline's imports."""

from __future__ import annotations

import contextlib
import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Callable

from .system import inside, module_attributes, os

if TYPE_CHECKING:  # imported by every Python subprocess of a test, so keep this module light
    from .protocol import ImportEvent, RunSummary, SlotSetup

Spec = importlib.machinery.ModuleSpec


def find_elsewhere(finder: object, name: str, path: Any, target: Any) -> Spec | None:
    """Ask the finders that come after `finder`."""
    finders: list[Any] = sys.meta_path
    for other in finders[finders.index(finder) + 1 :] if finder in finders else ():
        spec: Spec | None = other.find_spec(name, path, target) if hasattr(other, "find_spec") else None
        if spec is not None:
            return spec
    return None


def around_execution(spec: Spec, context: Callable[[Any], contextlib.AbstractContextManager[None]]) -> None:
    """Run the module's body within `context(module)`."""
    if isinstance(spec.loader, importlib.machinery.SourceFileLoader):
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_within(module: Any) -> None:
            vars(loader).pop("exec_module", None)
            with context(module):
                execute(module)

        loader.exec_module = execute_within


class _AfterImport:
    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Spec | None:
        spec = find_elsewhere(self, name, path, target) if name == self._name else None
        if spec is not None:
            around_execution(spec, self._then_act)
        return spec

    @contextlib.contextmanager
    def _then_act(self, module: Any) -> Iterator[None]:
        yield
        self._action(module)


def after_import(name: str, action: Callable[[Any], None]) -> None:
    """Call `action` with the module, now or once something has imported it."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _AfterImport(name, action))


def loaded_modules(slot: SlotSetup) -> RunSummary:
    """Report the project's loaded top-level modules, the files of all other modules, and torch's version."""
    own, foreign = set(), {}
    for name, module in list(sys.modules.items()):
        file = module_attributes(module).get("__file__")
        if not isinstance(file, str) or not os.path.isabs(file):
            continue
        if inside(file, slot["root"]):
            own.add(name.partition(".")[0])
        elif found := users_path(file, slot):
            foreign[name] = found
    torch = module_attributes(sys.modules.get("torch")).get("__version__", "")
    return {"own": sorted(own), "foreign": foreign, "torch": str(torch)}


def users_path(path: str, slot: SlotSetup) -> str:
    """Map a path outside the project to the user's own path. Empty for the run's scratch files."""
    if inside(path, slot["tree"]):
        return path[len(slot["tree"]) :]
    return "" if inside(path, os.path.dirname(slot["folder"])) else path


class Preloader:
    """Repeats the baseline's imports in the zygote, in order and with the same environment variables."""

    def __init__(self) -> None:
        self._count = 0
        self._tainted: int | None = None
        self._asked_for = dict.fromkeys((name.partition(".")[0] for name in sys.modules), -1)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self._asked_for.setdefault(name.partition(".")[0], self._count)

    def load(self, request: ImportEvent) -> None:
        from .processes import fork_hazard

        name = request["name"]
        parent = name.rpartition(".")[0]
        if self._tainted is None and name not in sys.modules and (not parent or parent in sys.modules):
            before = _set_environment(request["environment"])
            with contextlib.suppress(BaseException):  # a run that needs the module imports it again
                spec = importlib.util.find_spec(name)
                if spec and spec.origin == request["origin"]:
                    importlib.import_module(name)
            _set_environment(before)
            if fork_hazard(native_threads=False):
                self._tainted = self._count
        self._count += 1

    def seal(self, own: list[str]) -> int | None:
        """Stop preloading. Returns the index of the first import that is fork-unsafe or needs the project."""
        sys.meta_path.remove(self)
        suspects = [self._asked_for.get(name) for name in own] + [self._tainted]
        return min((index for index in suspects if index is not None), default=None)


def _set_environment(values: dict[str, str | None]) -> dict[str, str | None]:
    before = {name: os.environ.get(name) for name in values}
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before
