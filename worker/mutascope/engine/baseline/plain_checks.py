"""Detects when only plain pytest would show a mutant's failure, as with a coverage gate or `atexit`."""

import contextlib
import os
import re
from pathlib import PurePosixPath

from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite
from mutascope.engine.progress import Progress
from mutascope.engine.project.inventory import CONFIGURATION

_COVERAGE_GATE = re.compile(rb"cov-fail-under|fail_under")
_AT_EXIT = re.compile(rb"\batexit\b")
_THREADS = re.compile(rb"num_threads|threadpool_limits", re.IGNORECASE)


def add_to(pool: SlotPool, suite: Suite, progress: Progress) -> None:
    """Note the files whose survivors plain pytest must confirm, provided that it passes without a mutant."""
    suite.plain_files, suite.plain_exit_counts = _reasons(pool, suite), False
    if not suite.plain_files:
        return
    progress.stage("Running the tests under plain pytest")
    with contextlib.suppress(ProbeLost):
        attempt = pool.slot().attempt(
            Mode.PLAIN, pool.run_config(suite), None, is_baseline=True, list_tests=True
        )
        suite.plain_exit_counts = attempt.passed and attempt.exited_cleanly
    if suite.plain_exit_counts:
        suite.passing.add((Mode.PLAIN, None))
    else:
        suite.plain_files = {}


def _reasons(pool: SlotPool, suite: Suite) -> dict[str, str]:
    files = pool.inventory.files
    names = (*CONFIGURATION, ".coveragerc")
    settings = [file.data for path, file in files.items() if PurePosixPath(path).name in names]
    settings += map(os.fsencode, (*pool.settings.pytest_args, os.environ.get("PYTEST_ADDOPTS", "")))
    used = {path for seen in suite.traces() for path in seen.lines}
    if any(b"--cov" in text for text in settings) and any(map(_COVERAGE_GATE.search, settings)):
        return dict.fromkeys(pool.targets, "a mutant can fail the coverage gate")
    if any(_AT_EXIT.search(files[path].data) for path in used):
        return dict.fromkeys(pool.targets, "the project runs code when the interpreter exits")
    if not suite.exit_counts and not suite.broken:
        return dict.fromkeys(pool.targets, "a plugin fails the session at its end when the tests are watched")
    reason = "the code sets its number of threads, and the faster modes use only one"
    return {path: reason for path in pool.targets if _THREADS.search(files[path].data)}
