"""Chooses the trials that the search varies next, and which of their variations come first."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from random import Random

from mutascope.fix.cases import CallArgument, ReplayCase, parts
from mutascope.fix.search.focus import MutantFocus
from mutascope.fix.search.replay_results import ReplayResults
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate

#: In each round, this many trials are varied for the mutants of one statement.
_PARENTS = 2


class Parents:
    def __init__(self, seen: ReplayResults, random: Random) -> None:
        self._seen, self._random = seen, random
        #: How often each trial was varied, and the trials that have no variation left.
        self.turns, self.spent = Counter[ReplayTrial](), set[ReplayTrial]()
        #: The trials that ran new lines or showed a difference, in the order in which they did.
        self.promising: dict[ReplayTrial, None] = {}

    def choose(self, left: Sequence[Candidate]) -> list[tuple[ReplayTrial, set[Candidate]]]:
        """Returns trials with the mutants that each is varied for, those for the most mutants first."""
        chosen: dict[ReplayTrial, set[Candidate]] = {}
        usable = [each for each in self._seen.trials if _can_vary(each.case)]
        tie_breaks = {trial: self._random.random() for trial in usable if trial not in self.spent}
        topics = Counter(key for trial in self.turns.elements() for key in _kinds(trial.case))
        for _, together in itertools.groupby(left, lambda each: (each.source.path, each.placement.lines)):
            mutants = list(together)
            near = self._near(mutants[0], list(tie_breaks))
            masking = set[ReplayTrial]().union(*(self._seen.masked[each] for each in mutants))
            ranks = {}
            for trial in near:
                # Prefer functions that were varied less, since some never reach the values that are needed.
                count, alike = (topics[key] for key in _kinds(trial.case))
                penalty = (
                    trial.raises
                    + self.turns[trial]
                    + min(count, 2 + count / 4)
                    + alike / 2
                    + 4 * trial.case.has_ranks
                )
                bonus = 1.5 * (trial in self.promising) + 2.5 * (trial in masking) + 2 * (trial in chosen)
                ranks[trial] = trial.cost + penalty - bonus + tie_breaks[trial]
            for best in sorted(near, key=ranks.__getitem__)[:_PARENTS]:
                topics.update(() if best in chosen else _kinds(best.case))
                chosen.setdefault(best, set()).update(mutants)
        return sorted(chosen.items(), key=lambda each: -len(each[1]))

    def _near(self, mutant: Candidate, trials: list[ReplayTrial]) -> list[ReplayTrial]:
        """Returns the trials that run a mutant, or else those that come closest to it."""
        focus = self._seen.focuses[mutant]
        if reaching := [trial for trial in trials if trial.reaches(mutant)]:
            return list(filter(focus.is_shown_by, reaching)) or reaching
        if entering := [trial for trial in trials if trial.enters(mutant)]:
            least = min(map(focus.lines_short, entering))
            return [trial for trial in entering if focus.lines_short(trial) == least]
        fresh = (trial for trial in trials if trial in self.promising and not self.turns[trial])
        return [trial for trial in fresh if mutant.source.path in trial.lines]


def _can_vary(case: ReplayCase) -> bool:
    """Saving and loading runs code that nothing else does. The other properties only compare a call."""
    return not case.is_dubious and (not case.relation or case.relation.kind == "resume")


def _kinds(case: ReplayCase) -> tuple[object, object]:
    """Keys for the cases of the same function, and for those that also pass the same parameters."""
    return case.topic, (case.topic, frozenset(each.name for each in parts(case.call, CallArgument)))


def in_order(
    parent: ReplayCase, children: Iterable[ReplayCase], focuses: Sequence[MutantFocus], random: Random
) -> list[ReplayCase]:
    """Orders variations so that the kinds of change take turns, and relevant ones come sooner."""
    kinds = defaultdict(list)
    for child in children:
        kinds[child.latest, child.varied - parent.varied].append(child)
    ranked = []
    for (change, varied), own in kinds.items():
        random.shuffle(own)
        relevance = max((each.relevance(change, varied) for each in focuses), default=0)
        ranked += [
            ((at + 1 + own[0].is_dubious) / (1 + 2 * relevance), random.random(), child)
            for at, child in enumerate(own)
        ]
    return [child for *_, child in sorted(ranked, key=lambda each: each[:2])]
