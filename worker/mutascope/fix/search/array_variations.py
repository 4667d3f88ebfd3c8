"""Varies the arrays of a case: their values, dtypes and shapes, and also in ways that code should refuse."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from mutascope.fix.cases import ArrayValue, CallArgument, CollectionValue, ReplayCase, Value, parts
from mutascope.fix.codegen.calls import INLINE
from mutascope.fix.codegen.literals import nested
from mutascope.fix.search.arrays import Shape, each_array, filled, like, resized, short, with_sizes
from mutascope.fix.search.hints import numbers_in

_ARRAYS, _EDGES = 5, 9


def values(case: ReplayCase, boundaries: Sequence[float], random: Random) -> Iterator[ReplayCase]:
    """`boundaries` are numbers from the mutated code."""
    arrays = [each for each in parts(case.call, ArrayValue) if each.size]

    def redrawn(draw: Any) -> ReplayCase:
        def redraw(array: ArrayValue) -> ArrayValue:
            return filled(array, draw if draw and array.is_continuous else like(array, random))

        changed = each_array(case, redraw, "other_values")
        pairs = zip(parts(case.call, ArrayValue), parts(changed.call, ArrayValue), strict=True)
        if any(min(new.values, default=0) < 0 < min(old.values, default=0) for old, new in pairs):
            return changed.having("negative_values").having("other_values")
        return changed

    for spread in (0.0, 0.0, 1.0, 4.0, 0.02) if arrays else ():
        yield redrawn(spread and (lambda spread=spread: short(random.gauss(0, spread))))
    if arrays:
        yield redrawn(lambda: short(random.uniform(0.05, 0.95)))
    for array in (each for each in arrays[:_ARRAYS] if each.size <= INLINE):
        names = {each.name for each in parts(case.call, CallArgument) if each.value is array}
        named = case.having("", varied=case.varied | names)
        holds_labels = not array.is_float or not (array.is_continuous or array is arrays[0])
        numbers = [*numbers_in(case, with_labels=holds_labels), *(boundaries if array.is_float else ())]
        kind = float if array.is_float else bool if array.dtype == "bool" else int
        edges = [0, 1, *(sign * each for each in numbers for sign in (1, -1) if kind is float or sign > 0)]
        edges = list(dict.fromkeys(kind(each) for each in edges if abs(each) < 1e6 and kind(each) == each))
        for first in (edges[:2], *([each] for each in edges[:_EDGES]), [kind(0)] * array.size):
            new = dataclasses.replace(array, values=(*first, *array.values[len(first) :])[: array.size])
            yield named.changed("zeros" if len(first) > 2 else "boundary_values", array, new)
        yield named.changed("other_values", array, filled(array, like(array, random)))
    for one, other in itertools.pairwise(arrays[:2]):
        if (one.shape, one.dtype) == (other.shape, other.dtype) and other.is_continuous:
            yield case.changed("equal_inputs", other, dataclasses.replace(other, values=one.values))


def dtypes(case: ReplayCase, with_half: bool) -> Iterator[ReplayCase]:
    singles = [each for each in parts(case.call, ArrayValue) if each.dtype == "float32"]

    def converted(label: str, dtype: str, chosen: Sequence[ArrayValue]) -> ReplayCase:
        def change(array: ArrayValue) -> ArrayValue:
            return dataclasses.replace(array, dtype=dtype) if any(array is each for each in chosen) else array

        return each_array(case, change, label)

    if singles and singles[0].library != "jax":  # JAX has no float64 unless it is switched on
        yield converted("float64", "float64", singles)
        if singles[1:]:
            yield converted("mixed_dtypes", "float64", singles[-1:])
    if singles and with_half:
        yield converted("half_precision", "float16", singles)


def shapes(case: ReplayCase, random: Random) -> Iterator[ReplayCase]:
    arrays = list(parts(case.call, ArrayValue))
    own = [each for argument in case.call.arguments for each in parts(argument, ArrayValue)]

    def reshaped(label: str, chosen: Sequence[ArrayValue], change: Any) -> ReplayCase:
        def apply(array: ArrayValue) -> ArrayValue:
            shape: Shape = change(array.shape) if any(array is each for each in chosen) else array.shape
            return resized(array, shape, random)

        return each_array(case, apply, label)

    for size in sorted({size for array in arrays for size in array.shape if size < 12}):
        for numbers in (False, True):
            yield with_sizes(case, {size: size + 1}, numbers, random, "other_sizes")
    for count in (1, 2, 3):
        name = "a_batch" if count > 1 else "one_sample"
        yield reshaped(name, own, lambda shape, n=count: (n, *shape[1:])[: len(shape)])
    yield reshaped("a_batch", own, lambda shape: (2, *shape))
    yield reshaped("no_batch", own, lambda shape: shape[1:])
    yield reshaped("more_axes", own, lambda shape: (*shape, 2))
    squares = [array.shape for array in arrays[:_ARRAYS] if len(set(array.shape)) < len(array.shape)]
    for shape in dict.fromkeys(squares):
        alike = [each for each in arrays if each.shape == shape]
        for axis in range(len(shape)):
            grown = (*shape[:axis], shape[axis] + 1, *shape[axis + 1 :])
            yield reshaped("non_square_shapes", alike, lambda _, grown=grown: grown)
    for array in own[:_ARRAYS] if len(own) > 1 else ():
        yield reshaped("broadcasting", [array], lambda shape: (2, *shape))


def invalid(case: ReplayCase, with_devices: bool, random: Random) -> Iterator[ReplayCase]:
    """Spoils one array at a time. Such a case becomes a test only if the code refuses it."""
    named = [each for each in parts(case.call, CallArgument) if isinstance(each.value, ArrayValue)]
    for argument in (each for each in named[:_ARRAYS] if 0 < each.value.size <= INLINE):
        name, array, shape = argument.name, argument.value, argument.value.shape
        spoiled: list[tuple[str, Value]] = [
            (f"a_list_as_{name}", _as_list(nested(array.values, shape) if shape else list(array.values))),
            (f"{name}_with_an_extra_axis", resized(array, (*shape, 1), random)),
            (f"{name}_with_an_extra_axis", resized(array, (*shape, 2), random)),
        ]
        if shape:
            spoiled.append((f"{name}_with_too_few_axes", resized(array, shape[1:], random)))
            for other in dict.fromkeys(
                ((shape[0] + 1, *shape[1:]), (*shape[:-1], shape[-1] + 1), (1, *shape[1:]))
            ):
                spoiled.append((f"{name}_of_the_wrong_size", resized(array, other, random)))
        if array.library == "torch" and with_devices:
            spoiled.append((f"{name}_on_another_device", dataclasses.replace(array, is_elsewhere=True)))
        if array.is_float and not array.needs_grad and all(map(math.isfinite, array.values)):
            dtype = "int32" if array.library == "jax" else "int64"
            whole = dataclasses.replace(array, dtype=dtype, values=tuple(map(round, array.values)))
            spoiled.append((f"integer_{name}", whole))
        elif not array.is_float:
            floats = dataclasses.replace(array, dtype="float32", values=tuple(map(float, array.values)))
            spoiled.append((f"floating_point_{name}", floats))
        for label, value in spoiled:
            changed = case.changed(label, argument, dataclasses.replace(argument, value=value))
            yield changed.having("", is_dubious=True, varied=case.varied | {name})


def _as_list(value: Any) -> Value:
    return CollectionValue("list", tuple(map(_as_list, value))) if type(value) is list else value


def companions(name: str, arrays: Sequence[ArrayValue]) -> list[ArrayValue]:
    """Returns values for an optional array, such as a weight or a mask, that may suit a call's `arrays`."""
    sizes = sorted({size for array in arrays for size in array.shape if 1 < size <= 12})
    own = [shape for array in arrays[:2] if array.size <= INLINE for shape in (array.shape, array.shape[:-1])]
    found = []
    for shape in dict.fromkeys([*((size,) for size in sizes), *filter(None, own)]):
        places, library = range(math.prod(shape)), arrays[0].library
        if re.search("mask|where", name):
            found.append(ArrayValue(library, "bool", shape, tuple(at % 3 != 1 for at in places)))
        dtype = "float64" if library == "numpy" else "float32"
        found.append(ArrayValue(library, dtype, shape, tuple(0.5 + 0.25 * (at % 7) for at in places)))
    return found
