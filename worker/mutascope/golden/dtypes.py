"""What is known of each type of number."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple


class FloatFormat(NamedTuple):
    #: Of the significand, with the hidden one.
    bits: int
    #: Of the smallest normal number.
    least_exponent: int
    rtol: float
    atol: float


#: The tolerances are those of `torch.testing.assert_close`. All other types are compared exactly.
FLOATS = {
    "float16": FloatFormat(11, -14, 1e-3, 1e-5),
    "bfloat16": FloatFormat(8, -126, 1.6e-2, 1e-5),
    "float32": FloatFormat(24, -126, 1.3e-6, 1e-5),
    "float64": FloatFormat(53, -1022, 1e-7, 1e-7),
}
HALF = ("float16", "bfloat16")
#: The type of a complex number's two parts.
PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
#: Python's own numbers, narrowest first.
OF_PYTHON = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_CHANCE_BITS = 16


def format_of(dtype: str) -> FloatFormat | None:
    return FLOATS.get(PARTS.get(dtype, dtype))


def is_whole(dtype: str) -> bool:
    return dtype.startswith(("bool", "int", "uint"))


def ulps(error: float, near: float, dtype: str) -> float | None:
    """The error in steps between neighbouring numbers of this type."""
    if not (form := format_of(dtype)) or not math.isfinite(error) or not math.isfinite(near):
        return None
    exponent = max(math.frexp(near)[1] - 1, form.least_exponent) if near else form.least_exponent
    return error / math.ldexp(1.0, exponent - form.bits + 1)


def as_float32(number: float) -> float:
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def came_from_float32(numbers: Sequence[Any]) -> bool:
    """Whether these Python floats are the `item()`s of a float32 tensor. Round ones could be anything."""
    finite = [number for number in numbers if isinstance(number, float) and math.isfinite(number)]
    return all(as_float32(number) == number for number in finite) and any(
        not (number * 256).is_integer() and not math.ldexp(math.frexp(number)[0], _CHANCE_BITS).is_integer()
        for number in finite
    )
