"""Follows one run of pytest to its end, measures its time, memory and output, and kills it if it exceeds a
limit.
"""

import contextlib
import math
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from time import monotonic

import psutil

from mutascope.engine.execution.probe_process import Message, ProbeLost, ProbeProcess
from mutascope.engine.halt import Halt
from mutascope.engine.host import process_tree

#: Even a starved run is charged this share of the clock, so that every wait has an end.
_LEAST_SHARE = 0.05


class Meter:
    def __init__(self) -> None:
        #: Seconds spent computing or sleeping. Waiting for a core on a busy machine is left out.
        self.seconds = 0.0
        #: Those of them that were spent computing.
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
        for process in (self.process, *process_tree.descendants(self.process)) if self.process else ():
            with contextlib.suppress(psutil.Error), process.oneshot():
                memory += process.memory_info().rss
                cpu = sum(process.cpu_times()[:2])
                computed += cpu - self._cpu.get(process.pid, 0.0)
                self._cpu[process.pid] = cpu
                is_runnable |= process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
                if hasattr(process, "io_counters"):
                    written += getattr(process.io_counters(), "write_chars", 0)
        if psutil.MACOS:
            # There psutil calls every live process running, so only progress tells one that does not sleep.
            is_runnable = computed >= elapsed * _LEAST_SHARE
        self.seconds += min(elapsed, max(computed, elapsed * _LEAST_SHARE)) if is_runnable else elapsed
        self.computed += computed
        self.memory, self.written = max(self.memory, memory), max(self.written, written)


_TICK = 0.1
_DYING_SECONDS = 60


class Excess(Enum):
    TIME = "time"
    MEMORY = "memory"
    OUTPUT = "output"


@dataclass(frozen=True)
class Limits:
    """Seconds for collection, for each known test and for anything else; then bytes."""

    collection: float
    other: float
    tests: Mapping[str, float] = field(default_factory=dict)
    memory: float = math.inf
    output: float = math.inf


@dataclass
class Attempt:
    """What happened. The messages are the probe's events of the same names."""

    collected: Message | None = None
    broken: list[Message] = field(default_factory=list)
    #: Files and classes that were skipped as a whole.
    skipped: list[Message] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)
    #: The test that had begun and not ended.
    running: Message | None = None
    done: Message | None = None
    #: What failed when the garbage was collected after the last test.
    leak: str = ""
    is_whole: bool = False
    #: Why the warm fork point cannot be used, for this mutant or at all.
    refusal: str = ""
    pytest_code: int | None = None
    exit_code: int | None = None
    excess: Excess | None = None
    allowance: float = 0.0
    seconds: float = 0.0
    collection_seconds: float = 0.0
    #: When the last test began, counted like `seconds`.
    last_begin: float = 0.0
    meter: Meter = field(default_factory=Meter)
    left_files: bool = False
    #: It failed for want of GPU memory.
    is_starved: bool = False
    #: Why the workspace, and not the code, may have made it fail.
    obstacle: str = ""
    #: A plugin has run tests outside the probe's loop.
    has_missed_tests: bool = False
    #: The project's files that any process has opened. None if that is unknown.
    opened: set[str] | None = None
    is_lasting: bool = False
    #: Its process has done other jobs before, and waits for another.
    is_secondhand: bool = False
    is_idle: bool = False

    @property
    def failures(self) -> list[Message]:
        return [result for result in self.results if result["outcome"] == "failed"]

    @property
    def culprit(self) -> Message | None:
        """The first test that failed or never ended."""
        return next(iter(self.failures), self.running)

    @property
    def test_seconds(self) -> float:
        unfinished = self.seconds - self.last_begin if self.running else 0.0
        return unfinished + sum(float(result["seconds"]) for result in self.results)

    @property
    def passed(self) -> bool:
        ended = self.done is not None or (self.pytest_code == 0 and self.running is not None)  # pytest.exit()
        is_empty = self.collected is not None and not self.collected["count"]
        return ended and not (self.failures or self.broken or is_empty or self._failed_at_exit)

    @property
    def _failed_at_exit(self) -> bool:
        return bool(self.done and self.done.get("awaits_exit")) and (self.pytest_code, self.exit_code) != (
            0,
            0,
        )

    def files_used(self) -> list[str] | None:
        """The files that its tests ran or opened. None unless all of them were traced to their end."""
        traced = [result.get("seen") for result in self.results]
        if self.running or not traced or any(not seen or seen["blind"] or seen["forked"] for seen in traced):
            return None
        used = {path for seen in traced if seen for path in (*seen["files"], *seen["reads"])}
        if self.opened is None and not all(seen and seen["is_pure"] for seen in traced):
            return None
        return sorted(used.union(self.opened or ()))

    @property
    def ran_out_of_time(self) -> bool:
        return self.excess is Excess.TIME and not self.failures and not self.broken

    def explanation(self) -> str:
        """Why it did not pass."""
        if self.failures:
            return str(self.failures[0]["message"])
        if self.leak:
            return self.leak
        if self.broken:
            last_line = self.broken[0]["message"].rpartition("\n")[2].removeprefix("E").strip()
            return f"Collecting {self.broken[0]['id'] or 'the tests'} failed: {last_line}"
        where = f"after {self.results[-1]['id']}" if self.results else "before the first test"
        if self.running:
            where = f"in {self.running['id']}"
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


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def follow(
    server: ProbeProcess, limits: Limits, halt: Halt, listen: Callable[[Message], None] | None = None
) -> Attempt:
    """Read events until the run has ended, or its process is ready for more. Raises Lost and Halted."""
    watch = _Watch(limits)
    try:
        while True:
            if event := server.receive(_TICK):
                if listen:
                    listen(event)
                if watch.take(event):
                    return watch.attempt
            if watch.is_due():
                halt.check()
                watch.enforce()
    except BaseException:
        watch.kill()
        raise


class _Watch:
    def __init__(self, limits: Limits) -> None:
        self.attempt = Attempt(allowance=limits.collection)
        self._limits = limits
        self._began = self._checked = monotonic()
        self._killed: float | None = None
        self._is_waiting = False

    def take(self, event: Message) -> bool:
        """Returns whether this is the last event."""
        attempt = self.attempt
        attempt.seconds = monotonic() - self._began
        match event["event"]:
            case "started":
                with contextlib.suppress(psutil.Error):
                    attempt.meter.process = psutil.Process(event["pid"])
            case "broken":
                attempt.broken.append(event)
            case "skipped":
                attempt.skipped.append(event)
            case "collected":
                attempt.collected, attempt.collection_seconds = event, attempt.seconds
            case "running":
                attempt.is_whole = event["is_whole"]
            case "waiting" | "resumed":
                self._is_waiting = event["event"] == "waiting"
                self._allow(attempt.allowance)
            case "begin":
                attempt.running, attempt.last_begin = event, attempt.seconds
                self._allow(self._limits.tests.get(event["key"], self._limits.other))
            case "test":
                attempt.results.append(event)
                attempt.running = None
                self._allow(self._limits.collection)
            case "done":
                attempt.done = event
            case "leak":
                attempt.leak = event["message"]
            case "idle":
                attempt.is_idle = self._killed is None
            case "finished":
                attempt.pytest_code = event["code"]
                attempt.has_missed_tests = event.get("has_missed_tests", False)
                self._allow(min(self._limits.collection, _DYING_SECONDS))
            case "unswappable" | "unsafe":
                attempt.refusal = event["reason"]
            case "exit":
                attempt.exit_code = event["code"]
        return attempt.is_idle or event["event"] in ("exit", "ready", "unsafe")

    def _allow(self, seconds: float) -> None:
        if self._killed is None:
            self.attempt.allowance = seconds
            self.attempt.meter.seconds = self.attempt.meter.computed = 0.0

    def is_due(self) -> bool:
        return monotonic() - self._checked >= _TICK

    def enforce(self) -> None:
        attempt, meter = self.attempt, self.attempt.meter
        self._checked = monotonic()
        if self._killed is not None:
            if monotonic() - self._killed > _DYING_SECONDS:
                raise ProbeLost
            return
        meter.sample()
        if meter.memory > self._limits.memory:
            attempt.excess = Excess.MEMORY
        elif meter.written > self._limits.output:
            attempt.excess = Excess.OUTPUT
        elif meter.seconds > attempt.allowance and not self._is_waiting:
            attempt.excess = Excess.TIME
        if attempt.excess:
            self.kill()

    def kill(self) -> None:
        self._killed = monotonic()
        if self.attempt.meter.process:
            process_tree.kill_tree(self.attempt.meter.process)
