"""Runs tests for the judge, with the controls that show whether a failure was the mutant's doing."""

import contextlib
import dataclasses
import signal
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Unpack

from mutascope.engine.execution.attempt import SLOWDOWN, Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, RunConfig, RunOptions, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.host import outages
from mutascope.engine.judging import control_steps as steps
from mutascope.engine.judging.steps import Control
from mutascope.engine.model.suite import Keys, Mode, Suite, Test, can_share_a_fork

#: How often an attempt is started if something else, such as the OOM killer, keeps killing it.
TRIES = 3
#: The most runs and seconds spent checking for flakiness after a failure that did not repeat.
_SUSPECT_RUNS, _SUSPECT_SECONDS = 20, 5.0
_RECHECK_ROUNDS = 20
#: A traced test gets this many seconds in place of `timeout`. If it overruns, it is rerun untraced.
_TRACED_SECONDS = 1.0
#: A reused fork allows this many seconds in place of `timeout`. An overdue test is rerun in a new fork.
_REUSED_FORK_SECONDS = 0.1


class FlakyTestFound(Exception):
    """A test has proved flaky. The mutant is judged in the next round, without that test."""


class Controls:
    def __init__(self, pool: SlotPool, suite: Suite, config: RunConfig) -> None:
        self._pool, self._suite, self._config = pool, suite, config
        self._set_limits()
        limits = {key: _REUSED_FORK_SECONDS + SLOWDOWN * test.seconds for key, test in suite.tests.items()}
        self._reused = self._config.with_test_limits(limits)
        #: For each slot, the tests that passed without a mutant in its reused fork's last job.
        self._cleared: dict[Slot, tuple[str, ...]] = {}
        self._failing: set[tuple[Mode, Keys]] = set()
        self._killers: dict[str, tuple[Mode, Keys]] = {}
        self._patience = pool.patience
        self.line_counts = pool.inventory.line_counts()
        #: How often an outage has been waited out.
        self.outages = 0

    def _set_limits(self) -> None:
        limits = self._pool.limits(self._suite)
        early = max(0.0, self._pool.settings.timeout - _TRACED_SECONDS)
        self._config = dataclasses.replace(self._config, limits=limits)
        self._traced = self._config.with_test_limits({key: own - early for key, own in limits.tests.items()})

    def run(
        self, slot: Slot, mode: Mode, keys: Keys, may_reuse_fork: bool = False, **options: Unpack[RunOptions]
    ) -> Attempt:
        """Run one attempt, retrying if it is killed from outside. Raises ProbeLost if no try gets through."""
        with self._pool.machine_lock.take(self._suite.needs_machine(mode, keys), self._pool.halt):
            is_allowed = may_reuse_fork and mode is Mode.WARM
            if is_allowed and keys and can_share_a_fork([self._suite.tests[key] for key in keys]):
                with contextlib.suppress(ProbeLost, ForkUnsafe):
                    cleared = self._cleared.get(slot, ())
                    attempt = self._run_in_reused_fork(slot, keys, options)
                    if self._counts(slot, attempt, "swap" in options, cleared):
                        return attempt
                    if attempt.ran_out_of_time and attempt.had_earlier_jobs:
                        options["check"] = False  # with the tracer it would most likely overrun again
            return self._run_in_new_process(slot, mode, keys, options)

    def _counts(self, slot: Slot, attempt: Attempt, has_mutant: bool, cleared: tuple[str, ...]) -> bool:
        """Whether an attempt in a reused fork counts. Otherwise its tests need a new fork."""
        counts = steps.counts_in_reused_fork(self._suite, attempt, has_mutant, cleared)
        if isinstance(counts, Test):
            killer, counts = counts, self._run_in_reused_fork(slot, (counts.key,), {}).passed
            if not counts:
                killer.repeats = False
        return counts

    def _run_in_reused_fork(self, slot: Slot, keys: tuple[str, ...], options: RunOptions) -> Attempt:
        is_control = "swap" not in options
        options = options | {"reuse_fork": True, "is_control": is_control}
        attempt = slot.attempt(Mode.WARM, self._reused, keys, **options)
        self._cleared[slot] = keys if is_control and attempt.passed else ()
        return attempt

    def _run_in_new_process(self, slot: Slot, mode: Mode, keys: Keys, options: RunOptions) -> Attempt:
        is_traced = options.get("check")
        for tries in range(1, TRIES + 1):
            try:
                attempt = slot.attempt(mode, self._traced if is_traced else self._config, keys, **options)
            except ForkUnsafe as reason:
                return Attempt(refusal=str(reason))
            except ProbeLost:
                continue
            if attempt.ran_out_of_time and is_traced:
                return self._run_in_new_process(slot, mode, keys, options | {"check": False})
            if attempt.exit_code != -signal.SIGKILL or attempt.excess or tries == TRIES:
                return attempt
        raise ProbeLost

    def check(self, slot: Slot, mode: Mode, keys: Keys, now: bool = False) -> Control:
        """Whether these tests pass unmutated. Unless `now`, an earlier pass counts. Raises FlakyTestFound."""
        suite = self._suite
        if mode is Mode.COLD and (mode, None) in suite.passing and (Mode.WARM, keys) in suite.passing:
            suite.passing.add((mode, keys))  # after collection, a cold fork equals a warm one
        return self._follow(slot, partial(steps.next_control_step, suite, self._failing, mode, keys, now))

    def check_timeout(self, slot: Slot, mode: Mode, overdue: Attempt) -> Control:
        """Check that the unmutated tests meet their time limit now, as the machine may have slowed down."""
        known = self.check(slot, mode, overdue.keys_run)
        if known is not Control.PASSES:
            return known
        return self._follow(slot, partial(steps.next_timing_step, self._suite, mode, overdue))

    def _follow(self, slot: Slot, decide: Callable[[steps.ControlRuns], steps.ControlStep]) -> Control:
        suite, outages_before = self._suite, self.outages
        runs: list[tuple[steps.RunControl, Attempt]] = []
        while isinstance(step := decide(runs), steps.RunControl):
            if step.needs_new_server:
                slot.drop(step.mode)
            runs.append((step, self.run(slot, step.mode, step.keys, step.may_reuse_fork)))
        match step:
            case Control():
                return step
            case steps.Remember(run, control):
                (suite.passing if control is Control.PASSES else self._failing).add((run.mode, run.keys))
                return control
            case steps.AwaitRecovery(run, failed):
                self._recover(slot, run.mode, run.keys, failed, outages_before)
            case steps.RaiseLimit(test, seconds):
                if test:
                    test.slowest = seconds
                else:
                    suite.collection_seconds = seconds
                self._set_limits()
        return Control.DISTURBED

    def note_killer(self, key: str, mode: Mode, keys: Keys) -> None:
        alone = self._suite.mode, (key,)
        self._killers.setdefault(key, alone if alone in self._suite.passing else (mode, keys))

    def look_for_flakiness(self, slot: Slot, mode: Mode, keys: Keys) -> None:
        """Repeat the control for a while, after a failure that did not come back. Raises FlakyTestFound."""
        self._suite.unrepeated_failures += 1
        deadline = monotonic() + _SUSPECT_SECONDS
        for _ in range(_SUSPECT_RUNS):
            if self.check(slot, mode, keys, now=True) is not Control.PASSES or monotonic() > deadline:
                return

    def recheck_killers(self, seconds: float) -> None:
        """Rerun the killing tests unmutated for about `seconds`, to find any that killed by being flaky."""
        deadline = monotonic() + seconds

        def repeat(slot: Slot, selection: tuple[Mode, Keys]) -> None:
            if monotonic() < deadline:
                with contextlib.suppress(ProbeLost, FlakyTestFound):
                    self.check(slot, *selection, now=True)

        self._pool.each(list(dict.fromkeys(self._killers.values())) * _RECHECK_ROUNDS, repeat)

    def _recover(self, slot: Slot, mode: Mode, keys: Keys, failed: Attempt, outages_before: int) -> None:
        """Tests that used to pass have failed without a mutant. All slots wait until they pass again."""
        suite, halt = self._suite, self._pool.halt
        culprit = failed.culprit or next(iter(failed.newly_skipped(suite)), None)
        test = suite.tests.get(culprit.key) if culprit else None
        if test and (suite.mode, (test.key,)) in suite.passing:
            mode, keys = suite.mode, (test.key,)
        message = failed.explanation() if failed.culprit else "It is skipped"
        is_pure = bool(test and test.is_pure and failed.failures and not outages.is_system_error(message))

        def passes() -> bool:
            with contextlib.suppress(ProbeLost):
                return self._run_in_new_process(slot, mode, keys, {}).passed_as_usual(suite)
            return False

        with self._pool.machine_lock.take(True, halt):
            if test and test.key in suite.flaky:
                raise FlakyTestFound
            if self.outages != outages_before:  # another slot has just waited for the same outage
                return
            is_over = is_pure or outages.recovers(passes, self._patience, halt)
            self.outages += 1
            if not is_over:  # do not wait again for other tests that the outage affects
                self._patience = 0
            if test and (suite.note_transient(test.key, is_pure) or not is_over):
                suite.flaky[test.key] = f"It fails only sometimes without a mutant: {message}"
                raise FlakyTestFound
