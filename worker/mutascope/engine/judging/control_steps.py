"""Decides which runs a control needs, and what they show. Like `next_step`, it runs and changes nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mutascope.engine.execution.attempt import SLOWDOWN, Attempt
from mutascope.engine.judging.steps import Control
from mutascope.engine.model.suite import Keys, Mode, Suite, Test


@dataclass(frozen=True)
class RunControl:
    mode: Mode
    keys: Keys
    may_reuse_fork: bool = False
    needs_new_server: bool = False


@dataclass(frozen=True)
class Remember:
    """Record whether these tests pass without a mutant, so that later mutants need not rerun the control."""

    run: RunControl
    control: Control


@dataclass(frozen=True)
class AwaitRecovery:
    """Tests that usually pass have just failed without a mutant. All slots wait until they pass again."""

    run: RunControl
    failed: Attempt


@dataclass(frozen=True)
class RaiseLimit:
    """The machine has slowed down: `test` (the collection, if None) now takes `seconds`."""

    test: Test | None
    seconds: float


ControlStep = RunControl | Remember | AwaitRecovery | RaiseLimit | Control
ControlRuns = Sequence[tuple[RunControl, Attempt]]


def next_control_step(
    suite: Suite, failing: Collection[tuple[Mode, Keys]], mode: Mode, keys: Keys, now: bool, runs: ControlRuns
) -> ControlStep:
    """The next step in checking that these tests pass unmutated. Unless `now`, an earlier pass is enough."""
    if not runs:
        if (mode, keys) in failing:
            return Control.FAILS
        has_passed = (mode, keys) in suite.passing
        if has_passed and not now:
            return Control.PASSES
        has_faster_mode = has_passed and keys and (suite.mode, keys) in suite.passing
        return RunControl(suite.mode if has_faster_mode else mode, keys, may_reuse_fork=True)
    run, first = runs[0]
    if len(runs) > 1:
        has_recovered = runs[1][1].passed_as_usual(suite)
        return AwaitRecovery(run, first) if has_recovered else Remember(run, Control.FAILS)
    if first.passed_as_usual(suite):
        return Remember(run, Control.PASSES)
    if first.lacks_gpu_memory:
        return Control.FAILS
    return AwaitRecovery(run, first) if (run.mode, keys) in suite.passing else RunControl(run.mode, keys)


def next_timing_step(suite: Suite, mode: Mode, overdue: Attempt, runs: ControlRuns) -> ControlStep:
    """The next step in checking that the unmutated tests meet the time limit which `overdue` exceeded."""
    test = suite.tests.get(overdue.running.key) if overdue.running else None
    if not runs:
        if test and (mode, (test.key,)) in suite.passing:
            return RunControl(mode, (test.key,))
        return RunControl(mode, overdue.keys_run if test else ())
    run, control = runs[-1]
    if control.ran_out_of_time:
        if mode < Mode.FRESH and not run.needs_new_server:  # the killed run may have held a shared lock
            return RunControl(mode, run.keys, needs_new_server=True)
        seconds = control.allowance
    elif control.passed_as_usual(suite):
        timed = (result.seconds for result in control.results if test and result.key == test.key)
        seconds = next(timed, control.collection_seconds)
    else:
        return AwaitRecovery(run, control)
    return Control.PASSES if SLOWDOWN * seconds <= overdue.allowance else RaiseLimit(test, seconds)


def counts_in_reused_fork(
    suite: Suite, attempt: Attempt, has_mutant: bool, cleared: tuple[str, ...]
) -> bool | Test:
    """Whether an attempt in a reusable fork counts, or the test that must first pass there unmutated.

    A failure there can count, but a pass never proves survival. `cleared` has the tests that passed without a
    mutant in the fork's previous job.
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
