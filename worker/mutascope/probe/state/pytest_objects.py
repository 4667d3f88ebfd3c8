"""Notices tests that leave something on pytest's own objects, as with `request.config.model = ...`."""

from __future__ import annotations

from typing import Any

from ..compat import pytest_internals
from .snapshot import Snapshot

_MAX_OBJECTS = 20_000


class PytestObjects:
    """Plugins change these objects too, so a change is only a doubt, and not a write to shared state."""

    def __init__(self) -> None:
        self._parent: Any = None
        self._snapshot: Snapshot | None = None

    def watch(self, item: Any) -> None:
        if self._snapshot is None or item.parent is not self._parent:
            roots, skip = pytest_internals.shared_namespaces(item)
            self._parent, self._snapshot = item.parent, Snapshot(roots, (), skip, _MAX_OBJECTS)

    def changed(self) -> bool:
        if self._snapshot and self._snapshot.changed():
            self._snapshot = None
        return self._snapshot is None
