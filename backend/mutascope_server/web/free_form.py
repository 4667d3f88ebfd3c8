"""Lists and numbers out of a check's free-form fields, which may hold any JSON."""

from typing import Any

_LARGEST = 1e300


def listed(value: Any, kind: type, most: int = 64) -> list[Any]:
    return [item for item in value[:most] if isinstance(item, kind)] if isinstance(value, list) else []


def finite(value: Any) -> float | None:
    """Small enough that the difference of two is finite too."""
    return float(value) if type(value) in (int, float) and abs(value) <= _LARGEST else None
