"""Runs the tests without a mutant to complete a diagnosis, and lists the tolerances that they need."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from time import monotonic
from typing import Unpack

from mutascope.diagnose.definitions import Definitions
from mutascope.diagnose.observed import place_of, without_parameters
from mutascope.diagnose.tolerances import ToleranceTrial, advice, chosen, spelled
from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import RunOptions, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.judging.controls import Controls
from mutascope.engine.model.plan import with_support
from mutascope.engine.model.suite import Check, Mode, Suite, Test, check_of
from mutascope.engine.model.verdict import Verdict
from mutascope.probe.assertions.comparison_log import MAX_HITS, MOST_USED, WITHIN
from mutascope.probe.protocol import ComparisonSummary
from mutascope.report.sections import tolerances
from mutascope.report.sections.tolerances import ToleranceEntry

#: The number of other seeds tried to see if a test's errors vary; if so, the minimum and maximum in total.
_FIRST_SEEDS, _LEAST_SEEDS, _MOST_SEEDS = 2, 8, 30
CUT_SHORT = f"only the first {MAX_HITS:,} of its comparisons were recorded"

#: Each test's comparison summaries under one seed, or None for a test that failed.
Rows = dict[Test, list[ComparisonSummary] | None]


class Trials:
    def __init__(self, pool: SlotPool, suite: Suite, controls: Controls) -> None:
        self._pool, self._suite, self._controls = pool, suite, controls

    def review_moves(self, verdicts: Sequence[Verdict], seconds: float) -> None:
        """Drops the changed values that vary without a mutant too, and proposes tolerances for the rest."""
        tests = self._suite.tests
        moving = {tests[move["key"]] for each in verdicts for move in each.moves if move["key"] in tests}
        if not moving:
            return
        with contextlib.suppress(ProbeLost):
            attempt = self._run(self._pool.slot(), self._suite.mode, moving, assertions="compare")
            varying = {(result.key, move["site"]) for result in attempt.results for move in result.moves}
            for verdict in verdicts:
                verdict.moves = [move for move in verdict.moves if (move["key"], move["site"]) not in varying]
        hidden = [move for each in verdicts for move in each.moves if move["kind"] == WITHIN]
        hidden = [move for move in hidden if not move["is_rounding"]]
        trials = self._try_seeds({check_of(move) for move in hidden}, seconds)
        self._suite.trials |= trials
        for move in hidden:
            if check_of(move) in trials:
                trials[check_of(move)].hidden.append(move["used"])
        for move in hidden:
            move["advice"] = advice(move["terms"], trials.get(check_of(move), ToleranceTrial()), move["used"])

    def _run(self, slot: Slot, mode: Mode, tests: Iterable[Test], **options: Unpack[RunOptions]) -> Attempt:
        keys = tuple(test.key for test in with_support(list(self._suite.tests.values()), set(tests)))
        return self._controls.run(slot, mode, keys, **options | {"stop": False})

    def _try_seeds(self, checks: set[Check], seconds: float) -> dict[Check, ToleranceTrial]:
        deadline = monotonic() + seconds
        makers: dict[Check, set[Test]] = defaultdict(set)
        for test in self._suite.tests.values():
            for check in checks.intersection(map(check_of, test.checks)):
                makers[check].add(test)
        tests, first = set[Test]().union(*makers.values()), range(1, _FIRST_SEEDS + 1)
        seeds = self._measure(tests, first)
        # A test that fails under every other seed presumably compares with values stored for its own seed.
        pinned = {test for test in tests if all(rows[test] is None for rows in seeds.values())}
        varying = {
            test for test in tests - pinned if any(rows[test] != test.checks for rows in seeds.values())
        }
        for number, rows in self._measure(pinned, first, shift_seeds=False).items():
            seeds[number] |= rows
        seeds |= self._measure(varying, range(_FIRST_SEEDS + 1, _MOST_SEEDS + 1), deadline=deadline)
        return {check: _trial(check, own, seeds.values(), own & pinned) for check, own in makers.items()}

    def _measure(
        self, tests: set[Test], numbers: range, shift_seeds: bool = True, deadline: float = math.inf
    ) -> dict[int, Rows]:
        suite, found = self._suite, {}
        mode = max(suite.mode, Mode.COLD if suite.takes_seed else Mode.WARM)

        def measure(slot: Slot, number: int) -> None:
            if number <= _LEAST_SEEDS or monotonic() < deadline:
                results = []
                with contextlib.suppress(ProbeLost):
                    seed = suite.seed + number
                    results = self._run(
                        slot, mode, tests, seed=seed, shift_seeds=shift_seeds, assertions="measure"
                    ).results
                rows = {each.key: list(each.checks) for each in results if each.outcome != "failed"}
                found[number] = {test: rows.get(test.key) for test in tests}

        self._pool.each(numbers if tests else (), measure)
        return found


def _trial(check: Check, tests: set[Test], seeds: Iterable[Rows], pinned: set[Test]) -> ToleranceTrial:
    trial = ToleranceTrial(is_pinned=bool(pinned))
    # A tolerance that is computed from the data differs under each seed, so rows are matched by their site.
    others = {check_of(row) for test in tests for row in test.checks} - {check}
    tried = [seed for seed in seeds if not tests.isdisjoint(seed)]
    for seed in ({}, *tried):
        rows = [row for test in tests for row in seed.get(test, test.checks) or ()]
        rows = [row for row in rows if row["site"] == check[0] and check_of(row) not in others]
        trial.used.append(max((row["used"] for row in rows), default=0.0))
        trial.floor = max([trial.floor, *(row["floor"] for row in rows)])
        if any(row["is_cut"] for row in rows):
            trial.obstacle = CUT_SHORT
    trial.is_pinned |= all(seed.get(test, test.checks) == test.checks for seed in tried for test in tests)
    for test in sorted(tests, key=lambda test: -test.rank):
        if failures := sum(seed.get(test, ()) is None for seed in tried):
            trial.obstacle = f"{test.id} already fails under {failures} of {len(tried)} other seeds"
    return trial


def tolerances_of(suites: Sequence[Suite], files: Mapping[str, bytes]) -> list[ToleranceEntry]:
    """Lists the comparisons with a known tolerance. Only those that hide a survivor ran under more seeds."""
    trials = _of_baselines(suites) | suites[0].trials
    alike = defaultdict(list)
    for test in suites[0].tests.values():
        for row in test.checks:
            if row["terms"] and row["used"] <= MOST_USED:
                alike[*place_of(row["site"]), spelled(row["terms"])].append((test.id, row))
    definitions, found = Definitions(files), []
    for (path, line, tolerance), made in alike.items():
        id, worst = max(made, key=lambda pair: pair[1]["used"])
        own = [trials[check] for check in {check_of(row) for _, row in made}]
        entry = ToleranceEntry(
            test=without_parameters(id),
            path=path,
            line=line,
            code=definitions.code(path, line),
            tolerance=tolerance,
        )
        # A line may hold several comparisons, as in a golden suite. The tolerance must suit them all.
        needed = [chosen(worst["terms"], trial) for trial in own]
        entry["used"] = min(max(max(trial.used) for trial in own), MOST_USED)
        if all(needed):
            entry["needed"] = spelled(max(filter(None, needed), key=lambda each: each.factor).terms)
        entry["seeds"] = min(len(trial.used) for trial in own)
        found.append(entry)
    return tolerances.merge_tolerances(found)


def _of_baselines(suites: Sequence[Suite]) -> dict[Check, ToleranceTrial]:
    trials: dict[Check, ToleranceTrial] = defaultdict(ToleranceTrial)
    for suite in suites:
        used: dict[Check, float] = defaultdict(float)
        for row in (row for test in suite.tests.values() for row in test.checks):
            check = check_of(row)
            trial = trials[check]
            used[check], trial.floor = max(used[check], row["used"]), max(trial.floor, row["floor"])
            trial.obstacle = CUT_SHORT if row["is_cut"] else trial.obstacle
        for check, share in used.items():
            trials[check].used.append(share)
    return dict(trials)
