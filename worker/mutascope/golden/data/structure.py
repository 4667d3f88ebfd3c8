"""Recognises cases within nested data, so that the readers can refuse a file in which one would be lost."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .limits import DataError

WHOLE, PREFIX = "expected", "expected_"


def is_expected(key: object) -> bool:
    return isinstance(key, str) and (key == WHOLE or key.startswith(PREFIX))


def is_case(value: Any) -> bool:
    return isinstance(value, Mapping) and any(map(is_expected, value))


def parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, (list, tuple)) else ()


def containers(values: Iterable[Any], seen: set[int]) -> Iterator[Any]:
    """Yield the lists and mappings at any depth whose id is not in `seen`, and add their ids to it."""
    pending = [values]
    while pending:
        for value in pending.pop():
            if isinstance(value, (dict, list, tuple)) and id(value) not in seen:
                seen.add(id(value))
                pending.append(parts_of(value))
                yield value


def merge(found: dict[Any, Any], more: Mapping[Any, Any], line: int) -> None:
    """Merge as `**` and YAML's `<<` do. A later key may replace an argument, but not a case or a set."""
    for key, value in more.items():
        old = found.get(key)
        if old is not value and (is_case(old) or is_case(next(iter(parts_of(old)), None))):
            raise DataError(f"the key {key!r:.60} is there twice, so merging would drop a case", line)
        found[key] = value
