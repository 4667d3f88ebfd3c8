"""A number from a text file, which remembers how many digits it was written with."""

from __future__ import annotations

import math
import re
from typing import Any

#: With fewer, a number counts as meant exactly.
LEAST_DIGITS = 4
_PARTS = re.compile(r"[-+]?(\d*)\.?(\d*)(?:e([-+]?\d+))?")


class Written(float):
    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Written:
        """Raises OverflowError for a number that no float holds."""
        number = super().__new__(cls, text)
        number.text = text.replace("_", "").lower()
        if math.isinf(number) and "inf" not in number.text:
            raise OverflowError(f"{text[:40]} is too large for a float")
        return number

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.text,)

    def __neg__(self) -> Written:
        return Written(self.text[1:] if self.text.startswith("-") else "-" + self.text.lstrip("+"))

    def rounds(self, actual: Any) -> bool:
        """Whether this is `actual` to the digits written. A final `.0` only makes a float, and adds none."""
        match = _PARTS.fullmatch(self.text)
        if not match or isinstance(actual, (int, complex)) or (match[2] in ("", "0") and not match[3]):
            return False
        place = int(match[3] or 0) - len(match[2])
        is_precise = len((match[1] + match[2]).lstrip("0")) >= LEAST_DIGITS
        return is_precise and bool(abs(actual - self) <= 0.5 * 10.0**place * (1 + 1e-9))
