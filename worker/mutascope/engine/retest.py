"""Runs one mutant in a new interpreter, for pytest's own account of it."""

import contextlib

from mutascope.engine.plan import Planner
from mutascope.engine.progress import Progress
from mutascope.engine.rig import Rig
from mutascope.engine.server import Lost
from mutascope.engine.suite import Mode, Suite
from mutascope.engine.verdict import Verdict
from mutascope.mutate.generate import Candidate


def show_retest(
    rig: Rig, suite: Suite, candidate: Candidate, verdict: Verdict, old_python: bool, progress: Progress
) -> None:
    progress.stage("Running pytest on the mutant")
    needed = Planner(suite, old_python).plan(candidate.source.path, candidate.placement).needed
    keys = [test.key for test in needed] if needed and not verdict.is_whole else None
    slot, edits = rig.slot(), {candidate.source.path: candidate.content()}
    with contextlib.suppress(Lost):
        slot.attempt(max(suite.mode, Mode.FRESH), rig.brief(suite), keys, edits=edits, show=True)
    progress.output(slot.output())
