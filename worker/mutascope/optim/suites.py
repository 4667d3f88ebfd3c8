"""Reads the settings of optimizer suites: what to check, how to build it, and what to expect of it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Callable

from ..errors import BadInput
from ..golden.suites.settings import Checks, checked, read_each
from ..text import suggestion
from .catalogue import CHECKS, KINDS, NAMES, OPT_IN

DEFAULT_TIMEOUT, MAX_STEPS = 60.0, 100_000
FORMS = ("mean", "ema", "ema-warmup", "ema-debiased")
_OPT_IN = [check.name for checks in CHECKS.values() for check in checks if check.tier == OPT_IN]
_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


@dataclass(frozen=True)
class OptimSuite:
    name: str
    #: Each target is `module:name`, a package's name, or the object itself if it comes from `checks_for`.
    target: tuple[Any, ...]
    kind: str | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    wraps: Any = None
    reference: Any = None
    reference_arguments: Mapping[str, Any] = field(default_factory=dict)
    #: The folder that holds the recorded goldens.
    golden: str | None = None
    rtol: float | None = None
    expect: Mapping[str, Any] = field(default_factory=dict)
    devices: tuple[str, ...] = ("cpu",)
    checks: tuple[str, ...] = ()
    enable: tuple[str, ...] = ()
    strict: bool = False
    #: Maps `check` or `Class/check` to the reason why a failure is accepted.
    waive: Mapping[str, str] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT


def is_object_name(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(f"{_DOTTED}:{_DOTTED}", value))


def _is_object(value: Any) -> bool:
    return callable(value) or is_object_name(value)


def _is_target(value: Any) -> bool:
    return _is_object(value) or (isinstance(value, str) and bool(re.fullmatch(_DOTTED, value)))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _is_switch(value: Any) -> bool:
    return isinstance(value, bool)


def _between(low: float, high: float, *kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in (kinds or (int, float)) and low <= value <= high


def _table_of(is_valid: Callable[[Any], object]) -> Callable[[Any], bool]:
    return lambda table: (
        isinstance(table, Mapping) and all(_is_text(key) and is_valid(each) for key, each in table.items())
    )


#: These settings are lists, but also accept a single value.
_LISTS: Checks = {
    "target": (_is_target, "MODULE:CLASS, such as torch.optim:Adam, or a package's name"),
    "devices": (lambda each: each in ("cpu", "cuda"), "cpu or cuda"),
    "checks": (_is_text, "a check's name"),
    "enable": (_is_text, "a check's name"),
    "exclude": (_is_text, "a class's name"),
}
_SINGLES: Checks = {
    "kind": (lambda each: each in KINDS, f"one of {', '.join(KINDS)}"),
    "arguments": (_table_of(lambda _: True), "a table, such as {lr = 0.1}"),
    "wraps": (_is_object, "MODULE:CLASS"),
    "reference": (_is_object, "MODULE:CLASS"),
    "reference-arguments": (_table_of(lambda _: True), "a table, such as {lr = 0.1}"),
    "golden": (_is_text, "a folder's path"),
    "rtol": (_between(0, 1), "a number from 0 to 1"),
    "expect": (_table_of(lambda _: True), "a table"),
    "strict": (_is_switch, "true or false"),
    "waive": (_table_of(_is_text), 'a table from checks to reasons, such as {deepcopy = "never copied"}'),
    "timeout": (_between(0.01, 1e6), "seconds"),
}
_EXPECTED: Checks = {
    "shared": (_is_switch, "true or false"),
    "per-parameter": (_is_switch, "true or false"),
    "values": (_table_of(_between(-1e300, 1e300)), "a table of numbers, such as {step = 2000}"),
    "steps": (_between(1, MAX_STEPS, int), f"a whole number from 1 to {MAX_STEPS:,}"),
    "window": (_between(1, MAX_STEPS, int), f"a whole number from 1 to {MAX_STEPS:,}"),
    "floor": (_between(1e-30, 1e30), "a positive number"),
    "form": (lambda each: each in FORMS, f"one of {', '.join(FORMS)}"),
    "decay": (_between(0, 1), "a number from 0 to 1"),
}


def read_suites(table: Any) -> tuple[OptimSuite, ...]:
    """Read the `optim` setting. Raises BadInput."""
    return read_each(table, "optim", read_suite)


def read_suite(name: str, fields: Mapping[str, Any]) -> OptimSuite:
    values: dict[str, Any] = {}
    for key, value in fields.items():
        if key in _LISTS:
            items = value if isinstance(value, (list, tuple)) else [value]
            values[key] = tuple(dict.fromkeys(checked(key, each, _LISTS) for each in items))
        else:
            values[key.replace("-", "_")] = checked(key, value, {**_LISTS, **_SINGLES})
    if not values.get("target"):
        raise BadInput(f"target is missing: {_LISTS['target'][1]}.")
    suite = OptimSuite(name, **values)
    if not suite.devices:
        raise BadInput("devices is empty.")
    if suite.reference_arguments and not suite.reference:
        raise BadInput("reference-arguments needs a reference.")
    for key, value in suite.expect.items():
        checked(key, value, _EXPECTED, "expect.")
    waived = [key.rpartition("/")[2] for key in suite.waive]
    for check in (*suite.checks, *waived):
        if check not in NAMES:
            raise BadInput(f"there is no check {check!r:.80}. {suggestion(check, NAMES)}")
    for check in suite.enable:
        if check not in (*_OPT_IN, "all"):
            raise BadInput(f"{check!r:.80} is not an opt-in check. {suggestion(check, [*_OPT_IN, 'all'])}")
    return suite
