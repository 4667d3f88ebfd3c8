"""Takes one mutant from its plan to a verdict. A shortcut counts only where it is shown to be safe."""

import contextlib
import itertools
from collections import Counter, defaultdict
from time import monotonic
from typing import Any

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import Slot
from mutascope.engine.judging.controls import TRIES, Control, Controls, Unreliable, keys_run
from mutascope.engine.judging.kills import KillConfirmer
from mutascope.engine.judging.matrix import all_killers
from mutascope.engine.model.plan import Plan, Planner, Selection
from mutascope.engine.model.suite import Keys, Mode, Suite, Test
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.results.trials import moves_in
from mutascope.mutate.generate import Candidate
from mutascope.probe.assertions.watcher import COMPARE
from mutascope.probe.groups import CACHES, GLOBAL
from mutascope.report.model import Status

#: After so many runs whose failure said nothing, the mutant cannot be judged.
_MAX_DOUBTS = 8


class Judge:
    def __init__(self, suite: Suite, planner: Planner, controls: Controls, matrix: bool = False) -> None:
        self._matrix = matrix
        self._suite, self._planner, self._controls = suite, planner, controls
        self._kills = KillConfirmer(suite, controls)
        #: The next test inherits the state of the random generators.
        self._heirs = dict(itertools.pairwise(suite.tests.values()))
        self._killers: dict[tuple[str, object], Counter[str]] = defaultdict(Counter)

    def judge(self, slot: Slot, candidate: Candidate, plan: Plan, last_killer: str = "") -> Verdict | None:
        """None if it has to wait until a flaky test is set aside."""
        began = monotonic()
        path, placement = candidate.source.path, candidate.placement
        by_line, by_function = self._killers[path, placement.lines], self._killers[path, placement.function]

        def promise(test: Test) -> float:
            return 1e6 * (test.key == last_killer) + 1e3 * by_line[test.key] + by_function[test.key]

        mutation = {
            "edits": {path: candidate.content()},
            "swap": {"path": path, "default_of": placement.scopes[0][0] if placement.is_default else None},
        }
        mode = max(self._suite.mode, Mode.COLD if plan.is_static else Mode.WARM)
        try:
            verdict = self._decide(slot, mode, plan, self._planner.stages(plan, promise), mutation)
        except ProbeLost:
            verdict = Verdict(Status.RUNTIME_ERROR, f"The process that starts the tests died {TRIES} times")
        except Unreliable:
            return None
        if self._matrix and verdict.killer:
            with contextlib.suppress(ProbeLost, Unreliable):
                killers = all_killers(slot, self._suite, self._controls, plan, mode, mutation)
                verdict.killers = {self._suite.tests[key].id: is_check for key, is_check in killers.items()}
        by_line[verdict.killer] += 1
        by_function[verdict.killer] += 1
        verdict.duration_ms = round(1000 * (monotonic() - began), 1)
        return verdict

    def _decide(
        self, slot: Slot, mode: Mode, plan: Plan, stages: list[Selection], mutation: dict[str, Any]
    ) -> Verdict:
        """The last of the stages is the whole suite."""
        doubts, has_checked_skips = 0, False
        moves: list[dict[str, Any]] = []
        while True:
            keys = None if stages[0] is None else tuple(test.key for test in stages[0])
            # Only a clean process can show survival.
            may_share = not doubts and stages[0] is not plan.proof
            options = self._kills.options(keys, mutation) | {"watch": keys is not None, "assertions": COMPARE}
            attempt = self._controls.run(slot, mode, keys, may_share, **options)
            moves = moves if mode is Mode.PLAIN else moves_in(attempt)
            if attempt.refusal or (mode is Mode.COLD and self._changes_environment(attempt)):
                mode = Mode(mode + 1)
            elif attempt.obstacle:
                return Verdict(Status.RUNTIME_ERROR, f"It cannot be judged here: {attempt.obstacle}")
            elif attempt.is_starved:
                if verdict := self._after_shortage(slot, mode, attempt, mutation, doubts >= TRIES):
                    return verdict
                doubts += 1
            elif not attempt.is_whole and self._is_surprising(attempt):
                stages = [None]
            elif attempt.passed and self._suite.newly_skipped(attempt.results) and not has_checked_skips:
                has_checked_skips = True  # a test may skip itself while its service is away
                self._controls.check(slot, mode, keys_run(attempt), now=True)
            elif attempt.passed:
                if (attempt.is_whole and mode >= plan.final_mode) or self._proves_survival(attempt, plan):
                    return _verdict(slot, attempt, moves)
                mode = max(mode, plan.final_mode) if attempt.is_whole else mode
                stages = stages[1:] or [None]
            else:
                control, repeat = self._kills.confirm(slot, mode, attempt, mutation, doubts >= TRIES)
                if repeat:
                    return _verdict(slot, repeat)
                if control is not Control.FAILS and doubts < _MAX_DOUBTS:
                    doubts += 1
                elif control is Control.FAILS and keys_run(attempt):
                    stages = [None]
                elif control is Control.FAILS and mode < Mode.FRESH:
                    mode = Mode(mode + 1)
                else:
                    how = "It fails unmutated too" if control is Control.FAILS else "It fails only at times"
                    return Verdict(Status.RUNTIME_ERROR, f"{how}: {attempt.explanation()}")

    def _proves_survival(self, attempt: Attempt, plan: Plan) -> bool:
        """Whether the tests that have not run cannot tell this mutant from the original."""
        if plan.proof is None or attempt.is_lasting or self._suite.newly_skipped(attempt.results):
            return False
        results = {result["key"]: result for result in attempt.results}
        return all(
            test.key in results and (not test.is_pure or results[test.key].get("seen", {}).get("is_pure"))
            for test in plan.proof
        )

    def _after_shortage(
        self, slot: Slot, mode: Mode, attempt: Attempt, mutation: dict[str, Any], is_last_try: bool
    ) -> Verdict | None:
        """Another process may hold the GPU's memory, so this kills only between two passing controls."""
        keys: Keys = keys_run(attempt)
        if self._controls.run(slot, mode, keys).passed:
            again = self._controls.run(slot, mode, keys, **mutation)
            if again.is_starved and self._controls.run(slot, mode, keys).passed:
                return _verdict(slot, again)
        if is_last_try:
            return Verdict(Status.RUNTIME_ERROR, f"The GPU's memory was taken: {attempt.explanation()}")
        return None

    def _changes_environment(self, attempt: Attempt) -> bool:
        """Third-party modules read variables when imported, and the fork point has imported them already."""
        return attempt.collected is not None and attempt.collected["environment"] != self._suite.environment

    def _is_surprising(self, attempt: Attempt) -> bool:
        """Whether the mutant made a test leave traces that the selection did not allow for."""
        tests = self._suite.tests
        ran = [(result, tests[result["key"]]) for result in attempt.results if result["key"] in tests]
        if any(set(result.get("writes", ())) - test.writes - {CACHES} for result, test in ran):
            return True
        for result, test in ran:
            heir = self._heirs.get(test)
            if heir and not heir.forgets.issuperset(result.get("drift", ())):
                return True
        return attempt.passed and attempt.left_files and not any(GLOBAL in test.writes for _, test in ran)


def _verdict(slot: Slot, attempt: Attempt, moves: list[dict[str, Any]] | None = None) -> Verdict:
    verdict = Verdict(Status.SURVIVED, tests_completed=len(attempt.results), is_whole=attempt.is_whole)
    verdict.uses = attempt.files_used()
    if attempt.passed:
        verdict.moves = moves or []
    else:
        verdict.is_check = bool(attempt.failures and attempt.failures[0]["is_check"])
        verdict.status = Status.TIMEOUT if attempt.ran_out_of_time else Status.KILLED
        verdict.reason = slot.translated(attempt.explanation())
        if attempt.culprit:
            verdict.killer, verdict.killer_id = attempt.culprit["key"], attempt.culprit["id"]
    return verdict
