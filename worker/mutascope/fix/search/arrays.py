"""Changes the shapes and values of the arrays in a case."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping
from random import Random
from typing import Any

from mutascope.fix.cases import ArrayValue, ReplayCase, rewritten

Shape = tuple[int, ...]
_SAMPLE = 64


def short(value: Any) -> Any:
    """Rounds a float to two decimals, or a very small one to two significant digits."""
    if type(value) is not float or not math.isfinite(value):
        return value
    return (round(value, 2) if abs(value) >= 0.005 else float(f"{value:.2g}")) + 0.0


def each_array(case: ReplayCase, change: Callable[[ArrayValue], ArrayValue], label: str = "") -> ReplayCase:
    call = rewritten(case.call, lambda node: change(node) if type(node) is ArrayValue else node)
    return case.having(label, call=call)


def filled(array: ArrayValue, draw: Callable[[], Any]) -> ArrayValue:
    return dataclasses.replace(array, values=tuple(draw() for _ in range(min(array.size, _SAMPLE))))


def like(array: ArrayValue, random: Random) -> Callable[[], Any]:
    """Returns a function that draws random values within the array's range."""
    finite = [each for each in array.values if math.isfinite(each)] or [0.0 if array.is_float else 0]
    low, high = min(finite), max(finite)
    if not array.is_continuous:
        added = (False, True) if array.dtype == "bool" else (0, 1) if low == high else ()
        kinds = sorted({*finite, *added})
        return lambda: random.choice(kinds)
    low, high = (low, high) if low < high else (0.05, 0.95)
    return lambda: min(high, max(low, short(random.uniform(low, high))))


def resized(array: ArrayValue, shape: Shape, random: Random) -> ArrayValue:
    """Crops or pads an array to a shape, padding with random values. The number of axes may change."""
    if shape == array.shape:
        return array
    draw, result = like(array, random), dataclasses.replace(array, shape=shape)
    if len(array.values) < array.size or result.size > _SAMPLE:
        return filled(result, draw)

    def value(index: Shape) -> Any:
        extra = len(index) - len(array.shape)
        own = index[extra:] if extra >= 0 else (0,) * -extra + index
        if any(index[: max(extra, 0)]) or any(at >= size for at, size in zip(own, array.shape, strict=True)):
            return draw()
        return array.values[sum(at * math.prod(array.shape[axis + 1 :]) for axis, at in enumerate(own))]

    return dataclasses.replace(result, values=tuple(map(value, itertools.product(*map(range, shape)))))


def with_sizes(
    case: ReplayCase, sizes: Mapping[int, int], numbers: bool, random: Random, label: str = ""
) -> ReplayCase:
    """Resizes all axes as `sizes` maps them. With `numbers`, integer arguments are mapped too."""

    def change(node: Any) -> Any:
        if type(node) is ArrayValue:
            node = resized(node, tuple(sizes.get(size, size) for size in node.shape), random)
            top = max(node.values, default=0)
            bounds = [old for old in sizes if top < old] if "int" in node.dtype else []
            if bounds and top >= (bound := sizes[min(bounds)]):  # wrap indices into the shrunk axis
                return dataclasses.replace(node, values=tuple(each % bound for each in node.values))
        return sizes.get(node, node) if numbers and type(node) is int else node

    return case.having(label, call=rewritten(case.call, change))
