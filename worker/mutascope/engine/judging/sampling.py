"""The random order in which mutants are tested, which makes a run that is stopped a fair sample."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mutascope.report.model import DETECTED, SURVIVORS, Mutant, Status, total
from mutascope.report.sections.estimate import Sample


@dataclass
class DrawnMutants:
    """The number of mutants that need tests under one seed, and the mutants whose judging has begun."""

    population: int = 0
    begun: list[Mutant] = field(default_factory=list)

    def sample(self) -> Sample:
        """Summarise the sample. Call this after the verdicts have been written to the mutants."""
        counts = Counter(mutant.status.value for mutant in self.begun)
        # Estimates how many interrupted mutants would have been killed: slower kinds are interrupted more.
        spent = _milliseconds(self.begun, DETECTED + SURVIVORS)
        return Sample(
            self.population,
            len(self.begun),
            total(counts, DETECTED),
            total(counts, SURVIVORS),
            counts[Status.PENDING],
            _milliseconds(self.begun, DETECTED) / spent if spent else 0.5,
        )


def random_order(ids: Iterable[str], seed: int) -> list[str]:
    """The same mutants and seed give the same order.

    Other mutants give an unrelated one. Otherwise a resumed run would begin with the slow mutants that the
    last run did not finish, and its sample would not be random.
    """
    order = sorted(ids)
    random.Random(" ".join([str(seed), *order])).shuffle(order)
    return order


def _milliseconds(mutants: Sequence[Mutant], statuses: tuple[Status, ...]) -> float:
    return sum(mutant.duration_ms or 0.0 for mutant in mutants if mutant.status in statuses)
