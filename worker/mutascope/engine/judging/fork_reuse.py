"""Runs attempts one after another in the same fork. A failure there can count, but a pass proves nothing."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, RunConfig, Slot
from mutascope.engine.execution.slot_pool import SLOWDOWN
from mutascope.engine.model.suite import Mode, Suite, can_share_a_fork

#: An overdue test is left to a clean fork, so it gets only this many seconds on top of its share.
_PATIENCE = 0.1


class ForkReuse:
    def __init__(self, suite: Suite, config: RunConfig) -> None:
        self._tests = suite.tests
        #: The tests that have passed without a mutant in each slot's last job.
        self._cleared: dict[Slot, tuple[str, ...]] = {}
        allowed = {key: _PATIENCE + SLOWDOWN * test.seconds for key, test in suite.tests.items()}
        self._config = dataclasses.replace(config, limits=dataclasses.replace(config.limits, tests=allowed))

    def run(self, slot: Slot, keys: tuple[str, ...], options: Mapping[str, Any]) -> Attempt | None:
        """None if it takes a clean fork."""
        if can_share_a_fork([self._tests[key] for key in keys]):
            with contextlib.suppress(ProbeLost, ForkUnsafe):
                cleared = self._cleared.get(slot, ())
                attempt = self._attempt(slot, keys, **options)
                if self._is_sound(slot, attempt, "swap" in options, cleared):
                    return attempt
        return None

    def _attempt(self, slot: Slot, keys: tuple[str, ...], **options: Any) -> Attempt:
        is_control = "swap" not in options
        attempt = slot.attempt(Mode.WARM, self._config, keys, lasting=True, is_control=is_control, **options)
        attempt.is_lasting = True
        self._cleared[slot] = keys if is_control and attempt.passed else ()
        return attempt

    def _is_sound(self, slot: Slot, attempt: Attempt, has_mutant: bool, cleared: tuple[str, ...]) -> bool:
        if (
            attempt.excess
            or attempt.is_starved
            or not (attempt.passed or attempt.failures or attempt.refusal)
        ):
            return False
        if attempt.refusal:
            return True
        if not attempt.is_secondhand:  # but a patch may have been left by any of the tests before a failure
            return attempt.passed or attempt.is_idle or len(attempt.results) == 1
        if attempt.passed:
            return all(result["outcome"] == self._tests[result["key"]].outcome for result in attempt.results)
        if not attempt.is_idle or not has_mutant:
            return False
        killer = self._tests[attempt.failures[0]["key"]]
        if killer.key in cleared:  # just before is as good as just after
            return True
        if not (has_passed := self._attempt(slot, (killer.key,)).passed):
            killer.repeats = False
        return has_passed
