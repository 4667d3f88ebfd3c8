"""Sets aside the test files that pytest cannot collect, as a red test is set aside."""

import contextlib
import re
from collections.abc import Mapping

from mutascope.engine.baseline.failed_tests import ProbeFault
from mutascope.engine.execution.attempt import Attempt, last_line
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite
from mutascope.errors import CannotJudge
from mutascope.probe.protocol import BrokenEvent
from mutascope.text import headline


def set_aside_broken(pool: SlotPool, suite: Suite, attempt: Attempt) -> bool:
    """Returns whether the suite should run again without them. Raises ProbeFault and CannotJudge."""
    has_others = attempt.collected is not None and bool(attempt.collected["count"] or suite.left_out)
    if not attempt.broken or not has_others or not all(event["id"] for event in attempt.broken):
        return False
    if suite.left_out or not suite.plain_reason:
        confirmed = broken_in_whole_suite(pool)
        if ours := [event["id"] for event in attempt.broken if event["id"] not in confirmed]:
            if suite.left_out:
                raise CannotJudge(f"pytest cannot collect {ours[0]} without the other test files.")
            raise ProbeFault(f"pytest cannot collect {ours[0]} when Mutascope instruments the tests")
    for event in attempt.broken:
        suite.broken[event["id"]] = pool.slot().translated(error_of(event))
        suite.broken_paths[event["id"]] = event["path"]
    return True


def error_of(event: BrokenEvent) -> str:
    """The last exception that pytest's report on a collector names."""
    errors = re.findall(r"^E +([\w.]+(?:Error|Exception)\b.*)", event["detail"], re.MULTILINE)
    return headline(errors[-1] if errors else last_line(event["detail"].strip()))


def broken_in_whole_suite(pool: SlotPool) -> dict[str, str]:
    if pool.uncollectable is None:
        pool.progress.stage("Checking which files plain pytest cannot collect")
        pool.uncollectable = broken_under_plain_pytest(pool, None)
    return pool.uncollectable


def broken_under_plain_pytest(
    pool: SlotPool, files: list[str] | None, edits: Mapping[str, bytes | None] | None = None
) -> dict[str, str]:
    """Collects these test files, or all. Returns the path of each collector that fails, by its id."""
    suite = Suite(pool.settings.seed, files=files)
    with contextlib.suppress(ProbeLost):
        attempt = pool.attempt(suite, Mode.PLAIN, None, collect_only=True, stop=False, edits=edits or {})
        return {event["id"]: event["path"] for event in attempt.broken}
    return {}
