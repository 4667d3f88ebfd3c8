"""The slots of a run, and work spread over them."""

import contextlib
import itertools
import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar, Unpack

from mutascope.engine.execution.attempt import SLOWDOWN, Attempt, Limits
from mutascope.engine.execution.slot import RunConfig, RunOptions, Slot
from mutascope.engine.execution.slot_resources import SlotResources
from mutascope.engine.execution.timesheet import Timesheet
from mutascope.engine.halt import Halt, Halted
from mutascope.engine.host import janitor
from mutascope.engine.host.host_locks import HostLocks, SharedLock
from mutascope.engine.host.resources import total_memory
from mutascope.engine.model.suite import Mode, Suite
from mutascope.engine.progress import Progress
from mutascope.engine.project.interpreter import Interpreter
from mutascope.engine.project.inventory import Inventory
from mutascope.settings import Settings

T = TypeVar("T")

GIB = 2**30


class SlotPool(SlotResources):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.timesheet = Timesheet()
        #: A run takes this lock exclusively if no other slot may run at the same time.
        machine = self.scratch / "machine"
        self.machine_lock = SharedLock(f"{machine}.lock", f"{machine}.queue")
        for name in ("machine.lock", "machine.queue"):
            (self.scratch / name).touch()
        #: What plain pytest cannot collect in the whole suite, once that has been tried.
        self.uncollectable: dict[str, str] | None = None
        self._slots: dict[int, Slot] = {}
        self._numbers = itertools.count()

    def slot(self, number: int = 0) -> Slot:
        if number not in self._slots:
            self._slots[number] = Slot(number, self)
        return self._slots[number]

    def attempt(
        self, suite: Suite, mode: Mode, tests: Sequence[str] | None, **options: Unpack[RunOptions]
    ) -> Attempt:
        """`Slot.attempt` in the first slot, with what is known about the suite right now."""
        return self.slot().attempt(mode, self.run_config(suite), tests, **options)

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

        count = min(self.jobs, len(items))
        threads = [threading.Thread(target=serve, args=(number,), daemon=True) for number in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if errors:
            raise min(errors, key=lambda error: isinstance(error, Halted))

    def forget_imports(self) -> None:
        """Start over with a zygote that has imported nothing, since other tests need other libraries."""
        for slot in self._slots.values():
            for mode in Mode:
                slot.drop(mode)
        if self.zygote and self.zygote.has_imports:
            self.zygote.close()
            self.zygote = self.new_zygote()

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
    progress: Progress,
    halt: Halt,
    host_locks: HostLocks | None,
) -> Iterator[SlotPool]:
    locks = host_locks or HostLocks()
    with janitor.scratch_folder(inventory.project) as scratch:
        pool = SlotPool(scratch, settings, interpreter, inventory, targets, progress, halt, locks)
        with contextlib.closing(pool):
            pool.slot()  # fail early if no workspace can be made
            yield pool
