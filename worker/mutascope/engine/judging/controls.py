"""Runs without any mutant, which show whether a failure was the mutant's doing."""

import contextlib
import dataclasses
import signal
from enum import Enum, auto
from time import monotonic
from typing import Any

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, RunConfig, Slot
from mutascope.engine.execution.slot_pool import SLOWDOWN, SlotPool
from mutascope.engine.host import outages
from mutascope.engine.judging.fork_reuse import ForkReuse
from mutascope.engine.model.suite import Keys, Mode, Suite

TRIES = 3
#: Runs and seconds spent on a test that has both failed and passed with one mutant.
_SUSPECT_RUNS, _SUSPECT_SECONDS = 20, 5.0
_VETTING_ROUNDS = 20
#: A traced test is slower, so it is never called a timeout. It is run again untraced after this long.
_TRACED_SECONDS = 1.0


class Control(Enum):
    PASSES = auto()
    #: These tests, in this order and this mode, have never passed.
    FAILS = auto()
    #: They failed or were slow just now, although they have passed before. The failure says nothing.
    DISTURBED = auto()


class Unreliable(Exception):
    """A test has proved flaky. The mutant is judged in the next round, without that test."""


def keys_run(attempt: Attempt) -> Keys:
    """The selection that ends where this attempt ended."""
    if attempt.is_whole:
        return None
    return tuple(event["key"] for event in (*attempt.results, attempt.running) if event)


class Controls:
    def __init__(self, pool: SlotPool, suite: Suite, config: RunConfig) -> None:
        self._pool, self._suite, self._config = pool, suite, config
        self._set_limits()
        self._lasting = ForkReuse(suite, self._config)
        self._failing: set[tuple[Mode, Keys]] = set()
        self._killers: dict[str, tuple[Mode, Keys]] = {}
        self._patience = outages.PATIENCE * pool.settings.timeout
        #: How often an outage has been waited out.
        self.recoveries = 0

    def _set_limits(self) -> None:
        limits = self._pool.limits(self._suite)
        early = max(0.0, self._pool.settings.timeout - _TRACED_SECONDS)
        traced = dataclasses.replace(limits, tests={key: own - early for key, own in limits.tests.items()})
        self._config = dataclasses.replace(self._config, limits=limits)
        self._traced = dataclasses.replace(self._config, limits=traced)

    def run(self, slot: Slot, mode: Mode, keys: Keys, may_share: bool = False, **options: Any) -> Attempt:
        """One attempt, repeated if something outside has killed it. Raises Lost if that goes on.

        `may_share` lets it run in a process that has done other attempts.
        """
        with self._pool.turns.take(self._suite.needs_machine(mode, keys), self._pool.halt):
            return self._run(slot, mode, keys, may_share, options)

    def _run(self, slot: Slot, mode: Mode, keys: Keys, may_share: bool, options: dict[str, Any]) -> Attempt:
        if may_share and mode is Mode.WARM and keys and (found := self._lasting.run(slot, keys, options)):
            return found
        for tries in range(1, TRIES + 1):
            try:
                attempt = slot.attempt(
                    mode, self._traced if options.get("check") else self._config, keys, **options
                )
            except ForkUnsafe as reason:
                return Attempt(refusal=str(reason))
            except ProbeLost:
                continue
            if attempt.ran_out_of_time and options.get("check"):
                return self._run(slot, mode, keys, False, options | {"check": False})
            if attempt.exit_code != -signal.SIGKILL or attempt.excess or tries == TRIES:
                return attempt
        raise ProbeLost

    def check(self, slot: Slot, mode: Mode, keys: Keys, now: bool = False) -> Control:
        """Whether these tests pass without a mutant: at some time, or `now`. Raises Unreliable."""
        suite = self._suite
        if mode is Mode.COLD and (mode, None) in suite.passing and (Mode.WARM, keys) in suite.passing:
            suite.passing.add((mode, keys))  # past collection, a cold fork is what a warm one is
        if (mode, keys) in self._failing:
            return Control.FAILS
        if (mode, keys) in suite.passing:
            if not now:
                return Control.PASSES
            mode = suite.mode if keys and (suite.mode, keys) in suite.passing else mode
        before = self.recoveries
        control = self.run(slot, mode, keys, may_share=True)
        if self._is_usual(control):
            suite.passing.add((mode, keys))
            return Control.PASSES
        if control.is_starved:
            return Control.FAILS
        if (mode, keys) not in suite.passing and not self._is_usual(self.run(slot, mode, keys)):
            self._failing.add((mode, keys))
            return Control.FAILS
        self._recover(slot, mode, keys, control, before)
        return Control.DISTURBED

    def check_time(self, slot: Slot, mode: Mode, attempt: Attempt) -> Control:
        """The machine may have slowed down since the limits were set, so this control is timed now."""
        suite = self._suite
        if (known := self.check(slot, mode, keys_run(attempt))) is not Control.PASSES:
            return known
        test = suite.tests.get(attempt.running["key"]) if attempt.running else None
        keys = keys_run(attempt) if test else ()
        if test and (mode, (test.key,)) in suite.passing:
            keys = (test.key,)
        before = self.recoveries
        control = self.run(slot, mode, keys)
        if control.ran_out_of_time and mode < Mode.FRESH:  # the killed run may have held a shared lock
            slot.drop(mode)
            control = self.run(slot, mode, keys)
        if control.ran_out_of_time:
            seconds = control.allowance
        elif not self._is_usual(control):
            self._recover(slot, mode, keys, control, before)
            return Control.DISTURBED
        else:
            timed = (result["seconds"] for result in control.results if test and result["key"] == test.key)
            seconds = next(timed, control.collection_seconds)
        if SLOWDOWN * seconds <= attempt.allowance:
            return Control.PASSES
        if test:
            test.slowest = seconds
        else:
            suite.collection_seconds = seconds
        self._set_limits()
        return Control.DISTURBED

    def note_killer(self, key: str, mode: Mode, keys: Keys) -> None:
        alone = self._suite.mode, (key,)
        self._killers.setdefault(key, alone if alone in self._suite.passing else (mode, keys))

    def suspect(self, slot: Slot, mode: Mode, keys: Keys) -> None:
        """Look for flakiness behind a failure that did not come back. Raises Unreliable."""
        self._suite.unrepeated_failures += 1
        deadline = monotonic() + _SUSPECT_SECONDS
        for _ in range(_SUSPECT_RUNS):
            if self.check(slot, mode, keys, now=True) is not Control.PASSES or monotonic() > deadline:
                return

    def vet(self, seconds: float) -> None:
        """Run the killers again and again for about this long, as a flaky one would have killed by chance."""
        deadline = monotonic() + seconds

        def repeat(slot: Slot, selection: tuple[Mode, Keys]) -> None:
            if monotonic() < deadline:
                with contextlib.suppress(ProbeLost, Unreliable):
                    self.check(slot, *selection, now=True)

        self._pool.each(list(dict.fromkeys(self._killers.values())) * _VETTING_ROUNDS, repeat)

    def _is_usual(self, control: Attempt) -> bool:
        return control.passed and not self._suite.newly_skipped(control.results)

    def _recover(self, slot: Slot, mode: Mode, keys: Keys, control: Attempt, recoveries: int) -> None:
        """Tests that used to pass have failed without a mutant. All slots wait until they pass again."""
        suite, halt = self._suite, self._pool.halt
        culprit = control.culprit or next(iter(suite.newly_skipped(control.results)), None)
        test = suite.tests.get(culprit["key"]) if culprit else None
        if test and (suite.mode, (test.key,)) in suite.passing:
            mode, keys = suite.mode, (test.key,)
        message = control.explanation() if control.culprit else "It is skipped"
        is_pure = bool(test and test.is_pure and control.failures and not outages.is_system_error(message))

        def passes() -> bool:
            with contextlib.suppress(ProbeLost):
                return self._is_usual(self._run(slot, mode, keys, False, {}))
            return False

        with self._pool.turns.take(True, halt):
            if test and test.key in suite.flaky:
                raise Unreliable
            if self.recoveries != recoveries:  # another slot has just waited for the same outage
                return
            is_over = is_pure or outages.recovers(passes, self._patience, halt)
            self.recoveries += 1
            self._patience *= is_over  # the other tests that it affects need not be waited for again
            if test and (suite.note_setback(test.key, is_pure) or not is_over):
                suite.flaky[test.key] = f"It fails only sometimes without a mutant: {message}"
                raise Unreliable
