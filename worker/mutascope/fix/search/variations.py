"""Varies a case in one respect at a time, to find inputs on which a survivor behaves differently."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from mutascope.fix.cases import (
    MAKE_MODEL,
    UNKNOWN,
    ArrayValue,
    CallArgument,
    CapturedCall,
    CapturedObject,
    CodeValue,
    CollectionValue,
    OptionalParameter,
    ReplayCase,
    Value,
    Weights,
    parts,
)
from mutascope.fix.codegen.calls import CLOSURE
from mutascope.fix.search import array_variations
from mutascope.fix.search.drivers import on_two_ranks, resuming
from mutascope.fix.search.focus import MutantFocus
from mutascope.fix.search.hints import Hints
from mutascope.probe.fix_protocol import ValueCheck

_CALLS = 6
#: The styles of training that are tried, by the role of the object that is stepped.
_STYLES = {
    "optimizer": (
        *("sparse_gradients", "zero_gradients", "a_frozen_weight", "one_matrix", "complex_weights"),
        "a_convolution",
    ),
    "averager": ("buffers", "a_frozen_weight"),
    "": ("gradients", "a_frozen_weight", "buffers"),
}
#: Parameters that are never varied, since they only select hardware, a dtype or logging.
_LEFT_ALONE = re.compile(r"device|verbose|debug|dtype|fused|capturable|differentiable|num_workers|n_jobs")
_SIGNED = re.compile(
    r"(^|_)(dim|axis|axes|index|idx|left|bottom|low|shift|offset|mean|loc|value|bias|[xyzabc]\d?)(s?$|_)"
)
_ARRAY_NAME = re.compile(r"mask|weight|where|target|bias")
_SHARE = re.compile(r"beta|momentum|prob|dropout|smoothing|label_smooth|ratio|frac|decay|eps|^(p|rho|lr)$")


def variations(
    case: ReplayCase,
    checks: Sequence[ValueCheck],
    hints: Hints,
    focuses: Sequence[MutantFocus],
    random: Random,
) -> Iterator[ReplayCase]:
    """Yields the variations of a case for some survivors. `checks` are its recorded results."""
    aims = {change for focus in focuses for change in focus.aims}
    yield from _gradient(case, checks)
    yield from _states(case)
    yield from _training(case, checks)
    if "two_ranks" in aims and not case.has_ranks:
        yield from on_two_ranks(case)
    for call in list(parts(case.call, CapturedCall))[:_CALLS]:
        yield from _arguments(case, call, hints)
    yield from array_variations.values(case, [each for focus in focuses for each in focus.numbers], random)
    yield from array_variations.dtypes(case, with_half="half_precision" in aims)
    yield from array_variations.shapes(case, random)
    yield from array_variations.invalid(case, any(each.needs_hardware for each in focuses), random)


def with_settings_of(case: ReplayCase, others: Iterable[ReplayCase]) -> Iterator[ReplayCase]:
    """Yields a method's case on objects that are built as those of other cases are."""
    on = case.call.on
    for other in others if isinstance(on, CapturedObject) else ():
        built = other.call.on.call if isinstance(other.call.on, CapturedObject) else other.call
        if isinstance(on, CapturedObject) and (built.on, built.method) == (on.call.on, on.call.method):
            changed = case.changed("other_settings", on.call, built)
            yield changed.having("", varied=case.varied | other.varied)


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
    if isinstance(on, CapturedObject) and on.is_module:
        mode = "eval_mode" if on.is_training else "training_mode"
        yield case.changed(mode, on, dataclasses.replace(on, is_training=not on.is_training))
    if case.is_trajectory:
        for times in (1, 8, 40, 200):
            change = "more_steps" if times > call.times else "fewer_steps"
            yield case.having(change, call=dataclasses.replace(call, times=times))
    elif any(parts(call, CapturedObject)) and call.how != "get" and not case.is_construction:
        yield case.having("repeated_calls", call=dataclasses.replace(call, times=3))


def _training(case: ReplayCase, checks: Sequence[ValueCheck]) -> Iterator[ReplayCase]:
    call, on = case.call, case.call.on
    role = on.role if isinstance(on, CapturedObject) else ""
    if isinstance(on, CapturedObject) and case.is_trajectory:
        if role == "optimizer" and not call.arguments:
            closure = CallArgument("closure", CLOSURE, "position")
            yield case.having("a_closure", call=dataclasses.replace(call, arguments=(closure,)))
        yield from resuming(case, checks)
    if (any(parts(call, Weights)) or MAKE_MODEL in parts(call, CodeValue)) and (
        case.is_trajectory or not role or any(each.steps for each in parts(call, CapturedObject))
    ):
        yield from (case.having(style, style=style) for style in _STYLES.get(role, ()))
    for weights in list(parts(call, Weights))[:1]:
        rate = CollectionValue("dict", (CollectionValue("tuple", ("lr", 0.03)),))
        groups = () if weights.groups else (CollectionValue("dict", ()), rate)
        yield case.changed("two_groups" if groups else "one_group", weights, Weights(groups))


def _arguments(case: ReplayCase, call: CapturedCall, hints: Hints) -> Iterator[ReplayCase]:
    def with_arguments(change: str, *arguments: CallArgument) -> ReplayCase:
        changed = case.changed(change, call, dataclasses.replace(call, arguments=arguments))
        same = {each.name for each in arguments if any(each is old for old in call.arguments)}
        names = {each.name for each in (*call.arguments, *arguments)} - same
        return changed.having("", varied=case.varied | names)

    def trying(new: CallArgument, old: Value, *arguments: CallArgument) -> ReplayCase:
        changed = with_arguments(new.label, *arguments)
        return changed.having("", is_dubious=_looks_invalid(new.name, old, new.value, hints))

    options = {each.name: each for each in hints.options(call)}
    given = {each.name: each for each in call.arguments}
    arrays = list(parts(case.call, ArrayValue))
    if not call.is_foreign:
        yield with_arguments("defaults", *(each for each in call.arguments if each.name not in options))
    for argument in call.arguments:
        option = options.get(argument.name)
        if option and not call.is_foreign:
            others = [each for each in call.arguments if each is not argument]
            yield with_arguments(f"default_{argument.name}", *others)
        for value in _others(option or OptionalParameter(argument.name), argument.value, hints, arrays):
            new = dataclasses.replace(argument, value=value)
            yield trying(new, argument.value, *(new if each is argument else each for each in call.arguments))
    for option in options.values():
        if option.name not in given and (not call.is_foreign or hints.of(option.name)):
            for value in _others(option, option.default, hints, arrays):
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
    if type(new) is int and new == 0 and type(old) is not float and 0 not in hints.of(name):
        return True  # most likely a count or a size
    was_large = type(old) in (int, float) and old >= 1
    return bool(new < 0 or (new >= 1 and _SHARE.search(name) and not was_large))


def _others(
    option: OptionalParameter, value: Value, hints: Hints, arrays: Sequence[ArrayValue]
) -> Iterator[Value]:
    name, annotation = option.name, option.annotation
    if _LEFT_ALONE.search(name) or isinstance(value, (ArrayValue, CapturedObject, Weights)):
        return
    found = [*hints.of(name), *(["unknown"] if hints.is_choice(name) else _near(value))]
    if value is None or value is UNKNOWN or re.search(r"Union|\|(?! None)", annotation):
        # `ArrayLike` and the like allow a bool, which is no sensible value for a number.
        found += [
            each
            for each in _by_annotation(annotation)
            if type(each) is not bool or type(value) not in (int, float)
        ]
        if re.search(r"Tensor|[aA]rray", annotation) or (not annotation and _ARRAY_NAME.search(name)):
            found += array_variations.companions(name, arrays)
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
            repeats = [f"{value} {value}", f"{value} {value.rpartition(' ')[2]}"]
            return [value[:-1], f"{value}_", f"_{value}", *repeats, f"1{value}", f"{value}?"]
        case CodeValue():
            return [dataclasses.replace(value, text=each) for each in value.alternatives]
        case CollectionValue(kind="list" | "tuple", items=items) if items:
            others = [items[:-1], (*items, items[-1]), items[::-1]]
            for at in {0, len(items) - 1}:
                others += [(*items[:at], each, *items[at + 1 :]) for each in _near(items[at])[:6]]
            return [CollectionValue(value.kind, each) for each in others]
    return []


def _by_annotation(annotation: str) -> list[Value]:
    found: list[Value] = []
    is_many = re.search("(?i)list|sequence|tuple|iterable", annotation)
    if "bool" in annotation:
        found += [True, False]
    if re.search(r"\bint\b", annotation) or not annotation:
        axes = [CollectionValue("list", each) for each in ((0,), (1,), (0, 1))]
        found += axes if is_many else [2, 1, 0, -1]
    if "float" in annotation or not annotation:
        found += [CollectionValue("list", (0.3, 0.8))] if is_many else [0.3, 0.0]
    return found
