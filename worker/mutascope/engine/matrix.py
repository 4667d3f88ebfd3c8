"""Finds every test that kills a mutant, once its verdict is known."""

from typing import Any

from mutascope.engine.controls import Controls
from mutascope.engine.plan import Plan
from mutascope.engine.slot import Slot
from mutascope.engine.suite import Mode, Suite


def all_killers(
    slot: Slot, suite: Suite, controls: Controls, plan: Plan, mode: Mode, mutation: dict[str, Any]
) -> dict[str, bool]:
    """A test's key to whether it failed a check. After a crash or a hang, the rest run in a new process."""
    found: dict[str, bool] = {}
    keys = None if plan.needed is None else tuple(test.key for test in plan.needed)
    while keys != ():
        attempt = controls.run(slot, mode, keys, stop=False, **mutation)
        if attempt.refusal:
            mode = Mode(mode + 1)
            continue
        failing = {each["key"]: bool(each["is_check"]) for each in attempt.failures}
        failing |= {attempt.running["key"]: False} if attempt.running and not attempt.passed else {}
        if failing and not controls.passes(slot, mode, keys):
            if keys is None:
                break
            excused = {each["key"] for each in controls.run(slot, mode, keys, stop=False).failures}
            failing = {key: is_check for key, is_check in failing.items() if key not in excused}
        found |= {key: is_check for key, is_check in failing.items() if key in suite.tests}
        # Where the mutant changes what is collected, the probe runs everything, and would stop there again.
        if attempt.running is None or (attempt.is_whole and keys is not None):
            break
        done = {each["key"] for each in (*attempt.results, attempt.running)}
        keys = tuple(key for key in keys or suite.tests if key not in done)
    return found
