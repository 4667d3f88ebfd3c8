import enum
from dataclasses import dataclass, field


class Phase(enum.IntEnum):
    TRAIN = 1
    TEST = 5


@dataclass
class Config:
    epochs: int = 3
    sizes: list = field(default_factory=lambda: [8])
    patience: int = 7
