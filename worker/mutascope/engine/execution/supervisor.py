"""Reads a probe's events into an `Attempt`, and kills the run if it exceeds a limit."""

import contextlib
from collections.abc import Callable
from time import monotonic

import psutil

from mutascope.engine.execution.attempt import Attempt, Excess, Limits, TestRun
from mutascope.engine.execution.probe_process import ProbeLost, ProbeProcess
from mutascope.engine.halt import Halt
from mutascope.engine.host import cleanup
from mutascope.probe.protocol import Event

_TICK = 0.1
_DYING_SECONDS = 60


def follow(
    server: ProbeProcess, limits: Limits, halt: Halt, listen: Callable[[Event], None] | None = None
) -> Attempt:
    """Read events until the run has ended or its process is ready for more. Raises ProbeLost and Halted."""
    watch, checked = _Watch(limits), monotonic()
    try:
        while True:
            if event := server.receive(_TICK):
                if listen:
                    listen(event)
                if watch.take(event):
                    return watch.attempt
            if monotonic() - checked >= _TICK:
                checked = monotonic()
                halt.check()
                watch.enforce()
    except BaseException:
        watch.kill()
        raise


class _Watch:
    def __init__(self, limits: Limits) -> None:
        self.attempt = Attempt(allowance=limits.collection)
        self._limits = limits
        self._began = monotonic()
        self._killed: float | None = None
        self._is_waiting = False

    def take(self, event: Event) -> bool:
        """Record an event. Returns whether it is the run's last."""
        attempt = self.attempt
        attempt.seconds = monotonic() - self._began
        match event["event"]:
            case "started":
                with contextlib.suppress(psutil.Error):
                    attempt.meter.process = psutil.Process(event["pid"])
            case "broken":
                attempt.broken.append(event)
            case "skipped":
                attempt.skipped.append(TestRun(event["key"], event["id"], **event["details"]))
            case "collected":
                attempt.collected, attempt.collection_seconds = event, attempt.seconds
            case "running":
                attempt.is_whole = event["is_whole"]
            case "waiting" | "resumed":
                self._is_waiting = event["event"] == "waiting"
                self._allow(attempt.allowance)
            case "begin":
                attempt.running, attempt.last_begin = TestRun(event["key"], event["id"]), attempt.seconds
                self._allow(self._limits.tests.get(event["key"], self._limits.other))
            case "test":
                attempt.results.append(TestRun(event["key"], event["id"], **event["details"]))
                attempt.running = None
                self._allow(self._limits.collection)
            case "done":
                attempt.done = event
            case "leak":
                attempt.leak = event["reason"]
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

    def enforce(self) -> None:
        attempt, meter = self.attempt, self.attempt.meter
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
            cleanup.kill_tree(self.attempt.meter.process)
