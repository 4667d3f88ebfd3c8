"""Copies of compared values, and how far apart they are. Works with or without NumPy."""

from __future__ import annotations

import itertools
import math
import struct
import sys
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...float_types import FLOATS, PARTS
from ..compat import torch_internals
from .comparers import CallTolerance, of_approx

MAX_ELEMENTS, _MAX_WITHOUT_NUMPY, _MAX_DEPTH = 2**22, 2**16, 4
#: The relative error that rounding on another machine may cause, by dtype, coarsest first.
ROUNDING = {name: each.rounding for name, each in FLOATS.items()} | {"exact": 1e-10}
#: Errors are capped at this value, because JSON has no infinity.
LARGEST = 1e300
_PLAIN = (int, float, complex, bool)


class NumericValues(NamedTuple):
    #: A flat list, or a NumPy array that keeps its shape.
    data: Any
    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def flat(self) -> Any:
        """The values as a flat buffer of doubles."""
        if type(self.data) is not list:
            return self.data.reshape(-1).view("float64")
        return array("d", [part for each in self.data for part in (each.real, each.imag)])


class Gap(NamedTuple):
    error: float
    #: The fraction of the tolerance used by the worst element, and (`floor`) by rounding error alone.
    used: float
    floor: float
    #: The absolute error that rounding alone might cause.
    rounding: float
    is_all_nan: bool = False
    #: Some elements differ by NaN or by an infinity.
    has_nan: bool = False


def is_approx(value: Any) -> bool:
    return type(value).__name__.startswith("Approx") and type(value).__module__.startswith("_pytest")


def holds_approx(value: Any, depth: int = 0) -> bool:
    if type(value) in (list, tuple, dict) and depth < _MAX_DEPTH:
        items = itertools.islice(value.values() if type(value) is dict else value, 16)
        return any(holds_approx(item, depth + 1) for item in items)
    return is_approx(value)


def pairs(
    actual: Any, expected: Any, own: CallTolerance | None = None, depth: int = 0
) -> Iterator[tuple[NumericValues, NumericValues, CallTolerance | None]]:
    """Yield the matching numbers or arrays of two nested values, with any `pytest.approx` tolerance."""
    if is_approx(actual):
        actual, expected = expected, actual
    if is_approx(expected):
        expected, own = expected.expected, of_approx(expected)
    one = numbers(actual)
    other = numbers(expected) if one else None
    if one and other:
        yield one, other, own
    elif depth < _MAX_DEPTH and isinstance(actual, dict) and isinstance(expected, dict):
        for key in filter(expected.__contains__, actual):
            yield from pairs(actual[key], expected[key], own, depth + 1)
    elif depth < _MAX_DEPTH and isinstance(actual, (list, tuple)) and isinstance(expected, (list, tuple)):
        for both in itertools.islice(zip(actual, expected), 1000):
            yield from pairs(both[0], both[1], own, depth + 1)


def numbers(value: Any) -> NumericValues | None:
    """Copy a value's numbers. Subclasses and lazy values are skipped, as reading them may have effects."""
    kind, numpy, torch = type(value), sys.modules.get("numpy"), sys.modules.get("torch")
    if kind in _PLAIN:
        return NumericValues([value], (), _dtype_of_float(value))
    if kind in (list, tuple):
        return _nested(value)
    if torch and kind in (torch.Tensor, torch.nn.Parameter):
        return _tensor(value, torch, numpy)
    if numpy and (kind is numpy.ndarray or isinstance(value, numpy.generic) or kind.__name__ == "ArrayImpl"):
        is_numeric = value.dtype.kind in "biufc" or value.dtype.name == "bfloat16"
        if is_numeric and value.size <= MAX_ELEMENTS:
            data = numpy.array(value, "complex128" if value.dtype.kind == "c" else "float64", order="C")
            return NumericValues(data, data.shape, _dtype(value.dtype))
    return None


def _tensor(value: Any, torch: Any, numpy: Any) -> NumericValues | None:
    if torch_internals.is_tracing(torch):  # the tracer would record our copy
        return None
    with torch_internals.without_overrides(torch):
        if value.is_meta or value.numel() > (MAX_ELEMENTS if numpy else _MAX_WITHOUT_NUMPY):
            return None
        # Always copy: a tensor that has shared its memory with NumPy can no longer be resized.
        wide = torch.complex128 if value.is_complex() else torch.float64
        copy = value.detach().to_dense().to("cpu").to(wide, copy=True).resolve_conj().contiguous()
        data = copy.numpy() if numpy else copy.reshape(-1).tolist()
        return NumericValues(data, tuple(value.shape), _dtype(value.dtype))


def _nested(rows: Any) -> NumericValues | None:
    shape: tuple[int, ...] = (len(rows),)
    while rows and all(type(row) in (list, tuple) and len(row) == len(rows[0]) for row in rows):
        if len(shape) > _MAX_DEPTH or len(rows) * len(rows[0]) > _MAX_WITHOUT_NUMPY:
            return None
        shape, rows = (*shape, len(rows[0])), list(itertools.chain.from_iterable(rows))
    numpy = sys.modules.get("numpy")
    are_numbers = (type(each) in _PLAIN or (numpy and isinstance(each, numpy.number)) for each in rows)
    if len(rows) > _MAX_WITHOUT_NUMPY or not all(are_numbers):
        return None
    is_single = all(_dtype_of_float(each) != "float64" for each in rows[:8])
    return NumericValues([each + 0.0 for each in rows], shape, _dtype_of_float(0.5 if is_single else 0.1))


def _dtype(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    name = PARTS.get(name, name)
    return name if name in ROUNDING else "exact"


def _dtype_of_float(value: Any) -> str:
    """Guess a float's dtype. One that fits into 32 bits has probably come from `.item()`."""
    if isinstance(value, int):
        return "exact"
    fits = abs(value) < 1e38 and struct.unpack("f", struct.pack("f", value.real))[0] == value.real
    return "float32" if fits and ("torch" in sys.modules or "jax" in sys.modules) else "float64"


def coarsest(*values: NumericValues) -> str:
    return max((each.dtype for each in values), key=ROUNDING.__getitem__)


def _rounding(values: NumericValues) -> float:
    """Estimate the relative rounding error. A float32 cast from half precision has zero low bits."""
    if values.dtype == "float32" and type(values.data) is not list:
        significands = {math.frexp(each)[0] for each in values.flat()[:64].tolist() if math.isfinite(each)}
        for dtype, bits in (("bfloat16", 8), ("float16", 11)):
            scaled = [each * 2**bits for each in significands]
            if all(each.is_integer() for each in scaled) and sum(each % 4 > 0 for each in scaled) >= 3:
                return ROUNDING[dtype]
    return ROUNDING[values.dtype]


def gap(actual: NumericValues, expected: NumericValues, tolerance: CallTolerance) -> Gap:
    """Measure how far apart two values are. Elements that are not finite are left out."""
    share = max(map(_rounding, (actual, expected)))
    if numpy := sys.modules.get("numpy"):
        with numpy.errstate(all="ignore"):
            shaped = (numpy.reshape(each.data, each.shape) + 0.0 for each in (actual, expected))
            one, other = numpy.broadcast_arrays(*shaped)
            errors = abs(one - other)
            is_finite = numpy.isfinite(errors)
            has_nan = not is_finite.all() and bool((one != other)[~is_finite].any())
            errors, sizes = errors[is_finite], abs(other[is_finite])
            if not errors.size:
                return Gap(0.0, 0.0, 0.0, 0.0, bool(one.size and numpy.isnan(one).all()), has_nan)
            combine = numpy.maximum if tolerance.is_either else numpy.add
            allowed = numpy.maximum(combine(tolerance.absolute, tolerance.relative * sizes), 1e-300)
            error, used, size = float(errors.max()), float((errors / allowed).max()), float(sizes.max())
    else:
        count = max(actual.size, expected.size) if actual.size and expected.size else 0
        both = itertools.islice(zip(itertools.cycle(actual.data), itertools.cycle(expected.data)), count)
        rows = [(abs(a - b), abs(b)) for a, b in both if math.isfinite(abs(a - b))]
        error, size = (max((row[at] for row in rows), default=0.0) for at in (0, 1))
        has_nan = len(rows) < count and any(each != each for each in (*actual.data, *expected.data))
        used = max((off / _allowed(tolerance, of) for off, of in rows), default=0.0)
    rounding = share * (size or 1.0)
    floor = rounding / _allowed(tolerance, size)
    return Gap(error, min(used, LARGEST), min(floor, LARGEST), rounding, has_nan=has_nan)


def _allowed(tolerance: CallTolerance, size: float) -> float:
    parts = tolerance.absolute, tolerance.relative * size
    return max(max(parts) if tolerance.is_either else sum(parts), 1e-300)
