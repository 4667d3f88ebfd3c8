"""Turns the variables of several runs of a script into checks, and compares a mutant's run with them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..fix_protocol import ValueCheck
from . import readings

#: The variables of a script that has run.
Space = dict[str, Any]
#: The most numbers in two values that are compared with each other, and so are not written out.
_COMPARED = 256


def checks(expressions: Iterable[tuple[str, int, int]], spaces: Sequence[Space]) -> Iterator[ValueCheck]:
    """Yield the values that a test could assert. `spaces` has two plain runs, and then perturbed ones."""
    for expression, root, depth in expressions:
        with contextlib.suppress(Exception):
            first, second, *moved = (readings.reading(eval(expression, each)) for each in spaces)
            assert first
            if root == 0 and not all(map(math.isfinite, first.get("values", ()))):
                first["has_nan"] = any(map(math.isnan, first["values"]))
            noise = noise_in(first, moved)
            if first.get("has_nan") or (first == second and noise is not None):
                yield {**first, "expression": expression, "root": root, "depth": depth, "noise": noise or []}
            else:
                yield {"kind": "unsteady", "root": root}


def noise_in(first: ValueCheck, others: Sequence[ValueCheck | None]) -> list[float] | None:
    """How far each number lies from those of other readings. None if they differ in more than rounding."""
    if "values" not in first or "float" not in first["dtype"]:
        return [] if all(each == first for each in others) else None
    if not all(each and each.get("shape") == first["shape"] for each in others):
        return None
    columns = zip(first["values"], *(each["values"] for each in others if each))
    return [max(0 if each == value else abs(each - value) for each in rest) for value, *rest in columns]


def agreement(pair: Sequence[str], spaces: Sequence[Space]) -> list[ValueCheck]:
    """Return the check that two expressions agree. Its noise is their largest difference in any run."""
    actual, reference = pair
    noises = []
    for space in spaces:
        found, expected = (readings.reading(eval(each, space), _COMPARED) for each in pair)
        is_alike = found and expected and found.get("dtype") == expected.get("dtype")
        noise = noise_in(found, [expected]) if found and is_alike else None
        if noise is None:
            return []
        noises.append(noise)
    found = readings.reading(eval(actual, spaces[0]), _COMPARED) or {}
    largest = [max(each) for each in zip(*noises)]
    return [{**found, "expression": actual, "reference": reference, "root": 0, "depth": 0, "noise": largest}]


def of_ranks(first: list[ValueCheck], second: list[ValueCheck]) -> list[ValueCheck]:
    """Join the checks of two ranks. One that they do not share names its rank."""

    def is_shared(check: ValueCheck, others: list[ValueCheck]) -> bool:
        return any({**check, "noise": []} == {**each, "noise": []} for each in others)

    own: list[ValueCheck] = [each if is_shared(each, second) else {**each, "rank": 0} for each in first]
    other: list[ValueCheck] = [{**each, "rank": 1} for each in second if not is_shared(each, first)]
    return [] if other and "raises" in (each["kind"] for each in (*first, *second)) else own + other


def is_unchanged(check: ValueCheck, space: Space) -> bool:
    with contextlib.suppress(Exception):
        now = readings.reading(eval(check["expression"], space), _COMPARED) or {}
        return (now.get("values"), now.get("text")) == (check.get("values"), check.get("text"))
    return False


def distance(check: ValueCheck, space: Space) -> int:
    try:
        if "reference" in check:
            check = {**check, **(readings.reading(eval(check["reference"], space), _COMPARED) or {})}
        return readings.distance(check, readings.reading(eval(check["expression"], space), _COMPARED))
    except Exception:
        return readings.FAR
