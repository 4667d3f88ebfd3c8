"""Finds out why a test failed in the baseline, before it is set aside."""

import contextlib
from collections.abc import Collection
from typing import Unpack

from mutascope.engine.execution.attempt import Attempt, TestRun
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.host import outages
from mutascope.engine.model.suite import Mode, Suite
from mutascope.probe.protocol import JobOptions

_OTHER_SEEDS = 3


class ProbeFault(Exception):
    """The tests behave differently under the probe than under plain pytest."""


def classify_failures(pool: SlotPool, suite: Suite, attempt: Attempt) -> None:
    """Decide whether each failed test is red, flaky, order-dependent or hit an outage. Raises ProbeFault."""
    results = {result.key: result for result in attempt.failures}
    messages = {key: pool.slot().translated(result.message) for key, result in results.items()}
    pure = {key for key, result in results.items() if result.is_pure}
    pure -= {key for key in pure if outages.is_system_error(messages[key])}
    recovered = _rerun(pool, suite, results)
    steady = recovered
    if not suite.plain_reason:
        steady = passing(pool, suite, recovered, observe=pool.inventory.line_counts())
    by_order = _failing_in_place(pool, suite, _failing_in_place(pool, suite, steady))
    if attempt.running:
        messages[attempt.running.key] = attempt.explanation()
    doubtful = [key for key in messages if key not in recovered or key in by_order]
    may_ask = doubtful and not suite.plain_reason
    by_chance = _ask_plain_pytest(pool, suite, doubtful, by_order) if may_ask else {}
    for key, message in messages.items():
        if by_chance.get(key):
            suite.set_aside(key, "flaky", f"{by_chance[key]}: {message}")
        elif key in by_order:
            reason = f"It passes by itself, and fails after the tests before it: {message}"
            suite.set_aside(key, "order-dependent", reason)
        elif key in steady or key in by_chance:
            if suite.note_transient(key, key in pure):
                suite.set_aside(key, "flaky", f"It failed in the suite and passed when run again: {message}")
        elif key in recovered:
            suite.untraced.add(key)
        else:
            suite.set_aside(key, "red", f"{message} ({attempt.obstacle})" if attempt.obstacle else message)
            suite.steadily_red |= pure & {key}


def _rerun(pool: SlotPool, suite: Suite, results: dict[str, TestRun]) -> list[str]:
    """Return the tests that pass when rerun untraced. After a connection error, wait for the service."""
    found = passing(pool, suite, [key for key in results if key not in suite.untraced])
    still_failing = [key for key in results if key not in found]
    waiting = [key for key in still_failing if outages.sounds_temporary(results[key].message)]
    timeout = pool.settings.timeout
    if waiting and outages.recovers(lambda: bool(passing(pool, suite, waiting)), timeout, pool.halt):
        found += passing(pool, suite, waiting)
    return found


def _ask_plain_pytest(
    pool: SlotPool, suite: Suite, keys: list[str], by_order: Collection[str]
) -> dict[str, str]:
    """Map each test that passes plain pytest by luck to a reason, or to "" if it passes on a rerun too."""
    green = [key for key in passing(pool, suite, None, Mode.PLAIN) if key in keys]
    alone = [key for key in green if key not in by_order]
    by_chance = dict.fromkeys(passing(pool, suite, alone), "")
    for seed in range(suite.seed + 1, suite.seed + 1 + _OTHER_SEEDS):
        lucky = passing(pool, suite, [key for key in alone if key not in by_chance], seed=seed)
        by_chance |= dict.fromkeys(lucky, f"It fails with seed {suite.seed} and passes with seed {seed}")
    rest = [key for key in green if key not in by_chance]
    again = passing(pool, suite, _up_to(suite, rest), Mode.PLAIN)
    if ours := [key for key in rest if key in again]:
        raise ProbeFault(
            f"{suite.order[ours[0]]} passes under plain pytest, and fails when Mutascope instruments it"
        )
    return by_chance | dict.fromkeys(rest, "Under plain pytest it passes only sometimes")


def _up_to(suite: Suite, keys: Collection[str]) -> list[str]:
    order = [key for key in suite.order if key not in suite.aside]
    return order[: max((order.index(key) for key in keys if key in order), default=-1) + 1]


def _failing_in_place(pool: SlotPool, suite: Suite, keys: list[str]) -> list[str]:
    """Return those of `keys` that fail again when run in suite order, after all earlier tests."""
    found = passing(pool, suite, _up_to(suite, keys))
    return [key for key in keys if found and key not in found]


def pass_in_place(pool: SlotPool, suite: Suite, keys: Collection[str]) -> bool:
    """Whether these tests pass now in a new interpreter, after the tests before them."""
    return set(keys).issubset(passing(pool, suite, _up_to(suite, keys), without_skips=True))


def passing(
    pool: SlotPool,
    suite: Suite,
    keys: list[str] | None,
    mode: Mode = Mode.FRESH,
    without_skips: bool = False,
    **options: Unpack[JobOptions],
) -> list[str]:
    """Run these tests, or all for None, in a new interpreter. Returns the keys of those that pass."""
    chosen = None if keys is None else [key for key in keys if key in suite.order]
    mode, results = Mode.PLAIN if suite.plain_reason else mode, []
    with contextlib.suppress(ProbeLost):
        if chosen != []:
            options["stop"] = False
            results = pool.attempt(suite, mode, chosen, is_baseline=True, **options).results
    unwanted = ("failed", "skipped") if without_skips else ("failed",)
    wanted = [each.key for each in results if each.outcome not in unwanted]
    return [key for key in wanted if chosen is None or key in chosen]
