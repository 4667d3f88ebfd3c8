"""What the page of a golden case draws. Its entry may come from anyone's upload, so nothing is assumed."""

import bisect
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mutascope.report.model import CHECK_STATUSES
from mutascope.report.sections.golden import GoldenCase, cases_of, share_of, text_of
from mutascope_server.checks.golden_history import DriftPoint
from mutascope_server.web.free_form import listed

#: The shades of a heat map end at these shares of the tolerance. The first is for no error at all.
SHADES = (0.0, 0.01, 0.1, 0.5, 1.0, 10.0, 1000.0)
WIDTH, HEIGHT, LEFT, TOP = 760, 150, 64, 12
#: The chart's scale, in powers of ten of the tolerance.
_LOWEST, _HIGHEST = -3, 1
GRAVEST_FIRST = ("failed", "warned", "passed", "skipped")
_MOST, _MOST_DEVICES = 64, 4


class ElementView(NamedTuple):
    place: str
    expected: str
    actual: str
    used: float | None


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
    elements: list[ElementView]
    #: Rows of positions in SHADES.
    heat: list[list[int]]
    overall: list[TensorSummaryView]


def gravest(entries: Sequence[Mapping[str, Any]]) -> list[tuple[int, GoldenCase]]:
    """With their numbers. Of those that pass, the nearest to its limit comes first."""
    return sorted(
        enumerate(cases_of(entries)),
        key=lambda pair: (GRAVEST_FIRST.index(pair[1].status), -(pair[1].used or 0)),
    )


def values_of(case: GoldenCase) -> list[GoldenValueView]:
    found = list(map(_value, listed(case.entry.get("values"), dict)))
    return sorted(found, key=lambda value: (value.status != "failed", value.status != "warned"))


def _value(entry: Mapping[str, Any]) -> GoldenValueView:
    elements = [
        ElementView(
            str(index) if (index := listed(each.get("index"), int)) else "",
            text_of(each, "expected"),
            text_of(each, "actual"),
            share_of(each.get("used")),
        )
        for each in sorted(
            listed(entry.get("elements"), dict), key=lambda each: listed(each.get("index"), int)
        )
    ]
    heat = [
        [bisect.bisect_left(SHADES, share_of(cell) or 0.0) for cell in row[:_MOST]]
        for row in listed(entry.get("heat"), list)
        if row
    ]
    facts = [text_of(entry, "dtype"), str(shape) if (shape := listed(entry.get("shape"), int)) else ""]
    facts += [f"{name} {share:g}" for name in ("rtol", "atol") if (share := share_of(entry.get(name)))]
    status = entry["status"] if entry.get("status") in CHECK_STATUSES else "skipped"
    path, message = text_of(entry, "path") or "The value", text_of(entry, "message")
    used, overall = share_of(entry.get("used")), _overall(entry.get("overall"))
    return GoldenValueView(path, status, message, used, list(filter(None, facts)), elements, heat, overall)


def _overall(entry: Any) -> list[TensorSummaryView]:
    rows = []
    for key, name in (("scale", "Scale"), ("error", "Norm of the error")) if isinstance(entry, dict) else ():
        found, limit = entry.get(key), share_of(entry.get(f"{key}Limit"))
        size = share_of(abs(found)) if type(found) in (int, float) else None
        if size is not None and limit:
            direction = "" if key == "error" or not size else " too large" if found > 0 else " too small"
            rows.append(TensorSummaryView(name, f"{100 * size:.3g}%{direction}", limit, size / limit))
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
