"""Runs one mutant in a new interpreter, to show pytest's own output for `--id`."""

import contextlib

from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.plan import Planner
from mutascope.engine.model.suite import Mode, Suite
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.progress import Progress
from mutascope.mutate.generate import Candidate


def show_retest(
    pool: SlotPool, suite: Suite, candidate: Candidate, verdict: Verdict, old_python: bool, progress: Progress
) -> None:
    progress.stage("Running pytest on the mutant")
    needed = Planner(suite, old_python).plan(candidate.source.path, candidate.placement).needed
    keys = [test.key for test in needed] if needed and not verdict.is_whole else None
    slot, edits = pool.slot(), {candidate.source.path: candidate.content()}
    with contextlib.suppress(ProbeLost):
        slot.attempt(max(suite.mode, Mode.FRESH), pool.run_config(suite), keys, edits=edits, show=True)
    progress.output(slot.output())
