"""Splits mutants into shards that should take equally long. Nothing here touches the database."""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

#: Without an earlier run, assume these seconds for each mutant, and for a shard's start-up (its overhead).
GUESSED_SECONDS, GUESSED_OVERHEAD = 0.5, 2.0
#: Cap a shard's time so that urgent jobs soon get a slot: at these seconds, or overheads if that is more.
LONGEST_SECONDS, LONGEST_OVERHEADS = 600.0, 10
#: Add a free or busy slot only if the work per lane stays at least this multiple of the start-up time.
_WORTH_FREE, _WORTH_BUSY = 0.5, 5.0
MAX_SHARDS = 2000
#: The same tests tend to kill a function's mutants, so keep them together, up to this share of a shard.
_BUNDLE = 1 / 8
_LEAST_SECONDS = 0.001


@dataclass
class Shard:
    lanes: int
    #: The shard's mutants, as indexes into the `costs` given to `split`.
    members: list[int] = field(default_factory=list)
    work: float = 0.0

    @property
    def seconds(self) -> float:
        return self.work / self.lanes


def expected(mutants: Sequence[tuple[str, Hashable]], recorded: Mapping[str, float]) -> list[float]:
    """Estimate the seconds for each (id, function) from `recorded`. A new mutant gets its function's mean."""
    by_function = defaultdict(list)
    for id, function in mutants:
        if id in recorded:
            by_function[function].append(recorded[id])
    # Uncovered mutants took no time, which says nothing about new ones, so they are left out.
    usual = fmean([seconds for seconds in recorded.values() if seconds] or [GUESSED_SECONDS])
    means = {function: fmean(found) or usual for function, found in by_function.items()}
    return [recorded.get(id, means.get(function, usual)) for id, function in mutants]


def split(
    costs: Sequence[float],
    groups: Sequence[Hashable],
    free: Sequence[int],
    busy: Sequence[int],
    overhead: float,
) -> list[Shard]:
    """Pack the mutants into shards, largest bundle first. `free` and `busy` list each slot's lane count."""
    costs = [max(cost, _LEAST_SECONDS) for cost in costs]
    shards = [Shard(lanes) for lanes in _sizes(sum(costs), free, busy, overhead)[: len(costs)]]
    if not shards:
        return []
    share = sum(costs) * min(shard.lanes for shard in shards) / sum(shard.lanes for shard in shards)
    emptiest = [(0.0, number) for number in range(len(shards))]
    for bundle in sorted(_bundles(costs, groups, _BUNDLE * share), key=lambda bundle: -bundle.work):
        _, number = emptiest[0]
        shard = shards[number]
        shard.members += bundle.members
        shard.work += bundle.work
        heapq.heapreplace(emptiest, (shard.seconds, number))
    return [shard for shard in shards if shard.members]


def _sizes(work: float, free: Sequence[int], busy: Sequence[int], overhead: float) -> list[int]:
    chosen: list[int] = []
    for slots, worth in (free, _WORTH_FREE), (busy, _WORTH_BUSY):
        for lanes in sorted(slots, reverse=True):
            if not chosen or work / (sum(chosen) + lanes) >= worth * overhead:
                chosen.append(lanes)
    chosen = chosen or [1]
    waves = math.ceil(work / sum(chosen) / max(LONGEST_SECONDS, LONGEST_OVERHEADS * overhead))
    return (chosen * min(waves, MAX_SHARDS))[:MAX_SHARDS]


def _bundles(costs: Sequence[float], groups: Sequence[Hashable], largest: float) -> list[Shard]:
    bundles: list[Shard] = []
    filling: dict[Hashable, Shard] = {}
    for number, (cost, group) in enumerate(zip(costs, groups, strict=True)):
        if group not in filling or filling[group].work + cost > largest:
            bundles.append(Shard(1))
            filling[group] = bundles[-1]
        filling[group].members.append(number)
        filling[group].work += cost
    return bundles
