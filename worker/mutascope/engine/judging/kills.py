"""Decides whether a failure is a kill.

A control that passed earlier says nothing about a full disk or a service that is away now. So a failure
has to come back after a control that passes now, unless its tests are shown to only compute.
"""

from typing import Any

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.slot import Slot
from mutascope.engine.host import outages
from mutascope.engine.judging.controls import Control, Controls, Unreliable, keys_run
from mutascope.engine.model.suite import Keys, Mode, Suite

#: A test function, the line at which it failed, and the kind of exception.
Way = tuple[str, int, str]
_COMPUTING = 0.8


class KillConfirmer:
    def __init__(self, suite: Suite, controls: Controls) -> None:
        self._suite, self._controls = suite, controls
        self._repeated: set[Way] = set()

    def options(self, keys: Keys, mutation: dict[str, Any]) -> dict[str, Any]:
        """A selection of tests is traced, which shows what it does and uses with this very mutant."""
        tests = [self._suite.tests[key] for key in keys or ()]
        return mutation | {"check": bool(tests) and not all(test.seen.blind for test in tests)}

    def confirm(
        self, slot: Slot, mode: Mode, attempt: Attempt, mutation: dict[str, Any], is_lenient: bool
    ) -> tuple[Control, Attempt | None]:
        """What the control says, and the attempt that counts as the kill, if any. Raises Unreliable.

        With `is_lenient`, the mutant has failed so often that it need not fail in the same way again.
        """
        suite, controls = self._suite, self._controls
        culprit, keys = attempt.culprit, keys_run(attempt)
        if culprit and culprit["key"] in suite.flaky:
            raise Unreliable
        is_contained = self._is_contained(mode, attempt)
        is_known = (mode, keys) in suite.passing and is_contained and self._needs_no_repeat(attempt)
        selections = [keys]
        # Running the failing test alone rules out both the order of the tests and chance, at the least cost.
        if attempt.failures and culprit and not is_known and (suite.mode, (culprit["key"],)) in suite.passing:
            selections = list(dict.fromkeys([(culprit["key"],), keys]))
        for selection in selections:
            recoveries = controls.recoveries
            if attempt.ran_out_of_time:
                control = controls.check_time(slot, mode, attempt)
            else:
                control = controls.check(slot, mode, selection, now=not is_contained)
            if control is not Control.PASSES:
                return control, None
            again = attempt
            if selection != keys or not (is_contained and self._needs_no_repeat(attempt)):
                again = controls.run(slot, mode, selection, True, **self.options(selection, mutation))
            if controls.recoveries != recoveries and not is_contained:
                return Control.DISTURBED, None
            if not again.passed and not again.refusal and (is_lenient or _is_alike(attempt, again)):
                self._note(mode, attempt, again)
                return control, again
        controls.suspect(slot, mode, keys)
        return Control.PASSES, None

    def _is_contained(self, mode: Mode, attempt: Attempt) -> bool:
        """Whether nothing outside the process can have caused this failure."""
        if attempt.ran_out_of_time:  # a test that waits for something does not compute
            return attempt.meter.computed > _COMPUTING * attempt.allowance
        if mode is not Mode.WARM or not attempt.failures or self._suite.untested:
            return False
        is_pure = all(each.get("seen", {}).get("is_pure") for each in attempt.results)
        return is_pure and not outages.is_system_error(attempt.failures[0]["message"])

    def _needs_no_repeat(self, attempt: Attempt) -> bool:
        """The first time that a test fails in some way, it has to do so twice."""
        return not attempt.failures or _way(attempt) in self._repeated

    def _note(self, mode: Mode, attempt: Attempt, again: Attempt) -> None:
        if attempt.failures and again.failures and _way(attempt) == _way(again):
            self._repeated.add(_way(attempt))
        if again.culprit and again.culprit["key"] in self._suite.tests:
            self._controls.note_killer(again.culprit["key"], mode, keys_run(again))


def _is_alike(one: Attempt, other: Attempt) -> bool:
    first, second = (each.culprit and each.culprit["key"] for each in (one, other))
    return first == second and not other.is_starved


def _way(attempt: Attempt) -> Way:
    failure = attempt.failures[0]
    kind = failure["message"].partition(":")[0]
    function = failure["key"].rpartition("#")[0]
    return function, failure["place"], "AssertionError" if kind.startswith("assert") else kind
