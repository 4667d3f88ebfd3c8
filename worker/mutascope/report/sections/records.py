"""Typed access to the entries of a report that may hold any other keys: findings, cases and checks.

Such an entry may come from anyone's upload, and must be written back exactly as it came. So it stays the
JSON object that it was, and each known field is an attribute that is empty if the value has another type.
"""

import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, Self, dataclass_transform

from mutascope.json_input import INT_LIMIT, as_object

#: The difference of two numbers up to this size is still finite.
_LARGEST = 1e300


@dataclass_transform(kw_only_default=True, frozen_default=True)
class JsonRecord(dict[str, Any]):
    """A JSON object with typed attributes, declared by `field`. They are cached, so never mutate a record."""

    #: The record's index in the list that it was read from.
    number = 0

    def __init__(self, entry: Any = (), /, **fields: Any) -> None:
        super().__init__(entry)
        for name, value in fields.items():
            self[getattr(type(self), name).key] = value

    @classmethod
    def of(cls, entry: Mapping[str, Any], **changes: Any) -> Self:
        """A copy of a JSON object or of another record, with these fields changed."""
        return cls(entry, **changes)

    @classmethod
    def or_empty(cls, value: Any) -> Self:
        return cls.of(as_object(value))

    @classmethod
    def list_of(cls, entries: Any, most: int | None = None) -> list[Self]:
        records = list(map(cls.of, as_list(entries, dict, most)))
        for number, record in enumerate(records):
            record.__dict__["number"] = number
        return records


class _JsonField:
    def __init__(self, read: Callable[[Any], Any], key: str) -> None:
        self.read, self.key = read, key

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.key = self.key or re.sub("_(.)", lambda match: match[1].upper(), name)

    def __get__(self, record: JsonRecord | None, owner: type) -> Any:
        if record is None:
            return self
        value = record.__dict__[self.name] = self.read(record.get(self.key))
        return value


def field(read: Callable[..., Any], *, key: str = "", **options: Any) -> Any:
    """Declares an attribute that `read` converts from JSON. `key` defaults to its name in camel case."""
    return _JsonField(functools.partial(read, **options) if options else read, key)


def as_text(value: Any) -> str:
    return str(value) if isinstance(value, str | int | float) else ""


def as_flag(value: Any) -> bool:
    return value is True


def as_positive(value: Any) -> int | None:
    return value if type(value) is int and 0 < value < INT_LIMIT else None


def as_finite(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) <= _LARGEST else None


def as_share(value: Any) -> float | None:
    """Reads a non-negative number, or returns None. JSON has no infinity, so reports write "Infinity"."""
    if value == "Infinity":
        return math.inf
    return float(min(value, _LARGEST)) if type(value) in (int, float) and value >= 0 else None


def as_list(value: Any, kind: type, most: int | None = None) -> list[Any]:
    return [item for item in value[:most] if isinstance(item, kind)] if isinstance(value, list) else []
