"""A float from a text file that remembers the digits with which it was written."""

from __future__ import annotations

import math
import re
from typing import Any

#: A number with fewer significant digits is taken to be exact.
LEAST_DIGITS = 4
_PARTS = re.compile(r"[-+]?(\d*)\.?(\d*)(?:e([-+]?\d+))?")


class WrittenFloat(float):
    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> WrittenFloat:
        """Raises OverflowError if the number is too large for a float."""
        number = super().__new__(cls, text)
        number.text = text.replace("_", "").lower()
        if math.isinf(number) and "inf" not in number.text:
            raise OverflowError(f"{text[:40]} is too large for a float")
        return number

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.text,)

    def __neg__(self) -> WrittenFloat:
        return WrittenFloat(self.text[1:] if self.text.startswith("-") else "-" + self.text.lstrip("+"))

    def rounds(self, actual: Any) -> bool:
        """Return whether `actual` rounds to the digits written. A final `.0` does not count as a digit."""
        match = _PARTS.fullmatch(self.text)
        if not match or isinstance(actual, (int, complex)) or (match[2] in ("", "0") and not match[3]):
            return False
        place = int(match[3] or 0) - len(match[2])
        is_precise = len((match[1] + match[2]).lstrip("0")) >= LEAST_DIGITS
        return is_precise and bool(abs(actual - self) <= 0.5 * 10.0**place * (1 + 1e-9))
