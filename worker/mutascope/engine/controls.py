"""Runs without any mutant, which show whether a failure was the mutant's doing."""

import contextlib
import dataclasses
import signal
from enum import Enum, auto
from time import monotonic
from typing import Any

from mutascope.engine.attempt import Attempt
from mutascope.engine.lasting import Lasting
from mutascope.engine.rig import SLOWDOWN, Rig
from mutascope.engine.server import Lost
from mutascope.engine.slot import Briefing, Slot, Unsafe
from mutascope.engine.suite import Mode, Suite

TRIES = 3
#: Runs and seconds spent on a test that has both failed and passed with one mutant.
_SUSPECT_RUNS, _SUSPECT_SECONDS = 50, 20.0
_VETTING_ROUNDS = 20
#: Any loop may compute for this share of the `timeout` setting, and for at least so many seconds.
_PATIENCE_SHARE, _LEAST_PATIENCE = 0.04, 0.4

#: Test keys in order, or None for the whole suite.
Keys = tuple[str, ...] | None


class Blame(Enum):
    MUTANT = auto()
    #: The same tests fail without it.
    SELECTION = auto()
    #: Everything has become slower, and the limits have been raised.
    MACHINE = auto()


def keys_run(attempt: Attempt) -> Keys:
    """The selection that ends where this attempt ended."""
    if attempt.is_whole:
        return None
    return tuple(event["key"] for event in (*attempt.results, attempt.running) if event)


def _usual(suite: Suite, timeout: float) -> dict[str, tuple[int, float, float]]:
    """What `probe.loops` holds a mutant to. Compilers would see its tracer."""
    most = max(test.seen.hits for test in suite.tests.values())  # for work that an earlier test spared it
    patience = max(_LEAST_PATIENCE, _PATIENCE_SHARE * timeout)
    return {
        key: (max(test.seen.hits, test.alone.hits if test.alone else most), test.seconds, patience)
        for key, test in suite.tests.items()
        if not test.seen.sources and key not in suite.untraced and not suite.all_tests
    }


class Controls:
    def __init__(self, rig: Rig, suite: Suite, briefing: Briefing) -> None:
        self._rig, self._suite = rig, suite
        self._briefing = dataclasses.replace(briefing, limits=rig.limits(suite))
        self._lasting = Lasting(suite, self._briefing)
        self._usual = _usual(suite, rig.settings.timeout)
        self._failing: set[tuple[Mode, Keys]] = set()
        self._killers: dict[str, tuple[Mode, Keys]] = {}

    def run(self, slot: Slot, mode: Mode, keys: Keys, may_share: bool = False, **options: Any) -> Attempt:
        """One attempt, repeated if something outside has killed it. Raises Lost if that goes on.

        `may_share` lets it run in a process that has done other attempts.
        """
        if may_share and mode is Mode.WARM and keys and (found := self._lasting.run(slot, keys, options)):
            return found
        if "swap" in options:
            options["usual"] = {key: self._usual[key] for key in keys or self._usual if key in self._usual}
        for tries in range(1, TRIES + 1):
            try:
                attempt = slot.attempt(mode, self._briefing, keys, **options)
            except Unsafe as reason:
                return Attempt(refusal=str(reason))
            except Lost:
                continue
            if attempt.exit_code != -signal.SIGKILL or attempt.excess or tries == TRIES:
                return attempt
        raise Lost

    def blame(self, slot: Slot, mode: Mode, attempt: Attempt) -> Blame:
        """A failure counts only if the same tests, in the same order, pass without the mutant."""
        keys, suite = keys_run(attempt), self._suite
        if not self.passes(slot, mode, keys):
            return Blame.SELECTION
        if attempt.ran_out_of_time:
            return self._blame_for_time(slot, mode, attempt)
        if culprit := attempt.culprit:
            alone = suite.mode, (culprit["key"],)
            self._killers.setdefault(culprit["key"], alone if alone in suite.passing else (mode, keys))
        return Blame.MUTANT

    def passes(self, slot: Slot, mode: Mode, keys: Keys) -> bool:
        suite = self._suite
        if mode is Mode.COLD and (mode, None) in suite.passing and (Mode.WARM, keys) in suite.passing:
            suite.passing.add((mode, keys))  # past collection, a cold fork is what a warm one is
        if (mode, keys) not in suite.passing and (mode, keys) not in self._failing:
            control = self.run(slot, mode, keys, may_share=True)
            if not control.passed and not control.excess and self.run(slot, mode, keys).passed:
                self._note_flaky(control)
            if not control.is_starved:
                (suite.passing if control.passed else self._failing).add((mode, keys))
        return (mode, keys) in suite.passing

    def _blame_for_time(self, slot: Slot, mode: Mode, attempt: Attempt) -> Blame:
        """The machine may have slowed down since the limits were set, so this control is timed now."""
        suite = self._suite
        test = suite.tests.get(attempt.running["key"]) if attempt.running else None
        keys = keys_run(attempt) if test else ()
        if test and (mode, (test.key,)) in suite.passing:
            keys = (test.key,)
        control = self.run(slot, mode, keys)
        if control.ran_out_of_time and mode is not Mode.FRESH:  # the killed run may have held a shared lock
            slot.drop(mode)
            control = self.run(slot, mode, keys)
        if control.ran_out_of_time:
            seconds = control.allowance
        elif not control.passed:
            self._note_flaky(control)
            return Blame.MUTANT
        else:
            timed = (result["seconds"] for result in control.results if test and result["key"] == test.key)
            seconds = next(timed, control.collection_seconds)
        if SLOWDOWN * seconds <= attempt.allowance:
            return Blame.MUTANT
        if test:
            test.slowest = seconds
        else:
            suite.collection_seconds = seconds
        self._briefing = dataclasses.replace(self._briefing, limits=self._rig.limits(suite))
        return Blame.MACHINE

    def suspect(self, slot: Slot, mode: Mode, attempt: Attempt) -> None:
        """Look for flakiness behind a failure that did not come back."""
        deadline = monotonic() + _SUSPECT_SECONDS
        for _ in range(_SUSPECT_RUNS):
            if self._note_flaky(self.run(slot, mode, keys_run(attempt))) or monotonic() > deadline:
                return

    def vet(self, seconds: float) -> None:
        """Run the killers again and again for about this long, as a flaky one would have killed by chance."""
        deadline = monotonic() + seconds

        def repeat(slot: Slot, selection: tuple[Mode, Keys]) -> None:
            if monotonic() < deadline:
                with contextlib.suppress(Lost):
                    self._note_flaky(self.run(slot, *selection))

        self._rig.each(list(dict.fromkeys(self._killers.values())) * _VETTING_ROUNDS, repeat)

    def _note_flaky(self, control: Attempt) -> bool:
        """For a selection that has also passed."""
        if culprit := None if control.passed or control.is_starved else control.culprit:
            message = f"It fails only sometimes without a mutant: {control.explanation()}"
            self._suite.flaky.setdefault(culprit["key"], message)
        return culprit is not None
