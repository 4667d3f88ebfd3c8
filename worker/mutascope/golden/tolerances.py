"""Works out the tolerance for a number: the default of its dtype, overridden by the user's rules."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from ..errors import BadInput
from ..text import suggestion
from .dtypes import format_of, is_whole


class Tolerance(NamedTuple):
    """A number passes if `abs(actual - expected) <= atol + rtol * abs(expected)`."""

    rtol: float
    atol: float


@dataclass(frozen=True)
class ToleranceRule:
    """A tolerance that applies where all of its other fields match. `*` stands for any text."""

    rtol: float | None = None
    atol: float | None = None
    #: Matches this path and everything below it.
    key: str | None = None
    case: str | None = None
    device: str | None = None
    dtype: str | None = None


def read_rules(
    rtol: Any = None, atol: Any = None, tolerances: Iterable[Any] = ()
) -> tuple[ToleranceRule, ...]:
    """Return the rules that the user has given, the general one first. Raises BadInput."""
    if isinstance(tolerances, (str, Mapping)) or not isinstance(tolerances, Iterable):
        raise BadInput('tolerances is a list of tables, such as [{key = "grad", atol = 1e-4}].')
    general = {name: value for name, value in (("rtol", rtol), ("atol", atol)) if value is not None}
    tables = [general, *tolerances] if general else tolerances
    return tuple(each if isinstance(each, ToleranceRule) else _rule(each) for each in tables)


def _rule(table: Any) -> ToleranceRule:
    known = [field.name for field in fields(ToleranceRule)]
    if not isinstance(table, Mapping) or not table.keys() & {"rtol", "atol"}:
        raise BadInput(f"A tolerance is a table with rtol or atol, not {table!r:.80}.")
    for name, value in table.items():
        if name not in known:
            raise BadInput(f"A tolerance has no {name!r}. {suggestion(str(name), known)}")
        is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
        if name.endswith("tol") and not (is_number and 0 <= value < 1e300):
            raise BadInput(f"{name} is a number from 0 up, not {value!r:.80}.")
    values: dict[str, Any] = {
        name: float(value) if name.endswith("tol") else str(value) for name, value in table.items()
    }
    return ToleranceRule(**values)


def for_case(rules: Sequence[ToleranceRule], case: str, device: str) -> tuple[ToleranceRule, ...]:
    """Return the rules for this case and device. A case such as `data[2]` also matches `2`."""
    names = case, case.partition("[")[2][:-1]
    return tuple(
        rule
        for rule in rules
        if (rule.case is None or any(_matches(rule.case, name) for name in names))
        and (rule.device is None or _matches(rule.device, device))
    )


def tolerance(rules: Sequence[ToleranceRule], path: str, dtype: str) -> Tolerance:
    """Apply the rules in order. Integers stay exact unless a rule names their key or dtype."""
    form = format_of(dtype)
    rtol, atol = (form.rtol, form.atol) if form else (0.0, 0.0)
    for rule in rules:
        is_meant = not is_whole(dtype) or rule.key is not None or rule.dtype is not None
        is_here = rule.key is None or covers(rule.key, path)
        has_dtype = rule.dtype is None or _matches(rule.dtype.removeprefix("torch."), dtype)
        if is_meant and is_here and has_dtype:
            rtol, atol = rtol if rule.rtol is None else rule.rtol, atol if rule.atol is None else rule.atol
    return Tolerance(rtol, atol)


def covers(key: str, path: str) -> bool:
    """Return whether the key matches the path or a parent of it. An `expected_` prefix is optional."""
    bare = re.sub(r"^expected(_|\.|$)", "", key) or "*"
    return any(_matches(each, path, r"(?:[.\[].*)?") for each in (key, bare))


def _matches(pattern: str, text: str, tail: str = "") -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))) + tail, text, re.DOTALL))


def share_used(expected: Any, actual: Any, allowed: Tolerance) -> float:
    """Return the share of the tolerance that is used. NaN matches only NaN, and an infinity only itself."""
    if actual == expected or (actual != actual and expected != expected):
        return 0.0
    try:
        share = abs(actual - expected) / (allowed.atol + allowed.rtol * abs(expected))
    except (ZeroDivisionError, OverflowError):
        return math.inf
    return math.inf if math.isnan(share) else float(share)
