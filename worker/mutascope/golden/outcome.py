"""The result of a comparison, as a message and as an entry in the report's `golden` list."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict, TypeVar, Union, cast

from ..float_types import FLOATS, PARTS
from ..text import plural
from .distance import ElementPair, Measure, error_of
from .dtypes import as_float32, ulps
from .tolerances import Tolerance

PASSED, WARNED, FAILED, SKIPPED = "passed", "warned", "failed", "skipped"
#: How many of a case's worst paths, such as `state.exp_avg`, go into the report and into a message.
_REPORT_PATHS, _MESSAGE_PATHS = 30, 10
#: An error of fewer units in the last place may be rounding. A larger count tells a reader nothing.
_FEW_ULPS = 1000
_ORDER = (FAILED, WARNED, PASSED)


#: A number in the report. Infinity is the string "Infinity", since JSON has none, and None is left out.
Figure = Union[float, str, None]


class ElementEntry(TypedDict):
    index: list[int]
    used: Figure
    expected: str
    actual: str


class PathEntry(TypedDict, total=False):
    path: str
    status: str
    message: str
    dtype: str
    shape: list[int]
    rtol: float
    atol: float
    used: Figure
    count: int
    elements: list[ElementEntry]
    heat: list[list[Figure]]
    overall: dict[str, Figure]
    #: The last four describe the worst element.
    index: list[int]
    absolute: Figure
    relative: Figure
    ulp: Figure


class OutcomeEntry(TypedDict, total=False):
    status: str
    message: str
    used: Figure
    paths: int
    values: list[PathEntry]


E = TypeVar("E", PathEntry, OutcomeEntry)


class OverallError(NamedTuple):
    """The error of a half-precision tensor as a whole. All numbers are shares of the reference."""

    dtype: str
    #: The error of the overall scale: 0.05 if the tensor is 5% too large.
    scale: float
    #: The Euclidean norm of the difference, divided by the reference's.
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
        return {name: _figure(share) for name, share in found.items()}


@dataclass
class Difference:
    """The result for one path. If the structure, shape or dtype differs, it has only a message."""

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
        difference.message = "" if status == PASSED else difference._describe(found.elements[0], allowed)
        return difference

    def add_overall(self, overall: OverallError) -> None:
        """If the tensor fails as a whole, say that first, because it tells more than the worst element."""
        if overall.used > 1:
            worst = f" At {self.place}, {self.message}" if self.status == FAILED else ""
            self.status, self.message = FAILED, overall.message + worst
        self.overall = overall

    @property
    def worst(self) -> ElementPair | None:
        return next(iter(self.measure.elements), None)

    @property
    def used(self) -> float | None:
        """The largest share of the tolerance that any element uses."""
        shares = [each.used for each in self.measure.elements] + [self.overall.used if self.overall else 0.0]
        return max(shares) if self.tolerance else None

    @property
    def count(self) -> int:
        """The number of elements that fail or, if none does, of those that cause a warning."""
        return self.measure.past - self.measure.rounded or self.measure.past

    @property
    def place(self) -> str:
        """The path with the worst element's index, such as `state.exp_avg[3, 1]`."""
        is_overall = self.overall and self.overall.used > 1
        index = self.worst.at if self.worst and self.status != PASSED and not is_overall else ()
        return f"{self.path}[{', '.join(map(str, index))}]" if index else self.path or "The value"

    def errors(self, element: ElementPair) -> tuple[float, float, float | None]:
        """Return the element's error as an absolute value, a relative one, and units in the last place."""
        error = error_of(element.expected, element.actual) if element.used else 0.0
        size = error_of(0, element.expected)
        relative = error / size if 0 < size < math.inf else math.inf if error else 0.0
        return error, relative, ulps(error, size, self.dtype)

    def _describe(self, worst: ElementPair, allowed: Tolerance) -> str:
        expected, actual = format_number(worst.expected, self.dtype), format_number(worst.actual, self.dtype)
        if self.status == WARNED:
            others = f", like {plural(self.count - 1, 'other')} there" if self.count > 1 else ""
            return f"{expected} agrees with {actual} only to the digits written{others}. Store more digits."
        absolute, relative, ulp = self.errors(worst)
        apart = f"{absolute:.3g} absolute, {relative:.3g} relative"
        if ulp is not None and ulp < _FEW_ULPS:
            apart += f", {ulp:.3g} {'rounding step' if ulp == 1 else 'rounding steps'} (ULP)"
        elif any(allowed) and 2 <= worst.used < math.inf:
            times = f"{worst.used:,.0f}" if worst.used < 1e6 else "over a million"
            apart += f", {times} times the tolerance"
        limit = f"rtol {allowed.rtol:g}, atol {allowed.atol:g}" if any(allowed) else "exact"
        size, verb = math.prod(self.shape), "differs" if self.count == 1 else "differ"
        share = f" {self.count:,} of {size:,} elements {verb}." if size > 1 else ""
        return f"expected {expected}, got {actual}: off by {apart} ({self.dtype}, {limit}).{share}"

    def _element_entry(self, element: ElementPair) -> ElementEntry:
        expected = format_number(element.expected, self.dtype)
        actual = format_number(element.actual, self.dtype)
        used = _figure(element.used)
        return {"index": list(element.at), "used": used, "expected": expected, "actual": actual}

    def as_json(self) -> PathEntry:
        entry: PathEntry = {"status": self.status, "message": self.message}
        if self.tolerance:
            entry |= {"dtype": self.dtype, "shape": list(self.shape)}
            entry["rtol"], entry["atol"] = self.tolerance
            entry |= {"used": _figure(self.used), "count": self.count}
            entry["elements"] = list(map(self._element_entry, self.measure.elements))
            entry["heat"] = [list(map(_figure, row)) for row in self.measure.heat()]
        if self.overall:
            entry["overall"] = self.overall.as_json()
        if self.worst:
            entry["index"] = list(self.worst.at)
            entry["absolute"], entry["relative"], entry["ulp"] = map(_figure, self.errors(self.worst))
        return {"path": self.path, **_without(entry, None, "", [])}


@dataclass
class Outcome:
    #: One entry for each compared path, including those that passed.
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
        left_out = len(lines) - _MESSAGE_PATHS
        more = [f"And {plural(left_out, 'more path')}."] if left_out > 0 else []
        return "\n".join(lines[:_MESSAGE_PATHS] + more)

    def as_json(self) -> OutcomeEntry:
        kept = set(map(id, self._worst_first()[:_REPORT_PATHS]))
        entry: OutcomeEntry = {"status": self.status, "message": self.message, "used": _figure(self.used)}
        entry["paths"] = len(self.differences)
        entry["values"] = [each.as_json() for each in self.differences if id(each) in kept]
        return _without(entry, None, "")


def _without(entry: E, *empty: object) -> E:
    return cast(E, {name: value for name, value in entry.items() if value not in empty})


def _rank(used: float | None) -> float:
    return math.inf if used is None else used


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 1 else f"{share:,.0%}"


def _figure(number: float | None) -> Figure:
    if number is None or math.isfinite(number):
        return number and float(f"{number:.4g}")
    return "Infinity"


def format_number(number: Any, dtype: str) -> str:
    """Format a number as it was written in its file, or else with the digits that its dtype has."""
    if isinstance(number, complex):
        part_dtype = PARTS.get(dtype, dtype)
        real, imaginary = format_number(number.real, part_dtype), format_number(number.imag, part_dtype)
        return f"{real}{'' if imaginary.startswith('-') else '+'}{imaginary}j"
    if type(number) is float and dtype in FLOATS and dtype != "float64" and as_float32(number) == number:
        return repr(shortest_float32(number))
    return str(getattr(number, "text", number))[:60]


def shortest_float32(number: float) -> float:
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return next((each for each in candidates if as_float32(each) == number), number)


#: The attribute of pytest's test report that carries the entries. xdist sends it along with the report.
ATTRIBUTE = "mutascope_golden"
_MAX_MESSAGE = 4000


class CaseEntry(OutcomeEntry, total=False):
    suite: str
    case: str
    device: str
    test: str
    #: Only the `golden` fixture sets these: its file, and "recorded" or "updated" if it writes that file.
    file: str
    change: str


class CaseResults:
    def __init__(self, suite: str, case: str, device: str, test: str) -> None:
        """`case` and `device` are used for the entry of a test that ends before its first check."""
        self.entries: list[CaseEntry] = []
        self.blank: CaseEntry = {"suite": suite, "case": case, "device": device, "test": test}

    def add(self, case: str, device: str, outcome: Outcome) -> CaseEntry:
        self.entries.append({**self.blank, "case": case, "device": device, **outcome.as_json()})
        return self.entries[-1]

    def note_ending(self, is_skip: bool, message: str) -> None:
        """Record a failure or a skip of the test that did not come from one of its checks."""
        failures = [entry for entry in self.entries if entry["status"] == FAILED]
        if is_skip and failures:  # the test is marked xfail
            failures[-1]["status"] = SKIPPED
        elif not failures and not (is_skip and self.entries):
            own = next((entry for entry in self.entries if entry["case"] == self.blank["case"]), None)
            if own is None:
                own = self.blank.copy()
                self.entries.append(own)
            own |= {"status": SKIPPED if is_skip else FAILED, "message": message[:_MAX_MESSAGE]}
