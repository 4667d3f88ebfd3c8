"""What all readers of data files share: the error type, the size limits, and how to recognise a case."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...errors import BadInput
from ..values import MAX_DEPTH

MAX_TEXT_BYTES, MAX_BINARY_BYTES = 2**25, 2**33
#: The most values in a data file. A list that is used several times, as by a YAML alias, counts each time.
MAX_VALUES = 10_000_000
#: The deepest nesting in a data file. It stays below the depth that `freeze` accepts.
MAX_NESTING = MAX_DEPTH - 8


class DataError(Exception):
    """A problem in a data file. The caller adds the file's name with `within`."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def within(self, name: object) -> BadInput:
        return BadInput(f"{name}{f', line {self.line}' if self.line else ''}: {str(self).rstrip('.')}.")


class Located(dict):  # type: ignore[type-arg]
    """A mapping that remembers the line on which it starts."""

    line: int | None = None


def located(pairs: list[tuple[Any, Any]], line: int | None = None) -> Located:
    found = Located()
    for key, value in pairs:
        is_nested_tuple = isinstance(key, tuple) and not all(isinstance(each, (str, int)) for each in key)
        if isinstance(key, (dict, list)) or is_nested_tuple:
            raise DataError("a key is a list or a mapping", line)
        if key in found:
            raise DataError(f"the key {key!r:.60} is there twice", line)
        found[key] = value
    found.line = line
    return found


def check_size(value: Any, line: int | None = None, known: dict[int, tuple[int, int]] | None = None) -> None:
    """Enforce the limits on nesting and size. A shared value counts for each use, but is visited once."""
    sizes = {} if known is None else known

    def measure(item: Any, depth: int, line: int | None) -> tuple[int, int]:
        line = getattr(item, "line", None) or line
        if id(item) not in sizes and depth <= MAX_NESTING:
            parts = list(item.values()) if isinstance(item, dict) else item
            nested = [part for part in parts if isinstance(part, (dict, list, tuple))]
            inner = [measure(part, depth + 1, line) for part in nested]
            height = 1 + max((height for _, height in inner), default=0)
            sizes[id(item)] = (len(parts) + sum(size for size, _ in inner), height)
        size, height = sizes.get(id(item), (0, 1))
        if depth + height > MAX_NESTING:
            raise DataError(f"it is nested more than {MAX_NESTING} deep", line)
        if size > MAX_VALUES:
            raise DataError(f"it holds more than {MAX_VALUES:,} values", line)
        return size, height

    if isinstance(value, (dict, list, tuple)):
        measure(value, 0, line)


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
    """Merge as `**` and YAML's `<<` do, but raise DataError if that would overwrite a case or a set."""
    for key, value in more.items():
        old = found.get(key)
        if old is not value and (is_case(old) or is_case(next(iter(parts_of(old)), None))):
            raise DataError(f"the key {key!r:.60} is there twice, so merging would drop a case", line)
        found[key] = value
