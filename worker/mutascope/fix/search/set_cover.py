"""Chooses few tests and few assertions that together kill the most survivors."""

from collections.abc import Callable, Iterable, Mapping, Set
from typing import TypeVar

from mutascope.fix.codegen.assertions import cost as assertion_cost
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate

T = TypeVar("T")
M = TypeVar("M")
_MAX_ASSERTIONS = 5


def greedy(kills: Mapping[T, Set[M]], wanted: Set[M], cost: Callable[[T], float]) -> list[tuple[T, set[M]]]:
    """Solves weighted set cover greedily. Returns each chosen item with the mutants assigned to it."""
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
    """Chooses the trials that become tests. Those that step an optimizer or the like are chosen first."""
    kills = {trial: _killed_by_short_test(trial, wanted) for trial in trials}
    kills = {trial: found for trial, found in kills.items() if found}
    # Asserting on internal state ties a test to the implementation, so such trials cost more.
    weight = {
        trial: trial.cost + 0.3 * sum(assertion_cost(trial.checks[at]) for at in assertions(trial, found))
        for trial, found in kills.items()
    }
    trajectories = {each: kills[each] for each in kills if each.case.is_trajectory}
    stepping = greedy(trajectories, wanted, weight.__getitem__)
    rest = wanted - {mutant for _, own in stepping for mutant in own}
    return stepping + greedy(kills, rest, weight.__getitem__)


def _killed_by_short_test(trial: ReplayTrial, wanted: Set[Candidate]) -> set[Candidate]:
    """Returns the wanted mutants that a trial kills with at most `_MAX_ASSERTIONS` assertions."""
    found = trial.kills & wanted
    kept = assertions(trial, found)[:_MAX_ASSERTIONS] if found else []
    return {mutant for mutant in found if not trial.broken[mutant].isdisjoint(kept)}


def assertions(trial: ReplayTrial, mutants: Set[Candidate]) -> list[int]:
    """Returns the indices of the checks that must be asserted to kill the mutants, most useful first."""
    numbers = sorted({at for mutant in mutants for at in trial.broken[mutant]})
    kills = {at: {mutant for mutant in mutants if at in trial.broken[mutant]} for at in numbers}
    return [at for at, _ in greedy(kills, mutants, lambda at: assertion_cost(trial.checks[at]))]


def affordable(
    chosen: list[tuple[ReplayTrial, set[Candidate]]], seconds: float
) -> list[tuple[ReplayTrial, set[Candidate]]]:
    """Drops the trials that take longest for each kill, until the rest fit in `seconds`."""
    kept = sorted(chosen, key=lambda each: each[0].seconds / len(each[1]))
    while sum(trial.seconds for trial, _ in kept) > seconds:
        kept.pop()
    return kept
