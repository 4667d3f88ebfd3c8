"""Receives the comparisons of instrumented test code. It measures those that pass, and never raises."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import operator
import pickle
import zlib
from typing import Any

from ..compat import torch_internals
from ..protocol import Payload, TestDetails, WatchPurpose
from ..system import open, os
from . import comparers
from .comparers import UNKNOWN, CallTolerance, CompareFunction
from .comparison_log import ComparisonLog
from .distances import Distance
from .numbers import ROUNDING, Gap, NumericValues, coarsest, gap, holds_approx, numbers, pairs

#: `abs(x) < t` counts as "x is close to zero" if `t` is at most this, and otherwise as a plain bound.
_SMALL = 0.1
_ZERO = NumericValues([0.0], (), "exact")

#: The constant that `instrument` passes with a comparison: its site, then what it knows of the comparison.
Mark = tuple[Any, ...]


class Watcher:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._log: ComparisonLog | None = None
        self._operands: dict[int, tuple[Any, Any]] = {}
        self._seen = 0

    def begin(self, test: str, purpose: WatchPurpose | None) -> None:
        self._log = ComparisonLog(None) if purpose in ("record", "measure") else None
        if purpose == "compare":
            with contextlib.suppress(Exception), open(self._file(test), "rb") as file:
                self._log = ComparisonLog(pickle.load(file))

    def end(self, test: str, purpose: WatchPurpose | None) -> TestDetails:
        log, self._log, self._operands = self._log, None, {}
        if log and log.record and purpose == "record":
            with contextlib.suppress(Exception), open(self._file(test), "wb") as file:
                pickle.dump(log.record, file)
        return log.summary() if log else {}

    def golden(self, place: str, entries: list[Payload]) -> None:
        """Record the errors that golden cases have measured. `place` is the test's file and line."""
        for case, value in ((each["case"], value) for each in entries for value in each.get("values", ())):
            if self._log and value.get("rtol", 0) + value.get("atol", 0) and value["status"] == "passed":
                error, share = value.get("absolute", 0.0), ROUNDING.get(value["dtype"], 0.0)
                is_relative = isinstance(value.get("relative"), float) and error
                size = error / value["relative"] if is_relative else 1.0
                floor = share * size / (value["atol"] + value["rtol"] * size)
                site = f"{place}:{zlib.crc32(ascii((case, value['path'])).encode())}"
                sides = NumericValues([error], (), value["dtype"]), _ZERO
                terms = ("rtol", value["rtol"]), ("atol", value["atol"])
                found = Gap(error, value["used"], floor, share * size)
                self._log.add(site, "golden", sides, terms, functools.partial(Gap, *found))

    def _file(self, test: str) -> str:
        return os.path.join(self._folder, hashlib.sha256(ascii(test).encode()).hexdigest()[:24])

    def function(self, mark: Mark, function: Any) -> Any:
        """Return `function`, wrapped so that its arguments are recorded if it compares values."""
        comparer = None
        if self._log and self._log.wants(mark[0]):
            with contextlib.suppress(Exception):
                comparer = comparers.identify(function)
        if comparer is None or (comparer.answers and mark[1]):
            return function

        def record(called: Any, given: tuple[Any, ...], named: dict[str, Any], answer: Any) -> None:
            with contextlib.suppress(Exception):
                self._called(mark, comparer, comparers.bind(comparer, called, given, named), answer)

        def watched(*given: Any, **named: Any) -> Any:
            seen = self._seen
            is_dropped = mark[1] and named.get("raise_exception") is False
            if comparer.name.endswith("gradcheck") and not is_dropped:
                with torch_internals.watching_gradcheck(record):
                    return function(*given, **named)
            answer = function(*given, **named)
            # If the count grew, `function` is a helper whose inner comparisons are already recorded.
            if self._seen == seen and not is_dropped:
                record(function, given, named, answer)
            return answer

        return watched

    def compare(self, mark: Mark, left: Any, right: Any) -> Any:
        site, name, *measured = mark
        answer = getattr(operator, name)(left, right)
        if self._log and self._log.wants(site):
            with contextlib.suppress(Exception):
                if name != "eq":
                    self._ordered(site, "", left, right, measured)
                elif (holds_approx(right) or holds_approx(left)) and _is_true(answer):
                    for actual, expected, own in pairs(left, right):
                        self._add(site, "pytest.approx", actual, expected, own)
        return answer

    def between(self, marks: Mark, low: Any, value: Any, high: Any) -> Any:
        return getattr(operator, marks[0])(low, value) and self.compare(marks[1], value, high)

    def subtract(self, number: int, left: Any, right: Any) -> Any:
        answer = left - right
        if self._log:
            self._operands[number] = left, right
        return answer

    def _called(self, mark: Mark, comparer: CompareFunction, arguments: dict[str, Any], answer: Any) -> None:
        one, other = (arguments[name] for name in comparer.parameters[:2])
        if comparer.name == "builtins.round":  # as in `round(x, 2) == 1.01`
            other, answer = answer, None
        if comparer.rule is comparers.ORDERING.rule:
            self._ordered(mark[0], comparer.name, one, other, list(mark[2:]))
        elif answer is None or _is_true(answer):
            for actual, expected, own in pairs(one, other):
                # Treat Python floats as float64, as the comparison does, even if they came from `.item()`.
                dtype = coarsest(actual, expected) if type(one) not in (float, list, tuple) else "float64"
                tolerance = own or comparer.rule(arguments, dtype)
                # Finite differences lose half of float64's digits, so assume float32's rounding.
                is_numerical = comparer.name.endswith("gradcheck")
                value = actual._replace(dtype="float32") if is_numerical else actual
                self._add(mark[0], "pytest.approx" if own else comparer.name, value, expected, tolerance)

    def _add(
        self,
        site: str,
        api: str,
        actual: NumericValues,
        expected: NumericValues,
        tolerance: CallTolerance | None,
    ) -> None:
        # A helper that compares integers uses no tolerance.
        is_exact = tolerance == UNKNOWN and actual.dtype == expected.dtype == "exact"
        if self._log and tolerance and not is_exact:
            self._seen += 1
            self._log.add(
                site, api, (actual, expected), tolerance.terms, lambda: gap(actual, expected, tolerance)
            )

    def _ordered(self, site: str, api: str, left: Any, right: Any, measured: list[Any]) -> None:
        """Record an ordering comparison, either as a hand-written tolerance or as a plain bound."""
        one, other = numbers(left), numbers(right)
        if not (self._log and one and other) or one.dtype == other.dtype == "exact":
            return
        self._seen += 1
        kind = Distance(*measured) if measured else None
        distance, limit = (other, one) if kind and kind.side else (one, other)
        allowed = _largest(limit)
        if not kind or not _largest(distance) <= allowed or (not kind.is_difference and allowed > _SMALL):
            self._log.add(site, api, (one, other), None, lambda: Gap(0.0, 0.0, 0.0, 0.0))
            return
        operands = list(map(numbers, self._operands.pop(kind.minus, ())))
        first, second = operands if operands and all(operands) else (distance, _ZERO)
        assert first and second

        def measure() -> Gap:
            rounding = gap(first, second, UNKNOWN).rounding
            floor = rounding ** (1 + kind.is_squared) * (first.size if kind.is_summed else 1)
            found = gap(distance, _ZERO, CallTolerance((), allowed))
            return found._replace(floor=floor / (allowed or 1e-300), rounding=rounding)

        name = "squared error" if kind.is_squared else api or "<"
        self._log.add(site, name, (first, second), (("tolerance", allowed),), measure)


def _largest(values: NumericValues) -> float:
    return gap(values, _ZERO, UNKNOWN).error


def _is_true(answer: Any) -> bool:
    found = numbers(answer)
    return bool(found and (all(found.data) if type(found.data) is list else found.data.all()))
