"""Rewrites a case that kills survivors into ones that may make a better test: simpler, or with a reason."""

import dataclasses
from collections.abc import Callable, Collection, Iterator
from random import Random
from typing import Any

from mutascope.fix.cases import (
    UNKNOWN,
    ArrayValue,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CodeValue,
    Relation,
    ReplayCase,
    Weights,
    parts,
    rewritten,
)
from mutascope.fix.search.arrays import Shape, each_array, filled, resized, with_sizes
from mutascope.fix.search.drivers import STEPS

_SMALL = 6


def simpler(case: ReplayCase, random: Random) -> Iterator[ReplayCase]:
    """Yields the case with less in it. The replays show which of these still kill."""
    plain = case if case.backward or case.relation else each_array(case, _without_gradient)
    tidy = each_array(plain, _with_one_decimal)
    yield from (plain, tidy)
    yield from _with_other_arrays(tidy, random)
    for start in dict.fromkeys((tidy, plain)):
        for call in parts(start.call, CapturedCall):
            # Without its rate, a test would rest on the default of one of torch's optimizers.
            known = {each.name for each in call.options if not call.is_foreign}
            optional = [
                each
                for each in call.arguments
                if each.passing == "keyword" and (each.name != "lr" or "lr" in known)
            ]
            optional = [each for each in optional if not (case.relation and type(each.value) is ArrayValue)]
            for dropped in (
                *([each] for each in optional),
                [each for each in optional if each.name not in case.varied],
            ):
                others = tuple(each for each in call.arguments if each not in dropped)
                yield start.changed("", call, dataclasses.replace(call, arguments=others))
    for made in (each for each in parts(tidy.call, CapturedObject) if each.steps):
        yield tidy.changed("", made, dataclasses.replace(made, steps=()))
    for weights in (each for each in parts(tidy.call, Weights) if each.groups):
        yield tidy.changed("", weights, Weights())
    yield dataclasses.replace(tidy, style="")
    if isinstance(tidy.call.on, CapturedObject) and not (tidy.relation or tidy.backward or tidy.is_dubious):
        yield dataclasses.replace(tidy, call=tidy.call.on.call)
    yield each_array(dataclasses.replace(tidy, backward=""), _without_gradient)
    times = min(case.call.times, STEPS) if case.is_trajectory else 1
    yield dataclasses.replace(tidy, call=dataclasses.replace(tidy.call, times=times))


def _with_other_arrays(case: ReplayCase, random: Random) -> Iterator[ReplayCase]:
    """Yields the case with ordinary values, with torch's usual dtype, and with smaller shapes."""

    def ordinary(array: ArrayValue) -> ArrayValue:
        is_odd = array.is_badly_scaled or (array.is_float and len(set(array.values)) == 1 < array.size)
        return filled(array, lambda: round(random.uniform(0.1, 1.5), 1)) if is_odd else array

    def single(array: ArrayValue) -> ArrayValue:
        is_odd = array.is_float and array.library != "numpy" and not case.relation
        return dataclasses.replace(array, dtype="float32") if is_odd else array

    def reshaped(change: Callable[[Shape], Shape]) -> ReplayCase:
        return each_array(case, lambda array: resized(array, change(array.shape), random))

    yield each_array(_unlabelled(case, "zeros"), ordinary)
    yield each_array(case, single)
    arrays = list(parts(case.call, ArrayValue))
    if all(each.size <= _SMALL for each in arrays):
        return
    yield reshaped(lambda shape: (min(2, shape[0]), *shape[1:]) if shape[1:] else shape)
    yield _unlabelled(reshaped(lambda shape: shape[1:] or shape), "more_axes")
    for size in sorted({size for each in arrays for size in each.shape if size > 2}):
        yield with_sizes(case, {size: min(4, size - 1)}, False, random)


def _unlabelled(case: ReplayCase, change: str) -> ReplayCase:
    return dataclasses.replace(case, changes=tuple(each for each in case.changes if each != change))


def _without_gradient(array: ArrayValue) -> ArrayValue:
    return array if array.is_parameter else dataclasses.replace(array, needs_grad=False)


def _with_one_decimal(array: ArrayValue) -> ArrayValue:
    if not array.is_float or array.is_badly_scaled:
        return array
    return dataclasses.replace(array, values=tuple(round(each, 1) + 0.0 for each in array.values))


def relations(case: ReplayCase, defaults: Collection[str]) -> Iterator[ReplayCase]:
    """Yields the case with properties that may hold for it. `defaults` names the mutated defaults."""
    call = case.call
    arrays = [each for each in call.arguments if isinstance(each.value, ArrayValue)]
    if (
        case.has_ranks
        or call.how not in ("call", "with")
        or any(each.steps for each in parts(call, CapturedObject))
    ):
        return
    if case.is_construction:
        yield from (
            dataclasses.replace(case, relation=Relation("unchanged", each.name)) for each in arrays[:2]
        )
        return
    if case.backward:
        if case.backward.startswith("result") and call.times == 1:
            wide = each_array(
                case, lambda each: dataclasses.replace(each, dtype="float64") if each.is_float else each
            )
            yield dataclasses.replace(wide, relation=Relation("gradcheck"), backward="")
        return
    found = [*_defaults(call, defaults), *_references(call)]
    if not case.is_trajectory and call.how == "call" and call.times == 1 and arrays:
        if len(arrays[0].value.shape) > 1 and arrays[0].value.shape[0] > 1:
            found += [Relation("rows"), Relation("mean_of_rows")]
        found += [Relation("unchanged", each.name) for each in arrays[:2]]
    yield from (dataclasses.replace(case, relation=each) for each in found)


def _defaults(call: CapturedCall, names: Collection[str]) -> Iterator[Relation]:
    added: list[str] = []

    def spelled_out(node: Any) -> Any:
        if type(node) is not CapturedCall:
            return node
        unset = set(names) - {each.name for each in node.arguments}
        options = [each for each in node.options if each.name in unset and each.default is not UNKNOWN]
        added.extend(each.name for each in options)
        explicit = (CallArgument(each.name, each.default) for each in options)
        return dataclasses.replace(node, arguments=(*node.arguments, *explicit)) if options else node

    other = rewritten(call, spelled_out)
    if added:
        yield Relation("default", "_and_".join(added) if len(added) <= 2 else "arguments", other)


def _references(call: CapturedCall) -> Iterator[Relation]:
    on = call.on
    if isinstance(on, CodeValue) and not call.method:
        yield from (
            Relation("reference", each.text, dataclasses.replace(call, on=each)) for each in on.references
        )
    if not (isinstance(on, CapturedObject) and isinstance(on.call.on, CodeValue)):
        return
    for each in on.call.on.references:
        if each.text.rpartition(".")[2][0].isupper():
            made = dataclasses.replace(on, call=dataclasses.replace(on.call, on=each), label="reference")
            yield Relation("reference", each.text, dataclasses.replace(call, on=made))
        elif call.method == "__call__":  # a module's functional form takes the settings along with the inputs
            settings = (dataclasses.replace(own, passing="keyword") for own in on.call.arguments)
            yield Relation("reference", each.text, CapturedCall(each, arguments=(*call.arguments, *settings)))
