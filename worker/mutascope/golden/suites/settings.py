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
DEVICES = ("cpu", "cuda")
_KEYS = ("data", "target", "set", "devices", "ranks", "per-rank", "timeout", "rtol", "atol", "tolerances")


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


def read_suite(name: str, fields: Mapping[str, Any]) -> GoldenSuite:
    if unknown := next((key for key in fields if key not in _KEYS), None):
        raise BadInput(f"there is no setting {unknown!r}. {suggestion(unknown, _KEYS)}")

    def checked(key: str, default: Any, is_valid: Any, wanted: str) -> Any:
        if key not in fields and default is ...:
            raise BadInput(f"{key} is missing: {wanted}.")
        value = fields.get(key, default)
        if key in fields and (isinstance(value, bool) or not is_valid(value)):
            raise BadInput(f"{key} should be {wanted}, not {value!r:.80}.")
        return value

    ranks = checked("ranks", None, lambda n: type(n) is int and 1 <= n <= MAX_RANKS, f"from 1 to {MAX_RANKS}")
    per_rank = checked("per-rank", (), _is_per_rank, "a list of keys, or a table from keys to axes")
    if per_rank and not ranks:
        raise BadInput("per-rank needs ranks.")
    return GoldenSuite(
        name,
        checked("data", ..., _is_text, "a file's path"),
        checked("target", ..., _is_target, "MODULE:FUNCTION"),
        checked("set", None, _is_text, "a name"),
        tuple(dict.fromkeys(checked("devices", ("cpu",), _is_devices, "a list of cpu and cuda"))),
        ranks,
        tuple((per_rank if isinstance(per_rank, Mapping) else dict.fromkeys(per_rank, 0)).items()),
        checked("timeout", DEFAULT_TIMEOUT, lambda n: isinstance(n, (int, float)) and 0 < n < 1e6, "seconds"),
        read_rules(fields.get("rtol"), fields.get("atol"), fields.get("tolerances", ())),
    )


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value


def _is_target(value: Any) -> bool:
    return _is_text(value) and bool(re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", value))


def _is_devices(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(each in DEVICES for each in value)


def _is_per_rank(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(type(axis) is int and 0 <= axis < 8 for axis in value.values())
    return isinstance(value, list) and all(map(_is_text, value))
