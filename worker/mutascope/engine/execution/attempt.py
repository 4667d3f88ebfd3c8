"""The record of one run of pytest: its results, what it used, and the limits that it had."""

import contextlib
import math
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from time import monotonic
from typing import Literal

import psutil

from mutascope.engine.host import cleanup
from mutascope.engine.model.suite import Keys, Suite, TestTrace
from mutascope.probe import protocol
from mutascope.probe.follow_protocol import FollowResult

#: A run that gets no core is still charged this share of the elapsed time, so that it times out in the end.
_LEAST_SHARE = 0.05


class Meter:
    def __init__(self) -> None:
        #: Seconds spent computing or sleeping. Waiting for a core on a busy machine is left out.
        self.seconds = 0.0
        #: The part of `seconds` that was spent computing.
        self.computed = 0.0
        self.memory = 0
        self.written = 0
        self.process: psutil.Process | None = None
        self._sampled = monotonic()
        self._cpu: dict[int, float] = {}

    def sample(self) -> None:
        elapsed, self._sampled = monotonic() - self._sampled, monotonic()
        memory = written = 0
        computed, is_runnable = 0.0, False
        for process in (self.process, *cleanup.descendants(self.process)) if self.process else ():
            with contextlib.suppress(psutil.Error), process.oneshot():
                memory += process.memory_info().rss
                cpu = sum(process.cpu_times()[:2])
                computed += cpu - self._cpu.get(process.pid, 0.0)
                self._cpu[process.pid] = cpu
                is_runnable |= process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
                if hasattr(process, "io_counters"):
                    written += getattr(process.io_counters(), "write_chars", 0)
        if psutil.MACOS:
            # On macOS psutil reports every live process as running, so CPU time must show whether it sleeps.
            is_runnable = computed >= elapsed * _LEAST_SHARE
        self.seconds += min(elapsed, max(computed, elapsed * _LEAST_SHARE)) if is_runnable else elapsed
        self.computed += computed
        self.memory, self.written = max(self.memory, memory), max(self.written, written)


#: A mutant may take this many times as long as the original, on top of the `timeout` setting.
SLOWDOWN = 4


class Excess(Enum):
    TIME = "time"
    MEMORY = "memory"
    OUTPUT = "output"


@dataclass(frozen=True)
class Limits:
    """Seconds allowed for collection, for an `other` test and for each of `tests`; then limits in bytes."""

    collection: float
    other: float
    tests: Mapping[str, float] = field(default_factory=dict)
    memory: float = math.inf
    output: float = math.inf


#: A test function, the line at which it failed, and the kind of exception.
FailureKind = tuple[str, int, str]


@dataclass(slots=True)
class TestRun:
    """How one test went in one attempt. Most fields are filled only if the job asks for them."""

    key: str
    id: str
    outcome: protocol.Outcome | Literal["unfinished"] = "unfinished"
    seconds: float = 0.0
    #: For a failure: its message, its line in the test's file, and whether it was a failed assertion.
    message: str = ""
    place: int = 0
    is_check: bool = False
    #: It failed because a module is not installed.
    lacks_module: bool = False
    #: Why the test was skipped or expected to fail.
    reason: str = ""
    #: A line of the test's output that reports a refused write, such as "Permission denied".
    denial: str = ""
    seen: protocol.Trace = field(default_factory=protocol.Trace)
    #: The random generators that the test left in a different state than in the baseline.
    drift: Sequence[str] = ()
    #: The marker files that the test created, one per statement run. See `baseline.coverage_check`.
    marks: Sequence[str] = ()
    #: The values that the test compared and that differ from the baseline's.
    moves: Sequence[protocol.ChangedValue] = ()
    #: What a run that follows changed values has seen. See `probe.following`.
    followed: FollowResult = field(default_factory=FollowResult)
    #: What `baseline.same_values` has asked for.
    same_values: Sequence[protocol.SameValue] = ()
    #: The fields below are described in `Test` and `Suite`.
    writes: Sequence[str] = ()
    sees: Sequence[str] = ()
    sets_up: Sequence[str] = ()
    randomness: str = ""
    reseeds: Sequence[str] = ()
    checks: Sequence[protocol.ComparisonSummary] = ()
    golden: Sequence[protocol.Payload] = ()
    optim: Sequence[protocol.Payload] = ()

    @property
    def is_pure(self) -> bool:
        return self.seen.get("is_pure", False)

    @property
    def trace(self) -> TestTrace:
        return TestTrace.of(self.seen)

    @property
    def kind(self) -> FailureKind:
        error = "AssertionError" if self.message.startswith("assert") else self.message.partition(":")[0]
        return self.key.rpartition("#")[0], self.place, error


@dataclass
class Attempt:
    """What happened in one run of pytest."""

    collected: protocol.CollectedEvent | None = None
    broken: list[protocol.BrokenEvent] = field(default_factory=list)
    #: Files and classes that were skipped as a whole.
    skipped: list[TestRun] = field(default_factory=list)
    results: list[TestRun] = field(default_factory=list)
    #: The test that had begun and not ended.
    running: TestRun | None = None
    done: protocol.DoneEvent | None = None
    #: The error raised when garbage was collected after the last test, if any.
    leak: str = ""
    is_whole: bool = False
    #: Why a fork could not run this attempt, so that a slower mode is needed.
    refusal: str = ""
    pytest_code: int | None = None
    exit_code: int | None = None
    excess: Excess | None = None
    allowance: float = 0.0
    seconds: float = 0.0
    collection_seconds: float = 0.0
    #: When the last test began, in seconds since the attempt's start.
    last_begin: float = 0.0
    meter: Meter = field(default_factory=Meter, compare=False)
    left_files: bool = False
    #: See `Workspace.left`.
    left: Sequence[str] = ()
    lacks_gpu_memory: bool = False
    #: Why the workspace rather than the code may have caused the failure, such as read-only data.
    obstacle: str = ""
    #: A plugin has run tests outside the probe's loop.
    has_missed_tests: bool = False
    #: The project's files that any process has opened. None if that is unknown.
    opened: set[str] | None = None
    had_earlier_jobs: bool = False
    #: The fork is still alive, and waits for another job.
    is_idle: bool = False

    @property
    def failures(self) -> list[TestRun]:
        return [result for result in self.results if result.outcome == "failed"]

    @property
    def first_failure(self) -> TestRun | None:
        return next(iter(self.failures), None)

    @property
    def culprit(self) -> TestRun | None:
        """The first test that failed or never ended."""
        return self.first_failure or self.running

    @property
    def begun(self) -> list[TestRun]:
        return [*self.results, self.running] if self.running else list(self.results)

    @property
    def traces(self) -> dict[str | None, TestTrace]:
        """By the test's key. None stands for the collection."""
        collection = TestTrace.of(self.collected.get("seen", {}) if self.collected else {})
        return {None: collection} | {result.key: result.trace for result in self.results}

    @property
    def keys_run(self) -> Keys:
        """The keys of the tests that were begun, for repeating this attempt. None for a whole-suite run."""
        return None if self.is_whole else tuple(each.key for each in self.begun)

    @property
    def skips(self) -> list[TestRun]:
        """All files, classes and tests that were skipped or expected to fail."""
        return self.skipped + [each for each in self.results if each.outcome in ("skipped", "xfailed")]

    def newly_skipped(self, suite: Suite) -> list[TestRun]:
        skipped = (each for each in self.results if each.outcome == "skipped" and each.key in suite.tests)
        return [each for each in skipped if suite.tests[each.key].outcome != "skipped"]

    def passed_as_usual(self, suite: Suite) -> bool:
        return self.passed and not self.newly_skipped(suite)

    @property
    def test_seconds(self) -> float:
        unfinished = self.seconds - self.last_begin if self.running else 0.0
        return unfinished + sum(result.seconds for result in self.results)

    @property
    def passed(self) -> bool:
        ended = self.done is not None or (self.pytest_code == 0 and self.running is not None)  # pytest.exit()
        is_empty = self.collected is not None and not self.collected["count"]
        return ended and not (self.failures or self.broken or is_empty or self._failed_at_exit)

    @property
    def _failed_at_exit(self) -> bool:
        return bool(self.done and self.done["awaits_exit"]) and not self.exited_cleanly

    @property
    def exited_cleanly(self) -> bool:
        return self.pytest_code == self.exit_code == 0

    def files_used(self) -> list[str] | None:
        """The files that its tests ran or opened. None unless all of them were traced to their end."""
        traced = [result.seen for result in self.results]
        if self.running or not traced or any(not seen or seen["blind"] or seen["forked"] for seen in traced):
            return None
        used = {path for seen in traced for path in (*seen["files"], *seen["reads"])}
        if self.opened is None and not all(seen["is_pure"] for seen in traced):
            return None
        return sorted(used.union(self.opened or ()))

    @property
    def ran_out_of_time(self) -> bool:
        return self.excess is Excess.TIME and not self.failures and not self.broken

    def explanation(self) -> str:
        """A message that says why the attempt did not pass."""
        if self.failures:
            return self.failures[0].message
        if self.leak:
            return self.leak
        if self.broken:
            first = self.broken[0]
            return f"Collecting {first['id'] or 'the tests'} failed: {last_line(first['message'])}"
        where = f"after {self.results[-1].id}" if self.results else "before the first test"
        if self.running:
            where = f"in {self.running.id}"
        if self.excess is Excess.TIME:
            return f"Stopped after {self.allowance:.0f} s {where}"
        if self.excess:
            used = self.meter.memory if self.excess is Excess.MEMORY else self.meter.written
            return f"Stopped at {used / 2**20:,.0f} MiB of {self.excess.value} {where}"
        if self.collected and not self.collected["count"]:
            return "No test is collected"
        if self._failed_at_exit and self.pytest_code is not None:
            return f"All tests passed, but pytest ended with code {self.pytest_code or self.exit_code}"
        if self.pytest_code is not None:
            return f"pytest stopped with code {self.pytest_code} {where}"
        if self.exit_code is not None and self.exit_code < 0:
            return f"The process died of {_signal_name(-self.exit_code)} {where}"
        return f"The process exited with code {self.exit_code} {where}"


def last_line(message: str) -> str:
    return message.rpartition("\n")[2].removeprefix("E").strip()


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
