"""Tests the decisions of `next_step`, without starting a process."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mutascope.engine.execution import attempt as attempts
from mutascope.engine.execution.attempt import Attempt, Excess
from mutascope.engine.judging.control_steps import (
    AwaitRecovery,
    RaiseLimit,
    Remember,
    RunControl,
    counts_in_reused_fork,
    next_control_step,
    next_timing_step,
)
from mutascope.engine.judging.next_step import LENIENT_DOUBTS, MAX_DOUBTS, MutantFacts, next_step
from mutascope.engine.judging.steps import (
    CannotTell,
    CheckControl,
    CheckGpuMemory,
    CheckImports,
    CheckSkips,
    CheckTimeout,
    Conclusion,
    Control,
    Detected,
    Executed,
    LookForFlakiness,
    Postpone,
    Repeat,
    Survived,
    TryStage,
)
from mutascope.engine.model import suite as suites
from mutascope.engine.model.late_imports import LateImports
from mutascope.engine.model.plan import Plan
from mutascope.engine.model.suite import Mode, Suite

WARM, COLD, FRESH, PLAIN = Mode
PASSES, FAILS, DISTURBED = Control
A, B = (suites.Test(key, key, rank, suites.TestTrace(is_pure=True)) for rank, key in enumerate("ab"))
ONLY_A, BOTH = (A,), (A, B)
FIRST, WHOLE = TryStage(WARM, (BOTH, None)), TryStage(WARM, (None,))


def ran(outcomes, pure=False, test=None, **fields):
    """Builds an attempt from a letter each for the tests a and b: p(assed), f(ailed), s(kipped), h(angs)."""
    attempt = Attempt(done={"event": "done", "awaits_exit": False}, allowance=1.0, **fields)
    for key, letter in zip("ab", outcomes, strict=False):
        run = attempts.TestRun(key, key, message="assert 0", seen={"is_pure": pure}, **(test or {}))
        if letter == "h":
            attempt.running, attempt.excess, attempt.done = run, Excess.TIME, None
        else:
            attempt.results.append(
                replace(run, outcome={"p": "passed", "f": "failed", "s": "skipped"}[letter])
            )
    return attempt


def suite_with(passing=(), **fields):
    return Suite(0, tests={"a": A, "b": B}, mode=fields.pop("mode", WARM), passing=set(passing), **fields)


def facts_with(proof=None, final_mode=WARM, repeatable=(), is_static=False, **suite):
    plan = Plan(is_static, BOTH, BOTH, proof, final_mode)
    return MutantFacts(suite_with(**suite), plan, (proof or BOTH, None), {A: B}, repeatable)


def steps_after(facts, results):
    """Returns the step after each result. A result may be paired with the number of outages so far."""
    history = []
    for each in results:
        history.append(Executed(next_step(facts, history), *(each if type(each) is tuple else [each])))
    return [next_step(facts, history[: count + 1]) for count in range(len(history))]


PASS, PASS_ALL, FAIL, FAIL_ALL = ran("pp"), ran("pp", is_whole=True), ran("pf"), ran("pf", is_whole=True)
PURE_PASS, PURE_FAIL, HANG, BUSY = ran("p", True), ran("pf", True), ran("ph"), ran("ph")
BUSY.meter.computed = 0.9
NO_MEMORY, NO_MEMORY_AGAIN = (ran(each, lacks_gpu_memory=True) for each in ("pf", "f"))
AB, CHECK_NOW = ("a", "b"), CheckControl(WARM, ("a", "b"), now=True)
GPU_CONTROL, GPU_REPEAT = (CheckGpuMemory(WARM, AB, with_mutant) for with_mutant in (False, True))
DOUBTED = replace(FIRST, doubts=1)

# Each entry has the facts, the results of the steps in order, and the step expected after each result.
HISTORIES = {
    "survival takes the whole suite": ({}, [PASS, PASS_ALL], [WHOLE, Survived(PASS_ALL, PASS_ALL)]),
    "or a proof": ({"proof": ONLY_A}, [PURE_PASS], [Survived(PURE_PASS, PURE_PASS)]),
    "whose tests stay pure": ({"proof": ONLY_A}, [ran("p")], [WHOLE]),
    "and have a new process": ({"proof": ONLY_A}, [ran("p", True, had_earlier_jobs=True)], [WHOLE]),
    "plain pytest confirms, and watches nothing": (
        {"final_mode": PLAIN},
        [PASS, PASS_ALL, ran("p", is_whole=True)],
        [WHOLE, TryStage(PLAIN, (None,)), Survived(ran("p", is_whole=True), PASS_ALL)],
    ),
    "a refusal takes a slower mode": ({}, [Attempt(refusal="no")], [replace(FIRST, mode=COLD)]),
    "so do other variables at import": (
        {"is_static": True},
        [ran("pp", collected={"event": "collected", "count": 2, "environment": "other"})],
        [replace(FIRST, mode=FRESH)],
    ),
    "the workspace is at fault": (
        {},
        [ran("f", obstacle="x")],
        [CannotTell("The mutant cannot be tested here: x")],
    ),
    "new state needs all tests": ({}, [ran("pf", test={"writes": ["global"]})], [WHOLE]),
    "so do other random numbers": ({}, [ran("pf", test={"drift": ["random"]})], [WHOLE]),
    "a new skip is checked once": ({}, [ran("ps"), FAILS, ran("ps")], [CheckSkips(WARM, AB), FIRST, WHOLE]),
    "a failure repeats after a control": (
        {},
        [FAIL, PASSES, FAIL],
        [CHECK_NOW, Repeat(WARM, AB), Detected(FAIL)],
    ),
    "a pure one needs no control now": (
        {},
        [PURE_FAIL, PASSES],
        [CheckControl(WARM, AB, now=False), Repeat(WARM, AB)],
    ),
    "nor a repeat, if its kind has repeated": (
        {"repeatable": {PURE_FAIL.first_failure.kind}},
        [PURE_FAIL, PASSES],
        [CheckControl(WARM, AB, now=False), Detected(PURE_FAIL)],
    ),
    "the failing test runs alone first": (
        {"passing": [(WARM, ("b",))]},
        [FAIL, PASSES, ran("p"), PASSES],
        [CheckControl(WARM, ("b",), now=True), Repeat(WARM, ("b",)), CHECK_NOW, Repeat(WARM, AB)],
    ),
    "and with the others, if it needs them in this mode": (
        {"passing": [(WARM, ("b",))]},
        [FAIL, FAILS, PASSES],
        [CheckControl(WARM, ("b",), now=True), CHECK_NOW, Repeat(WARM, AB)],
    ),
    "a failure that does not come back": (
        {},
        [FAIL, PASSES, ran("f"), None],
        [CHECK_NOW, Repeat(WARM, AB), LookForFlakiness(WARM, AB), DOUBTED],
    ),
    "an outage voids the repeat": ({}, [FAIL, PASSES, (FAIL, 1)], [CHECK_NOW, Repeat(WARM, AB), DOUBTED]),
    "a disturbed control": ({}, [FAIL, DISTURBED], [CHECK_NOW, DOUBTED]),
    "a selection that fails unmutated": ({}, [FAIL, FAILS], [CHECK_NOW, WHOLE]),
    "a suite that fails unmutated": (
        {"mode": COLD},
        [FAIL_ALL, FAILS, FAIL_ALL, FAILS],
        [
            CheckControl(COLD, None, now=True),
            replace(FIRST, mode=FRESH),
            CheckControl(FRESH, None, now=True),
            CannotTell("The tests fail without the mutant too: assert 0"),
        ],
    ),
    "a known flaky test": ({"flaky": {"b": ""}}, [FAIL], [Postpone()]),
    "a busy loop": ({}, [BUSY, PASSES], [CheckTimeout(WARM, AB, BUSY), Detected(BUSY)]),
    "a wait has to repeat": ({}, [HANG, PASSES], [CheckTimeout(WARM, AB, HANG), Repeat(WARM, AB)]),
    "the mutant uses up the GPU": (
        {},
        [NO_MEMORY, PASS, NO_MEMORY_AGAIN, PASS],
        [GPU_CONTROL, GPU_REPEAT, GPU_CONTROL, Detected(NO_MEMORY_AGAIN)],
    ),
    "another process did before": ({}, [NO_MEMORY, NO_MEMORY], [GPU_CONTROL, DOUBTED]),
    "or after": (
        {},
        [NO_MEMORY, PASS, NO_MEMORY, NO_MEMORY],
        [GPU_CONTROL, GPU_REPEAT, GPU_CONTROL, DOUBTED],
    ),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_next_step(name):
    facts, results, expected = HISTORIES[name]
    assert steps_after(facts_with(**facts), results) == expected


@pytest.mark.parametrize(
    ("outcome", "changes", "survives"),
    [
        ("p", {}, True),
        ("p", {"lines": {"m.py": [2]}}, True),
        ("p", {"lines": {"m.py": [1, 2, 3]}}, False),
        ("p", {"line": 1}, False),
        ("p", {"module": "other"}, False),
        ("f", {}, False),
    ],
)
def test_pass_in_a_fork_counts_if_the_late_imports_are_made_as_usual(outcome, changes, survives):
    usual = {"module": "plugin", "path": "m.py", "line": 2, "callers": [], "lines": {"m.py": [1, 2]}}
    importer = suites.Test("a", "a", 0, suites.TestTrace(late_imports=(usual,)))
    check = LateImports(Suite(0, tests={"a": importer, "b": B})).check_for(bool, importer, None)
    facts = facts_with()
    facts = replace(facts, plan=replace(facts.plan, import_check=check))
    traced = ran(outcome)
    traced.results[0].seen["late_imports"] = [usual | changes]
    last = Survived(PASS_ALL, PASS_ALL) if survives else TryStage(FRESH, (None,))
    assert steps_after(facts, [PASS, PASS_ALL, traced]) == [WHOLE, CheckImports(WARM, ("a",), check), last]


def test_doubts_have_an_end():
    def last(results):
        return steps_after(facts_with(), results)[-1]

    assert last([FAIL, DISTURBED] * MAX_DOUBTS) == replace(FIRST, doubts=MAX_DOUBTS)
    assert last([FAIL, DISTURBED] * (MAX_DOUBTS + 1)) == CannotTell(
        "The tests fail only sometimes with this mutant: assert 0"
    )
    assert last([FAIL, PASSES, ran("f"), None] * LENIENT_DOUBTS + [FAIL, PASSES, ran("f")]) == Detected(
        ran("f")
    )
    assert last([NO_MEMORY] * 2 * (LENIENT_DOUBTS + 1)) == CannotTell(
        "Another process may have been using the GPU's memory: assert 0"
    )


@settings(max_examples=300)
@given(st.randoms(use_true_random=True), st.sampled_from(Mode), st.sampled_from(Mode), st.booleans())
def test_any_history_ends_in_a_verdict_that_its_runs_support(rng, mode, final_mode, has_proof):
    facts = facts_with(ONLY_A if has_proof else None, final_mode, mode=mode, passing=[(mode, ("b",))])
    history = []
    while not isinstance(step := next_step(facts, history), Conclusion):
        assert len(history) < 100
        assert not history or step.mode >= history[-1].step.mode
        if isinstance(step, TryStage | Repeat | CheckGpuMemory):
            result = ran(
                rng.choice(["pp", "pp", "pf", "f", "ps", "ph"]), rng.random() < 0.5, is_whole=not step.keys
            )
            result.lacks_gpu_memory = not result.passed and rng.random() < 0.2
            result.refusal = "no" if step.mode < FRESH and rng.random() < 0.1 else ""
        else:
            result = None if isinstance(step, LookForFlakiness) else rng.choice([PASSES, *Control])
        history.append(Executed(step, result))
    last = history[-1]
    if isinstance(step, Survived):
        assert step.attempt is last.result and step.attempt.passed and not step.attempt.refusal
        is_proven = has_proof and step.attempt.results[0].is_pure
        assert is_proven or (step.attempt.is_whole and last.step.mode >= final_mode)
    elif isinstance(step, Detected):
        before = history[-3].result if isinstance(last.step, CheckGpuMemory) else history[-2].result
        assert not step.attempt.passed and (before is PASSES or before.passed)
        assert isinstance(last.step, Repeat) or (last.result.passed and step.attempt.lacks_gpu_memory)


def control_steps(decide, results):
    runs = []
    for result in results:
        runs.append((decide(runs), result))
    return [step for step, _ in runs] + [decide(runs)]


REUSING, ANEW = RunControl(WARM, AB, may_reuse_fork=True), RunControl(WARM, AB)


@pytest.mark.parametrize(
    ("has_passed", "now", "results", "expected"),
    [
        (True, False, [], [PASSES]),
        (True, True, [PASS], [REUSING, Remember(REUSING, PASSES)]),
        (True, True, [FAIL], [REUSING, AwaitRecovery(REUSING, FAIL)]),
        (True, True, [ran("ps")], [REUSING, AwaitRecovery(REUSING, ran("ps"))]),
        (True, True, [NO_MEMORY], [REUSING, FAILS]),
        (False, False, [FAIL, FAIL], [REUSING, ANEW, Remember(REUSING, FAILS)]),
        (False, False, [FAIL, PASS], [REUSING, ANEW, AwaitRecovery(REUSING, FAIL)]),
    ],
)
def test_control(has_passed, now, results, expected):
    suite = suite_with([(WARM, AB)] if has_passed else [])
    assert control_steps(lambda runs: next_control_step(suite, (), WARM, AB, now, runs), results) == expected


def test_control_uses_what_is_known():
    suite = suite_with([(WARM, AB), (FRESH, AB)])
    assert next_control_step(suite, (), FRESH, AB, True, []) == REUSING
    assert next_control_step(suite, [(COLD, AB)], COLD, AB, True, []) is FAILS


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([ran("pp", test={"seconds": 0.25})], [PASSES]),
        ([ran("pp", test={"seconds": 0.3})], [RaiseLimit(B, 0.3)]),
        ([FAIL], [AwaitRecovery(ANEW, FAIL)]),
        ([HANG, HANG], [RunControl(WARM, AB, needs_new_server=True), RaiseLimit(B, 1.0)]),
    ],
)
def test_control_of_a_timeout(results, expected):
    found = control_steps(lambda runs: next_timing_step(suite_with(), WARM, HANG, runs), results)
    assert found == [ANEW, *expected]


@pytest.mark.parametrize(
    ("attempt", "has_mutant", "cleared", "expected"),
    [
        (HANG, True, (), False),
        (NO_MEMORY, True, (), False),
        (Attempt(exit_code=1), True, (), False),
        (Attempt(refusal="no"), True, (), True),
        (ran("f"), True, (), True),
        (ran("pf"), True, (), False),
        (ran("pp", had_earlier_jobs=True), True, (), True),
        (ran("ps", had_earlier_jobs=True), True, (), False),
        (ran("pf", had_earlier_jobs=True), True, AB, False),
        (ran("pf", had_earlier_jobs=True, is_idle=True), False, AB, False),
        (ran("pf", had_earlier_jobs=True, is_idle=True), True, AB, True),
        (ran("pf", had_earlier_jobs=True, is_idle=True), True, (), B),
    ],
)
def test_attempt_in_a_reused_fork(attempt, has_mutant, cleared, expected):
    assert counts_in_reused_fork(suite_with(), attempt, has_mutant, cleared) is expected
