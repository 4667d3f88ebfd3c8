"""Makes smaller forms of a captured call. Replays then show which of them still work."""

import dataclasses
import itertools
from collections.abc import Iterator
from random import Random
from typing import Any

from mutascope.fix.cases import (
    ArrayValue,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CollectionValue,
    ReplayCase,
    parts,
    rewritten,
)
from mutascope.fix.search.arrays import each_array, resized, short, with_sizes
from mutascope.fix.search.drivers import STEPS

#: The largest array that needs no shrinking, and the largest that is also replayed at full size.
_SMALL, _MOST_VALUES = 10, 2**20


def forms(case: ReplayCase) -> Iterator[ReplayCase]:
    random = Random(0)
    for brief in _histories(case):
        rounded = dataclasses.replace(brief, call=rewritten(brief.call, _rounded))
        for sized in _sizes(rounded, random):
            yield sized
            yield from _narrower(sized)
        yield from _configured(rounded, random)
        if all(array.size <= _MOST_VALUES for array in parts(brief.call, ArrayValue)):
            yield from (rounded, *_narrower(rounded), brief)


def _histories(case: ReplayCase) -> Iterator[ReplayCase]:
    """Shortens each object's history to nothing, to the attributes set, or to its last few calls."""

    def keeping(count: int, is_set_kept: bool) -> ReplayCase:
        def change(node: Any) -> Any:
            if type(node) is not CapturedObject or node.role:  # `drivers` has written those histories
                return node
            calls = [step for step in node.steps if step.how != "set"][-count:] if count else []
            kept = [step for step in node.steps if step in calls or (is_set_kept and step.how == "set")]
            steps = (dataclasses.replace(step, times=min(step.times, STEPS)) for step in kept)
            return dataclasses.replace(node, steps=tuple(steps))

        return dataclasses.replace(case, call=rewritten(case.call, change))

    yield from dict.fromkeys((keeping(0, False), keeping(0, True), keeping(1, True), keeping(4, True)))


def _rounded(node: Any) -> Any:
    if type(node) is float:
        return node if node == float(f"{node:.5g}") else float(f"{node:.2g}")
    if type(node) is not ArrayValue:
        return node
    dtype = "float32" if node.dtype in ("float16", "bfloat16") else node.dtype
    return dataclasses.replace(node, dtype=dtype, values=tuple(map(short, node.values)))


def _sizes(case: ReplayCase, random: Random) -> Iterator[ReplayCase]:
    arrays = list(parts(case.call, ArrayValue))
    if all(array.size <= _SMALL for array in arrays):
        return
    own = [each.value.shape for each in case.call.arguments if isinstance(each.value, ArrayValue)]
    shared_axes = itertools.takewhile(lambda axis: len(set(axis)) == 1, zip(*own, strict=False))
    batch = tuple(axis[0] for axis in shared_axes)
    batch = batch[:-1] if len(set(own)) == 1 else batch
    starts = [case]
    # Use 3 rows if another axis has size 2, since a square shape would hide a wrong axis.
    rows = 3 if any(2 in shape[len(batch) :] for shape in own) else 2
    for new in dict.fromkeys([(rows,), (2,) * len(batch)] if batch else []):

        def change(array: ArrayValue, new: tuple[int, ...] = new) -> ArrayValue:
            is_batched = array.shape[: len(batch)] == batch
            return resized(array, (*new, *array.shape[len(batch) :]), random) if is_batched else array

        starts.append(each_array(case, change))
    for start in starts:
        yield start
        sizes = sorted({size for array in parts(start.call, ArrayValue) for size in array.shape})
        for mapping in (_smaller(sizes, 3), _smaller(sizes, 2), {size: 2 for size in sizes if size > 2}):
            steps = ((size, size + 1) for size in sizes if size > 3 and size + 1 in sizes)
            is_squeezed = any(mapping.get(one, one) == mapping.get(other, other) for one, other in steps)
            is_squeezed |= len({mapping.get(size, size) for size in sizes if size > 1}) == 1 < len(sizes)
            for numbers in (False, True):
                yield with_sizes(start, mapping, numbers, random).having("", is_squeezed=is_squeezed)


def _configured(case: ReplayCase, random: Random) -> Iterator[ReplayCase]:
    """Shrinks a case with an axis set by an argument such as `dim=64`: keeps that axis, or shrinks both."""
    sizes = {size for array in parts(case.call, ArrayValue) for size in array.shape if size > 4}

    def spelled_out(node: Any) -> Any:
        if type(node) is not CapturedCall:
            return node
        unset = (each for each in node.options if all(each.name != given.name for given in node.arguments))
        widths_left_out = [each for each in unset if type(each.default) is int and each.default in sizes]
        added = [CallArgument(each.name, each.default) for each in widths_left_out]
        return dataclasses.replace(node, arguments=(*node.arguments, *added)) if added else node

    explicit = dataclasses.replace(case, call=rewritten(case.call, spelled_out))
    widths = sizes & {each.value for each in parts(explicit.call, CallArgument) if type(each.value) is int}
    free = dict.fromkeys(sizes - widths, 3)
    if widths:
        yield with_sizes(case, free, False, random)
        for width in (4, 8):  # a width may have to be divisible by the number of heads
            yield with_sizes(explicit, free | {each: min(each, width) for each in widths}, True, random)


def _smaller(sizes: list[int], most: int) -> dict[int, int]:
    """Maps large sizes to small ones, keeping a difference of one, as between bins and their edges."""
    found: dict[int, int] = {}
    for size in (size for size in sizes if size > most + 1):
        is_larger = len(found) % 2 == 0 and size + 1 not in sizes
        found[size] = found[size - 1] + 1 if size - 1 in found else most + is_larger
    return {old: new for old, new in found.items() if new < old}


def _narrower(case: ReplayCase) -> Iterator[ReplayCase]:
    """Shrinks a module's widths, such as `hidden=(64, 64)`, even if they are defaults."""

    def narrow(value: Any) -> Any:
        if type(value) is CollectionValue and value.items and all(type(each) is int for each in value.items):
            return dataclasses.replace(value, items=tuple(map(narrow, value.items)))
        return 4 if type(value) is int and value >= 16 and value % 8 == 0 and value not in sizes else value

    def change(node: Any) -> Any:
        if type(node) is not CapturedObject or not node.is_module:
            return node
        given = {each.name for each in node.call.arguments}
        arguments = [dataclasses.replace(each, value=narrow(each.value)) for each in node.call.arguments]
        unset = [each for each in node.call.options if each.name not in given]
        wide = [each for each in unset if narrow(each.default) != each.default]
        arguments += [CallArgument(each.name, narrow(each.default)) for each in wide]
        return dataclasses.replace(node, call=dataclasses.replace(node.call, arguments=tuple(arguments)))

    sizes = {size for array in parts(case.call, ArrayValue) for size in array.shape}
    if (call := rewritten(case.call, change)) != case.call:
        yield dataclasses.replace(case, call=call)
