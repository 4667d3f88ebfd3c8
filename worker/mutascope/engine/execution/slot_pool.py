"""The slots of a run, and work spread over them."""

import contextlib
import itertools
import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from mutascope.engine.execution import environment, shipping
from mutascope.engine.execution.attempt import SLOWDOWN, Limits
from mutascope.engine.execution.probe_process import ProbeLost, ProbeProcess, Zygote
from mutascope.engine.execution.slot import RunConfig, Slot, SlotResources
from mutascope.engine.execution.timesheet import Timesheet
from mutascope.engine.halt import Halt, Halted
from mutascope.engine.host import janitor, outages
from mutascope.engine.host.host_locks import HostLocks, SharedLock
from mutascope.engine.host.resources import default_jobs, total_memory
from mutascope.engine.model.suite import Mode, Suite
from mutascope.engine.project.interpreter import Interpreter, untested_releases
from mutascope.engine.project.inventory import Inventory
from mutascope.engine.workspaces.provider import BackingProvider
from mutascope.probe.processes import NVML_CHECK
from mutascope.probe.protocol import Payload, ProbeJob
from mutascope.settings import Settings

T = TypeVar("T")

GIB = 2**30


class SlotPool:
    def __init__(
        self,
        scratch: Path,
        settings: Settings,
        interpreter: Interpreter,
        inventory: Inventory,
        targets: Sequence[str],
        halt: Halt,
        host_locks: HostLocks,
    ) -> None:
        self.scratch, self.settings, self.inventory = scratch, settings, inventory
        self.targets, self.halt = targets, halt
        self.jobs = settings.jobs or default_jobs()
        self.timesheet = Timesheet()
        self.untested = untested_releases(
            Python=".".join(map(str, interpreter.version)), pytest=interpreter.pytest
        )
        #: The fastest mode that settings, releases and platform allow.
        self.mode = max(
            Mode.WARM if settings.mode == "auto" else Mode[settings.mode.upper()],
            Mode.COLD if self.untested else Mode.WARM,
            Mode.WARM if interpreter.forks_safely else Mode.FRESH,
        )
        self.provider = BackingProvider(inventory, scratch, self.jobs, settings.copy)
        #: A run takes this lock exclusively if no other slot may run at the same time.
        self.machine_lock = SharedLock(str(scratch / "machine.lock"), str(scratch / "machine.queue"))
        for name in ("machine.lock", "machine.queue"):
            (scratch / name).touch()
        shipping.ship(scratch)
        shipping.ship_data(scratch, settings.project, settings.suites)
        (scratch / "shared" / "tmp").mkdir(parents=True)
        variables = environment.server_environment(scratch, inventory)

        def starter(role: str, defaults: dict[str, str]) -> Callable[[], ProbeProcess]:
            return lambda: ProbeProcess.start(interpreter.executable, role, scratch, defaults | variables)

        # `torch.cuda.is_available()` normally starts CUDA, which rules out a fork, so the zygote asks NVML
        # instead. The baseline checks that both agree.
        self.zygote = Zygote(starter("zygote", {NVML_CHECK: "1"}), halt) if self.mode < Mode.FRESH else None
        arguments = environment.pytest_arguments(settings.pytest_args, inventory)
        self._shared = SlotResources(
            scratch,
            inventory,
            targets,
            arguments,
            halt,
            self.provider,
            outages.PATIENCE * settings.timeout,
            starter("launcher", {}),
            self._branch,
            host_locks,
            _declared(settings.golden, inventory, b"golden", b"parity"),
            _declared(settings.optim, inventory, b"checks_for"),
        )
        self._slots: dict[int, Slot] = {}
        self._numbers = itertools.count()

    def _branch(self, warm_up: ProbeJob | None) -> ProbeProcess:
        if self.zygote is None:
            raise ProbeLost
        return self.zygote.branch(warm_up)

    def slot(self, number: int = 0) -> Slot:
        if number not in self._slots:
            self._slots[number] = Slot(number, self._shared)
        return self._slots[number]

    def new_file(self, stem: str) -> Path:
        return self.scratch / f"{stem}-{next(self._numbers)}"

    def run_config(self, suite: Suite, watching: bool = False) -> RunConfig:
        path, reference = self.new_file("suite"), self.new_file("values/suite")
        if watching:
            reference.mkdir(parents=True)
        path.write_text(json.dumps(suite.for_probe(str(reference) if watching else None)))
        return RunConfig(str(path), suite.seed, self.limits(suite))

    def limits(self, suite: Suite) -> Limits:
        settings, total = self.settings, total_memory()
        if not suite.tests:  # nothing is measured yet
            seconds = settings.baseline_timeout
            return Limits(seconds, seconds, memory=settings.max_memory or 0.9 * total, output=64 * GIB)

        def allowed(seconds: float) -> float:
            return settings.timeout + SLOWDOWN * seconds

        # The slots share 80% of the memory, but each gets at least 1.5 times what the baseline used.
        share = max(0.8 * total / self.jobs, 1.5 * suite.memory)
        return Limits(
            collection=allowed(suite.collection_seconds),
            other=allowed(max(test.slowest for test in suite.tests.values())),
            tests={key: allowed(test.slowest) for key, test in suite.tests.items()},
            memory=settings.max_memory or min(4 * GIB + 2 * suite.memory, share),
            output=GIB + SLOWDOWN * suite.written,
        )

    def each(self, items: Sequence[T], work: Callable[[Slot, T], object]) -> None:
        """Work through the items in order, on all slots. The first error ends it."""
        pending = deque(items)
        errors: list[BaseException] = []

        def serve(number: int) -> None:
            try:
                slot = self.slot(number)
                while not errors:
                    try:
                        item = pending.popleft()
                    except IndexError:
                        return
                    work(slot, item)
            except BaseException as error:
                errors.append(error)

        threads = [
            threading.Thread(target=serve, args=(number,), daemon=True)
            for number in range(min(self.jobs, len(items)))
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if errors:
            raise min(errors, key=lambda error: isinstance(error, Halted))

    def close(self) -> None:
        for slot in self._slots.values():
            slot.close()
        if self.zygote:
            self.zygote.close()


@contextlib.contextmanager
def open_pool(
    settings: Settings,
    interpreter: Interpreter,
    inventory: Inventory,
    targets: Sequence[str],
    halt: Halt,
    host_locks: HostLocks | None = None,
) -> Iterator[SlotPool]:
    with janitor.scratch_folder(inventory.project) as scratch:
        pool = SlotPool(scratch, settings, interpreter, inventory, targets, halt, host_locks or HostLocks())
        with contextlib.closing(pool):
            pool.slot()  # fail early if no workspace can be made
            yield pool


def _declared(suites: Payload | None, inventory: Inventory, *words: bytes) -> Payload | None:
    """The suites for the golden or optimizer plugin. None, to not load it, if no file has any of `words`."""
    if suites:
        return suites
    return {} if any(word in file.data for file in inventory.files.values() for word in words) else None
