"""The search loop. It replays the tests' own calls and then variations, until the survivors are killed."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import Protocol

from mutascope.fix.cases import ArrayValue, CapturedObject, ReplayCase, parts
from mutascope.fix.codegen.assertions import is_copy
from mutascope.fix.codegen.scripts import script_of
from mutascope.fix.search import set_cover
from mutascope.fix.search.focus import MutantFocus
from mutascope.fix.search.hints import Hints
from mutascope.fix.search.replay_results import ReplayResults
from mutascope.fix.search.shrink import forms
from mutascope.fix.search.trials import ReplayTrial
from mutascope.fix.search.variations import combinations, variations
from mutascope.mutate.generate import Candidate
from mutascope.probe.fix_protocol import ReplayAnswer
from mutascope.text import plural

_ROUNDS = 5
#: In each round: how many cases are varied for one mutant, and how many variations each case gets.
_PARENTS, _CHILDREN = 2, 120
#: The least and most cases tried on one mutant at a time, and the budget for all mutants together.
_FEWEST, _MOST, _TRIES = 30, 100, 4000
#: How many shrunk forms of a captured call are replayed, and the longest script in characters.
_FORMS, _MAX_SCRIPT = 12, 2500
#: How many cases are varied in one batch, and how many cases of one function are combined in pairs.
_AT_ONCE, _COMBINED = 4, 6
_CALLS_IF_SHORT_OF_TIME = 16


class ScriptRunner(Protocol):
    """Runs scripts for the search. An answer is None if time ran out before its script ran."""

    def record(self, trials: Sequence[ReplayTrial]) -> Sequence[ReplayAnswer | None]: ...

    def compare(
        self, work: Mapping[Candidate, Sequence[ReplayTrial]], is_thorough: bool
    ) -> Mapping[Candidate, Sequence[ReplayAnswer | None]]: ...


class InputSearch:
    def __init__(
        self, survivors: Sequence[Candidate], cases: Sequence[ReplayCase], replays: ScriptRunner
    ) -> None:
        self._survivors, self._cases, self._replays = survivors, cases, replays
        self._hints = Hints(dict.fromkeys(each.source.text for each in survivors), cases)
        self._focus = {each: MutantFocus(each) for each in survivors}
        self._random, self._known, self._varied = Random(0), set[str](), set[ReplayTrial]()
        #: The trials that covered new lines or showed a difference. They are varied first.
        self._promising: set[ReplayTrial] = set()
        self._lines: set[tuple[str, int]] = set()
        self.seen = ReplayResults(self._focus)

    def run(self, has_time: Callable[[], bool], say: Callable[[str], None], is_hurried: bool) -> None:
        """Searches while `has_time()` is true. If `is_hurried`, calls are replayed in small batches."""
        say(f"Replaying {plural(len(self._cases), 'call')} on {plural(len(self._survivors), 'survivor')}")
        cases = _interleaved(self._cases) if is_hurried else self._cases
        step = _CALLS_IF_SHORT_OF_TIME if is_hurried else len(cases)
        for start in range(0, len(cases), step):
            self._try(self._left(), self._begin(cases[start : start + step]))
        for number in range(_ROUNDS):
            left = self._left()
            if not left or not has_time() or not (parents := self._parents(left)):
                break
            say(f"Varying the inputs for {plural(len(left), 'survivor')}")
            before = len(left), len(self._lines)
            while parents and has_time():
                batch, parents = dict(parents[:_AT_ONCE]), parents[_AT_ONCE:]
                self._varied.update(batch)
                children = (self._children(parent, own.intersection(left)) for parent, own in batch.items())
                self._try(left, self._record(itertools.chain.from_iterable(children)))
                left = self._left()
                parents = [(parent, mutants) for parent, mutants in parents if not mutants.isdisjoint(left)]
            if number and (len(self._left()), len(self._lines)) == before:
                break
        self._try(self._left(), sorted(self.seen.trials, key=lambda trial: trial.order))

    def complete(self) -> None:
        """Tries the best cases, also merged in pairs, on all killed mutants, so that fewer tests suffice."""
        self._drop_unreached()
        for is_combining in (True, False):
            killed = self.seen.killed
            chosen = [trial for trial, _ in set_cover.cover(self.seen.trials, killed)]
            alike = defaultdict(list)
            for trial in (trial for trial in chosen if is_combining and not trial.raises):
                alike[trial.case.subject].append(trial.case)
            groups = [cases[:_COMBINED] for cases in alike.values()]
            pairs = (pair for cases in groups for pair in itertools.permutations(cases, 2))
            chosen += self._record(case for pair in pairs for case in combinations(*pair))
            self._try([each for each in self._survivors if each in killed], chosen, is_thorough=True)

    def _drop_unreached(self) -> None:
        """Drops from `same` the trials that ran a mutant's line, but never its branch of the expression."""
        same = self.seen.same
        candidates = {self._focus[each].raising_mutant: each for each in self._left() if same[each]}
        originals = {raising: each for raising, each in candidates.items() if raising}
        work = {raising: self._picked(each, same[each], _MOST) for raising, each in originals.items()}
        for raising, answers in self._replays.compare(work, False).items():
            pairs = zip(work[raising], answers, strict=True)
            same[originals[raising]] = [trial for trial, answer in pairs if answer and answer.get("failing")]

    def _left(self) -> list[Candidate]:
        killed = self.seen.killed
        return [each for each in self._survivors if each not in killed and each not in self.seen.endless]

    def _begin(self, cases: Sequence[ReplayCase]) -> list[ReplayTrial]:
        """Replays the shrunk forms of each call, and keeps the cheapest for each set of covered lines."""
        families = []
        for case in cases:
            distinct = {trial.script.text: trial for trial in map(_trial, forms(case))}
            made = sorted(distinct.values(), key=_size)
            # Also try some of the least shrunk forms, which are the most likely to work.
            rest = sorted(made[_FORMS - 5 :], key=_volume)
            families.append(self._new([*made[: _FORMS - 5], *(rest[:: len(rest) // 4 + 1]), *rest[-2:]]))
        self._replay(list(itertools.chain(*families)))
        kept: list[ReplayTrial] = []
        for family in families:
            recorded = [trial for trial in family if trial.checks]
            good = sorted(recorded, key=lambda trial: trial.order, reverse=True)
            kept += {_equivalence_key(trial): trial for trial in good}.values()
            if not good:
                self.seen.failed += sorted((each for each in family if each.reason), key=_volume)[-1:]
        return self._keep(kept)

    def _record(self, cases: Iterable[ReplayCase]) -> list[ReplayTrial]:
        trials = self._new(map(_trial, cases))
        self._replay(trials)
        return self._keep([trial for trial in trials if trial.checks])

    def _new(self, trials: Iterable[ReplayTrial]) -> list[ReplayTrial]:
        found = []
        for trial in trials:
            if trial.script.text not in self._known and len(trial.script.body) <= _MAX_SCRIPT:
                self._known.add(trial.script.text)
                found.append(trial)
        return found

    def _replay(self, trials: Sequence[ReplayTrial]) -> None:
        answers = self._replays.record(trials)
        self.seen.is_cut |= None in answers
        for trial, answer in zip(trials, answers, strict=True):
            trial.note_recording(answer or {})

    def _keep(self, trials: list[ReplayTrial]) -> list[ReplayTrial]:
        trials.sort(key=lambda trial: trial.order)
        for trial in trials:
            lines = {(path, line) for path, numbers in trial.lines.items() for line in numbers}
            if not lines <= self._lines:
                self._lines |= lines
                self._promising.add(trial)
        self.seen.trials += trials
        return trials

    def _try(
        self, mutants: Sequence[Candidate], trials: Sequence[ReplayTrial], is_thorough: bool = False
    ) -> None:
        work, most = {}, _MOST if is_thorough else max(_FEWEST, min(_MOST, _TRIES // (len(mutants) or 1)))
        for mutant in (each for each in mutants if each not in self.seen.endless):
            fresh = [trial for trial in trials if mutant not in trial.broken]
            reaching = [trial for trial in fresh if trial.reaches(mutant)]
            # A module of constants has no lines that a replay runs, so try every trial.
            if not reaching and not mutant.placement.scopes:
                reaching = fresh
            work[mutant] = self._picked(mutant, reaching, most)
        for mutant, answers in self._replays.compare(work, is_thorough).items():
            for trial, answer in zip(work[mutant], answers, strict=True):
                if answer is not None:
                    self._note(mutant, trial, answer)

    def _picked(self, mutant: Candidate, trials: list[ReplayTrial], most: int) -> list[ReplayTrial]:
        """Picks at most `most` trials: the first, those most relevant to the mutant, and a random sample."""
        if len(trials) <= most:
            return trials
        focus, mixed = self._focus[mutant], self._random.sample(trials, len(trials))
        mixed.sort(key=focus.is_shown_by, reverse=True)
        related = sorted(mixed, key=lambda trial: focus.relevance(trial.case.varied), reverse=True)
        chosen = set(list(dict.fromkeys((*trials[: most // 5], *related[: most // 2], *mixed)))[:most])
        return [trial for trial in trials if trial in chosen]

    def _note(self, mutant: Candidate, trial: ReplayTrial, answer: ReplayAnswer) -> None:
        focus = self._focus[mutant]
        # Assert that a result is a copy only if the mutant removes an explicit copy.
        failing = [
            at for at in answer.get("failing", ()) if focus.drops_a_copy or not is_copy(trial.checks[at])
        ]
        trial.broken[mutant] = frozenset(failing)
        if "failing" not in answer:
            self.seen.endless.add(mutant)
        elif failing or answer.get("is_near"):
            self._promising.add(trial)
            self.seen.near |= set() if failing else {mutant}
        elif answer.get("is_reworded"):
            self.seen.reworded.add(mutant)
        elif focus.is_shown_by(trial):
            self.seen.same[mutant].append(trial)

    def _parents(self, left: Sequence[Candidate]) -> list[tuple[ReplayTrial, set[Candidate]]]:
        """Chooses the trials to vary next, each with the mutants that it is varied for."""
        chosen: dict[ReplayTrial, set[Candidate]] = {}
        plausible = [trial for trial in self.seen.trials if not trial.case.is_dubious]
        unvaried = [trial for trial in plausible if trial not in self._varied]
        turns = Counter(trial.case.subject for trial in self._varied)
        tie_breaks = {trial: self._random.random() for trial in unvaried}

        def priority(trial: ReplayTrial) -> float:
            # Prefer functions that were varied less, since some may never reach the values that are needed.
            count = turns[trial.case.subject]
            bonus = 1.5 if trial in self._promising else 0
            return trial.cost - bonus + trial.raises + min(2 * count, 2 + count / 2) + tie_breaks[trial]

        for _, together in itertools.groupby(left, lambda each: (each.source.path, each.placement.lines)):
            mutant, *others = together
            near = [trial for trial in unvaried if trial.reaches(mutant)]
            near = list(filter(self._focus[mutant].is_shown_by, near)) or near
            near = near or [trial for trial in unvaried if trial.enters(mutant)]
            subjects = {trial.case.subject for trial in near if trial.case.is_outer}
            untried = {subject for subject in subjects if not turns[subject]}
            for _ in range(max(_PARENTS - len(set(near).intersection(chosen)), min(len(untried), 1))):
                if best := min((trial for trial in near if trial not in chosen), key=priority, default=None):
                    chosen[best] = set()
                    turns[best.case.subject] += 1
            for parent in chosen.keys() & near:
                chosen[parent] |= {mutant, *others}
        return list(chosen.items())

    def _children(self, parent: ReplayTrial, mutants: Iterable[Candidate]) -> list[ReplayCase]:
        by_change = defaultdict(list)
        for child in variations(parent.case, parent.checks, self._hints, self._random):
            by_change[child.changes].append(child)
        for kind in by_change.values():
            self._random.shuffle(kind)
        # Interleave the kinds of change, so that each is tried once before any is tried twice.
        mixed = list(filter(None, itertools.chain.from_iterable(itertools.zip_longest(*by_change.values()))))
        focuses, old = [self._focus[each] for each in mutants], parent.case.varied
        rest = mixed[_CHILDREN // 2 :]
        rest.sort(key=lambda child: -max((each.relevance(child.varied - old) for each in focuses), default=0))
        return [*mixed[: _CHILDREN // 2], *rest][:_CHILDREN]


def _interleaved(cases: Sequence[ReplayCase]) -> list[ReplayCase]:
    """Orders cases with the tests' direct calls first, and one call of each function before a second."""
    turns: Counter[object] = Counter()
    ranks: list[tuple[bool, bool, int, int]] = []
    for case in cases:
        kind = case.subject, case.is_construction
        turns[kind] += 1
        ranks.append((not case.is_outer, case.is_construction, turns[kind], len(ranks)))
    return [cases[rank[-1]] for rank in sorted(ranks)]


def _trial(case: ReplayCase) -> ReplayTrial:
    return ReplayTrial(case, script_of(case))


def _equivalence_key(trial: ReplayTrial) -> object:
    """Returns a key for equivalent trials: the same lines, repeats and earlier calls on their objects."""
    call, lines = trial.case.call, frozenset((path, frozenset(each)) for path, each in trial.lines.items())
    return lines, call.times, sum(len(each.steps) for each in parts(call, CapturedObject))


def _volume(trial: ReplayTrial) -> tuple[int, int]:
    return sum(each.size for each in parts(trial.case.call, ArrayValue)), len(trial.script.body)


def _size(trial: ReplayTrial) -> tuple[int, str]:
    body = trial.script.body
    return len(body) + 200 * body.count("rand") + 1000 * trial.case.is_squeezed, body
