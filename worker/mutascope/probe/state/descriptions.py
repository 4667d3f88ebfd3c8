"""Describes changed values as text, so that those of different processes can be compared."""

from __future__ import annotations

import enum
import pathlib
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from ..system import module_attributes
from .snapshot import ATOMS, VALUES, Change, Snapshot, attributes_of, has_only_attributes
from .variable_names import is_namespace

#: Stands for a part of a value that cannot be described, so that equal texts may be of different values.
UNKNOWN = "\0"
#: A value is described down to this depth, and by this many of its items at each level.
_DEPTH, _ITEMS = 4, 500


def changes_of_value(snapshot: Snapshot) -> Iterator[Change]:
    """Yields each variable's change apart. A value that a fixture has replaced by its equal is no change."""
    for change in snapshot.changes():
        keys = [key for key in change.keys if not _is_reset(change, key)]
        if is_namespace(change.thing):
            yield from (change._replace(keys=[key]) for key in keys)
        elif keys or not change.keys:
            yield change._replace(keys=keys)


def _is_reset(change: Change, key: Any) -> bool:
    if key not in change.before or key not in change.thing:
        return False
    now = describe(change.thing[key])
    return UNKNOWN not in now and now == describe(change.before[key])


def describe_change(change: Change) -> str:
    if type(change.thing) is not dict:
        return describe(change.thing)
    return describe({key: change.thing.get(key) for key in change.keys})


def describe(value: Any, depth: int = _DEPTH) -> str:
    kind = type(value)
    if kind is int:
        return hex(value)  # Python refuses to write a huge number in decimal
    if kind in ATOMS or issubclass(kind, (enum.Enum, pathlib.PurePath)) or kind.__name__ in VALUES:
        return ascii(value)
    if issubclass(kind, (type, FunctionType, ModuleType)):
        return _describe_code(value)
    parts = [UNKNOWN]
    if depth and issubclass(kind, dict) and dict.__len__(value) <= _ITEMS:
        items = list(dict.items(value))
        parts = sorted(f"{describe(key, depth - 1)}:{describe(item, depth - 1)}" for key, item in items)
    elif depth and kind in (list, tuple, set, frozenset) and len(value) <= _ITEMS:
        parts = [describe(item, depth - 1) for item in list(value)]
        parts = parts if kind in (list, tuple) else sorted(parts)
    elif depth and has_only_attributes(kind):
        parts = [describe(attributes_of(value), depth)]
    return f"{kind.__qualname__}({','.join(parts)})"


def _describe_code(value: Any) -> str:
    if issubclass(type(value), ModuleType):
        return str(module_attributes(value).get("__name__"))
    # What a function has made may differ from one call to the next.
    return f"{value.__module__}.{value.__qualname__}{UNKNOWN if '<' in value.__qualname__ else ''}"


def is_memo(change: Change) -> bool:
    """Whether it only remembers something: an imported module, or results under keys that are not names."""
    return bool(change.keys) and all(
        change.before.get(key) is None and (type(key) is not str or type(change.thing.get(key)) is ModuleType)
        for key in change.keys
    )


def overwrites(change: Change) -> bool:
    return any(change.before.get(key) is not None for key in change.keys)
