"""Runs the unmutated suite with tracing in a new interpreter. All faster modes must match this run."""

import contextlib
import dataclasses
import re

from mutascope.engine.baseline import gpu_needs
from mutascope.engine.baseline.broken_files import set_aside_broken
from mutascope.engine.baseline.failed_tests import ProbeFault, classify_failures
from mutascope.engine.execution.attempt import Attempt, Excess
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace
from mutascope.engine.project.interpreter import untested_releases
from mutascope.errors import BadInput, CannotJudge, MutascopeError
from mutascope.probe.protocol import Event
from mutascope.report.sections.findings import Finding
from mutascope.text import headline, plural

#: Each crash, hang or late failure of an unmutated test costs one more run of the suite.
MAX_ROUNDS = 12
_USAGE_ERROR = 4
_RENDEZVOUS = re.compile(rb"\b(TCPStore|init_process_group|init_rpc)\(")


class NothingRuns(CannotJudge):
    """The tests were collected, but there are none, or each is skipped or red."""


class _AllRed(NothingRuns):
    """The tests fail without a mutant, also under plain pytest."""


def measure(pool: SlotPool, suite: Suite) -> None:
    """Fill in `suite`. If the tests fail under the probe but pass under plain pytest, switch to that."""
    given = dict(suite.aside)
    if pool.mode is Mode.PLAIN:
        suite.plain_reason = "the mode is `plain`"
    try:
        _measure(pool, suite)
    except (ProbeFault, CannotJudge) as fault:
        if suite.left_out and isinstance(fault, CannotJudge):  # the other files may be what is missing
            raise
        with contextlib.suppress(CannotJudge):
            if not suite.plain_reason and not isinstance(fault, _AllRed):
                turn_to_plain(suite, str(fault), given)
                pool.progress.stage("Running the tests under plain pytest")
                _measure(pool, suite)
                return
        has_skipped = suite.without_gpu and isinstance(fault, NothingRuns)
        if has_skipped or gpu_needs.is_failure_for_lack(str(fault)):
            raise gpu_needs.LacksGpu(f"{fault}\nThe tests need a GPU.") from None
        raise CannotJudge(str(fault)) from None


def turn_to_plain(suite: Suite, reason: str, aside: dict[str, Finding]) -> None:
    """Switch the suite to plain pytest, and forget the failures that were seen under the probe."""
    suite.plain_reason, suite.aside = headline(reason).rstrip(".:"), aside
    suite.transient_failures.clear()


def _measure(pool: SlotPool, suite: Suite) -> None:
    """Run the suite and set its failing tests aside, repeating until a whole run passes."""
    if not any(_measure_once(pool, suite) for _ in range(MAX_ROUNDS)):
        raise _AllRed(f"More tests failed without a mutant in each of {MAX_ROUNDS} runs.\n{_listing(suite)}")


def _measure_once(pool: SlotPool, suite: Suite) -> bool:
    suite.tests, suite.recording, suite.at_import, suite.plain_files = {}, None, TestTrace(), {}
    suite.coverage_check_failed = False
    recording = str(pool.new_file("randomness"))
    attempt = _trace(pool, suite, recording)
    shorten_skip_reasons(pool.slot(), attempt)
    suite.all_files = attempt.collected["files"] if attempt.collected else []
    suite.skipped = {each.id: each.reason for each in attempt.skipped}
    suite.without_gpu = gpu_needs.GpuConditions(pool.inventory).skipped_for_lack(attempt)
    suite.golden |= {result.key: list(result.golden) for result in attempt.results if result.golden}
    suite.optim |= {result.key: list(result.optim) for result in attempt.results if result.optim}
    if attempt.has_missed_tests or (attempt.pytest_code in (0, 1) and not attempt.collected):
        raise ProbeFault("a plugin runs the tests from a loop of its own")
    if set_aside_broken(pool, suite, attempt):
        return False
    _check_collection(pool, suite, attempt)
    assert attempt.collected is not None
    suite.order = attempt.collected["tests"]
    if attempt.done is not None and not attempt.failures:
        _adopt(pool, suite, attempt, recording)
        _mark_rendezvous(pool, suite)
        return True
    pool.progress.stage("Excluding tests that fail without a mutant")
    classify_failures(pool, suite, attempt)
    if suite.order.keys() <= suite.aside.keys():
        raise _AllRed(f"Every test fails without a mutant.\n{_listing(suite)}")
    return False


def shorten_skip_reasons(slot: Slot, attempt: Attempt) -> None:
    for skip in attempt.skips:
        skip.reason = skip.reason.replace(f"{slot.workspace.root}/", "")


def _trace(pool: SlotPool, suite: Suite, recording: str) -> Attempt:
    def listen(event: Event) -> None:
        if pool.zygote:
            pool.zygote.preload(event)
        if event["event"] == "begin":
            pool.progress.detail(event["id"])

    try:
        return pool.attempt(
            suite,
            Mode.PLAIN if suite.plain_reason else Mode.FRESH,
            None,
            listen=listen,
            is_baseline=True,
            stop=False,
            observe=pool.inventory.line_counts(),
            announce_imports=True,
            list_tests=True,
            targets=list(pool.targets),
            record_randomness=recording,
        )
    except ProbeLost:
        said = tail((pool.scratch / "servers.log").read_text(errors="replace"))
        message = f"The process that runs the tests died without any mutant.\n{said}"
        raise CannotJudge(message.strip()) from None


def _check_collection(pool: SlotPool, suite: Suite, attempt: Attempt) -> None:
    slot = pool.slot()
    if attempt.broken:
        first, more = attempt.broken[0], len(attempt.broken) - 1
        others = f" and {plural(more, 'more file')}" if more else ""
        raise CannotJudge(
            f"pytest cannot collect {first['id'] or 'the tests'}{others}:\n"
            f"{tail(slot.translated(first['detail']))}\n"
            "Check the interpreter (`mutascope run --python`), "
            "or choose other tests with `mutascope run -- TESTS` or the setting `pytest-args`."
        )
    if attempt.collected is None:
        raise _failure_to_start(attempt, slot.output())
    if not attempt.collected["count"] and suite.broken:
        raise NothingRuns(f"No test is left without the files that cannot be collected.\n{_listing(suite)}")
    if not attempt.collected["count"]:
        arguments = " ".join(pool.settings.pytest_args)
        given = f" with `{arguments}`" if arguments else ""
        raise NothingRuns(
            f"pytest found no tests in {pool.inventory.project}{given}. "
            "Name them with `mutascope run -- TESTS` or the setting `pytest-args`."
        )
    if attempt.done is None and not attempt.results and attempt.running is None:
        raise CannotJudge(f"pytest collected the tests but ran none.\n{tail(slot.output())}")


def _failure_to_start(attempt: Attempt, output: str) -> MutascopeError:
    if attempt.pytest_code == _USAGE_ERROR and "while loading conftest" not in output:
        complaints = re.findall(r"(?:error|ERROR): (?!usage)(.*)", output)
        return BadInput(f"pytest refused its arguments or settings: {' '.join(complaints) or tail(output)}")
    hint = (
        " Raise the setting `baseline-timeout` if it needs longer." if attempt.excess is Excess.TIME else ""
    )
    message = f"pytest cannot collect the tests. {attempt.explanation()}.{hint}\n{tail(output)}"
    return CannotJudge(message.strip())


def tail(text: str, count: int = 6) -> str:
    noise = ("Traceback", "Hint:")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith(noise)]
    return "\n".join(f"  {line[:300]}" for line in lines[-count:])


def _adopt(pool: SlotPool, suite: Suite, attempt: Attempt, recording: str) -> None:
    assert attempt.collected is not None and attempt.done is not None
    suite.summary, suite.opened = attempt.done["summary"], attempt.opened
    suite.leaves_files = attempt.left_files
    untested = pool.untested, untested_releases(torch=suite.summary["torch"])
    suite.untested = " and ".join(filter(None, untested))
    suite.is_old_python = pool.interpreter.version < (3, 10)
    if all(result.outcome == "skipped" for result in attempt.results):
        others = f" or fails without a mutant.\n{_listing(suite)}" if suite.findings else "."
        raise NothingRuns(f"Every test is skipped{others}")
    results = {result.key: result for result in attempt.results}
    for rank, key in enumerate(key for key in suite.order if key in results):
        result, seen = results[key], results[key].trace
        suite.tests[key] = Test(
            key,
            result.id,
            rank,
            dataclasses.replace(seen, is_pure=False) if suite.untested else seen,
            result.outcome,
            seconds=result.seconds,
            slowest=result.seconds,
            randomness=result.randomness,
            reseeds=list(result.reseeds),
            reason=result.reason,
        )
    suite.collection_seconds = attempt.collection_seconds
    suite.memory, suite.written = attempt.meter.memory, attempt.meter.written
    exit_counts = attempt.exited_cleanly
    if suite.plain_reason:
        suite.plain_exit_counts = exit_counts
        return
    suite.passing, suite.exit_counts = {(Mode.FRESH, None)}, exit_counts
    suite.takes_seed, suite.recording = attempt.collected["takes_seed"], recording
    suite.at_import = TestTrace.of(attempt.collected["seen"])
    suite.environment = attempt.collected["environment"]
    suite.has_closing_hooks = suite.summary["has_closing_hooks"] and exit_counts
    suite.shuts_down_cleanly = suite.summary["shuts_down_cleanly"]


def _mark_rendezvous(pool: SlotPool, suite: Suite) -> None:
    """Mark the tests that set up `torch.distributed`. The probe cannot see the ports that it opens."""
    lines = {
        path: {number for number, line in enumerate(file.data.splitlines(), 1) if _RENDEZVOUS.search(line)}
        for path, file in pool.inventory.files.items()
        if path.endswith(".py") and _RENDEZVOUS.search(file.data)
    }
    for test in suite.tests.values():
        if any(not found.isdisjoint(test.seen.lines.get(path, ())) for path, found in lines.items()):
            test.seen = dataclasses.replace(test.seen, exclusive=True, hostwide=True)


def _listing(suite: Suite) -> str:
    findings = suite.findings
    lines = [f"  {finding['test']}: {headline(finding['message'])}" for finding in findings[:5]]
    return "\n".join([*lines, f"  and {len(findings) - 5} more"] if len(findings) > 5 else lines)
