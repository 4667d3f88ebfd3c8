"""Runs tests by themselves, which shows the code whose results they otherwise inherit from earlier tests."""

import contextlib
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import monotonic

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, RunConfig, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.plan import Plan, with_support
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace
from mutascope.probe.protocol import GLOBAL

#: A thorough run tries each test alone whenever that takes less than this many seconds in total.
_CHEAP = 5.0
#: The shares of mutants that are expected to survive, and to change how many random numbers a test draws.
_SURVIVING, _DRIFTING = 0.4, 0.02
#: The share of its covering tests that a killed mutant is spared if they can run in any order.
_SPARED = 0.3
#: `_SAMPLE` tests go first, to measure what a process really costs, unless a thorough run has only `_FEW`.
_FEW, _SAMPLE = 16, 2
#: A test that takes this many seconds gains nothing from a reused fork, even on a GPU.
_SLOWEST_REPEAT = 2.0


def choose_tests(
    pool: SlotPool, suite: Suite, config: RunConfig, plans: Iterable[Plan], is_thorough: bool
) -> list[Test]:
    """Chooses the tests to run alone, where that saves the mutants more time than it costs.

    `is_thorough` adds the other tests if they are cheap, which finds those that depend on their order.
    """
    if suite.all_tests or suite.mode is Mode.PLAIN:
        return []
    counts = Counter(plan for plan in plans if not plan.is_static)
    chosen = worth_running_alone(suite, counts, suite.overhead, is_thorough)
    if chosen:
        pool.progress.stage("Running each test by itself")
    if not chosen or (is_thorough and len(chosen) <= _FEW):
        return chosen
    # `overhead` leaves out the work that a library does once in each process, which can be far more.
    sample = sorted(chosen, key=lambda test: test.seconds)[len(chosen) // 2 :][:_SAMPLE]
    overhead = max(suite.overhead, min(_overhead_of(pool, suite, config, test) for test in sample))
    return [test for test in worth_running_alone(suite, counts, overhead, is_thorough) if test not in sample]


def _overhead_of(pool: SlotPool, suite: Suite, config: RunConfig, test: Test) -> float:
    began = monotonic()
    try_alone(pool, suite, config, [test])
    return monotonic() - began - test.seconds


def worth_running_alone(
    suite: Suite, plans: Mapping[Plan, int], overhead: float, is_thorough: bool
) -> list[Test]:
    """`plans` counts the mutants of each plan, and `overhead` is the seconds that a process costs."""
    savings = _savings(suite, plans, overhead)
    first = min((plan.reachers[0].rank for plan in plans if plan.reachers), default=len(suite.tests))
    later = [test for test in list(suite.tests.values())[first:] if test.alone is None]
    useful = [test for test in later if test in savings]
    saving = sum(savings[test] for test in useful)

    def cost(*tests: Test) -> float:
        return sum(overhead + test.slowest for test in tests)

    if is_thorough and cost(*later) < max(_CHEAP, saving):
        return later
    # All together are worth more than some, since only then can a mutant's tests be reordered.
    return useful if cost(*useful) < saving else [test for test in useful if cost(test) < savings[test]]


def _savings(suite: Suite, plans: Mapping[Plan, int], overhead: float) -> dict[Test, float]:
    """Estimate the seconds that the mutants gain from each test's having run alone."""
    tests = list(suite.tests.values())
    successors, total = dict(itertools.pairwise(tests)), sum(test.seconds for test in tests)
    savings: dict[Test, float] = defaultdict(float)
    for plan, count in plans.items():
        reachers, killed = set(plan.reachers), (1 - _SURVIVING) * count
        for test in plan.reachers:  # a kill then needs no earlier tests, and perhaps no new fork
            savings[test] += killed * (_SPARED * test.seconds + overhead / len(reachers))
            following = successors.get(test)
            if following and following.reseeds:  # it may be shown to forget the numbers drawn before it
                savings[following] += _DRIFTING * count * total / len(reachers)
        may_skip_tests = all(test.is_pure and GLOBAL not in test.writes for test in reachers)
        if reachers and may_skip_tests and not suite.has_closing_hooks:
            for test in plan.needed or tests:  # it may be shown to inherit nothing from the mutated code
                if test.is_pure and test not in reachers and test.rank > plan.reachers[0].rank:
                    savings[test] += _SURVIVING * count * test.seconds
    return savings


def _may_repeat(suite: Suite, test: Test) -> bool:
    seen = test.seen
    is_visible = not (seen.blind or seen.forked or seen.hostwide or seen.sources)
    is_known = test.is_pure or (test.needs_only_gpu and not suite.untested)
    is_harmless = not test.writes and test.seconds < _SLOWEST_REPEAT
    return suite.mode is Mode.WARM and is_visible and is_known and is_harmless


def _compare_repeat(suite: Suite, test: Test, first: Attempt, again: Attempt) -> None:
    """Compare two runs of the test in one process, to learn whether it may run in a reused fork."""
    if again.passed and again.is_idle:
        (one,), (other,) = first.results, again.results
        before, seen = one.trace, other.trace
        is_same = (one.outcome, before.lines) == (other.outcome, seen.lines)
        test.repeats = is_same and not before.sources and (before.is_pure or test.needs_only_gpu)
        test.forgets = set(test.reseeds).difference(other.drift) if is_same else set()
        test.start_seconds = max(0.0, one.seconds - other.seconds) + suite.overhead
        test.repeat_seconds = min(test.seconds, other.seconds)


def try_alone(
    pool: SlotPool,
    suite: Suite,
    config: RunConfig,
    tests: Sequence[Test],
    meanwhile: Sequence[Callable[[Slot], None]] = (),
) -> None:
    """Run each test alone, to see the code that it otherwise skips because earlier tests have run it.

    The runs in `meanwhile` share the slots with these.
    """
    if suite.mode is Mode.PLAIN:
        return
    line_counts = pool.inventory.line_counts()
    everything = list(suite.tests.values())

    def observe(slot: Slot, test: Test, selection: Sequence[Test]) -> TestTrace | None:
        keys, may_repeat = [each.key for each in selection], len(selection) == 1 and _may_repeat(suite, test)
        slot.end_idle_fork()
        attempt = slot.attempt(suite.mode, config, keys, observe=line_counts, reuse_fork=may_repeat)
        if attempt.passed and attempt.is_idle:
            again = slot.attempt(
                suite.mode, config, keys, observe=line_counts, reuse_fork=True, scramble=test.reseeds
            )
            _compare_repeat(suite, test, attempt, again)
        slot.end_idle_fork()
        if len(selection) == 1:
            has_failed = bool(attempt.failures) and not attempt.lacks_gpu_memory
            test.fails_alone = has_failed and not attempt.is_whole
        if attempt.is_whole or not attempt.passed or attempt.results[-1].outcome != test.outcome:
            return None
        if attempt.left_files and len(selection) == 1:
            test.writes.add(GLOBAL)
        test.slowest = max(test.slowest, attempt.results[-1].seconds)
        suite.passing.add((suite.mode, tuple(each.key for each in selection)))
        return attempt.results[-1].trace

    def first_try(slot: Slot, test: Test) -> None:
        pool.progress.detail(test.id)
        # If the probe fails, the test counts as covering whatever earlier tests cover.
        with contextlib.suppress(ProbeLost, ForkUnsafe):
            test.alone = observe(slot, test, [test])

    def second_try(slot: Slot, test: Test) -> None:
        with contextlib.suppress(ProbeLost, ForkUnsafe):
            test.alone = observe(slot, test, [test])
            if test.alone and suite.note_transient(test.key, test.is_pure):
                suite.flaky.setdefault(test.key, "Run by itself, it passes only sometimes")
            supported = with_support(everything, {test})
            if test.alone is None and len(supported) > 1:
                test.alone = observe(slot, test, supported)
            test.is_dependent = test.alone is None

    untried = sorted((test for test in tests if test.alone is None), key=lambda test: -test.seconds)
    jobs = [*meanwhile]
    jobs += (functools.partial(first_try, test=test) for test in untried)
    pool.each(jobs, lambda slot, job: job(slot))
    for test in untried:  # one at a time, in case parallel slots made them fail
        if test.alone is None:
            second_try(pool.slot(), test)
