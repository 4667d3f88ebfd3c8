"""Reads the settings of golden suites. A suite is a set of cases and the function that computes them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Callable, TypeVar

from ...errors import BadInput
from ...text import suggestion
from ..tolerances import ToleranceRule, read_rules

T = TypeVar("T")
DEFAULT_TIMEOUT, MAX_RANKS = 300.0, 64
#: Maps each setting to a validator, and to a description of valid values for the error message.
Checks = Mapping[str, tuple[Callable[[Any], object], str]]


@dataclass(frozen=True)
class GoldenSuite:
    name: str
    #: The data file, relative to the project.
    data: str
    #: The function, as `module:function`.
    target: str
    set: str | None = None
    devices: tuple[str, ...] = ("cpu",)
    ranks: int | None = None
    #: Each key that holds one value per rank, with the axis along which it is split.
    per_rank: tuple[tuple[str, int], ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    rules: tuple[ToleranceRule, ...] = ()


def read_suites(table: Any) -> tuple[GoldenSuite, ...]:
    """Read the `golden` setting. Raises BadInput."""
    return read_each(table, "golden", read_suite)


def read_each(table: Any, setting: str, read: Callable[[str, Mapping[str, Any]], T]) -> tuple[T, ...]:
    """Read each suite of the `golden` or the `optim` setting, and name the suite in any error."""
    if not isinstance(table, Mapping) or not all(isinstance(each, Mapping) for each in table.values()):
        raise BadInput(
            f"each suite is a table with a name of its own, such as [tool.mutascope.{setting}.adam]."
        )
    suites = []
    for name, fields in table.items():
        try:
            suites.append(read(name, fields))
        except BadInput as error:
            raise BadInput(f"in the suite {name!r}, {error}") from None
    return tuple(suites)


def checked(key: str, value: Any, checks: Checks, prefix: str = "") -> Any:
    """Return the value of a setting. Raises BadInput if the key is unknown or the value is not valid."""
    if key not in checks:
        raise BadInput(f"there is no setting {prefix + key!r:.80}. {suggestion(key, checks)}")
    is_valid, wanted = checks[key]
    if not is_valid(value):
        raise BadInput(f"{prefix}{key} should be {wanted}, not {value!r:.80}.")
    return value


def read_suite(name: str, fields: Mapping[str, Any]) -> GoldenSuite:
    values = {key: checked(key, value, _SETTINGS) for key, value in fields.items()}
    per_rank = values.pop("per-rank", ())
    if per_rank and "ranks" not in values:
        raise BadInput("per-rank needs ranks.")
    for key in ("data", "target"):
        if key not in values:
            raise BadInput(f"{key} is missing: {_SETTINGS[key][1]}.")
    axes = per_rank if isinstance(per_rank, Mapping) else dict.fromkeys(per_rank, 0)
    devices = tuple(dict.fromkeys(values.pop("devices", ["cpu"])))
    rules = read_rules(values.pop("rtol", None), values.pop("atol", None), values.pop("tolerances", ()))
    return GoldenSuite(name, devices=devices, per_rank=tuple(axes.items()), rules=rules, **values)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value


def _is_target(value: Any) -> bool:
    return _is_text(value) and bool(re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", value))


def _is_devices(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(each in ("cpu", "cuda") for each in value)


def _is_per_rank(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(type(axis) is int and 0 <= axis < 8 for axis in value.values())
    return isinstance(value, list) and all(map(_is_text, value))


_SETTINGS: Checks = {
    "data": (_is_text, "a file's path"),
    "target": (_is_target, "MODULE:FUNCTION"),
    "set": (_is_text, "a name"),
    "devices": (_is_devices, "a list of cpu and cuda"),
    "ranks": (lambda count: type(count) is int and 1 <= count <= MAX_RANKS, f"from 1 to {MAX_RANKS}"),
    "per-rank": (_is_per_rank, "a list of keys, or a table from keys to axes"),
    "timeout": (lambda seconds: type(seconds) in (int, float) and 0 < seconds < 1e6, "seconds"),
    **dict.fromkeys(("rtol", "atol", "tolerances"), (lambda _: True, "checked by `read_rules`")),
}
