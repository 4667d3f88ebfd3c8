"""The scores of a branch's runs as coordinates, which a template turns into SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mutascope.report.model import covered_score
from mutascope_server.runs.tables import Run

#: Vertical positions are in pixels, and horizontal ones in percent of the width.
TOP, BOTTOM = 12, 152
_MOST_LABELS = 5


class TrendPoint(NamedTuple):
    run: Run
    x: float
    #: The vertical positions of the score and of the score on covered code.
    y: float
    covered_y: float
    has_label: bool


class Trend(NamedTuple):
    spots: list[TrendPoint]
    #: The grid lines, each as a score and its vertical position.
    levels: list[tuple[int, float]]
    #: The width of each run's column, in percent.
    step: float


def trend(runs: Sequence[Run]) -> Trend | None:
    """Lay out the chart, or return None if fewer than two runs have a score."""
    scored = [
        (run, run.score, covered_score(run.counts) or run.score) for run in runs if run.score is not None
    ]
    if len(scored) < 2:
        return None
    least, most = min(each[1] for each in scored), max(each[2] for each in scored)
    gap = next(gap for gap in (1, 2, 5, 10, 25) if most - least <= 4 * gap)
    high = min(100, max(gap * math.floor(most / gap + 1), 2 * gap))
    low = min(gap * math.floor(least / gap), high - 2 * gap)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low), 1)

    step, every = 100 / len(scored), math.ceil(len(scored) / _MOST_LABELS)
    spots = [
        TrendPoint(
            run, round(step * (place + 0.5), 2), y(value), y(covered), (len(scored) - 1 - place) % every == 0
        )
        for place, (run, value, covered) in enumerate(scored)
    ]
    return Trend(spots, [(level, y(level)) for level in range(low, high + 1, gap)], round(step, 2))
