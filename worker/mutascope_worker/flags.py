"""The flags of `mutascope worker`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class WorkerFlags:
    python: str | None
    name: str | None
    folder: Path | None
    slots: int | None
    jobs: int | None
    slots_per_gpu: int
    gpus_per_slot: int
    gpus: tuple[str, ...]
    no_gpu: bool
    run_as: str | None
    pass_env: tuple[str, ...]
    allow_read: tuple[Path, ...]
    allow_write: tuple[Path, ...]
    close_port: tuple[int, ...]
    unconfined: bool
    lease: int | None
    check: bool
    with_parent: bool
