"""The score that a run would have reached if it had judged all its mutants."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict

from mutascope.json_input import Number, convert

#: A key of `report.engine`, set by `--sample`: how many mutants were drawn. The others stay `Pending`.
SAMPLE = "sample"
#: The probability in each tail outside a 95% interval.
_TAIL = 0.025


class EstimateJson(TypedDict):
    score: Number
    low: Number
    high: Number


class Estimate(NamedTuple):
    """A score and its 95% interval, in percent."""

    score: float
    low: float
    high: float

    @classmethod
    def of(cls, document: Any) -> "Estimate":
        """Builds an estimate from its JSON. Raises ValueError, naming the invalid field."""
        found = cls(**convert(document, EstimateJson))
        if not 0 <= found.low <= found.score <= found.high <= 100:
            raise ValueError("'estimate' should hold percentages, with 'score' between 'low' and 'high'")
        return found

    @property
    def interval(self) -> str:
        """The interval in whole percent, rounded outwards."""
        return f"{math.floor(self.low + 1e-9)}\N{EN DASH}{math.ceil(self.high - 1e-9)}%"

    def without(self, dismissed: int, size: int) -> "Estimate":
        """Returns the estimate with `dismissed` survivors taken out of the `size` mutants."""
        return Estimate(*(min(100.0, value * size / max(1, size - dismissed)) for value in self))


class Sample(NamedTuple):
    """The mutants that a run began to test. It takes them in a random order, so they are a fair sample."""

    #: The number of mutants that the sample was drawn from.
    population: int = 0
    drawn: int = 0
    detected: int = 0
    survivors: int = 0
    #: How many mutants were still running at the stop, and the share of those likely to be detected.
    unfinished: int = 0
    unfinished_share: float = 0.5


def extrapolated(detected: int, survivors: int, pending: int, sample: Sample, share: float) -> Estimate:
    """Estimates the final score from the run's counts so far. `share` is the detection rate if none finished.

    Verdicts from outside the sample are not extrapolated. Unfinished mutants are biased, since slow ones are
    the likeliest to be cut off. So they count as survivors for the low end, and as detected for the high.
    """
    fewest_detected = detected - sample.detected + _fewest(sample.population, sample.drawn, sample.detected)
    fewest_survivors = survivors - sample.survivors
    fewest_survivors += _fewest(sample.population, sample.drawn, sample.survivors)
    finished, late = sample.detected + sample.survivors, sample.unfinished * sample.unfinished_share
    if finished:
        share = (sample.detected + late) / (finished + sample.unfinished)
    size = detected + survivors + pending
    low, high = fewest_detected, size - fewest_survivors
    expected = min(max(detected + late + share * (pending - sample.unfinished), low), high)
    return Estimate(*(100 * count / size for count in (expected, low, high)))


def combined(parts: Iterable[tuple[Estimate, int]]) -> Estimate | None:
    """Averages the shards' estimates, weighted by their mutants. The interval is wider than necessary."""
    parts = list(parts)
    if not (size := sum(count for _, count in parts)):
        return None
    return Estimate(*(min(100.0, sum(each[end] * count for each, count in parts) / size) for end in range(3)))


def _fewest(population: int, drawn: int, hits: int) -> int:
    """Returns the fewest hits that the population plausibly has (a hypergeometric lower confidence bound)."""

    def is_plausible(held: int) -> bool:
        outcomes = range(max(hits, drawn - (population - held)), min(drawn, held) + 1)
        ways = (_log_comb(held, each) + _log_comb(population - held, drawn - each) for each in outcomes)
        return sum(math.exp(each - all_ways) for each in ways) > _TAIL

    all_ways = _log_comb(population, drawn)
    return hits + bisect_left(range(hits, population - drawn + hits), True, key=is_plausible)


def _log_comb(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
