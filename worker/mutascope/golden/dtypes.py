"""Facts about the types of numbers, and a float that remembers the digits with which it was written."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from typing import Any

from ..float_types import FLOATS, PARTS, FloatFormat

HALF = ("float16", "bfloat16")
#: The dtype of each of Python's number types, from the narrowest to the widest.
OF_PYTHON = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_CHANCE_BITS = 16


def format_of(dtype: str) -> FloatFormat | None:
    return FLOATS.get(PARTS.get(dtype, dtype))


def is_whole(dtype: str) -> bool:
    return dtype.startswith(("bool", "int", "uint"))


def ulps(error: float, near: float, dtype: str) -> float | None:
    """Return the error in units in the last place: the gaps between adjacent numbers of this dtype."""
    form = format_of(dtype)
    if not form or not math.isfinite(error) or not math.isfinite(near):
        return None
    exponent = max(math.frexp(near)[1] - 1, form.least_exponent) if near else form.least_exponent
    return error / math.ldexp(1.0, exponent - form.bits + 1)


def as_float32(number: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def came_from_float32(numbers: Sequence[Any]) -> bool:
    """Guess whether these floats came from float32: all fit it exactly, and not all are round like 0.5."""
    finite = [number for number in numbers if isinstance(number, float) and math.isfinite(number)]
    return all(as_float32(number) == number for number in finite) and any(
        not (number * 256).is_integer() and not math.ldexp(math.frexp(number)[0], _CHANCE_BITS).is_integer()
        for number in finite
    )


#: An expected number with fewer significant digits, such as 0.25, is taken as exact and not as rounded.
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
