"""Takes one mutant from its plan to a verdict, by executing the steps that `next_step` chooses."""

import contextlib
import itertools
from collections.abc import Collection
from time import monotonic

from mutascope.engine.execution.attempt import Attempt, FailureKind
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import RunOptions, Slot, mutant_options
from mutascope.engine.judging import steps
from mutascope.engine.judging.controls import TRIES, Controls, FlakyTestFound
from mutascope.engine.judging.kill_chances import KillChances
from mutascope.engine.judging.next_step import MutantFacts, next_step, stages_tried
from mutascope.engine.model.plan import Plan, Planner
from mutascope.engine.model.suite import Keys, Mode, Suite, Test, check_of
from mutascope.engine.model.verdict import Verdict
from mutascope.mutate.generate import Candidate
from mutascope.probe.assertions.comparison_log import explanatory_rank
from mutascope.probe.protocol import ANY_NAME, CACHES, GLOBAL, SETTINGS, STORED, ChangedValue
from mutascope.report.model import Status

_KEPT_MOVES = 8


class Judge:
    def __init__(self, suite: Suite, planner: Planner, controls: Controls, matrix: bool) -> None:
        self._suite, self._planner, self._controls, self._matrix = suite, planner, controls, matrix
        self._successors = dict(itertools.pairwise(suite.tests.values()))
        self._is_part = bool(suite.left_out)
        self._repeatable: set[FailureKind] = set()
        self.chances = KillChances()

    def judge(
        self, slot: Slot, candidate: Candidate, last_killer: str, unaffected: Collection[Test]
    ) -> Verdict | None:
        """Return the mutant's verdict, or None if it has to wait until a flaky test is set aside."""
        began, suite, mutation = monotonic(), self._suite, mutant_options(candidate)
        plan = self._planner.plan(candidate, unaffected)

        def chance(test: Test) -> float:
            if test in unaffected:
                return 0.0
            return 1.0 if test.key == last_killer else self.chances.of(candidate, test.key)

        stages = tuple(self._planner.stages(plan, chance))
        facts = MutantFacts(suite, plan, stages, self._successors, self._repeatable, candidate.original_line)
        conclusion, history = self._follow(slot, facts, mutation)
        verdict = self._verdict_for(slot, conclusion, history)
        if verdict is None:
            return None
        tried = {result.key for _, attempt in stages_tried(history) for result in attempt.results}
        self.chances.note(candidate, tried.intersection(test.key for test in plan.reachers), verdict.killer)
        if self._matrix and verdict.killer:
            with contextlib.suppress(ProbeLost, FlakyTestFound):
                killers = self._all_killers(slot, facts, mutation)
                verdict.killers = {suite.tests[key].id: is_check for key, is_check in killers.items()}
        verdict.duration_ms = round(1000 * (monotonic() - began), 1)
        return verdict

    def _follow(
        self, slot: Slot, facts: MutantFacts, mutation: RunOptions
    ) -> tuple[steps.Conclusion, list[steps.Executed]]:
        history: list[steps.Executed] = []
        try:
            while not isinstance(step := next_step(facts, history), steps.Conclusion):
                result = self._execute(slot, step, facts.plan, mutation)
                history.append(steps.Executed(step, result, self._controls.outages))
        except ProbeLost:
            step = steps.CannotTell(f"The process that starts the tests died {TRIES} times")
        except FlakyTestFound:
            step = steps.Postpone()
        return step, history

    def _verdict_for(
        self, slot: Slot, conclusion: steps.Conclusion, history: list[steps.Executed]
    ) -> Verdict | None:
        match conclusion:
            case steps.Detected(attempt):
                self._note_kill(history, attempt)
                return _verdict(slot, attempt)
            case steps.Survived(attempt, watched):
                verdict = _verdict(slot, attempt, watched)
                verdict.stored = sorted(self._stored_otherwise(history)) if self._is_part else [ANY_NAME]
                return verdict
            case steps.CannotTell(reason):
                return Verdict(Status.RUNTIME_ERROR, reason)
        return None

    def _stored_otherwise(self, history: list[steps.Executed]) -> set[str]:
        """Only a run of the whole part counts. New state in a smaller selection leads to such a run."""
        suite, names = self._suite, set[str]()
        for attempt in (attempt for _, attempt in stages_tried(history) if attempt.is_whole):
            if attempt.left_files and not suite.leaves_files:
                names.add(ANY_NAME)
            for each in attempt.results:
                usual = suite.tests[each.key].writes if each.key in suite.tests else set()
                names |= _differences(set(each.writes), usual)
        return names

    def _execute(
        self, slot: Slot, step: steps.Step, plan: Plan, mutation: RunOptions
    ) -> Attempt | steps.Control | None:
        controls, mode, keys = self._controls, step.mode, step.keys
        match step:
            case steps.TryStage():
                # Leftover state matters if there are other tests that could see it.
                watch = keys is not None or self._is_part
                # Only the whole suite follows a proof.
                is_proof = plan.proof is not None and step.stages[1:] == (None,)
                # Tracing can be slow, and a failure among impure tests is repeated anyway.
                is_traced = is_proof or all(self._suite.tests[key].is_pure for key in keys or ())
                options = self._traced(keys, mutation) if is_traced else mutation
                options = options | {"watch": watch, "assertions": "compare"}
                if is_proof:  # it needs a new fork, which may then be reused
                    slot.end_idle_fork()
                return controls.run(slot, mode, keys, not step.doubts, **options)
            case steps.CheckImports(check=check):
                options = mutation | {"observe": controls.line_counts, "expected_imports": check.places}
                options["observe_only_tests"] = None not in check.expected
                return controls.run(slot, mode, keys, **options)
            case steps.Repeat():
                return controls.run(slot, mode, keys, True, **self._traced(keys, mutation))
            case steps.CheckGpuMemory():
                return controls.run(slot, mode, keys, **(mutation if step.with_mutant else RunOptions()))
            case steps.CheckSkips():
                return controls.check(slot, mode, keys, now=True)
            case steps.CheckControl():
                return controls.check(slot, mode, keys, step.now)
            case steps.CheckTimeout():
                return controls.check_timeout(slot, mode, step.overdue)
            case steps.LookForFlakiness():
                controls.look_for_flakiness(slot, mode, keys)
                return None

    def _traced(self, keys: Keys, mutation: RunOptions) -> RunOptions:
        """Add tracing for a selection of tests, which shows whether they stay pure with this mutant."""
        return mutation | {"check": any(not self._suite.tests[key].seen.blind for key in keys or ())}

    def _note_kill(self, history: list[steps.Executed], again: Attempt) -> None:
        """Record that this kind of failure repeats, and queue its test for the later flakiness check."""
        stage, attempt = stages_tried(history)[-1]
        if attempt.lacks_gpu_memory:
            return
        first, second = attempt.first_failure, again.first_failure
        if first and second and first.kind == second.kind:
            self._repeatable.add(first.kind)
        if again.culprit and again.culprit.key in self._suite.tests:
            self._controls.note_killer(again.culprit.key, stage.mode, again.keys_run)

    def _all_killers(self, slot: Slot, facts: MutantFacts, mutation: RunOptions) -> dict[str, bool]:
        """Find every killer. Returns, for the key of each, whether it failed an assertion.

        The others run in a new process after a crash, a hang, or a failure that leaves state behind.
        Otherwise a test could count as a killer only because the real killer did not clean up.
        """
        found: dict[str, bool] = {}
        plan, mode = facts.plan, facts.first_mode
        keys = None if plan.needed is None else tuple(test.key for test in plan.needed)
        while keys != ():
            attempt = self._controls.run(slot, mode, keys, **mutation | {"stop": False, "watch": True})
            if attempt.refusal:
                mode = Mode(mode + 1)
                continue
            # If the mutant changes the collected tests, the probe ignores `keys`, so we cannot resume.
            can_go_on = not (attempt.is_whole and keys is not None)
            ended = attempt.begun
            leaking = (each for each in attempt.failures if can_go_on and set(each.writes) - {CACHES})
            if last := next(leaking, attempt.running):
                del ended[ended.index(last) + 1 :]
            failing = {
                each.key: each.is_check
                for each in ended
                if each.outcome in ("failed", "unfinished") and not attempt.passed
            }
            if failing and self._controls.check(slot, mode, keys) is not steps.Control.PASSES:
                excused = {each.key for each in self._controls.run(slot, mode, keys, stop=False).failures}
                failing = {key: is_check for key, is_check in failing.items() if key not in excused}
            found |= {key: is_check for key, is_check in failing.items() if key in self._suite.tests}
            done = {each.key for each in ended}
            remaining = tuple(key for key in keys or self._suite.tests if key not in done)
            keys = remaining if last and can_go_on else ()
        return found


def _differences(writes: set[str], usual: set[str]) -> set[str]:
    """The names under which a test leaves something else for other files than it does without the mutant."""
    names = {
        each.removeprefix(STORED).partition("=")[0] for each in writes ^ usual if each.startswith(STORED)
    }
    has_other_settings = any(each.startswith(SETTINGS) for each in writes ^ usual)
    return {ANY_NAME} if has_other_settings or (GLOBAL in writes - usual and not names) else names


def _verdict(slot: Slot, attempt: Attempt, watched: Attempt | None = None) -> Verdict:
    verdict = Verdict(Status.SURVIVED, tests_completed=len(attempt.results), is_whole=attempt.is_whole)
    verdict.uses = attempt.files_used()
    if attempt.passed:
        verdict.moves = _moves_in(watched) if watched else []
    else:
        verdict.is_check = bool(attempt.first_failure and attempt.first_failure.is_check)
        verdict.status = Status.TIMEOUT if attempt.ran_out_of_time else Status.KILLED
        verdict.reason = slot.translated(attempt.explanation())
        if attempt.culprit:
            verdict.killer, verdict.killer_id = attempt.culprit.key, attempt.culprit.id
    return verdict


def _moves_in(attempt: Attempt) -> list[ChangedValue]:
    """The compared values that the mutant changed: one per comparison, the most useful to diagnosis first."""
    moves: list[ChangedValue] = [
        {**move, "key": result.key} for result in attempt.results for move in result.moves
    ]
    best = {check_of(move): move for move in sorted(moves, key=explanatory_rank)}
    return sorted(best.values(), key=explanatory_rank, reverse=True)[:_KEPT_MOVES]
