"""Chooses the runs that follow survivors, so that each gets a first look before any gets all its tests."""

import ast
import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from time import monotonic

from mutascope.diagnose.observed import NO_TIME
from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.slot import Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.following.runs import FollowingRuns, Recording
from mutascope.engine.following.survivor import COMPILED, PLAIN, UNSEEN, Group, Survivor, seconds_of
from mutascope.engine.judging.controls import Controls
from mutascope.engine.model.plan import is_free, with_support
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace

#: Following may take this share of the time that the baselines and the verdicts have taken.
_SHARE = 0.09
#: A short run would get nothing from that. So it may always take these seconds, and the time of a first look
#: at these many survivors, up to the last number of seconds.
_LEAST_SECONDS, _LEAST_LOOKS, _MOST_FOR_LOOKS = 4.0, 20, 40.0
#: A test takes about this many times as long while it is watched.
_SLOWDOWN = 2
#: The original is recorded twice, which gets half of the time.
_RECORDED_SHARE = 1 / (4 * _SLOWDOWN)
#: A first look takes tests for these seconds, or for as long as these many starts of a process.
_FIRST_SECONDS, _FIRST_STARTS = 0.05, 2
#: At most this many mutants share a run, so that all slots have work.
_LARGEST_BATCH = 24


def follow(pool: SlotPool, suite: Suite, controls: Controls, survivors: Sequence[Survivor]) -> None:
    """Fills in each survivor's `trail`."""
    for survivor in survivors:
        _leave_out_unwatchable(suite, survivor)
    if watchable := [each for each in survivors if each.pending]:
        _Schedule(pool, suite, controls, watchable).run()
    for survivor in survivors:
        if survivor.is_open:
            survivor.give_up(survivor.pending, NO_TIME)
        if not survivor.trail["hits"] and not survivor.site.is_wrapped:
            survivor.note_obstacle(UNSEEN)


def _leave_out_unwatchable(suite: Suite, survivor: Survivor) -> None:
    path, starts = survivor.site.source.path, {0, *(each[0] for each in survivor.candidate.placement.scopes)}

    def reads_it(seen: TestTrace) -> bool:
        return not starts.isdisjoint(seen.sources.get(path, ()))

    tests = survivor.pending
    survivor.give_up(tests if suite.mode is Mode.PLAIN else (), PLAIN)
    survivor.give_up((test for test in tests if reads_it(test.seen) or reads_it(suite.at_import)), COMPILED)


class _Schedule:
    def __init__(self, pool: SlotPool, suite: Suite, controls: Controls, survivors: list[Survivor]) -> None:
        self._survivors = survivors
        self._pool, self._suite, self._runs = pool, suite, FollowingRuns(suite, controls)
        self._tests = list(suite.tests.values())
        self._first_seconds = max(_FIRST_SECONDS, _FIRST_STARTS * suite.overhead)
        look = suite.overhead + statistics.median(each.pending[0].seconds for each in survivors) / pool.jobs
        least = _LEAST_SECONDS + min(_LEAST_LOOKS * look, _MOST_FOR_LOOKS)
        allowed = max(least, _SHARE * pool.timesheet.seconds_in("baseline", "judging"))
        is_asked_for = pool.settings.id is not None
        self._deadline = (
            float("inf") if is_asked_for else monotonic() + allowed - pool.timesheet.seconds_in("diagnosis")
        )

    def _seconds_left(self) -> float:
        return self._deadline - monotonic()

    def run(self) -> None:
        groups = self._affordable(self._groups(self._survivors))
        self._record(groups)
        self._in_batches(groups, lambda each: self._quick_tests(each) if _is_likely_the_same(each) else [])
        self._each_alone(groups, lambda each: not each.is_known_to_reach, self._first_seconds)
        self._in_batches(groups, lambda each: each.pending if each.trail["followed"] else [])
        self._each_alone(groups, lambda each: not each.is_known_to_reach, float("inf"))
        self._each_alone(groups, lambda each: each.is_known_to_reach, self._first_seconds)

    def _groups(self, survivors: Sequence[Survivor]) -> list[Group]:
        """A test's record holds only after the same earlier tests, unless it is known to be independent."""
        members: dict[tuple[Test, ...] | None, list[Survivor]] = defaultdict(list)
        selections: dict[frozenset[Test], tuple[Test, ...] | None] = {}
        numbers: dict[object, int] = {}
        for survivor in survivors:
            survivor.number = numbers.setdefault(survivor.site.key, len(numbers))
            own = frozenset(survivor.pending)
            if own not in selections:
                supported = with_support(self._tests, own, own)
                selections[own] = None if len(supported) == len(own) and is_free(own) else tuple(supported)
            if selections[own]:
                survivor.pending.sort(key=lambda test: test.rank)
            members[selections[own]].append(survivor)
        groups = []
        for selection, own_survivors in members.items():
            folder = self._pool.new_file("values/followed")
            folder.mkdir(parents=True)
            groups.append(Group(own_survivors, selection, str(folder)))
        return groups

    def _affordable(self, groups: list[Group]) -> list[Group]:
        """Leaves out the tests that there is no time to record. The survivors take turns to add one each."""
        room = self._seconds_left() * min(self._pool.jobs, 2 * len(groups)) * _RECORDED_SHARE
        taken: dict[Group, set[Test]] = defaultdict(set)
        turns = [
            (turn, group, test)
            for group in groups
            for each in group.survivors
            for turn, test in enumerate(each.pending)
        ]
        for _, group, test in sorted(turns, key=lambda each: (each[0], each[2].seconds)):
            if test not in taken[group]:
                added = set(group.to_run([test])) - taken[group]
                if seconds_of(added) <= room:
                    room -= seconds_of(added)
                    taken[group] |= added
        for group in groups:
            for survivor in group.survivors:
                survivor.give_up(set(survivor.pending) - taken[group], NO_TIME)
            group.survivors = [each for each in group.survivors if each.pending]
        return sorted((each for each in groups if each.survivors), key=lambda each: -len(each.survivors))

    def _record(self, groups: list[Group]) -> None:
        attempts: dict[tuple[Group, Recording], Attempt] = {}
        halfway, is_in_time = self._seconds_left() / 2, dict[Group, bool]()

        def record(slot: Slot, job: tuple[Group, Recording]) -> None:
            if is_in_time.setdefault(job[0], self._seconds_left() >= halfway):
                attempts[job] = self._runs.record(slot, *job)

        self._pool.each([(group, which) for group in groups for which in ("first", "second")], record)
        for group in groups:
            if is_in_time[group]:
                self._runs.take_records(group, attempts[group, "first"], attempts[group, "second"])
            else:
                for survivor in group.survivors:
                    survivor.give_up(survivor.pending, NO_TIME)

    def _each_alone(self, groups: list[Group], is_wanted: Callable[[Survivor], bool], seconds: float) -> None:
        def compare(slot: Slot, pair: tuple[Group, Survivor]) -> None:
            group, survivor = pair
            if tests := self._first_of(group, survivor.pending, seconds):
                self._runs.compare(slot, group, survivor, tests)

        pairs = [
            (group, each) for group in groups for each in group.survivors if each.is_open and is_wanted(each)
        ]
        self._pool.each(sorted(pairs, key=lambda pair: self._cost(pair[0], pair[1], seconds)), compare)

    def _cost(self, group: Group, survivor: Survivor, seconds: float) -> float:
        start = self._suite.collection_seconds if survivor.is_static else 0.0
        return start + min(seconds, seconds_of(group.to_run(survivor.pending)))

    def _first_of(self, group: Group, tests: Sequence[Test], seconds: float) -> list[Test]:
        """As many of the tests as take `seconds`, but at least one if the time that is left allows it."""
        left, earlier = self._seconds_left() / _SLOWDOWN, seconds_of(group.to_run(tests[:1])[:-1])
        totals = itertools.accumulate(test.seconds for test in tests)
        pairs = enumerate(zip(tests, totals, strict=True))
        return [
            test for at, (test, total) in pairs if earlier + total <= left and (total <= seconds or not at)
        ]

    def _quick_tests(self, survivor: Survivor) -> list[Test]:
        """The tests for a first look in a batch. A slow one would take the time of the other survivors."""
        quick = [test for test in survivor.pending if test.seconds <= self._first_seconds]
        return quick if quick or survivor.trail["followed"] else survivor.pending[:1]

    def _in_batches(self, groups: list[Group], tests_of: Callable[[Survivor], list[Test]]) -> None:
        def compare(slot: Slot, pair: tuple[Group, list[Survivor]]) -> None:
            group, batch = pair
            while len(batch := list(filter(tests_of, batch))) > 1:
                tests = sorted(
                    {test for each in batch for test in tests_of(each)}, key=lambda test: test.rank
                )
                if not (tests := self._first_of(group, tests, float("inf"))):
                    return
                batch = self._runs.compare_together(slot, group, batch, tests)

        chosen = ((group, filter(tests_of, filter(_may_share_a_run, group.survivors))) for group in groups)
        self._pool.each([(group, batch) for group, own in chosen for batch in _batches(own)], compare)


def _batches(survivors: Iterable[Survivor]) -> list[list[Survivor]]:
    """Divides the survivors into sets whose edits can stand side by side."""
    batches: list[list[Survivor]] = []
    for survivor in survivors:
        open_batches = (each for each in batches if len(each) < _LARGEST_BATCH)
        if batch := next(
            (each for each in open_batches if not any(_overlap(survivor, other) for other in each)), None
        ):
            batch.append(survivor)
        else:
            batches.append([survivor])
    return batches


def _is_likely_the_same(survivor: Survivor) -> bool:
    """A mutant that differs costs a batch one more run, and a changed formula nearly always does."""
    site = survivor.site
    if site.hook == "truth" and isinstance(site.new, ast.Constant):
        return all(each["always"] == str(site.new.value) for each in survivor.recorded.values())
    return not survivor.is_static and survivor.candidate.mutant.operator not in ("arithmetic", "number")


def _may_share_a_run(survivor: Survivor) -> bool:
    site = survivor.site
    moves_lines = site.source.text.count("\n", *site.span) != site.replacement.count("\n")
    is_unchanged = not (survivor.trail["differences"] or survivor.is_known_to_reach)
    return survivor.is_open and is_unchanged and site.hook not in ("body", "") and not moves_lines


def _overlap(one: Survivor, other: Survivor) -> bool:
    (start, end), (other_start, other_end) = one.site.span, other.site.span
    is_same_file = one.site.source is other.site.source
    return one.number == other.number or (is_same_file and start <= other_end and other_start <= end)
