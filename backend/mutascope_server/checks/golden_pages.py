"""The pages of a run's golden cases, and of one case with its values and its history."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from mutascope.report.sections.golden import (
    CHECK_STATUSES,
    GoldenCase,
    GoldenElement,
    GoldenValue,
    TensorErrors,
)
from mutascope.report.sections.records import as_share
from mutascope_server.checks import golden_history
from mutascope_server.checks.commands import golden_command
from mutascope_server.checks.golden_history import DriftPoint
from mutascope_server.runs.pages.mutant_cards import Index, RunCards
from mutascope_server.web.guards import require_known
from mutascope_server.web.paging import page_of

#: The upper bounds of the heat map's shades, as shares of the tolerance. The first shade is for no error.
SHADES = (0.0, 0.01, 0.1, 0.5, 1.0, 10.0, 1000.0)
WIDTH, HEIGHT, LEFT, TOP = 760, 150, 64, 12
#: The chart's scale, in powers of ten of the tolerance.
_LOWEST, _HIGHEST = -3, 1
#: The label of each grid line, and its share of the tolerance.
_LEVELS = {"≥ 1000%": 10, "limit": 1, "10%": 0.1, "1%": 0.01, "≤ 0.1%": 0.001, "exact": 0}
WORST_FIRST = ("failed", "warned", "passed", "skipped")
PER_PAGE, _MOST, _MOST_DEVICES = 200, 64, 4

router = APIRouter(include_in_schema=False)


class TensorSummaryView(NamedTuple):
    """An error measure of a whole tensor, relative to the reference."""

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
    #: The heat map's rows. Each cell is an index into SHADES.
    heat: list[list[int]]
    overall: list[TensorSummaryView]


def worst_first(cases: Sequence[GoldenCase]) -> list[GoldenCase]:
    """Sort the cases, worst first. Among those that pass, the nearest to its limit comes first."""
    return sorted(cases, key=lambda case: (WORST_FIRST.index(case.status), -(case.used or 0)))


def values_of(case: GoldenCase) -> list[GoldenValueView]:
    found = map(_value, case.worst_values)
    return sorted(found, key=lambda value: (value.status != "failed", value.status != "warned"))


def _value(value: GoldenValue) -> GoldenValueView:
    facts = [value.dtype, str(value.shape) if value.shape else ""]
    facts += [f"{name} {share:g}" for name, share in (("rtol", value.rtol), ("atol", value.atol)) if share]
    heat_rows = [row[:_MOST] for row in value.heat if row]
    heat = [[bisect.bisect_left(SHADES, as_share(cell) or 0.0) for cell in row] for row in heat_rows]
    elements = sorted(value.elements, key=lambda element: element.index)
    path, overall = value.path or "The value", _overall(value.overall)
    return GoldenValueView(
        path, value.status, value.message, value.used, list(filter(None, facts)), elements, heat, overall
    )


def _overall(errors: TensorErrors) -> list[TensorSummaryView]:
    rows = []
    for name, found, limit in (
        ("Scale", errors.scale, errors.scale_limit),
        ("Size of the error (norm)", errors.error, errors.error_limit),
    ):
        if found is not None and limit:
            text = f"{100 * abs(found):.3g}%"
            if name == "Scale" and found:
                text += " too large" if found > 0 else " too small"
            rows.append(TensorSummaryView(name, text, limit, abs(found) / limit))
    return rows


class DriftChart(NamedTuple):
    #: Maps each device to its points, with their x and y coordinates.
    series: dict[str, list[tuple[DriftPoint, float, float]]]
    #: The label and y coordinate of each grid line.
    levels: list[tuple[str, float]]
    #: The label and x coordinate of each tick.
    ticks: list[tuple[str, float]]
    run_count: int


def _y(share: float) -> float:
    """Return the y coordinate of a share of the tolerance, on a log scale. Zero lies one step below it."""
    power = min(max(math.log10(share), _LOWEST), _HIGHEST) if share else _LOWEST - 1
    return round(TOP + HEIGHT * (_HIGHEST - power) / (_HIGHEST - _LOWEST + 1), 1)


def chart(points: Sequence[DriftPoint]) -> DriftChart:
    """Lay out a case's history. A failure without a number, such as a changed shape, lies at the top."""
    drawn = [point for point in points if point.used is not None or point.status == "failed"]
    runs = {point.run: point.commit for point in drawn}
    xs = {run: round(LEFT + (WIDTH - LEFT) * (place + 0.5) / len(runs), 1) for place, run in enumerate(runs)}
    series: dict[str, list[tuple[DriftPoint, float, float]]] = {}
    for point in drawn:
        if point.device in series or len(series) < _MOST_DEVICES:
            share = math.inf if point.status == "failed" and (point.used or 0) <= 1 else point.used
            series.setdefault(point.device, []).append((point, xs[point.run], _y(share or 0.0)))
    levels = [(label, _y(share)) for label, share in _LEVELS.items()]
    labelled = list(runs.items())[:: -max(1, math.ceil(len(runs) / 10))]
    ticks = [(commit[:7] if commit else f"run {run}", xs[run]) for run, commit in labelled]
    return DriftChart(series, levels, ticks, len(runs))


@router.get("/runs/{run_id}/goldens")
def cases(card_data: RunCards, show: str = "all", page: int = 1) -> HTMLResponse:
    require_known("filter", show, ("all", *CHECK_STATUSES))
    found = card_data.run.golden
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for case in found:
        tallies[case.suite][case.status] += 1
    failing_first = sorted(tallies, key=lambda suite: not tallies[suite]["failed"])
    ranks = {suite: rank for rank, suite in enumerate(failing_first)}
    chosen = [case for case in found if show in ("all", case.status)]
    chosen.sort(key=lambda case: ranks[case.suite])
    shown = page_of(chosen, page, PER_PAGE)
    suites: dict[str, list[GoldenCase]] = defaultdict(list)
    for case in shown.items:
        suites[case.suite].append(case)
    return card_data.render(
        "checks/goldens.html",
        suites=suites,
        tallies=tallies,
        counts={status: sum(tally[status] for tally in tallies.values()) for status in WORST_FIRST},
        show=show,
        page=shown,
    )


@router.get("/runs/{run_id}/goldens/{number}")
def case(card_data: RunCards, number: Index) -> HTMLResponse:
    found = card_data.numbered("golden case", card_data.run.golden, number)
    drift = chart(golden_history.history(card_data.session, card_data.run, found.key))
    command = golden_command(card_data.run, found, card_data.python_flag)
    return card_data.render(
        "checks/golden.html", case=found, values=values_of(found), chart=drift, command=command
    )
