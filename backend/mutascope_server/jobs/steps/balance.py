"""Splits mutants into shards that should end together. Nothing here touches the database."""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

#: Seconds for a mutant, and before a shard's first one, where no earlier run tells.
GUESSED_SECONDS, GUESSED_OVERHEAD = 0.5, 2.0
#: A shard holds its slot this long at most, so that urgent jobs soon get one, unless its overhead is large.
LONGEST_SECONDS, LONGEST_OVERHEADS = 600.0, 10
#: Each shard runs the baseline. A free slot is worth that for this many times the work; a busy one, for more.
_WORTH_FREE, _WORTH_BUSY = 0.5, 5.0
MAX_SHARDS = 2000
#: Neighbouring mutants share their killers, so they stay together, in bundles of up to this part of a shard.
_BUNDLE = 1 / 8
_LEAST_SECONDS = 0.001


@dataclass
class Shard:
    lanes: int
    #: Positions in the list of costs.
    members: list[int] = field(default_factory=list)
    work: float = 0.0

    @property
    def seconds(self) -> float:
        return self.work / self.lanes


def expected(mutants: Sequence[tuple[str, Hashable]], recorded: Mapping[str, float]) -> list[float]:
    """Seconds for each pair of id and function. A new mutant should take as long as its neighbours."""
    by_function = defaultdict(list)
    for id, function in mutants:
        if id in recorded:
            by_function[function].append(recorded[id])
    # A mutant that no test covered may be covered now, so it says little about new ones.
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
    """`free` and `busy` hold the lanes of each slot. Largest bundles first, each to the emptiest shard."""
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
