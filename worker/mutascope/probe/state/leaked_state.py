"""Detects which groups of shared state (see `protocol.GLOBAL`) a test has changed for later tests."""

from __future__ import annotations

import hashlib
import itertools
import operator
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ..compat import cpython
from ..protocol import ANY_NAME, CACHES, GLOBAL, LASTING_SCOPES, SETTINGS, STORED, SlotSetup
from .descriptions import UNKNOWN, changes_of_value, describe_change
from .native_state import changed_settings, process_state
from .own_modules import OwnModules
from .patches import Patches
from .snapshot import Snapshot
from .variable_names import VariableNames
from .written_files import WrittenFiles


def fixture_group(name: str) -> str:
    return f"fixture:{name}"


def file_group(item: Any) -> str:
    return f"file:{item.nodeid.partition('::')[0]}"


class LeakedState:
    def __init__(self, slot: SlotSetup, items: list[Any], libraries: list[str]) -> None:
        self._watched, self._folder = OwnModules(slot["root"], libraries), slot["folder"]
        self._roots: dict[str, list[Any]] = {}
        for item in items:
            roots = self._roots.setdefault(file_group(item), [])
            roots += getattr(getattr(item, "callspec", None), "params", {}).values()
            if hasattr(item, "function"):  # not a doctest, whose module is part of the product
                roots.append(getattr(item, "module", None))
        all_roots = (root for roots in self._roots.values() for root in roots)
        self._test_modules = {id(root) for root in all_roots if issubclass(type(root), ModuleType)}
        self._own = self._own_modules()
        self._snapshots: dict[str, Snapshot] = {}
        #: The groups that are not test files, which any test may change.
        self._common = {GLOBAL}
        self._found: set[str] = set()
        #: The fixtures that outlive a test file, by their groups, and those of them that a test has changed.
        self._lasting: dict[str, str] = {}
        self._changed_fixtures: set[str] = set()
        self._retake({GLOBAL})
        self._process = process_state()
        self._patches = Patches()
        self._files = WrittenFiles(slot)

    def follow_fixture(self, name: str, value: Any, scope: str, drew_random_numbers: bool) -> None:
        group = fixture_group(name)
        if scope in LASTING_SCOPES:
            self._lasting[group] = name
        self._roots[group] = [value]
        self._common.add(group)
        self._retake({group})
        if drew_random_numbers:  # its value then depends on which test first requests it
            self._found.add(group)

    def drop_fixture(self, name: str) -> None:
        self._common.discard(fixture_group(name))
        self._roots.pop(fixture_group(name), None)
        self._snapshots.pop(fixture_group(name), None)

    def check_fixtures(self) -> None:
        """Note the scoped fixtures that have changed. Call this before teardown, which may finalise them."""
        changed = self._changed(self._common - {GLOBAL})
        self._found |= changed
        self._changed_fixtures |= {self._lasting[group] for group in changed & self._lasting.keys()}

    def collect(
        self, with_patches: bool = True, local_to: str | None = None, with_details: bool = False
    ) -> set[str]:
        """Return the groups that changed since the last call. `with_patches` adds a slow monkeypatch scan.

        `local_to` is the file group of a test that cannot reach other files' state except through its own.
        `with_details` adds what the tests of other files may see: see `STORED` and `SETTINGS`.
        """
        found, self._found = self._found, set()
        stored, self._changed_fixtures = self._changed_fixtures, set()
        nearby = self._common | {local_to} if local_to else set(self._snapshots)
        found |= self._changed(nearby)
        if found - {CACHES}:  # other files may hold the same objects
            found |= self._changed(self._snapshots.keys() - nearby)
        if with_details and GLOBAL in found:
            stored.update(self._changed_variables())
        imported = self._newly_imported()
        if not all(map(operator.is_, map(sys.modules.get, self._own), self._own.values())):
            self._own = self._own_modules()
            found.add(GLOBAL)
        self._own.update(imported)
        # Filling a cache does not change results, but modifying an object that is in one can.
        if self._cached.changed():
            stored.add(ANY_NAME)
            found.add(GLOBAL)
        if _fills(self._caches) != self._fills:
            found.add(CACHES)
        if imported and GLOBAL not in found:  # recording everything anew is slow in a large project
            self._snapshots[GLOBAL].add(imported.values())
            self._retake(found | {CACHES})
            found.add(GLOBAL)
        elif found:
            self._retake(found)
        if with_patches and self._patches.changed():
            found.add(GLOBAL)
        if self._files.take():
            stored.add(ANY_NAME)
            found.add(GLOBAL)
        before, self._process = self._process, process_state()
        details = {STORED + name for name in stored}
        if settings := changed_settings(before, self._process):
            found.add(GLOBAL)
            details.add(SETTINGS + self._digest(ascii(settings)))
        return found | details if with_details else found

    def _changed_variables(self) -> Iterator[str]:
        snapshot = self._snapshots[GLOBAL]
        names = VariableNames([snapshot])
        if snapshot.has_overflowed:
            yield ANY_NAME
        for change in changes_of_value(snapshot):
            text = describe_change(change)
            value = "" if UNKNOWN in text else f"={self._digest(text)}"
            yield from [name + value for name in names.of_change(change)] or [ANY_NAME]

    def _digest(self, text: str) -> str:
        return hashlib.sha256(text.replace(self._folder, "").encode(errors="replace")).hexdigest()[:16]

    def _changed(self, groups: set[str]) -> set[str]:
        return {group for group in groups if self._snapshots[group].changed()}

    def _watch_caches(self, caches: list[Any]) -> None:
        self._caches += caches
        self._fills += _fills(caches)

    def _own_modules(self) -> dict[str, ModuleType]:
        self._newest = next(reversed(sys.modules))
        return {name: module for name, module in list(sys.modules.items()) if name in self._watched}

    def _newly_imported(self) -> dict[str, ModuleType]:
        """The project's modules that were imported since the last call. Visiting all would be slow."""
        newer = list(itertools.takewhile(self._newest.__ne__, reversed(sys.modules)))
        self._newest = newer[0] if newer else self._newest
        return {name: sys.modules[name] for name in newer if name not in self._own and name in self._watched}

    def _retake(self, groups: set[str]) -> None:
        own = self._own.keys()
        if GLOBAL in groups:
            product = [module for module in self._own.values() if id(module) not in self._test_modules]
            self._snapshots[GLOBAL] = Snapshot(product, own, skip=set())
            groups = groups | self._roots.keys()
        shared = self._snapshots[GLOBAL].seen
        for group in groups & self._roots.keys():
            self._snapshots[group] = Snapshot(self._roots[group], own, shared)
        held = self._snapshots.values()
        if not groups.isdisjoint((GLOBAL, CACHES)):
            self._caches: list[Any] = [cache for snapshot in held for cache in snapshot.caches]
            self._fills: list[tuple[int, int]] = _fills(self._caches)
            self._cached = Snapshot(itertools.chain(*map(cpython.cached_values, self._caches)), own, shared)
            self._watch_caches(self._cached.caches)
        else:
            known = set(map(id, self._caches))
            retaken = (self._snapshots[group] for group in groups & self._roots.keys())
            self._watch_caches([cache for each in retaken for cache in each.caches if id(cache) not in known])


def _fills(caches: list[Any]) -> list[tuple[int, int]]:
    return [(info.misses, info.currsize) for info in (cache.cache_info() for cache in caches)]
