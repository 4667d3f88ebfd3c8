"""The gates: conditions that a project requires a change to meet."""

import re
from dataclasses import dataclass
from typing import Any

from mutascope.errors import BadInput
from mutascope.text import suggestion

NEW_SURVIVORS, CHANGED_SCORE, GOLDEN, OPTIMIZER = NAMES = (
    "new-survivors",
    "changed-score",
    "golden",
    "optimizer",
)


@dataclass(frozen=True)
class Gates:
    #: The most new and regressed survivors that a change may have.
    new_survivors: int | None = None
    #: The lowest score on its changed lines, in percent.
    changed_score: float | None = None
    golden: bool = False
    optimizer: bool = False

    @classmethod
    def parse(cls, text: str) -> "Gates":
        """Parse text such as `new-survivors=0,changed-score=80,golden,optimizer`."""
        if text.strip() == "none":
            return cls()
        values: dict[str, Any] = {}
        for part in filter(None, map(str.strip, re.split(r"[,\n]", text))):
            name, has_value, value = (each.strip() for each in part.partition("="))
            if name not in NAMES:
                raise BadInput(f"{name[:40]!r} is not a gate. {suggestion(name[:40], NAMES)}")
            if (field := name.replace("-", "_")) in values:
                raise BadInput(f"The gate {name} is given twice.")
            values[field] = _value(name, value if has_value else None)
        return cls(**values)

    @property
    def needs_mutants(self) -> bool:
        return self.new_survivors is not None or self.changed_score is not None

    def __str__(self) -> str:
        parts = []
        if self.new_survivors is not None:
            parts.append(f"{NEW_SURVIVORS}={self.new_survivors}")
        if self.changed_score is not None:
            parts.append(f"{CHANGED_SCORE}={self.changed_score:g}")
        if self.golden:
            parts.append(GOLDEN)
        if self.optimizer:
            parts.append(OPTIMIZER)
        return ",".join(parts) or "none"

    def __bool__(self) -> bool:
        return self != Gates()


def _value(name: str, text: str | None) -> float:
    if name == NEW_SURVIVORS:
        if not re.fullmatch(r"[0-9]{1,9}", text or ""):
            raise BadInput(f"The gate {name} needs the number of survivors that it allows, as in {name}=0.")
        return int(text or "")
    if name == CHANGED_SCORE:
        found = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,3})?)%?", text or "")
        if not found or float(found[1]) > 100:
            raise BadInput(
                f"The gate {name} needs a percentage from 0 to 100 with up to 3 decimals, as in {name}=80."
            )
        return float(found[1])
    if text is not None:
        raise BadInput(f"The gate {name} takes no value. Name it to set it, or leave it out.")
    return True
