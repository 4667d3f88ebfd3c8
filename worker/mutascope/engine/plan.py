"""Which tests a mutant needs, and in what order. Nothing here starts a process."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from mutascope.engine.suite import Seen, Suite, Test
from mutascope.mutate.placement import Placement
from mutascope.probe.groups import CACHES

#: Tests in the order to run them. None is the whole suite, exactly as the baseline ran it.
Selection = tuple[Test, ...] | None


@dataclass(frozen=True)
class Plan:
    #: The code runs or is read during import, so only a new import takes up the mutant.
    is_static: bool
    #: The tests that run the code, or may do so unseen. For a static mutant they are only a first guess.
    reachers: tuple[Test, ...]
    #: The mutant survives if all of these pass. Empty when nothing reaches it.
    needed: Selection

    @property
    def is_uncovered(self) -> bool:
        return self.needed == ()


def reaches(seen: Seen, path: str, placement: Placement, old_python: bool = False) -> bool:
    first, last = placement.lines
    if old_python and placement.is_elusive:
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
    """The chosen tests, and the earlier ones that leave something which they see."""
    kept: list[Test] = []
    wanted: set[str] = set()
    wants_all = wants_reachers = False
    for test in reversed(tests):
        if test in chosen or wants_all or (wants_reachers and test in reachers) or test.writes & wanted:
            kept.append(test)
            wanted |= test.sees
            wants_all |= test.is_dependent
            if test.takes_shortcuts or test.alone is None:
                wanted.add(CACHES)
                wants_reachers = True
    return kept[::-1]


class Planner:
    def __init__(self, suite: Suite, old_python: bool = False) -> None:
        self._suite, self._old_python = suite, old_python
        self._needs_all = suite.all_tests or suite.has_gate
        self._tests = list(suite.tests.values())
        self._by_file: dict[str, list[Test]] = defaultdict(list)
        self._blind = [test for test in self._tests if test.seen.blind or (test.alone and test.alone.blind)]
        for test in set(self._tests).difference(self._blind):
            for path in test.seen.files | (test.alone.files if test.alone else set()):
                self._by_file[path].append(test)
        self._plans: dict[tuple[str, Placement], Plan] = {}
        self._needs: dict[tuple[tuple[Test, ...], int], Selection] = {}

    def plan(self, path: str, placement: Placement) -> Plan:
        if (path, placement) not in self._plans:
            self._plans[path, placement] = self._plan(path, placement)
        return self._plans[path, placement]

    def _plan(self, path: str, placement: Placement) -> Plan:
        def is_reached(seen: Seen | None) -> bool:
            return seen is not None and reaches(seen, path, placement, self._old_python)

        nearby = sorted(self._by_file[path] + self._blind, key=lambda test: test.rank)
        in_suite = [test for test in nearby if is_reached(test.seen)]
        if is_reached(self._suite.at_import):
            return Plan(True, tuple(in_suite or nearby), None)
        if not in_suite:
            return Plan(False, (), None if self._needs_all else ())
        # Until the first test has run the code, nothing can depend on it.
        later = (test for test in nearby if test.rank >= in_suite[0].rank)
        reachers = tuple(test for test in later if is_reached(test.seen) or is_reached(test.alone))
        if self._needs_all:
            return Plan(False, reachers, None)
        # A test that gets there only after others needs them all, since which of them is unknown.
        led_there = max(
            (test.rank for test in in_suite if test.alone and not is_reached(test.alone)), default=0
        )
        if (reachers, led_there) not in self._needs:
            self._needs[reachers, led_there] = self._needed(reachers, led_there)
        return Plan(False, reachers, self._needs[reachers, led_there])

    def _needed(self, reachers: tuple[Test, ...], prefix: int) -> Selection:
        direct = set(reachers)
        affected = set(self._tests[:prefix])
        tainted: set[str] = set()
        for test in self._tests[reachers[0].rank :]:
            if test in direct or test.alone is None or test.sees & tainted:
                affected.add(test)
                tainted |= test.writes
        needed = with_support(self._tests, affected, direct)
        return None if len(needed) == len(self._tests) and not _is_free(needed) else tuple(needed)

    def stages(self, plan: Plan, promise: Callable[[Test], float]) -> list[Selection]:
        """Selections to try in turn. A failure in any kills; only the last one shows survival."""

        def priority(test: Test) -> tuple[float, int]:
            # Tests of about the same speed stay together, so that scoped fixtures are rarely built again.
            return -promise(test), int(math.log(max(test.seconds, 0.01) / 0.01, 4))

        if plan.needed is not None and _is_free(plan.needed):
            return [tuple(sorted(plan.needed, key=priority))]
        stages: list[Selection] = [plan.needed]
        overhead = self._suite.collection_seconds / 4 if plan.is_static else self._suite.overhead
        for guess in (plan.reachers, sorted(plan.reachers, key=priority)[:1]):
            selection = with_support(self._tests, set(guess), set(plan.reachers))
            if guess and 3 * (overhead + _cost(selection)) < _cost(stages[0] or self._tests):
                stages.insert(0, tuple(selection))
        return stages


def _is_free(tests: Iterable[Test]) -> bool:
    """Whether they can run in any order."""
    return all(test.alone and not test.takes_shortcuts and test.writes <= {CACHES} for test in tests)


def _cost(tests: Iterable[Test]) -> float:
    return sum(test.seconds for test in tests)
