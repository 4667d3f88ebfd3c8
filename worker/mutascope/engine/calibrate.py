"""Finds out which shortcuts give this suite the results of its baseline."""

import contextlib
from collections.abc import Callable, Iterable, Sequence

from mutascope.engine import baseline
from mutascope.engine.attempt import Attempt
from mutascope.engine.plan import with_support
from mutascope.engine.progress import Progress
from mutascope.engine.rig import SLOWDOWN, Rig
from mutascope.engine.server import Lost
from mutascope.engine.slot import Briefing, Slot, Unsafe
from mutascope.engine.suite import Mode, Seen, Suite, Test
from mutascope.errors import CannotJudge
from mutascope.probe.assertions.watcher import RECORD
from mutascope.probe.groups import GLOBAL

#: Seconds from which a test gains nothing from a lasting fork, even on a GPU.
_SLOWEST_REPEAT = 2.0


class _Disturbed(Exception):
    """With their comparisons watched, and only then, these tests give other results."""


def calibrate(rig: Rig, suite: Suite, progress: Progress) -> Briefing:
    """Choose the suite's mode. The baseline must have been measured, and is again if a test proves flaky."""
    if rig.zygote:
        rig.zygote.seal(suite.uses["own"], rig.settings.timeout + 2 * SLOWDOWN * _duration(suite))
    for _ in range(baseline.MAX_ROUNDS):
        progress.stage("Checking that forks give the same results")
        known = len(suite.aside)
        for mode in (mode for mode in Mode if mode >= rig.mode):
            briefing, difference = _watched_control(rig, suite, mode)
            if not difference:
                return briefing
            if len(suite.aside) > known:
                break
            suite.mode_reason = difference
        else:
            raise CannotJudge(f"The tests passed once without a mutant, but not again: {difference}")
        baseline.measure(rig, suite, progress)
    raise CannotJudge(f"Other tests proved flaky in each of {baseline.MAX_ROUNDS} runs without a mutant.")


def _duration(suite: Suite) -> float:
    return suite.collection_seconds + sum(test.slowest for test in suite.tests.values())


def _watched_control(rig: Rig, suite: Suite, mode: Mode) -> tuple[Briefing, str]:
    """The baseline was not watched. If watching changes a result, it ends for that file, or for all."""
    while True:
        suite.watched = [path for path in suite.watched if path not in suite.disturbed]
        briefing = rig.brief(suite, watching=True)
        try:
            return briefing, _control(rig, suite, briefing, mode)
        except _Disturbed as tests:
            files = {key.partition("::")[0] for key in tests.args}.intersection(suite.watched)
            suite.disturbed |= files or set(suite.watched)


def _control(rig: Rig, suite: Suite, briefing: Briefing, mode: Mode) -> str:
    """Run the unmutated suite in this mode. Returns how that differs from the baseline, or "" to adopt it."""

    def run(briefing: Briefing = briefing) -> Attempt:
        return rig.slot().attempt(mode, briefing, None, watch=True, stop=False, assertions=RECORD)

    def clear_watching(keys: Iterable[str]) -> None:
        if suite.watched and (plain := run(rig.brief(suite))).passed and not _differences(suite, plain):
            raise _Disturbed(*keys)

    try:
        if mode is Mode.WARM and not suite.at_import.exclusive:
            rig.each(range(min(rig.jobs, 2)), lambda slot, _: slot.server(mode, briefing))
        attempt = run()
        differences = _differences(suite, attempt)
        if attempt.excess or not (attempt.passed or differences):
            clear_watching(differences)
        elif differences:
            again = _differences(suite, run())
            if differences.keys() == again.keys():
                clear_watching(differences)
            for key in differences.keys() ^ again.keys() if mode is not Mode.FRESH else differences:
                suite.set_aside(key, "flaky", (differences | again)[key])
    except Unsafe as reason:
        return str(reason)
    except Lost:
        with contextlib.suppress(Lost, Unsafe):  # a warm server that cannot collect the tests ends
            clear_watching(())
        return "a forked process died"
    if differences:
        key, message = next(iter(differences.items()))
        if mode is Mode.FRESH:
            suite.set_aside(key, "flaky", message)
        return f"{suite.order.get(key, key)} behaves differently there"
    if not attempt.passed:
        return attempt.explanation()
    _adopt(suite, attempt, mode)
    return ""


def _differences(suite: Suite, attempt: Attempt) -> dict[str, str]:
    found = {
        result["key"]: result.get("message") or f"It is {result['outcome']} in some runs only"
        for result in attempt.results
        if result["key"] in suite.tests and result["outcome"] != suite.tests[result["key"]].outcome
    }
    if attempt.running:
        found[attempt.running["key"]] = attempt.explanation()
    return found


def _adopt(suite: Suite, attempt: Attempt, mode: Mode) -> None:
    suite.mode, suite.passing = mode, {(mode, None)}
    suite.overhead = max(0.0, attempt.seconds - sum(result["seconds"] for result in attempt.results))
    if mode is not Mode.FRESH:
        suite.overhead = min(suite.overhead, attempt.collection_seconds + 0.02)
    for result in attempt.results:
        if test := suite.tests.get(result["key"]):
            test.seconds, test.slowest = result["seconds"], max(test.slowest, result["seconds"])
            test.writes, test.sees = set(result["writes"]), set(result["sees"])
            test.checks = result.get("checks", [])


def _may_repeat(suite: Suite, test: Test) -> bool:
    seen = test.seen
    is_visible = not (seen.blind or seen.forked or seen.hostwide or seen.sources)
    return suite.mode is Mode.WARM and is_visible and not test.writes and test.seconds < _SLOWEST_REPEAT


def _compare_repeat(suite: Suite, test: Test, first: Attempt, again: Attempt) -> None:
    """Two runs of the test in one process."""
    if again.passed and again.is_idle:
        (one,), (other,) = first.results, again.results
        before, seen = Seen.of(one["seen"]), Seen.of(other["seen"])
        is_same = (one["outcome"], before.lines, before.hits) == (other["outcome"], seen.lines, seen.hits)
        test.repeats = is_same and not before.sources and (before.is_pure or test.needs_only_gpu)
        test.forgets = set(test.reseeds).difference(other["drift"]) if is_same else set()
        # A clean fork also ends the lasting one, so it costs two.
        saved = max(0.0, one["seconds"] - other["seconds"]) + suite.overhead
        test.is_quick = min(test.seconds, other["seconds"]) < 2 * saved


def try_alone(
    rig: Rig, suite: Suite, briefing: Briefing, tests: Sequence[Test], tick: Callable[[str], None]
) -> None:
    """Run each test by itself. That shows the code whose results it otherwise inherits from earlier tests."""
    line_counts = rig.inventory.line_counts()
    everything = list(suite.tests.values())

    def observe(slot: Slot, test: Test, selection: Sequence[Test]) -> Seen | None:
        keys, lasting = [each.key for each in selection], len(selection) == 1 and _may_repeat(suite, test)
        slot.retire()
        attempt = slot.attempt(suite.mode, briefing, keys, observe=line_counts, lasting=lasting)
        if attempt.passed and attempt.is_idle:
            again = slot.attempt(
                suite.mode, briefing, keys, observe=line_counts, lasting=True, scramble=test.reseeds
            )
            _compare_repeat(suite, test, attempt, again)
        slot.retire()
        if len(selection) == 1:
            test.fails_alone = bool(attempt.failures) and not attempt.is_whole and not attempt.is_starved
        if attempt.is_whole or not attempt.passed or attempt.results[-1]["outcome"] != test.outcome:
            return None
        if attempt.left_files and len(selection) == 1:
            test.writes.add(GLOBAL)
        test.slowest = max(test.slowest, attempt.results[-1]["seconds"])
        suite.passing.add((suite.mode, tuple(each.key for each in selection)))
        return Seen.of(attempt.results[-1]["seen"])

    def work(slot: Slot, test: Test) -> None:
        tick(test.id)
        with contextlib.suppress(Lost, Unsafe):  # it then counts as reaching whatever earlier tests reach
            test.alone = observe(slot, test, [test])
            if test.alone is None and observe(slot, test, [test]):
                suite.flaky.setdefault(test.key, "Run by itself, it passes only sometimes")
            if test.alone is None and len(supported := with_support(everything, {test})) > 1:
                test.alone = observe(slot, test, supported)
            test.is_dependent = test.alone is None

    rig.each(sorted((test for test in tests if test.alone is None), key=lambda test: -test.seconds), work)
