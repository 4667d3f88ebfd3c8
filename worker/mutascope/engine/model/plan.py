"""Which tests a mutant needs, and in what order. Nothing here starts a process."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from mutascope.engine.model.late_imports import ImportCheck, LateImports
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace, can_share_a_fork
from mutascope.mutate.generate import Candidate
from mutascope.mutate.placement import Placement
from mutascope.probe.protocol import CACHES, GLOBAL

#: Tests in the order to run them. None is the whole suite, exactly as the baseline ran it.
Selection = tuple[Test, ...] | None
#: A selection that takes at most this many seconds is always worth trying as an early stage.
_QUICK = 0.05
#: Tracing tests, to show that they stay pure, multiplies their time by about this.
_PROOF_SLOWDOWN = 1.3
#: A run of the whole suite takes these seconds on top, since it goes on to the end of pytest's session.
_SESSION_END_SECONDS = 0.05
#: What our own checks add to the time of each test.
_CHECKS_SECONDS = 0.005


@dataclass(frozen=True)
class Plan:
    #: The code runs or is read at import, so the mutant takes effect only in a new import.
    is_static: bool
    #: The tests that run the code, or may do so unseen. For a static mutant they are only a first guess.
    reachers: tuple[Test, ...]
    #: The tests that the mutant can affect, with the tests that they depend on. Empty if no test covers it.
    needed: Selection
    #: The mutant survives if these tests pass and the pure ones stay pure. None if the whole suite is needed.
    proof: Selection = None
    #: The fastest mode in which a pass of the whole suite counts as survival.
    final_mode: Mode = Mode.WARM
    #: What a pass in a fork needs on top, if the mutant may skip a late import.
    import_check: ImportCheck | None = None

    @property
    def is_uncovered(self) -> bool:
        return self.needed == ()


def reaches(seen: TestTrace, path: str, placement: Placement, old_python: bool = False) -> bool:
    first, last = placement.lines
    if old_python and placement.is_optimised_away:
        first, last = placement.scopes[0][1:] if placement.scopes else (0, 2**31)
    lines, sources = seen.lines.get(path, ()), seen.sources.get(path, ())
    if seen.blind or 0 in sources or any(scope[0] in sources for scope in placement.scopes):
        return True
    if placement.is_default and placement.scopes[0][0] in seen.signatures.get(path, ()):
        return True
    if last - first < len(lines):
        return any(line in lines for line in range(first, last + 1))
    return any(first <= line <= last for line in lines)


def with_support(
    tests: Sequence[Test], chosen: Collection[Test], reachers: Collection[Test] = ()
) -> list[Test]:
    """Return the chosen tests in suite order, plus the earlier tests whose leftover state they may read."""
    kept: list[Test] = []
    wanted: set[str] = set()
    wants_all = wants_reachers = wants_writers = False
    for test in reversed(tests):
        is_wanted = test.writes & wanted or (wants_writers and test.writes)
        is_unsure = wants_reachers and (test in reachers or GLOBAL in test.sets_up)
        if test in chosen or wants_all or is_wanted or is_unsure:
            kept.append(test)
            wanted |= test.sees
            wants_all |= test.is_dependent
            if test.takes_shortcuts or test.alone is None:
                wanted.add(CACHES)
                wants_reachers = True
            wants_writers |= test.alone is None and not test.seen.is_local
    return kept[::-1]


class Planner:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._needs_all = suite.all_tests or suite.mode is Mode.PLAIN
        self._tests = list(suite.tests.values())
        self._by_file: dict[str, list[Test]] = defaultdict(list)
        self._blind = [test for test in self._tests if test.seen.blind or (test.alone and test.alone.blind)]
        for test in set(self._tests).difference(self._blind):
            for path in test.seen.files | (test.alone.files if test.alone else set()):
                self._by_file[path].append(test)
        self._plans: dict[tuple[str, Placement, frozenset[Test]], Plan] = {}
        self._needs: dict[tuple[tuple[Test, ...], int], tuple[Selection, Selection]] = {}
        self._impure = {test for test in self._tests if not test.is_pure}
        self._late_imports = LateImports(suite)

    def plan(self, candidate: Candidate, unaffected: Collection[Test] = ()) -> Plan:
        """The `unaffected` tests run the code, but the mutant changes nothing in them."""
        key = candidate.source.path, candidate.placement, frozenset(unaffected)
        if key not in self._plans:
            self._plans[key] = self._plan(*key)
        return self._plans[key]

    def _plan(self, path: str, placement: Placement, unaffected: frozenset[Test]) -> Plan:
        def is_reached(seen: TestTrace | None) -> bool:
            return seen is not None and reaches(seen, path, placement, self._suite.is_old_python)

        nearby = sorted(self._by_file[path] + self._blind, key=lambda test: test.rank)
        in_suite = [test for test in nearby if is_reached(test.seen)]
        final_mode = Mode.PLAIN if path in self._suite.plain_files else Mode.WARM
        if is_reached(self._suite.at_import):
            imports = self._late_imports.check_for(is_reached, None, None)
            return Plan(True, tuple(in_suite or nearby), None, None, final_mode, imports)
        if not in_suite:
            return Plan(False, (), None if self._needs_all else ())
        # Tests that come before the first one to run the code cannot be affected by the mutant.
        later = (test for test in nearby if test.rank >= in_suite[0].rank)
        reachers = tuple(test for test in later if is_reached(test.seen) or is_reached(test.alone))
        # One test always runs, which shows that the mutant can be loaded.
        affected = tuple(test for test in reachers if test not in unaffected)
        reachers = affected or (min(reachers, key=lambda test: test.seconds),)
        if self._needs_all:
            imports = self._late_imports.check_for(is_reached, reachers[0], None)
            return Plan(False, reachers, None, None, final_mode, imports)
        # A test that runs the code in the suite but not alone needs some earlier test, so keep them all.
        only_in_suite = (test for test in in_suite if test.alone and not is_reached(test.alone))
        led_there = max((test.rank for test in only_in_suite), default=0)
        if (reachers, led_there) not in self._needs:
            needed = self._needed(reachers, led_there)
            self._needs[reachers, led_there] = needed, self._proof(needed, reachers)
        needed, proof = self._needs[reachers, led_there]
        imports = self._late_imports.check_for(is_reached, reachers[0], needed)
        return Plan(False, reachers, needed, proof if final_mode is Mode.WARM else None, final_mode, imports)

    def _proof(self, needed: Selection, reachers: tuple[Test, ...]) -> Selection:
        """The tests whose passing proves survival, or None if that takes the whole suite.

        The affected tests must be pure and leave no global state. Every impure test is added, because it
        may prepare some state or run the code untraced.
        """
        if needed is None or self._suite.has_closing_hooks:
            return None
        from_first = needed[needed.index(reachers[0]) :]
        if not all(test.is_pure and GLOBAL not in test.writes for test in from_first):
            return None
        proof = tuple(with_support(self._tests, self._impure.union(needed), reachers))
        is_quicker = _PROOF_SLOWDOWN * _cost(proof) < _cost(self._tests) + _SESSION_END_SECONDS
        return proof if is_quicker or _can_be_reordered(proof) else None

    def _needed(self, reachers: tuple[Test, ...], prefix: int) -> Selection:
        direct = set(reachers)
        affected = set(self._tests[:prefix])
        tainted: set[str] = set()
        #: What else a test may inherit from the affected ones. Running it alone shows whether it does.
        inherited: set[str] = set()
        for test in self._tests[reachers[0].rank :]:
            if test in direct or test.sees & tainted or _may_inherit(test, tainted, inherited):
                affected.add(test)
                tainted |= test.writes
                inherited |= test.sets_up
                if not test.is_pure:
                    inherited.add(GLOBAL)
                if CACHES in test.writes or test.seen.clears_cache:
                    inherited.add(CACHES)
        needed = with_support(self._tests, affected, direct)
        return None if len(needed) == len(self._tests) and not is_free(needed) else tuple(needed)

    def stages(self, plan: Plan, chance: Callable[[Test], float]) -> list[Selection]:
        """The selections to try in order, until one fails. The last is the whole suite, after any proof.

        `chance` says how likely a test is to kill the mutant. A test with a chance of 1 goes first.
        """

        def priority(test: Test) -> tuple[bool, int]:
            # Tests that are about as good stay in order, so that scoped fixtures are rarely built again.
            seconds_for_a_kill = (test.seconds + _CHECKS_SECONDS) / max(chance(test), 1e-6)
            return chance(test) < 1, round(math.log2(seconds_for_a_kill))

        if plan.proof and _can_be_reordered(plan.proof):
            proof = tuple(sorted(plan.proof, key=priority))
            lead = tuple(itertools.takewhile(lambda test: _pays_in_reused_fork(test, chance(test)), proof))
            return [lead, proof, None] if lead else [proof, None]
        if plan.needed and is_free(plan.needed):
            ordered = sorted(plan.needed, key=priority)
            totals = itertools.accumulate(test.seconds for test in ordered)
            guesses = [ordered, ordered[: max(1, sum(total <= _QUICK for total in totals))]]
        else:
            likeliest = sorted(plan.reachers, key=priority)[:1]
            choices = plan.needed or (), plan.reachers, likeliest
            guesses = [with_support(self._tests, set(guess), set(plan.reachers)) for guess in choices]
        stages: list[Selection] = [plan.proof, None] if plan.proof else [None]
        overhead = self._suite.collection_seconds / 4 if plan.is_static else self._suite.overhead
        for guess in filter(None, guesses):
            cost, following = _cost(guess), _cost(stages[0] or self._tests)
            if not plan.is_static and can_share_a_fork(guess):
                cost = sum(test.repeat_seconds for test in guess)
            is_quick = cost <= _QUICK and self._suite.mode is Mode.WARM and not plan.is_static
            is_new = stages[0] is plan.proof or stages[0] is None or tuple(guess) != stages[0]
            if is_new and (is_quick or 2 * (overhead + cost) < following):
                stages.insert(0, tuple(guess))
        return stages


def _can_be_reordered(proof: Sequence[Test]) -> bool:
    return is_free(proof) and all(test.is_pure for test in proof)


def _pays_in_reused_fork(test: Test, chance: float) -> bool:
    """A kill there spares a new fork. The test then runs twice: as the control, or again in the proof."""
    return test.repeats and chance * test.start_seconds > test.repeat_seconds + _CHECKS_SECONDS


def _may_inherit(test: Test, written: set[str], inherited: set[str]) -> bool:
    """Whether the test may use results of the mutated code, although it was not seen to run that."""
    if test.alone is not None:
        return False
    if test.is_dependent or (written and not test.seen.is_local):
        return True
    return GLOBAL in inherited or CACHES in inherited or not inherited.isdisjoint(test.sees)


def is_free(tests: Iterable[Test]) -> bool:
    """Whether these tests can run in any order."""
    return all(test.alone and not test.takes_shortcuts and test.writes <= {CACHES} for test in tests)


def _cost(tests: Iterable[Test]) -> float:
    return sum(test.seconds for test in tests)
