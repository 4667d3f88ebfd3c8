"""The order in which a mutant meets its tests."""

import functools

from mutascope.engine.judging.kill_chances import KillChances
from mutascope.engine.model import suite as model
from mutascope.engine.model.plan import Planner
from mutascope.mutate.generate import generate
from mutascope.syntax.source import SourceFile

SOURCE = SourceFile("core.py", "def f(a):\n    b = a + 1\n    return b * 2\ndef g(a):\n    return a - 3\n")
MUTANTS = {each.mutant.start.line: each for each in generate(SOURCE)}


def planner_for(seconds):
    suite, seen = model.Suite(0, mode=model.Mode.WARM), model.TestTrace({"core.py": {2, 3, 5}}, is_pure=True)
    for rank, (key, own) in enumerate(seconds.items()):
        test = suite.tests[key] = model.Test(key, key, rank, seen, seconds=own, alone=seen, repeats=True)
        test.repeat_seconds, test.start_seconds = own, 0.03
    return Planner(suite)


def stages(planner, chances, line):
    mutant = MUTANTS[line]
    found = planner.stages(planner.plan(mutant), lambda test: chances.of(mutant, test.key))
    return [stage and [test.key for test in stage] for stage in found]


def test_slow_killer_goes_first_only_where_quick_tests_have_failed_to_kill():
    planner, chances = planner_for({"slow": 1.0, "quick": 0.05}), KillChances()
    order = functools.partial(stages, planner, chances)
    chances.note(MUTANTS[2], ["quick"], "slow")
    assert order(2) == order(3) == [["quick", "slow"], None]
    for _ in range(40):
        chances.note(MUTANTS[2], ["quick"], "slow")
        chances.note(MUTANTS[5], [], "quick")
    assert order(2) == order(3) == [["slow", "quick"], None]
    assert order(5) == [["quick", "slow"], None]


def test_reused_fork_gets_only_quick_tests_that_are_likely_to_kill():
    planner, chances = planner_for({"slow": 1.0, "weak": 0.001, "strong": 0.001}), KillChances()
    for _ in range(5):
        chances.note(MUTANTS[2], ["weak"], "strong")
    assert stages(planner, chances, 2) == [["strong"], ["strong", "weak", "slow"], None]


def test_last_killer_goes_first_however_slow():
    planner = planner_for({"quick": 0.1, "slow": 60.0})
    first, *_ = planner.stages(planner.plan(MUTANTS[2]), lambda test: 1.0 if test.key == "slow" else 0.9)
    assert first[0].key == "slow"
