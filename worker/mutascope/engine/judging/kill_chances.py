"""Learns how likely each test is to kill a mutant, from the mutants near it."""

from collections import Counter
from collections.abc import Iterable

from mutascope.mutate.generate import Candidate

#: The chance of a test that has met no mutant yet.
_FIRST_GUESS = 0.5
#: The estimate for a wider place counts as much as this many tries in the narrower one.
_WEIGHT = 2


class KillChances:
    def __init__(self) -> None:
        self._tries: Counter[tuple[object, str]] = Counter()
        self._kills: Counter[tuple[object, str]] = Counter()

    def note(self, candidate: Candidate, passed: Iterable[str], killer: str) -> None:
        """`passed` and `killer` are the keys of tests. A survivor has no killer."""
        for place in _places(candidate):
            self._tries.update((place, key) for key in {*passed, killer})
            self._kills[place, killer] += 1

    def of(self, candidate: Candidate, key: str) -> float:
        chance = _FIRST_GUESS
        for place in _places(candidate):
            chance = (self._kills[place, key] + _WEIGHT * chance) / (self._tries[place, key] + _WEIGHT)
        return chance


def _places(candidate: Candidate) -> list[object]:
    """The whole project, the mutant's function and its statement."""
    path, placement = candidate.source.path, candidate.placement
    return [(), (path, placement.function), (path, placement.lines)]
