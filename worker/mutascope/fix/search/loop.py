"""The search loop. It replays the tests' own calls and then variations, until the survivors are killed."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Protocol

from mutascope.fix.cases import ArrayValue, CallArgument, CapturedObject, ReplayCase, parts
from mutascope.fix.codegen.assertions import is_copy
from mutascope.fix.codegen.scripts import script_of
from mutascope.fix.search import drivers, refinements, set_cover
from mutascope.fix.search.focus import MutantFocus
from mutascope.fix.search.hints import Hints
from mutascope.fix.search.parents import Parents, in_order
from mutascope.fix.search.replay_results import ReplayResults
from mutascope.fix.search.shrink import forms
from mutascope.fix.search.trials import ReplayTrial
from mutascope.fix.search.variations import variations, with_settings_of
from mutascope.mutate.generate import Candidate
from mutascope.probe.fix_protocol import ReplayAnswer
from mutascope.text import plural

#: How many cases are varied in one batch, and how many variations each gets at a time.
_AT_ONCE, _CHILDREN = 4, 40
#: The least and most cases tried on one mutant at a time, and the budget for all mutants together.
_FEWEST, _MOST, _TRIES = 30, 100, 4000
#: Cases on two ranks are slow, so only this many are made or tried at a time.
_ON_RANKS = 6
#: How many shrunk forms of a captured call are replayed, and the longest script in characters.
_FORMS, _MAX_SCRIPT = 12, 2500
#: The most times that the best cases are simplified.
_REFINEMENTS = 5
#: How many captured calls are replayed at once: at first, and at most.
_FIRST_CALLS, _MOST_CALLS = 24, 96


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
        self._survivors, self._replays = survivors, replays
        self._hints = Hints(dict.fromkeys(each.source.text for each in survivors), cases)
        self._focus = {each: MutantFocus(each) for each in survivors}
        self._random, self._known = Random(0), dict[str, ReplayTrial]()
        self._novel, self._repeated = _by_novelty([start for case in cases for start in drivers.starts(case)])
        self._lines: set[tuple[str, int]] = set()
        self.seen = ReplayResults(self._focus)
        self._parents = Parents(self.seen, self._random)
        #: How many rounds in a row have found neither a kill nor a new line.
        self._idle_rounds = 0

    def run(self, has_time: Callable[[], bool], say: Callable[[str], None], patience: int) -> bool:
        """Searches until `patience` rounds in a row find nothing. False if time ran out before that."""
        count = _FIRST_CALLS
        while self._novel and has_time() and (left := self._left()):
            say(f"Replaying {plural(len(self._novel), 'call')} on {plural(len(left), 'survivor')}")
            batch, self._novel = self._novel[:count], self._novel[count:]
            self._try(left, self._begin(batch))
            count = _MOST_CALLS
        while has_time() and (left := self._left()) and self._idle_rounds < patience:
            say(f"Varying the inputs for {plural(len(left), 'survivor')}")
            before = len(left), len(self._lines)
            self._vary(left, has_time)
            self._try(self._left(), [*self._begin(self._more_calls()), *self.seen.trials])
            is_idle = (len(self._left()), len(self._lines)) == before
            if not is_idle:
                self._idle_rounds = 0
            elif has_time():  # a round that was cut short does not count
                self._idle_rounds += 1
        return self._idle_rounds >= patience or not self._left()

    def _vary(self, left: list[Candidate], has_time: Callable[[], bool]) -> None:
        parents = self._parents.choose(left)
        while parents and has_time():
            batch, parents = parents[:_AT_ONCE], parents[_AT_ONCE:]
            children = [
                self._children(parent, [each for each in left if each in own]) for parent, own in batch
            ]
            self._try(left, self._record(list(itertools.chain(*children))))
            left = self._left()
            parents = [(parent, mutants) for parent, mutants in parents if not mutants.isdisjoint(left)]

    def _children(self, parent: ReplayTrial, mutants: Iterable[Candidate]) -> list[ReplayTrial]:
        focuses = [self._focus[each] for each in mutants]
        children = variations(parent.case, parent.checks, self._hints, focuses, self._random)
        most = _ON_RANKS if parent.case.has_ranks else _CHILDREN
        working = [each.case for each in self._parents.promising if not each.raises]
        children = itertools.chain(children, with_settings_of(parent.case, working))
        ordered = in_order(parent.case, children, focuses, self._random)
        if parent.raises:  # the latest change is then not what the code refuses
            ordered = [dataclasses.replace(each, changes=()) for each in ordered]
        found = list(itertools.islice(self._new(map(_trial, ordered)), most))
        self._parents.turns[parent] += 1
        if len(found) < most:
            self._parents.spent.add(parent)
        return found

    def _more_calls(self) -> list[ReplayCase]:
        """Returns further captured calls of the functions that lead to survivors, or that have not worked."""
        left, trials = self._left(), self.seen.trials
        useful = {trial.case.topic for trial in trials if any(map(trial.enters, left))}
        done = {trial.case.topic for trial in trials} - useful
        waiting = [case for case in self._repeated if case.topic not in done] if left else []
        self._repeated = waiting[_FIRST_CALLS:]
        return waiting[:_FIRST_CALLS]

    def refine(self) -> None:
        """Tries the best cases on all killed mutants, and then looks for simpler ones and for reasons."""
        for _ in range(_REFINEMENTS):
            killed = self.seen.killed
            chosen = set_cover.cover(self.seen.trials, killed)
            rewrites = {trial: list(map(_trial, self._rewrites(trial, own))) for trial, own in chosen}
            recorded = self._record(list(self._new(itertools.chain(*rewrites.values()))))
            self._try(self._left(), [trial for trial in recorded if trial.case.relation])
            usable, work = set(self.seen.trials), {}
            for mutant in (each for each in self._survivors if each in killed):
                others = [trial for trial, _ in chosen if not trial.case.has_ranks and trial.reaches(mutant)]
                own = (
                    self._known.get(each.key)
                    for trial, kills in chosen
                    if mutant in kills
                    for each in rewrites[trial]
                )
                work[mutant] = [
                    each
                    for each in dict.fromkeys([*others, *own])
                    if each and each in usable and mutant not in each.broken
                ]
            if not any(work.values()):
                return
            self._compare(work, is_thorough=True)

    def _rewrites(self, trial: ReplayTrial, mutants: set[Candidate]) -> Iterator[ReplayCase]:
        if trial.case.has_ranks or (trial.case.relation and trial.case.relation.other):
            return
        # An invalid array is the point of its test, so only the rest may change.
        simpler = refinements.simpler(trial.case, self._random)
        yield from (
            each for each in simpler if not trial.case.is_dubious or _outline(each) == _outline(trial.case)
        )
        if not (trial.raises or trial.case.relation):
            yield from drivers.resuming(trial.case, trial.checks)
            yield from refinements.relations(trial.case, {self._focus[each].parameter for each in mutants})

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
            families.append(
                list(self._new([*made[: _FORMS - 5], *(rest[:: len(rest) // 4 + 1]), *rest[-2:]]))
            )
        self._replay(list(itertools.chain(*families)))
        others = []
        for family in families:
            is_working = any(each.checks and not each.raises for each in family)
            ways = () if is_working or not family else drivers.other_ways(family[0].case, family[0].reason)
            others.append(list(self._new(map(_trial, ways))))
        self._replay(list(itertools.chain(*others)))
        kept: list[ReplayTrial] = []
        for family, more in zip(families, others, strict=True):
            good = sorted(
                (each for each in family + more if each.checks), key=lambda each: each.order, reverse=True
            )
            kept += {_equivalence_key(trial): trial for trial in good}.values()
            if not good:
                self.seen.failed += sorted((each for each in family if each.reason), key=_volume)[-1:]
        return self._keep(kept)

    def _record(self, trials: list[ReplayTrial]) -> list[ReplayTrial]:
        self._replay(trials)
        return self._keep([each for each in trials if each.checks and each.is_presentable])

    def _new(self, trials: Iterable[ReplayTrial]) -> Iterator[ReplayTrial]:
        for trial in trials:
            if trial.key not in self._known and len(trial.script.body) <= _MAX_SCRIPT:
                self._known[trial.key] = trial
                yield trial

    def _replay(self, trials: Sequence[ReplayTrial]) -> None:
        answers = self._replays.record(trials)
        self.seen.is_cut |= None in answers
        for trial, answer in zip(trials, answers, strict=True):
            trial.note_recording(answer or {})

    def _keep(self, trials: list[ReplayTrial]) -> list[ReplayTrial]:
        trials += [each for trial in trials for each in trial.expecting_its_warning()]
        trials.sort(key=lambda trial: trial.order)
        for trial in trials:
            lines = {(path, line) for path, numbers in trial.lines.items() for line in numbers}
            if not lines <= self._lines:
                self._lines |= lines
                self._parents.promising[trial] = None
        self.seen.trials += trials
        return trials

    def _try(self, mutants: Sequence[Candidate], trials: Sequence[ReplayTrial]) -> None:
        most = max(_FEWEST, min(_MOST, _TRIES // (len(mutants) or 1)))
        for has_ranks in (False, True):
            work, killed = {}, self.seen.killed
            for mutant in (each for each in mutants if each not in killed and each not in self.seen.endless):
                fresh = [
                    each
                    for each in dict.fromkeys(trials)
                    if mutant not in each.broken and each.case.has_ranks == has_ranks
                ]
                reaching = [trial for trial in fresh if trial.reaches(mutant)]
                # A module of constants has no lines that a replay runs, so try every trial.
                if not reaching and not mutant.placement.scopes:
                    reaching = fresh
                work[mutant] = self._picked(mutant, reaching, _ON_RANKS if has_ranks else most)
            self._compare(work, is_thorough=False)
            self.seen.rank_kills += len(self.seen.killed - killed) if has_ranks else 0

    def _compare(self, work: Mapping[Candidate, Sequence[ReplayTrial]], is_thorough: bool) -> None:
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
        related = sorted(
            mixed, key=lambda each: focus.relevance(each.case.latest, each.case.varied), reverse=True
        )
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
        elif failing:
            self._parents.promising[trial] = None
            # A result of None, or of another type, fails all of its checks as a crash does.
            of_result = {at for at, check in enumerate(trial.checks) if not check["root"]}
            is_crash = answer.get("crashes") or (len(of_result) > 2 and of_result <= set(failing))
            # `gradcheck` reports a wrong gradient by raising, which is no crash.
            is_gradcheck = trial.case.relation and trial.case.relation.kind == "gradcheck"
            trial.crashed |= {mutant} if is_crash and not is_gradcheck else set()
        elif answer.get("is_near"):
            self.seen.near.add(mutant)
            self.seen.masked[mutant].add(trial)
        elif answer.get("is_reworded"):
            self.seen.reworded.add(mutant)
        elif focus.is_shown_by(trial):
            self.seen.same[mutant].append(trial)
            if answer.get("is_changed_inside") and not focus.parameter:
                focus.is_masked = True
                self.seen.masked[mutant].add(trial)


def _by_novelty(cases: Sequence[ReplayCase]) -> tuple[list[ReplayCase], list[ReplayCase]]:
    """Splits cases into the first of each kind and the rest. In both, the functions take turns."""
    kinds, turns = Counter[object](), Counter[object]()
    ranked: list[tuple[bool, int, bool, int]] = []
    for case in cases:
        arguments = parts(case.call, CallArgument)
        outline = frozenset((each.label, len(getattr(each.value, "shape", ()))) for each in arguments)
        history = case.relation, tuple(len(each.steps) for each in parts(case.call, CapturedObject))
        kinds[case.topic, outline, history] += 1
        is_repeat = kinds[case.topic, outline, history] > 1
        turns[case.topic, is_repeat] += 1
        ranked.append((is_repeat, turns[case.topic, is_repeat], not case.is_outer, len(ranked)))
    ranked.sort()
    return [cases[each[-1]] for each in ranked if not each[0]], [
        cases[each[-1]] for each in ranked if each[0]
    ]


def _outline(case: ReplayCase) -> list[tuple[str, int]]:
    return [(each.dtype, len(each.shape)) for each in parts(case.call, ArrayValue)]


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
