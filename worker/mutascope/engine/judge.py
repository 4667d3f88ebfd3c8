"""Takes one mutant from its plan to a verdict, distrusting every shortcut that could have misled."""

import contextlib
import itertools
from collections import Counter, defaultdict
from time import monotonic
from typing import Any

from mutascope.engine.attempt import Attempt
from mutascope.engine.controls import TRIES, Blame, Controls, keys_run
from mutascope.engine.matrix import all_killers
from mutascope.engine.plan import Plan, Planner, Selection
from mutascope.engine.server import Lost
from mutascope.engine.slot import Slot
from mutascope.engine.suite import Mode, Suite, Test
from mutascope.engine.trials import moves_in
from mutascope.engine.verdict import Verdict
from mutascope.mutate.generate import Candidate
from mutascope.probe.assertions.watcher import COMPARE
from mutascope.probe.groups import CACHES, GLOBAL
from mutascope.report.model import Status


class Judge:
    def __init__(self, suite: Suite, planner: Planner, controls: Controls, matrix: bool = False) -> None:
        self._matrix = matrix
        self._suite, self._planner, self._controls = suite, planner, controls
        #: The next test inherits the state of the random generators.
        self._heirs = dict(itertools.pairwise(suite.tests.values()))
        self._kills: dict[tuple[str, object], Counter[str]] = defaultdict(Counter)
        self._steady_failures: set[tuple[str, int, str]] = set()

    def judge(self, slot: Slot, candidate: Candidate, plan: Plan, last_killer: str = "") -> Verdict:
        began = monotonic()
        path, placement = candidate.source.path, candidate.placement
        by_line, by_function = self._kills[path, placement.lines], self._kills[path, placement.function]

        def promise(test: Test) -> float:
            return 1e6 * (test.key == last_killer) + 1e3 * by_line[test.key] + by_function[test.key]

        mutation = {
            "edits": {path: candidate.content()},
            "swap": {"path": path, "default_of": placement.scopes[0][0] if placement.is_default else None},
        }
        mode = max(self._suite.mode, Mode.COLD if plan.is_static else Mode.WARM)
        try:
            verdict = self._decide(slot, mode, self._planner.stages(plan, promise), mutation)
        except Lost:
            verdict = Verdict(Status.RUNTIME_ERROR, f"The process that starts the tests died {TRIES} times")
        if self._matrix and verdict.killer:
            with contextlib.suppress(Lost):
                killers = all_killers(slot, self._suite, self._controls, plan, mode, mutation)
                verdict.killers = {self._suite.tests[key].id: is_check for key, is_check in killers.items()}
        by_line[verdict.killer] += 1
        by_function[verdict.killer] += 1
        verdict.duration_ms = round(1000 * (monotonic() - began), 1)
        return verdict

    def _decide(self, slot: Slot, mode: Mode, stages: list[Selection], mutation: dict[str, Any]) -> Verdict:
        doubts = 0
        while True:
            keys = None if stages[0] is None else tuple(test.key for test in stages[0])
            if keys is None and self._suite.has_gate:  # a warm fork never reaches the session's end
                mode = max(mode, Mode.COLD)
            attempt = self._controls.run(
                slot, mode, keys, may_share=not doubts, watch=keys is not None, assertions=COMPARE, **mutation
            )
            is_last = attempt.is_whole or len(stages) == 1
            if attempt.refusal or (mode is Mode.COLD and self._changes_environment(attempt)):
                mode = Mode(mode + 1)
            elif attempt.is_starved:
                if verdict := self._after_shortage(slot, mode, attempt, mutation, doubts == TRIES):
                    return verdict
                doubts += 1
            elif attempt.passed and not is_last:
                del stages[0]
            elif not attempt.is_whole and self._is_surprising(attempt):
                stages = [None]
            elif attempt.passed or self._fails_alone(slot, mode, attempt, mutation):
                return _verdict(slot, attempt)
            else:
                blame = self._controls.blame(slot, mode, attempt)
                if attempt.culprit and attempt.culprit["key"] in self._suite.flaky:
                    return _verdict(slot, attempt)  # judged again once that test is set aside
                if blame is Blame.MUTANT and (
                    doubts == TRIES or self._comes_back(slot, mode, attempt, mutation)
                ):
                    return _verdict(slot, attempt)
                if blame is not Blame.SELECTION and doubts < TRIES:
                    doubts += 1
                elif keys_run(attempt):
                    stages = [None]
                elif mode is not Mode.FRESH:
                    mode = Mode(mode + 1)
                else:
                    return Verdict(Status.RUNTIME_ERROR, f"It fails unmutated too: {attempt.explanation()}")

    def _after_shortage(
        self, slot: Slot, mode: Mode, attempt: Attempt, mutation: dict[str, Any], is_last_try: bool
    ) -> Verdict | None:
        """A stranger may hold the GPU's memory. So it kills only on both sides of a run that had enough."""
        keys = keys_run(attempt)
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
        ran = [(result, self._suite.tests[result["key"]]) for result in attempt.results]
        if any(set(result.get("writes", ())) - test.writes - {CACHES} for result, test in ran):
            return True
        for result, test in ran:
            heir = self._heirs.get(test)
            if heir and not heir.forgets.issuperset(result.get("drift", ())):
                return True
        return attempt.passed and attempt.left_files and not any(GLOBAL in test.writes for _, test in ran)

    def _fails_alone(self, slot: Slot, mode: Mode, attempt: Attempt, mutation: dict[str, Any]) -> bool:
        """One run that spares two: the control for a new order of tests, and the failure's repeat."""
        if mode is not Mode.WARM or not attempt.failures or (mode, keys_run(attempt)) in self._suite.passing:
            return False
        alone = (attempt.failures[0]["key"],)
        if (mode, alone) not in self._suite.passing:
            return False
        again = self._controls.run(slot, mode, alone, may_share=True, **mutation)
        is_same = bool(again.failures) and _way(again) == _way(attempt)
        if is_same:
            self._steady_failures.add(_way(attempt))
        return is_same and self._controls.blame(slot, mode, again) is Blame.MUTANT

    def _comes_back(self, slot: Slot, mode: Mode, attempt: Attempt, mutation: dict[str, Any]) -> bool:
        """The first time that a test fails in some way, it has to do so twice."""
        if not attempt.failures:
            return True
        way = _way(attempt)
        if way not in self._steady_failures:
            again = self._controls.run(slot, mode, keys_run(attempt), may_share=True, **mutation)
            if not again.failures or again.failures[0]["key"] != attempt.failures[0]["key"]:
                self._controls.suspect(slot, mode, attempt)
                return False
            if _way(again) == way:
                self._steady_failures.add(way)
        return True


def _way(attempt: Attempt) -> tuple[str, int, str]:
    failure = attempt.failures[0]
    kind = failure["message"].partition(":")[0]
    function = failure["key"].rpartition("#")[0]
    return function, failure["place"], "AssertionError" if kind.startswith("assert") else kind


def _verdict(slot: Slot, attempt: Attempt) -> Verdict:
    verdict = Verdict(Status.SURVIVED, tests_completed=len(attempt.results), is_whole=attempt.is_whole)
    if attempt.passed:
        verdict.moves = moves_in(attempt)
    else:
        verdict.is_check = bool(attempt.failures and attempt.failures[0]["is_check"])
        verdict.status = Status.TIMEOUT if attempt.ran_out_of_time else Status.KILLED
        verdict.reason = slot.translated(attempt.explanation())
        if attempt.culprit:
            verdict.killer, verdict.killer_id = attempt.culprit["key"], attempt.culprit["id"]
    return verdict
