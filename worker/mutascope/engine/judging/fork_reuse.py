"""Runs attempts one after another in the same fork. A failure there can count, but a pass proves nothing."""

import contextlib
import dataclasses

from mutascope.engine.execution.attempt import SLOWDOWN, Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, RunConfig, RunOptions, Slot
from mutascope.engine.model.suite import Mode, Suite, Test, can_share_a_fork

#: A reused fork allows this many seconds in place of `timeout`. An overdue test is rerun in a new fork.
_PATIENCE = 0.1


def trust(suite: Suite, attempt: Attempt, has_mutant: bool, cleared: tuple[str, ...]) -> bool | Test:
    """Whether an attempt in a reusable fork counts, or the test that must first pass there unmutated.

    `cleared` has the tests that passed without a mutant in the fork's previous job.
    """
    if attempt.excess or attempt.lacks_gpu_memory:
        return False
    if attempt.refusal:
        return True
    if not attempt.passed and not attempt.failures:
        return False
    if not attempt.had_earlier_jobs:  # an earlier test of this job may still have left a mock
        return attempt.passed or attempt.is_idle or len(attempt.results) == 1
    if attempt.passed:
        return all(result.outcome == suite.tests[result.key].outcome for result in attempt.results)
    if not attempt.is_idle or not has_mutant:
        return False
    killer = suite.tests[attempt.failures[0].key]
    return killer.key in cleared or killer


class ForkReuse:
    def __init__(self, suite: Suite, config: RunConfig) -> None:
        self._suite = suite
        self._cleared: dict[Slot, tuple[str, ...]] = {}
        allowed = {key: _PATIENCE + SLOWDOWN * test.seconds for key, test in suite.tests.items()}
        self._config = dataclasses.replace(config, limits=dataclasses.replace(config.limits, tests=allowed))

    def run(self, slot: Slot, keys: tuple[str, ...], options: RunOptions) -> Attempt | None:
        """Run the tests in a reused fork. Returns None if they need a new fork."""
        if can_share_a_fork([self._suite.tests[key] for key in keys]):
            with contextlib.suppress(ProbeLost, ForkUnsafe):
                cleared = self._cleared.get(slot, ())
                attempt = self._attempt(slot, keys, options)
                counts = trust(self._suite, attempt, "swap" in options, cleared)
                if isinstance(counts, Test):
                    killer, counts = counts, self._attempt(slot, (counts.key,), {}).passed
                    if not counts:
                        killer.repeats = False
                return attempt if counts else None
        return None

    def _attempt(self, slot: Slot, keys: tuple[str, ...], options: RunOptions) -> Attempt:
        is_control = "swap" not in options
        options = options | {"reuse_fork": True, "is_control": is_control}
        attempt = slot.attempt(Mode.WARM, self._config, keys, **options)
        attempt.is_in_reusable_fork = True
        self._cleared[slot] = keys if is_control and attempt.passed else ()
        return attempt
