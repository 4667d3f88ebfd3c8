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
        tried, (project, function, statement) = {*passed, killer}, _places(candidate)
        self._kills.update((place, killer) for place in (project, function, statement))
        self._tries.update((place, key) for place in (project, function) for key in tried)
        # A count for every test and statement would take too much memory in a large project.
        self._tries.update((statement, key) for key in tried if self._kills[function, key])

    def of(self, candidate: Candidate, key: str) -> float:
        chance = _FIRST_GUESS
        for place in _places(candidate):
            chance = (self._kills[place, key] + _WEIGHT * chance) / (self._tries[place, key] + _WEIGHT)
        return chance


def _places(candidate: Candidate) -> list[object]:
    """The whole project, the mutant's function and its statement."""
    path, placement = candidate.source.path, candidate.placement
    return [(), (path, placement.function), (path, placement.lines)]
