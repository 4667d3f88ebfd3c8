"""Few tests and few assertions that together kill the most survivors."""

from collections.abc import Callable, Iterable, Mapping, Set
from typing import TypeVar

from mutascope.fix.codegen.assertions import cost as assertion_cost
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate

T = TypeVar("T")
M = TypeVar("M")
_MAX_ASSERTIONS = 5


def greedy(kills: Mapping[T, Set[M]], wanted: Set[M], cost: Callable[[T], float]) -> list[tuple[T, set[M]]]:
    """Each with the mutants that it answers for. None is kept that the others make needless."""
    chosen, left = list[T](), set(wanted)
    while left and (useful := [each for each in kills if not left.isdisjoint(kills[each])]):
        best = max(useful, key=lambda each: len(left & kills[each]) / cost(each))
        chosen.append(best)
        left -= kills[best]
    for each in sorted(chosen, key=cost, reverse=True):
        if wanted & kills[each] <= set[M]().union(*(kills[other] for other in chosen if other is not each)):
            chosen.remove(each)
    found, left = [], set(wanted)
    for each in chosen:
        found.append((each, left & kills[each]))
        left -= kills[each]
    return found


def cover(trials: Iterable[ReplayTrial], wanted: Set[Candidate]) -> list[tuple[ReplayTrial, set[Candidate]]]:
    """Trajectories come first, as they follow what an optimizer or its kin is for."""
    kills = {trial: _killed_by_short_test(trial, wanted) for trial in trials}
    kills = {trial: found for trial, found in kills.items() if found}
    # Asserting on state ties a test to how the code is built, so results weigh more.
    weight = {
        trial: trial.cost + 0.3 * sum(assertion_cost(trial.pins[at]) for at in assertions(trial, found))
        for trial, found in kills.items()
    }
    stepping = greedy(
        {each: kills[each] for each in kills if each.case.is_trajectory}, wanted, weight.__getitem__
    )
    rest = wanted - {mutant for _, own in stepping for mutant in own}
    return stepping + greedy(kills, rest, weight.__getitem__)


def _killed_by_short_test(trial: ReplayTrial, wanted: Set[Candidate]) -> set[Candidate]:
    """Those that a short test can kill."""
    found = trial.kills & wanted
    kept = assertions(trial, found)[:_MAX_ASSERTIONS] if found else []
    return {mutant for mutant in found if not trial.broken[mutant].isdisjoint(kept)}


def assertions(trial: ReplayTrial, mutants: Set[Candidate]) -> list[int]:
    """The numbers of the pins that it takes, the most useful first."""
    numbers = sorted({at for mutant in mutants for at in trial.broken[mutant]})
    kills = {at: {mutant for mutant in mutants if at in trial.broken[mutant]} for at in numbers}
    return [at for at, _ in greedy(kills, mutants, lambda at: assertion_cost(trial.pins[at]))]


def affordable(
    chosen: list[tuple[ReplayTrial, set[Candidate]]], seconds: float
) -> list[tuple[ReplayTrial, set[Candidate]]]:
    """Without the slowest for their kills, until all fit in that time."""
    kept = sorted(chosen, key=lambda each: each[0].seconds / len(each[1]))
    while sum(trial.seconds for trial, _ in kept) > seconds:
        kept.pop()
    return kept
