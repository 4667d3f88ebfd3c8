"""Limits the search for killing inputs, so that there is time left to prove the remedies."""

from time import monotonic

from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.editor import SEEDS
from mutascope.engine.model.suite import Suite
from mutascope.report.model import Report

#: As multiples of the mutation run's time: the budget of all of `fix`, and the search's minimum and maximum.
_WHOLE, _LEAST, _MOST = 4.0, 0.7, 2.5
_LEAST_SECONDS = 4.0
#: Edits are the simplest remedies, so they get this long whatever the run took.
_EDIT_SECONDS = 20.0
#: The shares of the search's time after which the edits and the variations stop.
_EDITS, _VARIATIONS = 0.4, 0.85


class SearchBudget:
    def __init__(self, pool: SlotPool, suite: Suite, report: Report, survivors: int, began: float) -> None:
        self._now = now = monotonic()
        # A run with cached verdicts is misleadingly quick, so also count the mutants' recorded durations.
        judging = sum(mutant.duration_ms or 0 for _, mutant in report.mutants()) / 1000 / pool.jobs
        run = max(report.seconds, judging, 2 * (now - began))
        # The first test to use a part of torch pays for its import.
        start = suite.collection_seconds + min(2.0, max(test.slowest for test in suite.tests.values()))
        tests = sum(test.seconds for test in suite.tests.values())
        starting = (SEEDS / pool.jobs + 2) * start + tests
        proving = starting + 0.05 * survivors
        wanted = max(min(_WHOLE * run - (now - began) - proving, _MOST * run), _LEAST * run, _LEAST_SECONDS)
        spare = pool.halt.deadline - now
        # A short search leaves fewer kills to prove.
        self._limit = max(spare - 1.5 * proving, 0.6 * (spare - starting), spare / 4)
        self._seconds = min(wanted, self._limit)
        #: Whether the user's time limit leaves less time than the search wants.
        self.is_short = self._seconds < wanted

    def allows_edits(self) -> bool:
        return monotonic() < self._now + min(max(_EDITS * self._seconds, _EDIT_SECONDS), _EDITS * self._limit)

    def begin_search(self) -> None:
        """Start the search's clock. Time that the edits took beyond their share is not deducted."""
        self._now = max(self._now, monotonic() - _EDITS * self._seconds)

    def allows_variations(self) -> bool:
        return self.allows_search(_VARIATIONS)

    def allows_search(self, share: float = 1.0) -> bool:
        return monotonic() < self._now + share * self._seconds
