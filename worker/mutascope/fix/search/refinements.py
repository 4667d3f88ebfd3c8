"""Rewrites a case that kills survivors into ones that may make a better test: simpler, or with a reason."""

import dataclasses
from collections.abc import Collection, Iterator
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
from mutascope.fix.search.arrays import each_array, filled, resized
from mutascope.fix.search.drivers import STEPS

_SMALL = 6


def simpler(case: ReplayCase, random: Random) -> Iterator[ReplayCase]:
    """Yields the case with less in it. The replays show which of these still kill."""
    tidy = each_array(case, _with_one_decimal)
    yield tidy
    if any(each.is_badly_scaled for each in parts(case.call, ArrayValue)):
        yield each_array(
            tidy,
            lambda each: (
                filled(each, lambda: round(random.gauss(0, 1), 1) + 0.0) if each.is_badly_scaled else each
            ),
        )
    for size in (1, 2) if any(each.size > _SMALL for each in parts(case.call, ArrayValue)) else ():
        yield _with_batch(tidy, size, random)
    for start in dict.fromkeys((tidy, case)):
        for call in parts(start.call, CapturedCall):
            for argument in (each for each in call.arguments if each.passing == "keyword"):
                others = tuple(each for each in call.arguments if each is not argument)
                yield start.changed("", call, dataclasses.replace(call, arguments=others))
    for made in (each for each in parts(tidy.call, CapturedObject) if each.steps):
        yield tidy.changed("", made, dataclasses.replace(made, steps=()))
    for weights in (each for each in parts(tidy.call, Weights) if each.groups):
        yield tidy.changed("", weights, Weights())
    yield dataclasses.replace(tidy, style="")
    times = min(case.call.times, STEPS) if case.is_trajectory else 1
    yield dataclasses.replace(tidy, call=dataclasses.replace(tidy.call, times=times))


def _with_one_decimal(array: ArrayValue) -> ArrayValue:
    if not array.is_float or array.is_badly_scaled:
        return array
    return dataclasses.replace(array, values=tuple(round(each, 1) + 0.0 for each in array.values))


def _with_batch(case: ReplayCase, size: int, random: Random) -> ReplayCase:
    def change(array: ArrayValue) -> ArrayValue:
        is_batch = len(array.shape) > 1 and array.shape[0] > size
        return resized(array, (size, *array.shape[1:]), random) if is_batch else array

    return dataclasses.replace(
        each_array(case, change), changes=tuple(each for each in case.changes if each != "a_batch")
    )


def relations(case: ReplayCase, defaults: Collection[str]) -> Iterator[ReplayCase]:
    """Yields the case with properties that may hold for it. `defaults` names the mutated defaults."""
    call, on = case.call, case.call.on
    if case.has_ranks or case.is_construction or call.how == "set":
        return
    if case.backward:
        if case.backward.startswith("result") and call.times == 1:
            wide = each_array(
                case, lambda each: dataclasses.replace(each, dtype="float64") if each.is_float else each
            )
            yield dataclasses.replace(wide, relation=Relation("gradcheck"), backward="")
        return
    found = [*_defaults(call, defaults), *_references(call)]
    arrays = [each for each in call.arguments if isinstance(each.value, ArrayValue)]
    if case.is_trajectory and isinstance(on, CapturedObject):
        found += [Relation("resume")] if on.can_resume and not on.steps else []
    elif call.how == "call" and call.times == 1 and arrays:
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
    if not (isinstance(on, CapturedObject) and isinstance(on.call.on, CodeValue)) or on.steps:
        return
    for each in on.call.on.references:
        if each.text.rpartition(".")[2][0].isupper():
            made = dataclasses.replace(on, call=dataclasses.replace(on.call, on=each), label="reference")
            yield Relation("reference", each.text, dataclasses.replace(call, on=made))
        elif call.method == "__call__":  # a module's functional form takes the settings along with the inputs
            settings = (dataclasses.replace(own, passing="keyword") for own in on.call.arguments)
            yield Relation("reference", each.text, CapturedCall(each, arguments=(*call.arguments, *settings)))
