"""What all slots of a run share: the settings, the shipped probe and the zygote."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mutascope.engine.execution import environment, shipping
from mutascope.engine.execution.probe_process import ProbeProcess, Zygote
from mutascope.engine.halt import Halt
from mutascope.engine.host import outages
from mutascope.engine.host.host_locks import HostLocks
from mutascope.engine.host.resources import default_jobs
from mutascope.engine.model.suite import Mode
from mutascope.engine.progress import Progress
from mutascope.engine.project.interpreter import Interpreter, untested_releases
from mutascope.engine.project.inventory import Inventory
from mutascope.engine.workspaces.provider import BackingProvider
from mutascope.probe.compat.torch_internals import NVML_CHECK
from mutascope.probe.protocol import Payload
from mutascope.settings import Settings


@dataclass(eq=False)
class SlotResources:
    """What the slots of a run share. Making it ships the probe and starts the zygote."""

    scratch: Path
    settings: Settings
    interpreter: Interpreter
    inventory: Inventory
    targets: Sequence[str]
    progress: Progress
    halt: Halt
    host_locks: HostLocks

    def __post_init__(self) -> None:
        scratch, settings, interpreter = self.scratch, self.settings, self.interpreter
        self.jobs = settings.jobs or default_jobs()
        #: Seconds to wait for an outage to end, such as a full disk.
        self.patience = outages.PATIENCE * settings.timeout
        self.untested = untested_releases(Python=interpreter.release, pytest=interpreter.pytest)
        #: The fastest mode that settings, releases and platform allow.
        self.mode = max(
            Mode.WARM if settings.mode == "auto" else Mode[settings.mode.upper()],
            Mode.COLD if self.untested else Mode.WARM,
            Mode.WARM if interpreter.forks_safely else Mode.FRESH,
        )
        self.provider = BackingProvider(self.inventory, scratch, self.jobs, settings.copy)
        shipping.ship(scratch)
        shipping.ship_data(scratch, settings.project, settings.suites)
        (scratch / "shared" / "tmp").mkdir(parents=True)
        self._variables = environment.server_environment(scratch, self.inventory)
        self.zygote = self.new_zygote()
        self.pytest_args = environment.pytest_arguments(settings.pytest_args, self.inventory)
        self.golden = self._declared(settings.golden, b"golden", b"parity")
        self.optim = self._declared(settings.optim, b"checks_for")

    def new_zygote(self) -> Zygote | None:
        return Zygote(lambda: self.start("zygote"), self.halt) if self.mode < Mode.FRESH else None

    def start(self, role: Literal["zygote", "launcher"]) -> ProbeProcess:
        # The zygote must not start CUDA. The baseline checks that NVML gives the same answer.
        defaults = {NVML_CHECK: "1"} if role == "zygote" else {}
        return ProbeProcess.start(self.interpreter.executable, role, self.scratch, defaults | self._variables)

    def _declared(self, suites: Payload | None, *words: bytes) -> Payload | None:
        """The suites for the golden or optimizer plugin. None, to not load it, if no file has any `words`."""
        if suites:
            return suites
        files = self.inventory.files.values()
        return {} if any(word in file.data for file in files for word in words) else None
