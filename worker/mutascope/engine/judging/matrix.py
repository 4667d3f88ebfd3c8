"""Finds every test that kills a mutant, once its verdict is known."""

from mutascope.engine.execution.slot import RunOptions, Slot
from mutascope.engine.judging.controls import Controls
from mutascope.engine.judging.steps import Control
from mutascope.engine.model.plan import Plan
from mutascope.engine.model.suite import Mode, Suite
from mutascope.probe.groups import CACHES


def all_killers(
    slot: Slot, suite: Suite, controls: Controls, plan: Plan, mode: Mode, mutation: RunOptions
) -> dict[str, bool]:
    """Return, for the key of each killer, whether it failed an assertion.

    The others run in a new process after a crash, a hang, or a failure that leaves state behind. Otherwise
    a test could count as a killer only because the real killer did not clean up.
    """
    found: dict[str, bool] = {}
    keys = None if plan.needed is None else tuple(test.key for test in plan.needed)
    while keys != ():
        attempt = controls.run(slot, mode, keys, **mutation | {"stop": False, "watch": True})
        if attempt.refusal:
            mode = Mode(mode + 1)
            continue
        # If the mutant changes the collected tests, the probe ignores `keys`, so the run cannot be resumed.
        can_go_on = not (attempt.is_whole and keys is not None)
        ended = attempt.begun
        messy = (each for each in attempt.failures if can_go_on and set(each.writes) - {CACHES})
        if last := next(messy, attempt.running):
            del ended[ended.index(last) + 1 :]
        failing = {
            each.key: each.is_check
            for each in ended
            if each.outcome in ("failed", "unfinished") and not attempt.passed
        }
        if failing and controls.check(slot, mode, keys) is not Control.PASSES:
            excused = {each.key for each in controls.run(slot, mode, keys, stop=False).failures}
            failing = {key: is_check for key, is_check in failing.items() if key not in excused}
        found |= {key: is_check for key, is_check in failing.items() if key in suite.tests}
        done = {each.key for each in ended}
        keys = tuple(key for key in keys or suite.tests if key not in done) if last and can_go_on else ()
    return found
