"""What the page of a golden case draws. Its entry may come from anyone's upload, so nothing is assumed."""

import bisect
import math
from collections.abc import Sequence
from typing import NamedTuple

from mutascope.report.sections.golden import (
    GoldenCase,
    GoldenElement,
    GoldenValue,
    TensorErrors,
)
from mutascope.report.sections.records import as_share
from mutascope_server.checks.golden_history import DriftPoint

#: The shades of a heat map end at these shares of the tolerance. The first is for no error at all.
SHADES = (0.0, 0.01, 0.1, 0.5, 1.0, 10.0, 1000.0)
WIDTH, HEIGHT, LEFT, TOP = 760, 150, 64, 12
#: The chart's scale, in powers of ten of the tolerance.
_LOWEST, _HIGHEST = -3, 1
GRAVEST_FIRST = ("failed", "warned", "passed", "skipped")
_MOST, _MOST_DEVICES = 64, 4


class TensorSummaryView(NamedTuple):
    """A measure of a whole tensor, in shares of the reference."""

    name: str
    found: str
    limit: float
    used: float


class GoldenValueView(NamedTuple):
    path: str
    status: str
    message: str
    used: float | None
    facts: list[str]
    elements: list[GoldenElement]
    #: Rows of positions in SHADES.
    heat: list[list[int]]
    overall: list[TensorSummaryView]


def gravest(cases: Sequence[GoldenCase]) -> list[GoldenCase]:
    """Of those that pass, the nearest to its limit comes first."""
    return sorted(cases, key=lambda case: (GRAVEST_FIRST.index(case.status), -(case.used or 0)))


def values_of(case: GoldenCase) -> list[GoldenValueView]:
    found = map(_value, case.worst_values)
    return sorted(found, key=lambda value: (value.status != "failed", value.status != "warned"))


def _value(value: GoldenValue) -> GoldenValueView:
    facts = [value.dtype, str(value.shape) if value.shape else ""]
    facts += [f"{name} {share:g}" for name, share in (("rtol", value.rtol), ("atol", value.atol)) if share]
    heat = [
        [bisect.bisect_left(SHADES, as_share(cell) or 0.0) for cell in row[:_MOST]]
        for row in value.heat
        if row
    ]
    elements = sorted(value.elements, key=lambda element: element.index)
    path, overall = value.path or "The value", _overall(value.overall)
    return GoldenValueView(
        path, value.status, value.message, value.used, list(filter(None, facts)), elements, heat, overall
    )


def _overall(errors: TensorErrors) -> list[TensorSummaryView]:
    rows = []
    for name, found, limit in (
        ("Scale", errors.scale, errors.scale_limit),
        ("Norm of the error", errors.error, errors.error_limit),
    ):
        if found is not None and limit:
            text = f"{100 * abs(found):.3g}%"
            if name == "Scale" and found:
                text += " too large" if found > 0 else " too small"
            rows.append(TensorSummaryView(name, text, limit, abs(found) / limit))
    return rows


class DriftChart(NamedTuple):
    #: Device to its points, each with x and y.
    series: dict[str, list[tuple[DriftPoint, float, float]]]
    #: Label and y.
    levels: list[tuple[str, float]]
    #: Label and x.
    ticks: list[tuple[str, float]]
    run_count: int


def _y(share: float) -> float:
    """No error at all lies a step below the scale."""
    power = min(max(math.log10(share), _LOWEST), _HIGHEST) if share else _LOWEST - 1
    return round(TOP + HEIGHT * (_HIGHEST - power) / (_HIGHEST - _LOWEST + 1), 1)


def chart(points: Sequence[DriftPoint]) -> DriftChart:
    """A failure without a number, such as a changed shape, lies at the top."""
    drawn = [point for point in points if point.used is not None or point.status == "failed"]
    runs = {point.run: point.commit for point in drawn}
    xs = {run: round(LEFT + (WIDTH - LEFT) * (place + 0.5) / len(runs), 1) for place, run in enumerate(runs)}
    series: dict[str, list[tuple[DriftPoint, float, float]]] = {}
    for point in drawn:
        if point.device in series or len(series) < _MOST_DEVICES:
            share = math.inf if point.status == "failed" and (point.used or 0) <= 1 else point.used
            series.setdefault(point.device, []).append((point, xs[point.run], _y(share or 0.0)))
    levels = [
        (label, _y(share))
        for label, share in {
            "≥ 1000%": 10,
            "limit": 1,
            "10%": 0.1,
            "1%": 0.01,
            "≤ 0.1%": 0.001,
            "exact": 0,
        }.items()
    ]
    labelled = list(runs.items())[:: -max(1, math.ceil(len(runs) / 10))]
    return DriftChart(
        series,
        levels,
        [(commit[:7] if commit else f"run {run}", xs[run]) for run, commit in labelled],
        len(runs),
    )
