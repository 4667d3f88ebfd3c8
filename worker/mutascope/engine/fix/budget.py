"""Divides the time of `fix` between edits, capturing calls, the search for inputs, and the proof."""

from collections.abc import Sequence
from time import monotonic

from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.editor import SEEDS
from mutascope.engine.fix.proof import INTERPRETERS
from mutascope.engine.model.suite import Suite
from mutascope.mutate.generate import Candidate
from mutascope.report.model import Report

#: All of `fix` aims at this multiple of the run's time. The search gets at least so many seconds.
_WHOLE, _LEAST_SECONDS = 2.6, 8.0
#: A run spends no time on code that no test calls, so each such survivor adds this to the least time.
_UNCOVERED_SECONDS = 0.4
#: Edits are the simplest remedies, so they get this long whatever the run took.
_EDIT_SECONDS = 20.0
#: The shares of the time before the proof for edits, for capturing, and for refining what was found.
_EDITS, _CAPTURE, _REFINING = 0.3, 0.15, 0.25
#: Refining takes about this long for each killed survivor on one core, and no more is set aside for it.
_REFINING_SECONDS = 0.8
#: Under a time limit, the proof gets this many times as long as it is expected to take.
_ROOM = 1.3


class Budget:
    def __init__(
        self, pool: SlotPool, suite: Suite, report: Report, survivors: Sequence[Candidate], began: float
    ) -> None:
        self._now, self._deadline = monotonic(), pool.halt.deadline
        self._refining = _REFINING_SECONDS * len(survivors) / pool.jobs + 5
        # A run with cached verdicts is misleadingly quick, so also count the mutants' recorded durations.
        judging = sum(mutant.duration_ms or 0 for _, mutant in report.mutants()) / 1000 / pool.jobs
        run = max(report.seconds, judging, 2 * (self._now - began))
        # The first test to use a part of torch pays for its import.
        self._start = start = suite.collection_seconds + min(
            2.0, max(test.slowest for test in suite.tests.values())
        )
        starting = (INTERPRETERS / pool.jobs + 1) * start + sum(test.seconds for test in suite.tests.values())
        proving = starting + 0.1 * len(survivors) / pool.jobs
        uncovered = sum(not each.mutant.covered_by for each in survivors)
        least = _LEAST_SECONDS + _UNCOVERED_SECONDS * uncovered / pool.jobs
        wanted = max(began + _WHOLE * run - proving - self._now, least)
        spare = self._deadline - self._now
        # A short search leaves fewer kills to prove.
        self._limit = max(spare - _ROOM * proving, 0.6 * (spare - starting), spare / 4)
        self._seconds, self._latest = min(wanted, self._limit), self._now + self._limit
        #: Whether the user's time limit leaves less time than the search wants.
        self.is_short = self._seconds < wanted
        self.capture_seconds = max(_CAPTURE * self._seconds, min(_EDIT_SECONDS, _CAPTURE * self._limit))

    def allows_edits(self) -> bool:
        return monotonic() < self._now + min(max(_EDITS * self._seconds, _EDIT_SECONDS), _EDITS * self._limit)

    def begin_search(self) -> None:
        """Start the search's clock. Slow edits or tests may not take more than half of its time."""
        now = monotonic()
        end = max(
            self._now + self._seconds,
            min(now + max(self._seconds / 2, _LEAST_SECONDS), self._latest),
        )
        self._now, self._seconds = now, end - now

    def extend(self, proof_seconds: float) -> bool:
        """Give the search the rest of the time limit, less another proof. False if that is too little."""
        self._now = monotonic()
        # No room is needed, since the first patch stands if the limit cuts the second proof short.
        self._seconds = self._deadline - self._now - proof_seconds
        self.is_short, self._start, self._refining = True, 0.0, min(self._refining, _LEAST_SECONDS / 2)
        return self._seconds >= _LEAST_SECONDS

    def allows_variations(self, rank_kills: int) -> bool:
        return monotonic() < self._end(rank_kills) - min(_REFINING * self._seconds, self._refining)

    def end_of_refining(self, rank_kills: int) -> float:
        """Refining decides how good the tests are, so it gets some seconds unless the time limit is short."""
        return max(
            self._end(rank_kills), 0 if self.is_short else min(monotonic() + _LEAST_SECONDS, self._latest)
        )

    def _end(self, rank_kills: int) -> float:
        """Each run of a test on two ranks starts interpreters, so its proof takes longer."""
        starts = rank_kills + SEEDS + 2 if rank_kills else 0
        return self._now + max(self._seconds - starts * self._start, self._seconds / 2)
