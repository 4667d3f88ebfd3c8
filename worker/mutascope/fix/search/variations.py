"""Varies a case in one respect at a time, to find inputs on which a survivor behaves differently."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from mutascope.fix.cases import (
    UNKNOWN,
    ArrayValue,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CodeValue,
    CollectionValue,
    ReplayCase,
    Value,
    Weights,
    parts,
)
from mutascope.fix.codegen.literals import TORCH
from mutascope.fix.codegen.scripts import INLINE, NORM, label
from mutascope.fix.search.arrays import Shape, each_array, filled, like, resized, short, with_sizes
from mutascope.fix.search.hints import Hints, numbers_in
from mutascope.probe.fix_protocol import ValueCheck

_CALLS, _ARRAYS = 4, 5
_STYLES = {
    "sparse": "sparse_gradients",
    "zero": "zero_gradients",
    "idle": "an_idle_weight",
    "vector": "a_vector",
    "complex": "complex_weights",
}
#: Parameters that are never varied, since they only select hardware, a dtype or logging.
_LEFT_ALONE = re.compile(r"device|verbose|debug|dtype|fused|capturable|differentiable|num_workers|n_jobs")
_OF_INPUTS = ("other_values", "boundary_values", "float64", "a_batch", "no_batch", "non_square_shapes")
_SIGNED = re.compile(
    r"(^|_)(dim|axis|axes|index|idx|left|bottom|low|shift|offset|mean|loc|value|bias|[xyzabc]\d?)(s?$|_)"
)
_SHARE = re.compile(r"beta|momentum|prob|dropout|smoothing|label_smooth|ratio|frac|decay|eps|^(p|rho|lr)$")


def variations(
    case: ReplayCase, checks: Sequence[ValueCheck], hints: Hints, random: Random
) -> Iterator[ReplayCase]:
    """Yields the variations of a case. `checks` are its recorded results."""
    yield from _gradient(case, checks)
    yield from _states(case)
    for call in list(parts(case.call, CapturedCall))[:_CALLS]:
        yield from _arguments(case, call, hints)
    yield from _values(case, random)
    yield from _shapes(case, random)


def combinations(one: ReplayCase, other: ReplayCase) -> Iterator[ReplayCase]:
    """Combines the arguments of two cases of one function, so that one test might replace two."""

    def merged(own: CapturedCall, given: CapturedCall) -> CapturedCall:
        optional = {each.name for each in given.options}
        keywords = [each for each in given.arguments if each.passing == "keyword"]
        added = {each.name: each for each in keywords if each.name in optional}
        arguments = [
            added.pop(each.name, each) if each.passing == "keyword" else each for each in own.arguments
        ]
        known = {each.name for each in arguments}
        arguments += [each for each in added.values() if each.name not in known]
        return dataclasses.replace(own, arguments=tuple(arguments))

    calls, on = [merged(one.call, other.call)], one.call.on
    if isinstance(on, CapturedObject) and isinstance(other.call.on, CapturedObject):
        both = dataclasses.replace(on, call=merged(on.call, other.call.on.call))
        calls = [dataclasses.replace(calls[0], on=each) for each in (both, other.call.on)]
    changes = tuple(each for each in one.changes if each in (*_OF_INPUTS, "gradient"))
    for call in calls:
        unnamed = ("",) if one.changes or other.changes else ()
        yield dataclasses.replace(one, call=call, changes=changes or unnamed)


def _gradient(case: ReplayCase, checks: Sequence[ValueCheck]) -> Iterator[ReplayCase]:
    results = (check for check in checks if check.get("expression", "").startswith(("result", "abs(result")))
    tensors = (check for check in results if check["kind"] == "tensor" and "float" in check["dtype"])
    check = next(tensors, None)
    if case.backward or not check or case.is_trajectory:
        return
    output = re.sub(r"^abs\(|\)\.mean\(\)$|\.flatten\(\).*", "", check["expression"])
    # Square first, since a plain sum has no gradient if the values add up to a constant, as a softmax's do.
    loss = output if output == check["expression"] and not check["shape"] else f"{output}.square().sum()"

    def tracked(each: CallArgument) -> CallArgument:
        array = each.value
        if not (isinstance(array, ArrayValue) and array.library == "torch" and array.is_continuous):
            return each
        return dataclasses.replace(each, value=dataclasses.replace(array, needs_grad=True))

    given = case.call.arguments
    for arguments in (tuple(map(tracked, given)), (*map(tracked, given[:1]), *given[1:])):
        yield case.having("gradient", call=dataclasses.replace(case.call, arguments=arguments), backward=loss)


def _states(case: ReplayCase) -> Iterator[ReplayCase]:
    call, on = case.call, case.call.on
    if not isinstance(on, CapturedObject):
        if any(parts(call, CapturedObject)) and not case.is_construction:
            yield case.having("3_calls", call=dataclasses.replace(call, times=3))
        return
    if on.is_module:
        mode = "eval_mode" if on.is_training else "training_mode"
        yield case.changed(mode, on, dataclasses.replace(on, is_training=not on.is_training))
    if call.how != "get":
        for times in (1, 8, 40, 200) if case.is_trajectory else (3,):
            change = "one_step" if times == 1 else f"{times}_{'steps' if on.role else 'calls'}"
            yield case.having(change, call=dataclasses.replace(call, times=times))
    if on.role == "optimizer" and case.is_trajectory and not call.arguments:
        closure = CallArgument("closure", CodeValue("closure", (TORCH,)), "position")
        yield case.having("a_closure", call=dataclasses.replace(call, arguments=(closure,)))
    if on.role == "averager" and case.is_trajectory:
        for model in [each for each in parts(on.call, CapturedObject) if each.is_module][:1]:
            features = CallArgument("num_features", 3, "position")
            norm = CapturedCall(CodeValue(NORM, (TORCH,)), arguments=(features,))
            yield case.changed("buffers", model, dataclasses.replace(model, call=norm, steps=()))
    for weights in list(parts(call, Weights))[:1]:
        for style, change in _STYLES.items() if on.role == "optimizer" else ():
            yield case.changed(change, weights, dataclasses.replace(weights, style=style))
        rate = CollectionValue("dict", (CollectionValue("tuple", ("lr", 0.03)),))
        groups = () if weights.groups else (CollectionValue("dict", ()), rate)
        yield case.changed("two_groups" if groups else "one_group", weights, Weights(groups, weights.style))


def _arguments(case: ReplayCase, call: CapturedCall, hints: Hints) -> Iterator[ReplayCase]:
    def with_arguments(change: str, *arguments: CallArgument) -> ReplayCase:
        changed = case.changed(change, call, dataclasses.replace(call, arguments=arguments))
        same = {each.name for each in arguments if any(each is old for old in call.arguments)}
        names = {each.name for each in (*call.arguments, *arguments)} - same
        return changed.having("", varied=case.varied | names)

    def trying(new: CallArgument, old: Value, *arguments: CallArgument) -> ReplayCase:
        changed = with_arguments(label(new), *arguments)
        return changed.having("", is_dubious=_looks_invalid(new.name, old, new.value, hints))

    options = {each.name: each for each in call.options}
    given = {each.name: each for each in call.arguments}
    is_foreign = isinstance(call.on, CodeValue) and call.on.text.startswith(("torch.", "np."))
    sizes = sorted({size for array in parts(case.call, ArrayValue) for size in array.shape if 1 < size <= 12})
    yield with_arguments("defaults", *(each for each in call.arguments if each.name not in options))
    for argument in call.arguments:
        option = options.get(argument.name)
        if option:
            others = [each for each in call.arguments if each is not argument]
            yield with_arguments(f"default_{argument.name}", *others)
        annotation = option.annotation if option else ""
        for value in _others(argument.name, argument.value, annotation, hints, sizes):
            new = dataclasses.replace(argument, value=value)
            yield trying(new, argument.value, *(new if each is argument else each for each in call.arguments))
    for option in call.options:
        if option.name not in given and (not is_foreign or hints.of(option.name)):
            for value in _others(option.name, option.default, option.annotation, hints, sizes):
                new = CallArgument(option.name, value)
                yield trying(new, option.default, *call.arguments, new)


def _looks_invalid(name: str, old: Value, new: Value, hints: Hints) -> bool:
    if isinstance(old, CollectionValue) and isinstance(new, CollectionValue):
        pairs = zip(old.items, new.items, strict=False)
        return any(_looks_invalid(name, one, other, hints) for one, other in pairs if one != other)
    if type(new) is str:
        return hints.is_choice(name) and new not in hints.of(name)
    if type(new) not in (int, float) or _SIGNED.search(name) or (type(old) in (int, float) and old < 0):
        return False
    was_large = type(old) in (int, float) and old >= 1
    return bool(new < 0 or (new >= 1 and _SHARE.search(name) and not was_large))


def _others(name: str, value: Value, annotation: str, hints: Hints, sizes: Sequence[int]) -> Iterator[Value]:
    if _LEFT_ALONE.search(name) or isinstance(value, (ArrayValue, CapturedObject, Weights)):
        return
    found = [*hints.of(name), *(["unknown"] if hints.is_choice(name) else _near(value))]
    if value is None or value is UNKNOWN or re.search(r"Union|\|(?! None)", annotation):
        found += _by_annotation(annotation, sizes)
    if type(value) is str and not hints.is_choice(name):
        found += [f"{value} {token}" for token in hints.tokens]
    if isinstance(value, CollectionValue) and value.items and type(last := value.items[-1]) in (int, float):
        found = [
            CollectionValue(value.kind, (*value.items[:-1], each)) if type(each) is type(last) else each
            for each in found
        ]
    if type(value) is float:
        found = [float(each) if type(each) is int else each for each in found]
    yield from {repr(each): each for each in found if repr(each) != repr(value)}.values()


def _near(value: Value) -> list[Value]:
    """Returns other values to try: the usual boundaries, and 0.3 and 1.7 as unremarkable floats."""
    match value:
        case bool():
            return [not value]
        case int():
            return [value + 1, value - 1, 0, 1, 2, -1] if abs(value) < 16 else [5, 0, 1, 2, -1]
        case float():
            return [0.3, 0.0, 1.0, 1.7, -0.4, *([0.8] if 0.8 < value < 1 else [0.05] if value < 0.05 else [])]
        case str():
            return [value[:-1], f"{value}_", f"_{value}", f"{value} {value}", f"1{value}", f"{value}?"]
        case CodeValue():
            return [dataclasses.replace(value, text=each) for each in value.alternatives]
        case CollectionValue(kind="list" | "tuple", items=items) if items:
            others = [items[:-1], (*items, items[-1]), items[::-1]]
            for at in {0, len(items) - 1}:
                others += [(*items[:at], each, *items[at + 1 :]) for each in _near(items[at])[:6]]
            return [CollectionValue(value.kind, each) for each in others]
    return []


def _by_annotation(annotation: str, sizes: Sequence[int]) -> list[Value]:
    found: list[Value] = []
    is_many = re.search("(?i)list|sequence|tuple|iterable", annotation)
    if "Tensor" in annotation:
        found += [
            ArrayValue("torch", "float32", (n,), tuple(0.5 + 0.25 * at for at in range(n))) for n in sizes
        ]
    if "bool" in annotation or not annotation:
        found += [True, False]
    if re.search(r"\bint\b", annotation) or not annotation:
        axes = [CollectionValue("list", each) for each in ((0,), (1,), (0, 1))]
        found += axes if is_many else [2, 1, 0, -1]
    if "float" in annotation or not annotation:
        found += [CollectionValue("list", (0.3, 0.8))] if is_many else [0.3, 0.0]
    return found


def _values(case: ReplayCase, random: Random) -> Iterator[ReplayCase]:
    arrays = [each for each in parts(case.call, ArrayValue) if each.size]

    def redrawn(draw: Any) -> ReplayCase:
        def redraw(array: ArrayValue) -> ArrayValue:
            return filled(array, draw if draw and array.is_continuous else like(array, random))

        return each_array(case, redraw, "other_values")

    for spread in (0.0, 0.0, 1.0, 4.0, 0.02) if arrays else ():
        yield redrawn(spread and (lambda spread=spread: short(random.gauss(0, spread))))
    if arrays:
        yield redrawn(lambda: short(random.uniform(0.05, 0.95)))
    for array in (each for each in arrays[:_ARRAYS] if each.size <= INLINE):
        holds_labels = not array.is_float or not (array.is_continuous or array is arrays[0])
        numbers = numbers_in(case, with_labels=holds_labels)
        kind = float if array.is_float else bool if array.dtype == "bool" else int
        edges = [0, 1, *(sign * each for each in numbers for sign in (1, -1) if kind is float or sign > 0)]
        edges = list(dict.fromkeys(kind(each) for each in edges if abs(each) < 1e6 and kind(each) == each))
        for values in (edges[:2], *([each] for each in edges[:7]), [kind(0)] * array.size):
            new = dataclasses.replace(array, values=(*values, *array.values[len(values) :])[: array.size])
            yield case.changed("zeros" if len(values) > 2 else "boundary_values", array, new)
        yield case.changed("other_values", array, filled(array, like(array, random)))
    if any(array.dtype == "float32" for array in arrays):
        wider = functools.partial(dataclasses.replace, dtype="float64")
        yield each_array(case, lambda array: wider(array) if array.dtype == "float32" else array, "float64")
        if len(arrays) > 1:
            last = [each for each in arrays if each.dtype == "float32"][-1]
            yield case.changed("mixed_dtypes", last, wider(last))


def _shapes(case: ReplayCase, random: Random) -> Iterator[ReplayCase]:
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
