"""How often the interval of a stopped or sampled run holds the true score, on a simulated clock.

    python -m benchmarks.estimate [--trials N] [--sample] [REPORT]...

Without a report it uses made-up projects. A report of a whole run gives real verdicts and durations.
"""

import argparse
import heapq
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from mutascope.engine.judging.sampling import DrawnMutants, random_order
from mutascope.report.document import read_report
from mutascope.report.model import DETECTED, SURVIVORS, Mutant, Position, Status, estimate, score
from mutascope.report.sections.estimate import Estimate

#: For each status: how many mutants have it, and their mean seconds.
PROJECTS = {
    "mostly uncovered": {Status.NO_COVERAGE: (600, 0), Status.KILLED: (390, 0.1), Status.SURVIVED: (10, 2)},
    "slow survivors": {Status.KILLED: (700, 0.05), Status.SURVIVED: (300, 5)},
    "slow timeouts": {Status.KILLED: (150, 0.05), Status.TIMEOUT: (50, 30), Status.SURVIVED: (800, 0.3)},
    "nearly perfect": {Status.KILLED: (980, 0.05), Status.SURVIVED: (20, 20)},
    "small": {Status.KILLED: (25, 0.5), Status.SURVIVED: (15, 1), Status.NO_COVERAGE: (5, 0)},
}


class Result(NamedTuple):
    """The shares of trials whose interval was above or below the true score, and its mean bias and width."""

    too_high: float
    too_low: float
    bias: float
    width: float


def made_up(name: str) -> list[Mutant]:
    rng, place = random.Random(name), Position(1, 1)
    return [
        Mutant(
            f"{status}{n}", "", place, place, "", status, duration_ms=1000 * seconds * rng.uniform(0.5, 1.5)
        )
        for status, (count, seconds) in PROJECTS[name].items()
        for n in range(count)
    ]


def stopped(mutants: Sequence[Mutant], jobs: int, share: float, seed: int, runs: int = 1) -> Estimate | None:
    """Returns the estimate after `runs` resumed runs, each limited to `share` of a whole run's time."""
    by_id = {mutant.id: mutant for mutant in mutants}
    pending = {mutant.id for mutant in mutants if mutant.status is not Status.NO_COVERAGE}
    limit = share * sum(mutant.duration_ms or 0 for mutant in mutants) / jobs
    for _ in range(runs):
        draw, free_at = DrawnMutants(len(pending)), [0.0] * jobs
        for id in random_order(pending, seed):
            if free_at[0] >= limit:
                break
            end = free_at[0] + (by_id[id].duration_ms or 0)
            heapq.heapreplace(free_at, end)
            if end <= limit:
                pending.remove(id)
            draw.begun.append(by_id[id] if end <= limit else replace(by_id[id], status=Status.PENDING))
    counts = Counter(str(Status.PENDING if each.id in pending else each.status) for each in mutants)
    return estimate(counts, draw.sample())


def sampled(mutants: Sequence[Mutant], size: int, seed: int) -> Estimate | None:
    """Returns the estimate of a run with `--sample`."""
    drawn = set(random_order((mutant.id for mutant in mutants), seed)[:size])
    counts = Counter(str(each.status if each.id in drawn else Status.PENDING) for each in mutants)
    return estimate(
        counts, DrawnMutants(len(mutants), [each for each in mutants if each.id in drawn]).sample()
    )


def sample_trials(mutants: Sequence[Mutant], size: int, count: int) -> Result:
    return _compared(mutants, [sampled(mutants, size, seed) for seed in range(count)])


def trials(mutants: Sequence[Mutant], jobs: int, share: float, runs: int, count: int) -> Result:
    return _compared(mutants, [stopped(mutants, jobs, share, seed, runs) for seed in range(count)])


def _compared(mutants: Sequence[Mutant], estimates: Sequence[Estimate | None]) -> Result:
    """A run that gives no estimate passes no gate, and counts as an interval from 0 to 100."""
    truth = score(Counter(str(mutant.status) for mutant in mutants)) or 0.0
    found = [each or Estimate(50, 0, 100) for each in estimates]
    return Result(
        fmean(each.low > truth + 1e-9 for each in found),
        fmean(each.high < truth - 1e-9 for each in found),
        fmean(each.score - truth for each in found),
        fmean(each.high - each.low for each in found),
    )


def _projects(reports: Sequence[Path]) -> Iterator[tuple[str, list[Mutant]]]:
    for path in reports:
        yield (
            path.stem,
            [each for _, each in read_report(path).mutants() if each.status in DETECTED + SURVIVORS],
        )
    if not reports:
        yield from ((name, made_up(name)) for name in PROJECTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("reports", nargs="*", type=Path)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--sample", action="store_true", help="simulate `run --sample` instead of a stop")
    arguments = parser.parse_args()
    how = "       sample  " if arguments.sample else "jobs  time  runs"
    print(f"{'project':18} {how:16}  covered  too high    bias   width")
    for name, mutants in _projects(arguments.reports):
        for how, found in _experiments(mutants, arguments.trials, arguments.sample):
            print(
                f"{name:18} {how:16}  {1 - found.too_high - found.too_low:7.1%}"
                f"  {found.too_high:8.1%}  {found.bias:+6.1f}  {found.width:6.1f}"
            )


def _experiments(mutants: Sequence[Mutant], count: int, is_sampled: bool) -> Iterator[tuple[str, Result]]:
    if is_sampled:
        sizes = (size for size in (10, 30, 100, 300) if size < len(mutants))
        yield from ((f"{size:13}", sample_trials(mutants, size, count)) for size in sizes)
        return
    for jobs in (1, 16):
        for share, runs in ((0.03, 1), (0.1, 1), (0.5, 1), (0.1, 3)):
            yield f"{jobs:4}  {share:4.0%}  {runs:4}", trials(mutants, jobs, share, runs, count)


if __name__ == "__main__":
    main()
