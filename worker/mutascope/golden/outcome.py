"""What a comparison found, in words and as a report holds it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..text import plural
from .distance import ElementPair, Measure, error_of
from .dtypes import FLOATS, PARTS, as_float32, ulps
from .tolerances import Tolerance

PASSED, WARNED, FAILED, SKIPPED = "passed", "warned", "failed", "skipped"
#: Of a case's paths, the report has the worst so many, and a message fewer.
KEPT, TOLD = 30, 10
_ORDER = (FAILED, WARNED, PASSED)


class OverallError(NamedTuple):
    """How far a tensor in half precision is off as a whole. All numbers are shares of the reference."""

    dtype: str
    #: 0.05 if it is 5% too large.
    scale: float
    #: The norm of the difference.
    error: float
    scale_limit: float
    error_limit: float

    @property
    def used(self) -> float:
        return max(abs(self.scale) / self.scale_limit, self.error / self.error_limit)

    @property
    def message(self) -> str:
        is_mostly_scale = self.error <= self.error_limit or abs(self.scale) > 0.7 * self.error
        if abs(self.scale) > self.scale_limit and is_mostly_scale:
            size = f"{_percent(abs(self.scale))} too {'large' if self.scale > 0 else 'small'}"
            size = size if -0.9 < self.scale < 1 else f"{1 + self.scale:.3g} times the reference"
            return (
                f"as a whole it is {size}, and {_percent(self.scale_limit)} is allowed for rounding in "
                f"{self.dtype}. Look for a wrong factor or a missing term."
            )
        return (
            f"as a whole it is off by {_percent(self.error)} of its norm, and {_percent(self.error_limit)} "
            f"is allowed for rounding in {self.dtype}. Look for a wrong term, or a step that needs float32."
        )

    def as_json(self) -> dict[str, Any]:
        found = {"scale": self.scale, "scaleLimit": self.scale_limit}
        found |= {"error": self.error, "errorLimit": self.error_limit}
        return {name: _brief(share) for name, share in found.items()}


@dataclass
class Difference:
    """Of one path. For a change of structure, shape or dtype it has only a message."""

    path: str
    status: str
    message: str = ""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    tolerance: Tolerance | None = None
    measure: Measure = field(default_factory=Measure)
    overall: OverallError | None = None

    @classmethod
    def measured(
        cls, path: str, dtype: str, shape: tuple[int, ...], allowed: Tolerance, found: Measure
    ) -> Difference:
        status = PASSED if not found.past else WARNED if found.past == found.rounded else FAILED
        difference = cls(path, status, "", dtype, shape, allowed, found)
        difference.message = "" if status == PASSED else difference._account(found.elements[0], allowed)
        return difference

    def add_overall(self, overall: OverallError) -> None:
        """Its failure is told first, since it says more than the worst element does."""
        if overall.used > 1:
            worst = f" At {self.place}, {self.message}" if self.status == FAILED else ""
            self.status, self.message = FAILED, overall.message + worst
        self.overall = overall

    @property
    def worst(self) -> ElementPair | None:
        return next(iter(self.measure.elements), None)

    @property
    def used(self) -> float | None:
        """The largest share of the tolerance."""
        shares = [each.used for each in self.measure.elements] + [self.overall.used if self.overall else 0.0]
        return max(shares) if self.tolerance else None

    @property
    def count(self) -> int:
        """Of the elements that make it fail, or else of those that it warns of."""
        return self.measure.past - self.measure.rounded or self.measure.past

    @property
    def place(self) -> str:
        """With the worst index, as in `state.exp_avg[3, 1]`."""
        is_overall = self.overall and self.overall.used > 1
        index = self.worst.at if self.worst and self.status != PASSED and not is_overall else ()
        return self.path + f"[{', '.join(map(str, index))}]" * bool(index) or "The value"

    def errors(self, element: ElementPair) -> dict[str, float | None]:
        """Absolute, relative, and in units in the last place."""
        error, size = (
            error_of(element.expected, element.actual) if element.used else 0.0,
            error_of(0, element.expected),
        )
        relative = error / size if 0 < size < math.inf else math.inf if error else 0.0
        return {"absolute": error, "relative": relative, "ulp": ulps(error, size, self.dtype)}

    def _account(self, worst: ElementPair, allowed: Tolerance) -> str:
        expected, actual = spell(worst.expected, self.dtype), spell(worst.actual, self.dtype)
        size, errors = math.prod(self.shape), self.errors(worst)
        if self.status == WARNED:
            others = f", like {plural(self.count - 1, 'other')} there" * (self.count > 1)
            return f"{expected} agrees with {actual} only to the digits written{others}. Write more digits."
        apart = f"{errors['absolute']:.3g} absolute, {errors['relative']:.3g} relative"
        apart += (
            "" if (ulp := errors["ulp"]) is None else f", {ulp:{',.0f' if 100 <= ulp < 1e9 else '.3g'}} ULP"
        )
        limit = f"rtol {allowed.rtol:g}, atol {allowed.atol:g}" if any(allowed) else "exact"
        share = f" {self.count:,} of {size:,} elements differ{'s' * (self.count == 1)}." * (size > 1)
        return f"expected {expected}, got {actual}: off by {apart} ({self.dtype}, {limit}).{share}"

    def as_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"path": self.path, "status": self.status, "message": self.message}
        if self.tolerance:
            found |= {"dtype": self.dtype, "shape": list(self.shape), **self.tolerance._asdict()}
            found |= {"used": _brief(self.used), "count": self.count}
            found["elements"] = [
                {"index": list(each.at), "used": _brief(each.used)}
                | {"expected": spell(each.expected, self.dtype), "actual": spell(each.actual, self.dtype)}
                for each in self.measure.elements
            ]
            found["heat"] = [list(map(_brief, row)) for row in self.measure.heat()]
        if self.overall:
            found["overall"] = self.overall.as_json()
        if self.worst:
            found["index"] = list(self.worst.at)
            found |= {name: _brief(error) for name, error in self.errors(self.worst).items()}
        return {name: value for name, value in found.items() if value not in (None, "", []) or name == "path"}


@dataclass
class Outcome:
    #: One for each path, also for those that passed.
    differences: list[Difference] = field(default_factory=list)

    @property
    def status(self) -> str:
        return min((each.status for each in self.differences), key=_ORDER.index, default=PASSED)

    @property
    def used(self) -> float | None:
        return max((each.used for each in self.differences if each.used is not None), default=None)

    def __bool__(self) -> bool:
        return self.status != FAILED

    def _worst_first(self) -> list[Difference]:
        return sorted(self.differences, key=lambda each: (_ORDER.index(each.status), -_rank(each.used)))

    @property
    def message(self) -> str:
        lines = [f"{each.place}: {each.message}" for each in self._worst_first() if each.message]
        return "\n".join(
            lines[:TOLD] + [f"And {plural(len(lines) - TOLD, 'more path')}."] * (len(lines) > TOLD)
        )

    def as_json(self) -> dict[str, Any]:
        kept = set(map(id, self._worst_first()[:KEPT]))
        found: dict[str, Any] = {"status": self.status, "message": self.message, "used": _brief(self.used)}
        found |= {
            "paths": len(self.differences),
            "values": [each.as_json() for each in self.differences if id(each) in kept],
        }
        return {name: value for name, value in found.items() if value not in (None, "")}


def _rank(used: float | None) -> float:
    return math.inf if used is None else used


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 1 else f"{share:,.0%}"


def _brief(number: float | None) -> float | str | None:
    if number is None or math.isfinite(number):
        return number and float(f"{number:.4g}")
    return "Infinity"


def spell(number: Any, dtype: str) -> str:
    """As it was written, or with the digits that its type has."""
    if isinstance(number, complex):
        real, imaginary = (spell(part, PARTS.get(dtype, dtype)) for part in (number.real, number.imag))
        return f"{real}{'' if imaginary.startswith('-') else '+'}{imaginary}j"
    if type(number) is float and dtype in FLOATS and dtype != "float64" and as_float32(number) == number:
        return repr(shortest_float32(number))
    return str(getattr(number, "text", number))[:60]


def shortest_float32(number: float) -> float:
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return next((each for each in candidates if as_float32(each) == number), number)
