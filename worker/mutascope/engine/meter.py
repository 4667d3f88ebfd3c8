"""What a run and its descendants use: time, memory and output."""

import contextlib
from time import monotonic

import psutil

from mutascope.engine import janitor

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
        for process in (self.process, *janitor.descendants(self.process)) if self.process else ():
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
