"""Turns a check's curves into coordinates, which a template draws as SVG."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from mutascope.report.sections.optimizers import CheckPlot
from mutascope.report.sections.records import as_finite

#: The edges of the plot area.
LEFT, RIGHT, TOP, BOTTOM = 58, 388, 10, 180
#: On a log axis, zero lies this far below the rest.
_ZERO_GAP = 18
_INTERVALS = 5

Spot = tuple[float, float]


class Curve(NamedTuple):
    label: str
    #: The curve's connected parts. It is interrupted where a value cannot be drawn.
    stretches: list[list[Spot]]
    #: The x coordinate of the first value that cannot be drawn, such as a loss that became NaN.
    lost_at: float | None


class PlotLayout(NamedTuple):
    x: str
    y: str
    curves: list[Curve]
    #: Each tick is a label and its coordinate.
    x_ticks: list[tuple[str, float]]
    y_ticks: list[tuple[str, float]]
    #: The label and y coordinate of the limit's line.
    limit: tuple[str, float] | None

    @property
    def is_flat(self) -> bool:
        """Whether all points have the same height, as when two implementations agree exactly."""
        return len({y for curve in self.curves for spots in curve.stretches for _, y in spots}) == 1


class _Axis:
    def __init__(self, values: Sequence[float], start: float, end: float, is_log: bool = False) -> None:
        self._is_log, self._zero, self._end = is_log, start, end
        self._has_zero = is_log and 0 in values
        self._start = start - _ZERO_GAP if self._has_zero else start
        scaled = [math.log10(each) for each in values if each] if is_log else values
        low, high = min(scaled, default=0.0), max(scaled, default=0.0)
        if is_log:
            low, high = math.floor(low), max(math.ceil(high), math.floor(low) + 1)
        elif high - low <= max(1e-9 * abs(high), 1e-300):  # The line is flat.
            low, high = sorted((0.0, 2 * high)) if abs(high) > 1e-300 else (0.0, 1.0)
        self._low, self._high = low, high

    def place(self, value: float) -> float:
        if not self._is_log:
            return self._at(value)
        return self._at(math.log10(value)) if value else self._zero

    def _at(self, scaled: float) -> float:
        share = (scaled - self._low) / (self._high - self._low)
        return round(self._start + (self._end - self._start) * share, 1)

    def ticks(self) -> list[tuple[str, float]]:
        least = (self._high - self._low) / _INTERVALS
        if self._is_log:
            powers = range(int(self._high), int(self._low) - 1, -math.ceil(least))
            found = [(f"{10.0**n:g}" if abs(n) < 4 else f"1e{n}", self._at(n)) for n in powers]
            return [*found, ("0", self._zero)] if self._has_zero else found
        unit = 10.0 ** math.floor(math.log10(least))
        step = unit * next((times for times in (1, 2, 5) if unit * times >= least), 10)
        steps = range(math.ceil(self._low / step - 1e-9), math.floor(self._high / step + 1e-9) + 1)
        return [(f"{n * step:g}", self._at(n * step)) for n in steps]


def plot_of(plot: CheckPlot) -> PlotLayout | None:
    """Lay out the plot, or return None if it has no point to draw."""
    is_log = plot.log

    def height(value: Any) -> float | None:
        found = as_finite(value)
        return None if found is not None and is_log and found < 0 else found

    def drawable(points: Sequence[Sequence[Any]]) -> list[tuple[float, float | None]]:
        pairs = ((as_finite(point[0]), height(point[1])) for point in points if len(point) == 2)
        return [(x, y) for x, y in pairs if x is not None]

    series = [drawable(curve.points) for curve in plot.curves]
    if not any(series):
        return None
    limit = height(plot.limit)
    heights = [limit, *(y for points in series for _, y in points)]
    across = _Axis([x for points in series for x, _ in points], LEFT, RIGHT)
    up = _Axis([y for y in heights if y is not None], BOTTOM, TOP, is_log)
    return PlotLayout(
        plot.x,
        plot.y,
        [_curve(each.label, points, across, up) for each, points in zip(plot.curves, series, strict=True)],
        across.ticks(),
        up.ticks(),
        None if limit is None else (f"{limit:.3g}", up.place(limit)),
    )


def _curve(label: str, points: Sequence[tuple[float, float | None]], across: _Axis, up: _Axis) -> Curve:
    stretches: list[list[Spot]] = [[]]
    for x, y in points:
        if y is None:
            stretches.append([])
        else:
            stretches[-1].append((across.place(x), up.place(y)))
    lost_at = next((across.place(x) for x, y in points if y is None), None)
    return Curve(label, list(filter(None, stretches)), lost_at)
