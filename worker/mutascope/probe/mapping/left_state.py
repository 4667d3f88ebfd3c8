"""Finds the state that a test file leaves for other files: the project's variables, settings and files.

Each piece is reported under a name that code which reads it would mention, with a digest. Files with the same
digest leave the same, so one has nothing to gain from the other.
"""

from __future__ import annotations

import contextlib
import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from ..compat import cpython
from ..imports import Spec, around_execution, find_elsewhere
from ..protocol import ANY_NAME, SUBPROCESS_LOG, SlotSetup
from ..state.native_state import changed_settings, process_state
from ..state.snapshot import ATOMS, Change, Snapshot
from ..state.variable_names import VariableNames
from ..state.written_files import WrittenFiles
from ..system import inside, module_attributes, os
from ..tracing.observer import Observer

#: A setting is named for its library and for the function that reads it. These have no such library.
_SETTING_NAMES = {
    "builtins": [f"{ANY_NAME}.builtins"],
    "folder": [f"{ANY_NAME}.getcwd"],
    "signals": ["signal"],
    "logging": ["caplog", "assertLogs", "isEnabledFor", "getEffectiveLevel"],
    "threads": [],
    "workers": [],
}
_IMPORT_FAILURES = ("importorskip", "ImportError", "ModuleNotFoundError")
#: A value is described down to this depth, and by this many of its items at each level.
_DEPTH, _ITEMS = 3, 200


class LeftState:
    """Watches each of the project's modules from the end of its import."""

    def __init__(self, slot: SlotSetup, observer: Observer) -> None:
        self._observer = observer
        self._root, self._folder = slot["root"], slot["folder"]
        self._snapshots: list[Snapshot] = []
        self._watched: set[int] = set()
        self._found: dict[str, set[str]] = defaultdict(set)
        self._process, self._files = process_state(), WrittenFiles(slot)
        self._watch_loaded()
        sys.meta_path.insert(0, self)

    def __contains__(self, name: object) -> bool:
        """Whether the module of that name is the project's."""
        module = sys.modules.get(name) if type(name) is str else None
        return inside(str(module_attributes(module).get("__file__")), self._root)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Spec | None:
        spec = find_elsewhere(self, name, path, target)
        if spec is not None and inside(spec.origin or "", self._root):
            around_execution(spec, self._importing)
        return spec

    @contextlib.contextmanager
    def _importing(self, module: ModuleType) -> Iterator[None]:
        self._watched.add(id(module))  # a circular import must not lead a snapshot into the unfinished module
        yield
        with self._observer.paused():
            self._watch([module_attributes(module)])

    def _watch(self, namespaces: list[dict[str, Any]]) -> None:
        self._snapshots.append(Snapshot(namespaces, self, self._watched))
        self._watched |= self._snapshots[-1].seen

    def _watch_loaded(self, test_files: list[str] | None = None) -> None:
        """Watch the modules that were loaded unnoticed, as pytest loads a conftest."""
        skipped = {os.path.join(self._root, path) for path in test_files or ()}
        spaces = (module_attributes(module) for name, module in list(sys.modules.items()) if name in self)
        self._watch([space for space in spaces if space["__file__"] not in skipped])

    def end_collection(self, test_files: list[str]) -> None:
        # Whatever the order of the files, pytest has collected them all before the first test.
        self._compare(owner="")
        self._watch_loaded(test_files)

    def end(self, test_files: list[str]) -> dict[str, str]:
        self._compare(owner=ascii(test_files))
        self._compare_caches()
        self._compare_process(test_files)
        for path in self._files.take():
            words = re.findall(r"\w+", os.path.basename(path))
            self._found[max(words, key=len, default=ANY_NAME)].add("a file")
        return {
            name: _digest(ascii(sorted(found)).replace(self._folder, ""))
            for name, found in self._found.items()
        }

    def _compare(self, owner: str) -> None:
        """Overwritten values are marked with `owner`, as it matters when a file overwrites them."""
        changed = [snapshot for snapshot in self._snapshots if snapshot.changed()]
        names = VariableNames(self._snapshots if changed else ())
        changes = (change for snapshot in changed for change in snapshot.changes())
        for change in (change for change in changes if not _is_lazy_import(change)):
            for name in names.of_change(change):
                keys = [name] if name in change.keys and "__spec__" in change.thing else change.keys
                self._found[name].add(_describe_change(change._replace(keys=keys), owner))
        if any(snapshot.has_overflowed for snapshot in changed):
            self._found[f"{ANY_NAME}.{ANY_NAME}"].add(owner)
        for snapshot in changed:
            self._snapshots.remove(snapshot)
            self._watched -= snapshot.seen
        if changed:
            self._watch([thing for snapshot in changed for thing in snapshot.things])

    def _compare_caches(self) -> None:
        """An object in a `functools` cache is shared too, and tests may have changed it."""
        for cache in (cache for snapshot in self._snapshots for cache in snapshot.caches):
            if cache.cache_info().currsize:
                values = {_describe(value) for value in cpython.cached_values(cache) if _is_mutable(value)}
                for value in values:
                    self._found[str(getattr(cache, "__name__", ANY_NAME))].add(value)

    def _compare_process(self, test_files: list[str]) -> None:
        for key, value in changed_settings(self._process, process_state()).items():
            was = self._process[key]
            if key == "environment":
                for name in {*value, *was} - {SUBPROCESS_LOG}:
                    if value.get(name) != was.get(name):
                        self._found[name].add(ascii(value.get(name)))
            elif key == "path":
                added = [each for each in value if each not in was and self._is_added(str(each), test_files)]
                for name in _IMPORT_FAILURES if added else ():
                    self._found[name].add(ascii(added))
            else:
                for name in _SETTING_NAMES.get(key, [key]):
                    self._found[name].add(ascii(value))

    def _is_added(self, entry: str, test_files: list[str]) -> bool:
        """Whether the tests have put this folder on `sys.path`, and not pytest or a library."""
        folder = os.path.abspath(entry)
        has_tests = any(inside(os.path.join(self._root, path), folder) for path in test_files)
        return inside(folder, self._root) and not has_tests and not os.path.exists(f"{folder}/conftest.py")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _is_mutable(value: Any) -> bool:
    is_code = issubclass(type(value), (type, FunctionType, ModuleType))
    return not is_code and (type(value) in (dict, list, set) or bool(_attributes(value)))


def _is_lazy_import(change: Change) -> bool:
    return bool(change.keys) and all(
        change.before.get(key) is None and type(change.thing.get(key)) is ModuleType for key in change.keys
    )


def _describe_change(change: Change, owner: str) -> str:
    if type(change.thing) is not dict:
        return owner + _describe(change.thing)
    is_filled = all(change.before.get(key) is None for key in change.keys)
    return ("" if is_filled else owner) + _describe({key: change.thing.get(key) for key in change.keys})


def _describe(value: Any, depth: int = _DEPTH) -> str:
    """Describes a value without running the project's code. The entries of a typical cache look alike."""
    kind = type(value)
    if kind in ATOMS:
        return ascii(value) if kind is not int else hex(value)
    if issubclass(kind, (type, FunctionType)):
        return str(value.__qualname__)
    parts: list[str] = []
    if depth and issubclass(kind, dict):
        items = list(dict.items(value))[:_ITEMS]
        parts = [f"{key!a}:{_describe(item, depth - 1)}" for key, item in items if type(key) is str]
        parts += [type(item).__qualname__ for key, item in items if type(key) is not str]
    elif depth and kind in (list, tuple, set, frozenset):
        parts = [_describe(item, depth - 1) for item in list(value)[:_ITEMS]]
    elif depth and not issubclass(kind, ModuleType):
        parts = [_describe(_attributes(value), depth)]
    return f"{kind.__qualname__}({','.join(sorted(set(parts)))})"


def _attributes(value: Any) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return found if type(found) is dict else {}
