"""Finds out which shortcuts give this suite the results of its baseline."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from mutascope.engine.baseline import baseline, exit_functions
from mutascope.engine.baseline.coverage_check import CoverageCheck
from mutascope.engine.baseline.failed_tests import pass_in_place
from mutascope.engine.baseline.late_import_sites import LateImportSites
from mutascope.engine.execution.attempt import SLOWDOWN, Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, RunConfig
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.host import outages
from mutascope.engine.model.suite import Mode, Suite
from mutascope.engine.project.inventory import CONFIGURATION, Inventory
from mutascope.errors import CannotJudge
from mutascope.settings import Settings

_COVERAGE_GATE = re.compile(rb"cov-fail-under|fail_under")
_AT_EXIT = re.compile(rb"\batexit\b")
_THREADS = re.compile(rb"num_threads|threadpool_limits", re.IGNORECASE)


class _Disturbed(Exception):
    """The tests whose keys are in `args` give other results when their comparisons are instrumented."""


def calibrate(pool: SlotPool, suite: Suite) -> RunConfig:
    """Choose the fastest mode that matches the baseline. If a test proves flaky, rerun the baseline."""
    for _ in range(baseline.MAX_ROUNDS):
        if suite.plain_reason:
            return _adopt_plain(pool, suite)
        if pool.zygote:
            pool.zygote.seal(suite.summary["own"], pool.settings.timeout + 2 * SLOWDOWN * _duration(suite))
        _require_plain_pytest(pool, suite)
        _classify_late_imports(pool.inventory, suite)
        pool.progress.stage("Checking that forked processes give the same results")
        known, first = len(suite.aside), pool.mode
        if not suite.summary["is_cuda_check_faithful"]:
            first = Mode.FRESH
            suite.mode_reason = "torch finds other GPUs before a fork than it does otherwise"
        for mode in (mode for mode in Mode if first <= mode <= Mode.FRESH):
            config, difference = _watched_control(pool, suite, mode)
            if not difference:
                return config
            if len(suite.aside) > known:
                break
            suite.mode_reason = difference
        else:
            baseline.turn_to_plain(suite, f"Without coverage tracing, {difference}", suite.aside)
        baseline.measure(pool, suite)
    raise CannotJudge(f"Other tests proved flaky in each of {baseline.MAX_ROUNDS} runs without a mutant.")


def _adopt_plain(pool: SlotPool, suite: Suite) -> RunConfig:
    suite.mode, suite.passing, suite.watched = Mode.PLAIN, {(Mode.PLAIN, None)}, []
    suite.overhead, config = suite.collection_seconds, pool.run_config(suite)
    pool.progress.stage("Finding the code that each test runs")
    counts = pool.inventory.line_counts()
    CoverageCheck(pool, suite, config, {path: range(counts[path]) for path in pool.targets}).finish()
    return config


def _require_plain_pytest(pool: SlotPool, suite: Suite) -> None:
    """Note the files whose survivors plain pytest must confirm, provided that it passes without a mutant."""
    suite.plain_files, suite.plain_exit_counts = _reasons_for_plain_pytest(pool, suite), False
    if not suite.plain_files:
        return
    pool.progress.stage("Running the tests under plain pytest")
    with contextlib.suppress(ProbeLost):
        attempt = pool.attempt(suite, Mode.PLAIN, None, is_baseline=True, list_tests=True)
        suite.plain_exit_counts = attempt.passed and attempt.exited_cleanly
    if suite.plain_exit_counts:
        suite.passing.add((Mode.PLAIN, None))
    else:
        suite.plain_files = {}


def _classify_late_imports(inventory: Inventory, suite: Suite) -> None:
    sites = LateImportSites({path: file.data for path, file in inventory.files.items()}, suite)
    imports = [each for seen in suite.traces() for each in seen.late_imports]
    suite.relied_on_imports = {each["module"] for each in imports if sites.is_relied_on(each)}
    suite.harmless_imports = {
        (each["module"], each["path"], each["line"])
        for each in imports
        if each["module"] not in suite.relied_on_imports and sites.is_certain(each)
    }


def has_coverage_gate(settings: Settings, inventory: Inventory) -> bool:
    """Whether pytest-cov fails a session that covers too little."""
    names = (*CONFIGURATION, ".coveragerc")
    texts = [file.data for path, file in inventory.files.items() if PurePosixPath(path).name in names]
    texts += map(os.fsencode, (*settings.pytest_args, os.environ.get("PYTEST_ADDOPTS", "")))
    return any(b"--cov" in text for text in texts) and any(map(_COVERAGE_GATE.search, texts))


def _reasons_for_plain_pytest(pool: SlotPool, suite: Suite) -> dict[str, str]:
    """Why only plain pytest would show a mutant's failure, by file, as with a coverage gate or `atexit`."""
    files = pool.inventory.files
    if has_coverage_gate(pool.settings, pool.inventory):
        return dict.fromkeys(pool.targets, "a mutant can fail the coverage gate")
    if _may_run_code_at_exit(pool.inventory, suite):
        return dict.fromkeys(pool.targets, "the project runs code when the interpreter exits")
    if not suite.exit_counts:
        return dict.fromkeys(
            pool.targets, "a plugin fails the session at its end when Mutascope instruments the tests"
        )
    reason = "the code sets its number of threads, and the faster modes use only one"
    return {path: reason for path in pool.targets if _THREADS.search(files[path].data)}


def _may_run_code_at_exit(inventory: Inventory, suite: Suite) -> bool:
    lines: dict[str, set[int]] = defaultdict(set)
    for seen in suite.traces():
        for path, own in seen.lines.items():
            lines[path] |= own
    used = {path: inventory.files[path].data for path in lines}
    if not any(map(_AT_EXIT.search, used.values())):
        return False
    # What a child process registers runs in every mode. Other blind code may have registered unseen.
    causes = (seen.blind_cause for seen in suite.traces() if seen.blind)
    is_unknown = any(cause is None or cause["kind"] != "process" for cause in causes)
    return is_unknown or exit_functions.may_register(used, lines)


def _duration(suite: Suite) -> float:
    return suite.collection_seconds + sum(test.slowest for test in suite.tests.values())


def _watched_control(pool: SlotPool, suite: Suite, mode: Mode) -> tuple[RunConfig, str]:
    """Run `_control` with comparisons instrumented, except in files where that changes a result."""
    while True:
        suite.watched = [path for path in suite.watched if path not in suite.disturbed]
        config = pool.run_config(suite, watching=True)
        try:
            return config, _control(pool, suite, config, mode)
        except _Disturbed as tests:
            files = {key.partition("::")[0] for key in tests.args}.intersection(suite.watched)
            suite.disturbed |= files or set(suite.watched)


def _control(pool: SlotPool, suite: Suite, config: RunConfig, mode: Mode) -> str:
    """Run the suite in `mode`. Return how it differs from the baseline, or adopt the mode and return ""."""

    def run(config: RunConfig = config) -> Attempt:
        local = [key for key, test in suite.tests.items() if test.seen.is_local]
        slot = pool.slot()
        return slot.attempt(mode, config, None, watch=True, local=local, stop=False, assertions="record")

    def blame_instrumentation(keys: Iterable[str]) -> None:
        """Raise `_Disturbed` if the suite matches the baseline once its comparisons are left alone."""
        plain = run(pool.run_config(suite)) if suite.watched else None
        if plain and plain.passed and not _differences(suite, plain):
            raise _Disturbed(*keys)

    try:
        if mode is Mode.WARM and not suite.at_import.exclusive:
            pool.each(range(min(pool.jobs, 2)), lambda slot, _: slot.server(mode, config))
        attempt = run()
        differences = _differences(suite, attempt)
        if _is_outage(pool, suite, differences):
            if suite.aside.keys() & differences:
                return "a test has stopped passing"
            attempt = run()
            differences = _differences(suite, attempt)
        if attempt.excess or not (attempt.passed or differences):
            blame_instrumentation(differences)
        elif differences:
            attempt = run()
            again = _differences(suite, attempt)
            if differences.keys() == again.keys():
                blame_instrumentation(differences)
            only_once = differences.keys() ^ again.keys()
            _note_transient(suite, {key: (differences | again)[key] for key in only_once})
            differences = differences | again if again or suite.aside.keys() & differences else {}
    except ForkUnsafe as reason:
        return str(reason)
    except ProbeLost:
        with contextlib.suppress(ProbeLost, ForkUnsafe):  # a warm server exits if it cannot collect the tests
            blame_instrumentation(())
        return "a forked process died"
    if differences:
        key, message = next(iter(differences.items()))
        is_unskipped = key in suite.tests and suite.tests[key].outcome == "skipped"
        if mode is Mode.FRESH and not is_unskipped:
            suite.set_aside(key, "flaky", message)
        return f"{suite.order.get(key, key)} behaves differently there"
    if not attempt.passed:
        return attempt.explanation()
    _adopt(suite, attempt, mode)
    return ""


def _is_outage(pool: SlotPool, suite: Suite, differences: dict[str, str]) -> bool:
    """Whether the differing tests now fail in a new interpreter too. If so, wait for them to recover."""
    tests = [suite.tests[key] for key in differences if key in suite.tests]
    keys = [
        test.key
        for test in tests
        if test.outcome != "skipped" and (not test.is_pure or outages.is_system_error(differences[test.key]))
    ]
    if not keys or pass_in_place(pool, suite, keys):
        return False
    if outages.recovers(lambda: pass_in_place(pool, suite, keys), pool.patience, pool.halt):
        _note_transient(suite, {key: differences[key] for key in keys})
    else:
        for key in keys:
            suite.set_aside(key, "flaky", differences[key])
    return True


def _note_transient(suite: Suite, messages: dict[str, str]) -> None:
    for key, message in messages.items():
        is_pure = key in suite.tests and suite.tests[key].is_pure and not outages.is_system_error(message)
        if suite.note_transient(key, is_pure):
            suite.set_aside(key, "flaky", message)


def _differences(suite: Suite, attempt: Attempt) -> dict[str, str]:
    found = {
        result.key: result.message or f"It is {result.outcome} in some runs only"
        for result in attempt.results
        if result.key in suite.tests and result.outcome != suite.tests[result.key].outcome
    }
    if attempt.running:
        found[attempt.running.key] = attempt.explanation()
    return found


def _adopt(suite: Suite, attempt: Attempt, mode: Mode) -> None:
    suite.mode = mode
    suite.passing.add((mode, None))
    suite.overhead = max(0.0, attempt.seconds - sum(result.seconds for result in attempt.results))
    if mode is not Mode.FRESH:
        suite.overhead = min(suite.overhead, attempt.collection_seconds + 0.02)
    for result in attempt.results:
        if test := suite.tests.get(result.key):
            test.seconds, test.slowest = result.seconds, max(test.slowest, result.seconds)
            test.writes, test.sees, test.sets_up = set(result.writes), set(result.sees), set(result.sets_up)
            test.checks = list(result.checks)
