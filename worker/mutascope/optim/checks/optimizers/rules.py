"""The rules for well-known hyperparameters: what each should do to a measured response, and by how much."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

from . import responses
from .responses import Options

Measure = Callable[..., list[float]]
Range = tuple[float, float]
ANY: Range = (0.0, math.inf)
#: These ranges include 1, because an optimizer that normalises its update cancels many effects.
_NO_LESS: Range = (0.98, math.inf)
_NO_MORE: Range = (0.0, 1.02)
_DECOUPLED = r"decoupled?(_weight_decay|_decay|_wd)?|weight_decoupled?"
#: Boolean arguments that change the update formula. The rules are checked again with each one flipped.
KNOWN_SWITCHES = re.compile(f"nesterov|amsgrad|ams_bound|centered|{_DECOUPLED}")
#: These words in a class's name describe the implementation, not the algorithm.
_QUALIFIER = re.compile(
    r"Fused|CPU|GPU|CUDA|Cuda|Triton|Paged|Optim(izer)?|\d+[Bb]it|(With|(?<=SGD))Momentum"
)
#: Matches `FusedAdam`, `MyAdamW` and `NAdam`, but not `QHAdam`.
_ADAM = re.compile(r"(^|[a-z_])(?P<kind>[NR]?)Adam(W|ax)?$")
_FAMILIAR_NAME = re.compile(
    r"(^|[a-z_])(?i:a?sgdw?|[nr]?adam(w|ax)?|amsgrad|r(ms)?prop|ada(grad|delta|factor)|lion|muon|momentum)$"
)
_FAMILIAR_NUMBER = re.compile(
    r"lr|lr_decay|weight_decay|wd|momentum(_decay)?|dampening|beta[12]|beta2_decay|eps|alpha|rho|d|lambd|t0"
    r"|initial_accumulator_value"
)


class EffectRule(NamedTuple):
    """The allowed range of `measure` under `options`, or of its ratio to the measure under `baseline`."""

    #: The hyperparameter's name.
    name: str
    #: Completes the sentence "`name` should ...".
    should: str
    measure: Measure
    options: Options
    baseline: Options | None = None
    #: Outside this range, the check fails.
    right: Range = ANY
    #: Outside this range the check only warns, because some correct optimizers fall outside it too.
    usual: Range = ANY
    #: Whether `right` holds for every algorithm. If not, only an optimizer that `is_familiar` can fail.
    is_universal: bool = False
    #: A second (measure, range) that also passes the rule, as for `beta2`, which is a momentum in Lion.
    otherwise: tuple[Measure, Range] | None = None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_average(value: Any) -> bool:
    """Return whether this looks like an average's decay. `alpha` and `rho` may also be radii or exponents."""
    return _is_number(value) and 0.85 <= value < 1


def _between(name: str, low: Any, high: Any, **others: Any) -> tuple[Options, Options]:
    return {**others, name: high}, {**others, name: low}


def _item(values: Options, name: str, index: int, low: float, high: float) -> tuple[Options, Options]:
    one, other = ((*values[name][:index], each, *values[name][index + 1 :]) for each in (low, high))
    return _between(name, one, other)


def _is_pair(value: Any) -> bool:
    return isinstance(value, (tuple, list)) and len(value) == 2 and all(map(_is_number, value))


def is_familiar(values: Options, class_name: str) -> bool:
    """Return whether the class is named after a common algorithm and has no unusual numeric argument."""
    numbers = [name for name, value in values.items() if type(value) is float]
    has_familiar_name = bool(_FAMILIAR_NAME.search(_QUALIFIER.sub("", class_name)))
    return has_familiar_name and all(map(_FAMILIAR_NUMBER.fullmatch, numbers))


def descent_rules() -> Iterator[EffectRule]:
    for measure in (responses.first_step, responses.step_size):
        yield EffectRule("lr", "move the weights against the gradient", measure, {}, is_universal=True)


def decay_direction_rules(values: Options) -> Iterator[EffectRule]:
    for name in ("weight_decay", "wd"):
        if _is_number(values.get(name)):
            should = "pull the weights a little towards zero"
            limits = (0.0, 0.5)
            yield EffectRule(name, should, responses.shrinkage, {name: 0.1}, right=limits, is_universal=True)


def rules_for(values: Options, class_name: str) -> Iterator[EffectRule]:
    """Yield the rules for an optimizer with these arguments, the basic ones first."""
    class_name = _QUALIFIER.sub("", class_name)
    should = "let the gradient move the weights"
    yield EffectRule("lr", should, responses.response, {}, right=(1e-300, math.inf), is_universal=True)
    yield from descent_rules()
    yield from _rate(values)
    yield from decay_direction_rules(values)
    yield from _decay(values, class_name)
    yield from _momentum(values)
    yield from _second_moment(values, is_adam=bool(_ADAM.search(class_name)))
    yield from _others(values)
    if is_familiar(values, class_name):
        yield from _adam(values, class_name)


def _adam(values: Options, class_name: str) -> Iterator[EffectRule]:
    """Yield rules for the size of a step, if the class's name says that it is a kind of Adam."""
    found = _ADAM.search(class_name)
    if not found or not _is_pair(values.get("betas")) or not _is_number(values.get("lr")):
        return
    about_lr = 0.8 * values["lr"], 1.25 * values["lr"]
    if found["kind"] != "R":
        longest = about_lr[1] * (1.6 if found["kind"] == "N" else 1)  # some forms of NAdam look further ahead
        should = "be corrected for bias, so that the first step of Adam is about `lr`"
        yield EffectRule("betas", should, responses.first_step, {}, usual=(about_lr[0], longest))
    should = "weigh averages, so that a steady step of Adam is about `lr`"
    yield EffectRule("betas", should, responses.settled_step_size, {"betas": (0.5, 0.8)}, usual=about_lr)


def _rate(values: Options) -> Iterator[EffectRule]:
    lr = values.get("lr", 0)
    if _is_number(lr) and lr:
        rates = _between("lr", lr / 2, lr)
        yield EffectRule("lr", "scale the step", responses.first_step, *rates, _NO_LESS, (1.5, 2.7))
        yield EffectRule("lr", "scale the step", responses.step_size, *rates, _NO_LESS, (1.3, math.inf))
    if _is_number(values.get("lr_decay")):
        decays = _between("lr_decay", 0.0, 0.05)
        should = "shorten later steps"
        yield EffectRule("lr_decay", should, responses.step_size, *decays, (0.0, 0.98), (0.4, 0.9))


def _decay(values: Options, class_name: str) -> Iterator[EffectRule]:
    if not _is_number(values.get("weight_decay")):
        return
    name, decays, lr = "weight_decay", _between("weight_decay", 0.05, 0.1), values.get("lr")
    yield EffectRule(name, "pull harder when it is larger", responses.shrinkage, *decays, _NO_LESS)
    switches = [value for key, value in values.items() if re.fullmatch(_DECOUPLED, key)]
    is_adamw = class_name.endswith("AdamW") and is_familiar(values, class_name) and all(switches)
    if is_adamw or any(switches):
        should = "act in proportion to its value, since it is decoupled"
        yield EffectRule(name, should, responses.shrinkage, *decays, usual=(1.7, 2.3))
    if not _is_number(lr) or not lr or values.get("fixed_decay"):
        return
    rates = _between("lr", lr / 2, lr, weight_decay=0.1)
    yield EffectRule(name, "be scaled by `lr`", responses.shrinkage, *rates, usual=(1.3, math.inf))
    if is_adamw:
        should = "take `lr * weight_decay` of the weights in a step of AdamW"
        yield EffectRule(name, should, responses.shrinkage, {name: 0.1}, usual=(0.07 * lr, 0.14 * lr))


def _momentum(values: Options) -> Iterator[EffectRule]:
    should, later = "keep the weights going for longer when it is larger", ((1.02, math.inf), (1.3, math.inf))
    for name in ("momentum", "beta1"):
        if _is_number(values.get(name)):
            yield EffectRule(name, should, responses.overshoot, *_between(name, 0.5, 0.9), *later)
    if _is_pair(values.get("betas")):
        pair = _item(values, "betas", 0, 0.5, 0.9)
        yield EffectRule("betas[0]", should, responses.overshoot, *pair, *later)
    momentum = {"momentum": 0.8} if _is_number(values.get("momentum")) else {}
    if momentum and _is_number(values.get("dampening")):
        dampenings = _between("dampening", 0.0, 0.5, **momentum)
        yield EffectRule(
            "dampening", "shorten the steps", responses.step_size, *dampenings, _NO_MORE, (0.3, 1.02)
        )
    if values.get("nesterov") is True:
        switched = _between("nesterov", False, True, **momentum)
        yield EffectRule("nesterov", "make the weights turn sooner", responses.overshoot, *switched, _NO_MORE)
        should = "leave the size of a steady step as it is"
        yield EffectRule("nesterov", should, responses.settled_step_size, *switched, usual=(0.9, 1.1))


def _second_moment(values: Options, is_adam: bool) -> Iterator[EffectRule]:
    should, short = "adapt to the gradient's size more slowly when it is larger", {}
    as_momentum = None if is_adam else (responses.overshoot, (1.1, math.inf))  # as in Lion
    for name in ("beta2", "alpha", "rho"):
        if _is_average(values.get(name)):
            pair, otherwise = _between(name, 0.8, 0.98), as_momentum if name == "beta2" else None
            yield EffectRule(name, should, responses.surge, *pair, _NO_LESS, otherwise=otherwise)
            short = {name: 0.8}
    if _is_pair(values.get("betas")):
        pair = _item(values, "betas", 1, 0.8, 0.98)
        yield EffectRule("betas[1]", should, responses.surge, *pair, _NO_LESS, otherwise=as_momentum)
        short = dict(pair[1])
    if _is_average(values.get("alpha")) and not values.get("centered"):
        should = "weigh an average, which settles at the same value for any weight"
        pair = _between("alpha", 0.5, 0.85)
        yield EffectRule("alpha", should, responses.settled_step_size, *pair, usual=(0.8, 1.25))
    for name in ("amsgrad", "ams_bound"):
        if values.get(name) is True:
            switched = _between(name, False, True, **short)
            should = "keep steps short after large gradients"
            yield EffectRule(name, should, responses.recovery, *switched, _NO_MORE)
    if values.get("centered") is True:
        switched = _between("centered", False, True, **short)
        should = "lengthen the steps while the gradient is steady"
        yield EffectRule("centered", should, responses.step_size, *switched, _NO_LESS, (1.5, math.inf))
        should = "change little while the gradient's mean is zero"
        yield EffectRule("centered", should, responses.step_size_in_noise, *switched, usual=(0.8, 1.25))


def _others(values: Options) -> Iterator[EffectRule]:
    if _is_number(values.get("eps")):
        should = "damp the steps for tiny gradients"
        sizes = _between("eps", 1e-10, 1e-2)
        yield EffectRule("eps", should, responses.tiny_gradient_share, *sizes, _NO_MORE)
    name = "initial_accumulator_value"
    if _is_number(values.get(name)):
        starts = _between(name, 0.1, 2.0)
        yield EffectRule(name, "shorten the first steps", responses.first_step, *starts, _NO_MORE)
    if _is_number(values.get("lambd")) and _is_number(values.get("t0")):  # as in ASGD
        should = "pull the weights a little towards zero"
        yield EffectRule("lambd", should, responses.shrinkage, {"lambd": 0.1}, right=(0.0, 0.5))
    if _is_pair(values.get("etas")):
        should = "keep more of the step after a change of sign when it is larger"
        pair = _item(values, "etas", 0, 0.4, 0.8)
        yield EffectRule("etas[0]", should, responses.step_size_in_noise, *pair, (1.1, math.inf))
        should = "lengthen the steps while the gradient keeps its sign"
        pair = _item(values, "etas", 1, 1.1, 1.3)
        yield EffectRule("etas[1]", should, responses.step_size, *pair, (1.1, math.inf))
