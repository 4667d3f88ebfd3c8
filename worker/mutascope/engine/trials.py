"""Runs without a mutant that show what a moved value means, and how tight its tolerance could be."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from time import monotonic

from mutascope.diagnose.tolerances import Trial, advice
from mutascope.engine.attempt import Attempt
from mutascope.engine.controls import Controls
from mutascope.engine.plan import with_support
from mutascope.engine.rig import Rig
from mutascope.engine.server import Lost, Message
from mutascope.engine.slot import Slot
from mutascope.engine.suite import Mode, Suite, Test
from mutascope.engine.verdict import Verdict
from mutascope.probe.assertions.ledger import MAX_HITS, WITHIN, telling
from mutascope.probe.assertions.watcher import COMPARE, MEASURE

#: Other seeds: to learn whether the errors depend on the seed, at least if they do, and at most.
_FIRST_SEEDS, _LEAST_SEEDS, _MOST_SEEDS = 2, 8, 30
_KEPT_MOVES = 8

#: A comparison, and the tolerance that it was given.
Check = tuple[str, str]


def moves_in(attempt: Attempt) -> list[Message]:
    """The most telling first, and one for each comparison."""
    moves = [{**move, "key": result["key"]} for result in attempt.results for move in result.get("moves", ())]
    best = {_check(move): move for move in sorted(moves, key=telling)}
    return sorted(best.values(), key=telling, reverse=True)[:_KEPT_MOVES]


def _check(row: Message) -> Check:
    return row["site"], str(row["terms"])


class Trials:
    def __init__(self, rig: Rig, suite: Suite, controls: Controls) -> None:
        self._rig, self._suite, self._controls = rig, suite, controls

    def weigh(self, verdicts: Sequence[Verdict], seconds: float) -> None:
        """Drop the moves that happen without a mutant too, and add advice to those within a tolerance."""
        tests = self._suite.tests
        moving = {tests[move["key"]] for each in verdicts for move in each.moves if move["key"] in tests}
        with contextlib.suppress(Lost):
            attempt = self._run(self._rig.slot(), self._suite.mode, moving, assertions=COMPARE)
            restless = {
                (result["key"], move["site"])
                for result in attempt.results
                for move in result.get("moves", ())
            }
            for verdict in verdicts:
                verdict.moves = [
                    move for move in verdict.moves if (move["key"], move["site"]) not in restless
                ]
        hidden = [move for each in verdicts for move in each.moves if move["kind"] == WITHIN]
        trials = self._try_seeds(
            {_check(move) for move in hidden if move["terms"] and not move["is_rounding"]}, seconds
        )
        for move in (move for move in hidden if not move["is_rounding"]):
            move["advice"] = advice(
                move["terms"], trials.get(_check(move), Trial(obstacle="it was not seen")), move["used"]
            )
        for verdict in verdicts:
            verdict.is_weighed = True

    def _run(self, slot: Slot, mode: Mode, tests: Iterable[Test], **options: object) -> Attempt:
        keys = tuple(test.key for test in with_support(list(self._suite.tests.values()), set(tests)))
        return self._controls.run(slot, mode, keys, stop=False, **options)

    def _try_seeds(self, checks: set[Check], seconds: float) -> dict[Check, Trial]:
        suite, deadline = self._suite, monotonic() + seconds
        makers: dict[Check, set[Test]] = defaultdict(set)
        for test in suite.tests.values():
            for check in checks.intersection(map(_check, test.checks)):
                makers[check].add(test)
        trials = {check: Trial() for check in makers}
        mode = max(suite.mode, Mode.COLD if suite.takes_seed else Mode.WARM)
        varying: set[Test] = set()

        def count(rows: dict[str, Sequence[Message]]) -> None:
            for (site, terms), trial in trials.items():
                known = {_check(row) for test in makers[site, terms] for row in test.checks}
                own = [row for test in makers[site, terms] for row in rows.get(test.key, test.checks)]
                # A tolerance that is computed from the data is another one under each seed.
                own = [
                    row
                    for row in own
                    if row["site"] == site and (_check(row) not in known or _check(row)[1] == terms)
                ]
                trial.used.append(max((row["used"] for row in own), default=0.0))
                trial.floor = max([trial.floor, *(row["floor"] for row in own)])
                if any(row["is_cut"] for row in own):
                    trial.obstacle = f"only the first {MAX_HITS:,} of its comparisons were watched"

        def try_seed(slot: Slot, number: int) -> None:
            is_first, seed = number <= _FIRST_SEEDS, suite.seed + number
            tests = set[Test]().union(*makers.values()) if is_first else varying
            if not tests or (number > _LEAST_SEEDS and monotonic() > deadline):
                return
            try:
                results = self._run(slot, mode, tests, seed=seed, assertions=MEASURE).results
            except Lost:
                results = []
            rows = {each["key"]: each.get("checks", []) for each in results if each["outcome"] != "failed"}
            for check, trial in trials.items():
                if failed := [test.id for test in makers[check] & tests if test.key not in rows]:
                    trial.obstacle = trial.obstacle or f"{min(failed)} already fails with --seed {seed}"
            if is_first:
                varying.update(test for test in tests if rows.get(test.key, test.checks) != test.checks)
            count(rows)

        count({})
        self._rig.each(range(1, _FIRST_SEEDS + 1), try_seed)
        self._rig.each(range(_FIRST_SEEDS + 1, _MOST_SEEDS + 1), try_seed)
        return trials
