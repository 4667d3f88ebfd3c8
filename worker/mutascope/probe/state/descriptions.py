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
#: A value is described down to this depth, and by this many of its parts in all.
_DEPTH, _MOST_PARTS = 4, 2000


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
    return ",".join(sorted(describe((key, change.thing.get(key))) for key in change.keys))


def describe(value: Any) -> str:
    room = _MOST_PARTS

    def text_of(value: Any, depth: int) -> str:
        nonlocal room
        kind = type(value)
        if kind is int:
            return hex(value)  # Python refuses to write a huge number in decimal
        if kind in ATOMS or issubclass(kind, (enum.Enum, pathlib.PurePath)) or kind.__name__ in VALUES:
            return ascii(value)
        if issubclass(kind, (type, FunctionType, ModuleType)):
            return _describe_code(value)
        parts = _parts(value) if depth else None
        if parts is None or len(parts) > room:
            return f"{kind.__qualname__}({UNKNOWN})"
        room -= len(parts)
        texts = [text_of(part, depth - 1) for part in parts]
        return f"{kind.__qualname__}({','.join(sorted(texts) if kind in (set, frozenset) else texts)})"

    return text_of(value, _DEPTH)


def _parts(value: Any) -> list[Any] | None:
    """All that the value holds, or None if that is not known."""
    kind = type(value)
    if kind in (list, tuple, set, frozenset):
        return list(value)
    if issubclass(kind, dict):
        return [part for item in list(dict.items(value)) for part in item]
    return _parts(attributes_of(value)) if has_only_attributes(kind) else None


def _describe_code(value: Any) -> str:
    if issubclass(type(value), ModuleType):
        return str(module_attributes(value).get("__name__"))
    # What a function has made may differ from one call to the next.
    return f"{value.__module__}.{value.__qualname__}{UNKNOWN if '<' in value.__qualname__ else ''}"


def is_memo(change: Change) -> bool:
    """Whether it only remembers something: an imported module, or results under keys such as shapes."""
    return bool(change.keys) and not overwrites(change) and all(_is_memo(change, key) for key in change.keys)


def _is_memo(change: Change, key: Any) -> bool:
    value = change.thing.get(key)
    is_name = issubclass(type(key), (str, enum.Enum, type))
    return type(value) is ModuleType or not (is_name or callable(value))


def overwrites(change: Change) -> bool:
    return any(change.before.get(key) is not None for key in change.keys)
