"""Decides what to do next with a mutant, from what has been done so far. It runs and changes nothing.

A mutant goes through its stages until a test fails or the whole suite has passed. A failure may come from a
full disk or a service that is down, so it counts only if it comes back after a control that passes now.
Tests that are shown to only compute are spared most of that.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from mutascope.engine.execution.attempt import Attempt, FailureKind
from mutascope.engine.host import outages
from mutascope.engine.judging import steps
from mutascope.engine.judging.steps import Conclusion, Control, Executed, Step, TryStage
from mutascope.engine.model.late_imports import Renumbering, same_line
from mutascope.engine.model.plan import Plan, Selection
from mutascope.engine.model.suite import Keys, Mode, Suite, Test
from mutascope.probe.protocol import CACHES, GLOBAL

#: After this many unconfirmed failures, a repeat that fails in a different test also counts as a kill, and an
#: unconfirmed GPU out-of-memory error ends the judging.
LENIENT_DOUBTS = 3
#: After this many unconfirmed failures, the mutant cannot be judged.
MAX_DOUBTS = 8
#: A timed-out run that used the CPU for this share of its limit was looping, not waiting for a service.
_COMPUTING = 0.8


@dataclass(frozen=True)
class MutantFacts:
    """What is known about a mutant and the tests, apart from its history."""

    suite: Suite
    plan: Plan
    stages: tuple[Selection, ...]
    #: For each test, the next one in the suite, which inherits the state of the random generators.
    successors: Mapping[Test, Test]
    #: The kinds of failure that have already been reproduced by a repeat, with this or an earlier mutant.
    repeatable: Collection[FailureKind] = ()
    original_line: Renumbering = same_line

    @property
    def first_mode(self) -> Mode:
        return max(self.suite.mode, Mode.COLD if self.plan.is_static else Mode.WARM)


def next_step(facts: MutantFacts, history: Sequence[Executed]) -> Step | Conclusion:
    if not history:
        return TryStage(facts.first_mode, facts.stages)
    stage, attempt = stages_tried(history)[-1]
    match history[-1]:
        case Executed(TryStage()):
            return _after_stage(facts, stage, attempt, history)
        case Executed(steps.CheckSkips()):
            return stage
        case Executed(steps.CheckImports(check=check), Attempt() as traced):
            if traced.passed and check.is_passed_by(traced.traces, facts.original_line):
                return _survived(history)
            return TryStage(Mode.FRESH, (None,), stage.doubts)
        case Executed(steps.CheckControl(keys=keys) | steps.CheckTimeout(keys=keys), Control.PASSES):
            if keys == attempt.keys_run and _needs_no_repeat(facts, stage.mode, attempt):
                return steps.Detected(attempt)
            return steps.Repeat(stage.mode, keys)
        case Executed(steps.Repeat(keys=keys), Attempt() as again):
            had_outage = history[-1].outages != history[-3].outages  # since the control began
            if had_outage and not _is_contained(facts.suite, stage.mode, attempt):
                return _doubt(stage, attempt)
            return _after_repeat(facts, stage, attempt, keys, again)
        case Executed(steps.CheckGpuMemory()):
            return _after_gpu_check(stage, attempt, history)
        case Executed(steps.CheckControl(keys=keys), Control.FAILS) if keys != attempt.keys_run:
            # The test ran alone, and in this mode it may need the tests before it.
            return _control_with_others(facts, stage, attempt)
        case Executed(_, Control.FAILS):
            return _after_failed_control(stage, attempt)
    return _doubt(stage, attempt)  # the control was disturbed, or the failure did not come back


def stages_tried(history: Sequence[Executed]) -> list[tuple[TryStage, Attempt]]:
    return [
        (each.step, each.result)
        for each in history
        if isinstance(each.step, TryStage) and isinstance(each.result, Attempt)
    ]


def _after_stage(
    facts: MutantFacts, stage: TryStage, attempt: Attempt, history: Sequence[Executed]
) -> Step | Conclusion:
    suite, plan, mode = facts.suite, facts.plan, stage.mode
    if attempt.refusal or (mode is Mode.COLD and _changes_environment(suite, attempt)):
        return replace(stage, mode=Mode(mode + 1))
    if attempt.obstacle:
        return steps.CannotTell(f"The mutant cannot be tested here: {attempt.obstacle}")
    if attempt.lacks_gpu_memory:
        return steps.CheckGpuMemory(mode, attempt.keys_run, with_mutant=False)
    if not attempt.is_whole and _leaves_new_state(facts, attempt):
        return replace(stage, stages=(None,))
    if not attempt.passed:
        return _after_failure(facts, mode, attempt)
    if attempt.newly_skipped(suite) and not any(isinstance(each.step, steps.CheckSkips) for each in history):
        return steps.CheckSkips(mode, attempt.keys_run)
    if (attempt.is_whole and mode >= plan.final_mode) or _proves_survival(facts, attempt):
        if plan.import_check and mode < Mode.FRESH:
            return steps.CheckImports(mode, plan.import_check.keys, plan.import_check)
        return _survived(history)
    next_mode = max(mode, plan.final_mode) if attempt.is_whole else mode
    return TryStage(next_mode, stage.stages[1:] or (None,), stage.doubts)


def _survived(history: Sequence[Executed]) -> steps.Survived:
    tried = stages_tried(history)
    watched = [attempt for stage, attempt in tried if stage.mode is not Mode.PLAIN]
    return steps.Survived(tried[-1][1], watched[-1] if watched else None)


def _after_failure(facts: MutantFacts, mode: Mode, attempt: Attempt) -> Step | Conclusion:
    suite, keys, failure = facts.suite, attempt.keys_run, attempt.first_failure
    if attempt.culprit and attempt.culprit.key in suite.flaky:
        return steps.Postpone()
    if attempt.ran_out_of_time:
        return steps.CheckTimeout(mode, keys, attempt)
    is_settled = (mode, keys) in suite.passing and _needs_no_repeat(facts, mode, attempt)
    if failure and not is_settled and (suite.mode, (failure.key,)) in suite.passing:
        keys = (failure.key,)  # running it alone rules out both test order and flakiness, at the least cost
    return steps.CheckControl(mode, keys, now=not _is_contained(suite, mode, attempt))


def _after_repeat(
    facts: MutantFacts, stage: TryStage, attempt: Attempt, keys: Keys, again: Attempt
) -> Step | Conclusion:
    first, second = (each.culprit and each.culprit.key for each in (attempt, again))
    is_alike = first == second and not again.lacks_gpu_memory
    if not again.passed and not again.refusal and (is_alike or stage.doubts >= LENIENT_DOUBTS):
        return steps.Detected(again)
    if keys != attempt.keys_run:  # the test ran alone, and may fail only after the others
        return _control_with_others(facts, stage, attempt)
    return steps.LookForFlakiness(stage.mode, keys)


def _control_with_others(facts: MutantFacts, stage: TryStage, attempt: Attempt) -> Step:
    """Run all of the attempt's tests without the mutant, since the failing test alone settled nothing."""
    now = not _is_contained(facts.suite, stage.mode, attempt)
    return steps.CheckControl(stage.mode, attempt.keys_run, now)


def _after_failed_control(stage: TryStage, attempt: Attempt) -> Step | Conclusion:
    """The tests fail unmutated too, so fall back to the whole suite, and after that to a slower mode."""
    if attempt.keys_run:
        return replace(stage, stages=(None,))
    if stage.mode < Mode.FRESH:
        return replace(stage, mode=Mode(stage.mode + 1))
    return steps.CannotTell(f"The tests fail without the mutant too: {attempt.explanation()}")


def _after_gpu_check(stage: TryStage, attempt: Attempt, history: Sequence[Executed]) -> Step | Conclusion:
    """Another process may hold the GPU's memory, so the error must repeat between two passing controls."""
    match history[-2:]:
        case [Executed(TryStage()), Executed(_, Attempt(passed=True))]:
            return steps.CheckGpuMemory(stage.mode, attempt.keys_run, with_mutant=True)
        case [_, Executed(steps.CheckGpuMemory(with_mutant=True), Attempt(lacks_gpu_memory=True))]:
            return steps.CheckGpuMemory(stage.mode, attempt.keys_run, with_mutant=False)
        case [Executed(_, Attempt(lacks_gpu_memory=True) as again), Executed(_, Attempt(passed=True))]:
            return steps.Detected(again)
    if stage.doubts >= LENIENT_DOUBTS:
        return steps.CannotTell(
            f"Another process may have been using the GPU's memory: {attempt.explanation()}"
        )
    return replace(stage, doubts=stage.doubts + 1)


def _doubt(stage: TryStage, attempt: Attempt) -> Step | Conclusion:
    if stage.doubts >= MAX_DOUBTS:
        return steps.CannotTell(f"The tests fail only sometimes with this mutant: {attempt.explanation()}")
    return replace(stage, doubts=stage.doubts + 1)


def _is_contained(suite: Suite, mode: Mode, attempt: Attempt) -> bool:
    """Whether nothing outside the process can have caused this failure."""
    if attempt.ran_out_of_time:
        return attempt.meter.computed > _COMPUTING * attempt.allowance
    failure = attempt.first_failure
    if mode is not Mode.WARM or not failure or suite.untested:
        return False
    return all(each.is_pure for each in attempt.results) and not outages.is_system_error(failure.message)


def _needs_no_repeat(facts: MutantFacts, mode: Mode, attempt: Attempt) -> bool:
    """True if nothing outside can have caused the failure, and it is a timeout or a kind known to repeat."""
    failure = attempt.first_failure
    return _is_contained(facts.suite, mode, attempt) and (not failure or failure.kind in facts.repeatable)


def _proves_survival(facts: MutantFacts, attempt: Attempt) -> bool:
    """Whether the tests that have not run cannot tell this mutant from the original."""
    proof = facts.plan.proof
    if proof is None or attempt.had_earlier_jobs or attempt.newly_skipped(facts.suite):
        return False
    results = {result.key: result for result in attempt.results}
    return all(test.key in results and (not test.is_pure or results[test.key].is_pure) for test in proof)


def _changes_environment(suite: Suite, attempt: Attempt) -> bool:
    """Whether the mutant changed environment variables at import, too late for a fork's preloaded modules."""
    return attempt.collected is not None and attempt.collected["environment"] != suite.environment


def _leaves_new_state(facts: MutantFacts, attempt: Attempt) -> bool:
    """Whether the mutant made a test leave new state or files, which unselected tests could then see."""
    tests = facts.suite.tests
    ran = [(result, tests[result.key]) for result in attempt.results if result.key in tests]
    for result, test in ran:
        successor = facts.successors.get(test)
        if set(result.writes) - test.writes - {CACHES}:
            return True
        if successor and not successor.forgets.issuperset(result.drift):
            return True
    return attempt.passed and attempt.left_files and not any(GLOBAL in test.writes for _, test in ran)
