"""Measures how far apart the elements of two arrays of the same shape are."""

from __future__ import annotations

import contextlib
import heapq
import math
import sys
from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple

from .dtypes import WrittenFloat, is_whole
from .tolerances import Tolerance, share_used
from .values import TORCH, Numbers

#: An array of up to LISTED elements is listed whole. Of a larger one, the WORST worst elements are listed.
LISTED, WORST = 16, 8
HEAT_ROWS, HEAT_COLUMNS = 16, 32
#: Arrays are compared in chunks that fit the CPU cache. The peak of each block locates the worst elements.
_CHUNK, _BLOCK = 2**18, 2**9


class ElementPair(NamedTuple):
    at: tuple[int, ...]
    expected: Any
    actual: Any
    used: float


@dataclass
class Measure:
    #: The worst element comes first.
    elements: list[ElementPair] = field(default_factory=list)
    #: How many elements exceed the tolerance, and how many of those match to the data file's last digit.
    past: int = 0
    rounded: int = 0
    #: Computes a coarse grid of the worst share of the tolerance used. Its columns are the last axis.
    heat: Callable[[], list[list[float]]] = field(default=list, repr=False)


def measure(expected: Numbers, actual: Numbers, allowed: Tolerance) -> Measure:
    if expected.layout and actual.layout and not isinstance(expected.data, list):
        return _sparse(expected, actual, allowed)
    if expected.size <= LISTED or isinstance(expected.data, list) or isinstance(actual.data, list):
        return _plain(expected.flat(), actual.flat(), expected.shape, allowed, is_whole(actual.dtype))
    return _dense(expected, actual, allowed)


def _index(number: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    index = []
    for length in reversed(shape):
        number, rest = divmod(number, length)
        index.append(rest)
    return tuple(index[::-1])


def _bands(length: int, most: int) -> list[slice]:
    count = min(length, most)
    return [slice(length * number // count, length * (number + 1) // count) for number in range(count)]


def error_of(expected: Any, actual: Any) -> float:
    try:
        error = float(abs(actual - expected))
    except OverflowError:
        return math.inf
    return error if error == error else math.inf


def _plain(
    expected: list[Any], actual: list[Any], shape: tuple[int, ...], allowed: Tolerance, are_whole: bool
) -> Measure:
    exact = allowed if are_whole else Tolerance(0.0, 0.0)  # integers in a list of floats must be equal
    used = [
        share_used(one, other, exact if type(one) is type(other) is int else allowed)
        for one, other in zip(expected, actual)
    ]
    past = [number for number, share in enumerate(used) if share > 1]
    rounded = {n for n in past if isinstance(expected[n], WrittenFloat) and expected[n].rounds(actual[n])}

    def badness(n: int) -> tuple[bool, float, float]:
        return used[n] > 1 and n not in rounded, used[n], error_of(expected[n], actual[n]) if used[n] else 0.0

    is_small = len(used) <= LISTED
    candidates = range(len(used)) if is_small else past or [n for n, share in enumerate(used) if share]
    worst = heapq.nlargest(LISTED if is_small else WORST, candidates, key=badness)
    elements = [ElementPair(_index(n, shape), expected[n], actual[n], used[n]) for n in worst]
    found = Measure(elements, len(past), len(rounded))
    if worst and not is_small:
        rows = [used[start : start + shape[-1]] for start in range(0, len(used), shape[-1])]
        found.heat = lambda: [
            [max(max(row[across]) for row in rows[down]) for across in _bands(shape[-1], HEAT_COLUMNS)]
            for down in _bands(len(rows), HEAT_ROWS)
        ]
    return found


def _dense(expected: Numbers, actual: Numbers, allowed: Tolerance) -> Measure:
    is_torch = TORCH in (expected.library, actual.library)
    xp: Any = sys.modules["torch" if is_torch else "numpy"]
    one, other = (_flat(each, xp, is_torch) for each in (expected, actual))
    if one.dtype == other.dtype and (xp.equal(one, other) if is_torch else xp.array_equal(one, other)):
        return Measure()
    are_whole, past = is_whole(expected.dtype) and is_whole(actual.dtype), 0
    here = {"device": "cpu"} if is_torch else {}  # the project may have set another default device
    used = xp.empty(len(one), dtype=xp.float32, **here)
    #: For each block: how bad its worst element is, and where the block starts.
    blocks: list[tuple[float, int]] = []

    def shares(part: Any) -> tuple[Any, Any]:
        return _shares(one[part], other[part], allowed, xp, is_torch, are_whole)

    with contextlib.nullcontext() if is_torch else xp.errstate(all="ignore"):
        for start in range(0, len(one), _CHUNK):
            some, badness = shares(slice(start, start + _CHUNK))
            used[start : start + _CHUNK] = some
            whole = len(some) - len(some) % _BLOCK
            peaks = xp.amax(badness[:whole].reshape(-1, _BLOCK), 1).tolist() if whole else []
            peaks += [float(badness[whole:].max())] if whole < len(some) else []
            blocks += zip(peaks, range(start, len(one), _BLOCK))
            past += int(xp.count_nonzero(some > 1)) if max(peaks) > 1 or not any(allowed) else 0
        # The worst elements lie in the worst blocks.
        starts = sorted(start for _, start in heapq.nlargest(WORST, blocks, key=lambda block: block[0]))
        places = xp.hstack([xp.arange(start, min(start + _BLOCK, len(one)), **here) for start in starts])
        some, badness = shares(places)
    worst = xp.argsort(-badness, **({"stable": True} if is_torch else {"kind": "stable"}))[:WORST]
    columns = places[worst], one[places[worst]], other[places[worst]], some[worst]
    found = zip(*(column.tolist() for column in columns))
    elements = [ElementPair(_index(n, expected.shape), a, b, share) for n, a, b, share in found if share]
    if not elements:
        return Measure(elements, past)
    return Measure(elements, past, heat=lambda: _heat(used.reshape(-1, expected.shape[-1]), xp))


def _heat(grid: Any, xp: Any) -> list[list[float]]:
    rows = xp.stack([xp.amax(grid[down], 0) for down in _bands(len(grid), HEAT_ROWS)])
    cells = xp.stack([xp.amax(rows[:, across], 1) for across in _bands(grid.shape[1], HEAT_COLUMNS)], 1)
    return list(cells.tolist())


def _flat(numbers: Numbers, xp: Any, is_torch: bool) -> Any:
    data = numbers.data.to_dense() if numbers.layout else numbers.data
    return (xp.from_numpy(data.copy()) if is_torch and numbers.library != TORCH else data).reshape(-1)


def _shares(
    one: Any, other: Any, allowed: Tolerance, xp: Any, is_torch: bool, are_whole: bool
) -> tuple[Any, Any]:
    """Return each element's share of the tolerance, and a sort key. This works in place to save memory."""
    names = f"{one.dtype} {other.dtype}"
    is_wide = are_whole or "64" in names.replace("complex64", "") or "128" in names or "int" in names
    # Half precision would round the difference itself, and a tiny tolerance underflows in float32.
    is_wide = is_wide or 0 < allowed.atol < 1e-30
    narrow_name, wide_name = ("complex64", "complex128") if "complex" in names else ("float32", "float64")
    wide = getattr(xp, wide_name if is_wide else narrow_name)
    a, b = (each.to(wide) if is_torch else each.astype(wide, copy=False) for each in (one, other))
    error = abs(b - a)
    if not allowed.rtol and not allowed.atol:
        # Two different large integers may convert to the same float.
        is_same_integer_type = one.dtype == other.dtype and are_whole
        differs = one != other if is_same_integer_type else (a != b) & ~(xp.isnan(a) & xp.isnan(b))
        order = xp.where(differs, xp.nan_to_num(error, nan=math.inf), -1.0)
        return xp.where(differs, math.inf, 0.0), order
    bound = abs(a)
    bound *= allowed.rtol
    bound += allowed.atol
    error /= bound
    if not math.isfinite(error.max()):
        agree = (a == b) | (xp.isnan(a) & xp.isnan(b))
        error = xp.where(agree, 0.0, xp.where(xp.isnan(error), math.inf, error))
    return error, error


def _sparse(expected: Numbers, actual: Numbers, allowed: Tolerance) -> Measure:
    """Compare only the stored elements, because the dense form may not fit in memory."""
    torch: Any = sys.modules["torch"]
    one, other = expected.data, actual.data
    if one.sparse_dim() != other.sparse_dim():
        one, other = one.to_dense().to_sparse(), other.to_dense().to_sparse()
    both = torch.cat([one.indices(), other.indices()], 1)
    places, where = torch.unique(both, dim=1, return_inverse=True) if both.numel() else (both, both[0])
    filled = []
    count = one.indices().shape[1]
    for numbers, tensor, own in (expected, one, where[:count]), (actual, other, where[count:]):
        values = tensor.values().new_zeros(places.shape[1], *tensor.values().shape[1:])
        values[own] = tensor.values()
        filled.append(Numbers(values, numbers.dtype, tuple(values.shape), TORCH))
    found = measure(filled[0], filled[1], allowed)
    found.elements = [
        each._replace(at=(*places[:, each.at[0]].tolist(), *each.at[1:])) for each in found.elements
    ]
    found.heat = list
    return found
