"""What a node was started with."""

from dataclasses import dataclass

from sqlalchemy import Engine

from mutascope_worker.devices import Slot
from mutascope_worker.folder import Folder
from mutascope_worker.sandbox.launcher import Sandbox


@dataclass(frozen=True)
class Outfit:
    engine: Engine
    name: str
    folder: Folder
    python: str
    slots: list[Slot]
    #: How many mutants a slot tests at once.
    lanes: int
    lease: float
    sandbox: Sandbox
    #: The variables that `--pass-env` names, whose values are masked in what tasks say.
    passed: dict[str, str]
