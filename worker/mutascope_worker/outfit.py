"""What a node was started with."""

from dataclasses import dataclass

from sqlalchemy import Engine

from mutascope_worker.devices import Slot
from mutascope_worker.folder import Folder
from mutascope_worker.isolation import User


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
    #: Tested code runs as this user, with these variables.
    user: User | None
    variables: dict[str, str]
