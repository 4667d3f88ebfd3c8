"""Chooses few tests and few assertions that together kill the most survivors."""

import functools
from collections.abc import Callable, Mapping, Sequence, Set
from typing import TypeVar

from mutascope.fix.codegen.assertions import cost as assertion_cost
from mutascope.fix.codegen.assertions import is_recorded, is_structural
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate

T = TypeVar("T")
M = TypeVar("M")
#: A trial, and the mutants that its test is to kill.
Choice = tuple[ReplayTrial, set[Candidate]]
#: The most assertions in a test, and in one that only reads the settings of a new object.
_MAX_ASSERTIONS, _MAX_SETTINGS = 4, 12
#: A test on two ranks starts two interpreters, which takes seconds.
_MOST_ON_RANKS = 2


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


def cover(trials: Sequence[ReplayTrial], wanted: Set[Candidate]) -> list[Choice]:
    """Chooses the trials that become tests. Values are recorded only for mutants that no reason kills."""
    kills = {trial: found for trial in trials if (found := _killed_by_short_test(trial, wanted))}
    weights = {trial: _weight(trial, found) for trial, found in kills.items()}
    local = {trial: found for trial, found in kills.items() if not trial.case.has_ranks}
    # Any test kills a mutant that raises, so such a mutant is no ground for one.
    crashing = set[Candidate]().union(*(trial.crashed & found for trial, found in local.items()))
    reasoned = {
        trial: {each for each in found - crashing if _has_reason(trial, each)}
        for trial, found in local.items()
    }
    with_reason = set[Candidate]().union(*reasoned.values())
    # A method called during training would win with kills that have nothing to do with it.
    direct = {trial: found for trial, found in local.items() if not trial.case.midway}
    working = {trial: found for trial, found in direct.items() if not trial.raises}
    training = {trial: found for trial, found in working.items() if trial.case.is_trajectory}
    chosen: dict[ReplayTrial, set[Candidate]] = {}
    rest = wanted - with_reason - crashing
    turns = [(training, rest), (direct, rest), (reasoned, with_reason), (local, rest), (working, wanted)]
    for options, mutants in (*turns, (local, wanted), (kills, wanted)):
        left = set(mutants).difference(*chosen.values())
        for trial, own in greedy(options, left, lambda each: 0.01 if each in chosen else weights[each]):
            chosen.setdefault(trial, set()).update(own)
    # A trial may have won with kills that went to others, so a simpler one may do for what it has kept.
    simplest: dict[ReplayTrial, set[Candidate]] = {}
    for trial, own in chosen.items():
        explained = own & reasoned.get(trial, set())
        able = [each for each in kills if own <= kills[each] and explained <= reasoned.get(each, set())]
        alike = (
            each
            for each in able
            if (each.case.is_trajectory, each.raises) == (trial.case.is_trajectory, trial.raises)
        )
        simplest.setdefault(min(alike, key=functools.partial(_weight, mutants=own)), set()).update(own)
    return list(simplest.items())


def _weight(trial: ReplayTrial, mutants: Set[Candidate]) -> float:
    """Asserting on internal state ties a test to the implementation, so its assertions count too."""
    return trial.cost + 0.6 * sum(assertion_cost(trial.checks[at]) for at in assertions(trial, mutants))


def _has_reason(trial: ReplayTrial, mutant: Candidate) -> bool:
    """Whether an error, a property, a result's shape or dtype, or a stored setting shows the mutant."""
    if trial.raises or trial.case.relation:
        return True
    checks = (trial.checks[at] for at in trial.broken[mutant] if not trial.checks[at]["root"])
    if trial.case.is_construction:
        return any(
            each["depth"] == 1 and each["kind"] != "tensor" and not is_recorded(each) for each in checks
        )
    return not trial.case.is_trajectory and any(is_structural(each) and each["depth"] <= 2 for each in checks)


def _killed_by_short_test(trial: ReplayTrial, wanted: Set[Candidate]) -> set[Candidate]:
    """Returns the wanted mutants that a trial kills with few assertions."""
    found = trial.kills & wanted
    most = _MAX_SETTINGS if trial.case.is_construction else _MAX_ASSERTIONS
    kept = assertions(trial, found)[:most] if found else []
    return {mutant for mutant in found if not trial.broken[mutant].isdisjoint(kept)}


def assertions(trial: ReplayTrial, mutants: Set[Candidate]) -> list[int]:
    """Returns the indices of the checks that must be asserted to kill the mutants, most useful first."""
    numbers = sorted({at for mutant in mutants for at in trial.broken[mutant]})
    kills = {at: {mutant for mutant in mutants if at in trial.broken[mutant]} for at in numbers}
    return [at for at, _ in greedy(kills, mutants, lambda at: assertion_cost(trial.checks[at]))]


def affordable(chosen: Sequence[Choice], seconds: float) -> list[Choice]:
    """Drops the trials that take longest for each kill, until the rest fit in `seconds`."""
    kept = sorted(
        (each for each in chosen if not each[0].case.has_ranks),
        key=lambda each: each[0].seconds / len(each[1]),
    )
    while sum(trial.seconds for trial, _ in kept) > seconds:
        kept.pop()
    on_ranks = sorted((each for each in chosen if each[0].case.has_ranks), key=lambda each: -len(each[1]))
    return kept + on_ranks[:_MOST_ON_RANKS]
