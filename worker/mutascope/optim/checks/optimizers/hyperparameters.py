"""Checks that each hyperparameter changes something, and that invalid values are refused."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from ...training import distance
from ...verdicts import Skip, require
from .steps import SCALES, new_weights, train
from .trial import OptimizerTrial as Trial
from .trial import format_options

#: These arguments choose how or where the step is computed, and should not change its result.
MECHANICS = re.compile(
    r".*(foreach|fused|capturable|differentiable|compile|verbose|debug|log|fsdp|distributed|sync|offload|triton|kahan"
    r"|stochastic|seed|inplace|in_place|chunk|cpu|cuda|bf16|fp32|fp16|precision|shard|check|compress).*"
)
_INVALID: dict[str, Any] = {
    "lr": -0.1,
    "eps": -1e-3,
    "weight_decay": -0.1,
    "momentum": -0.5,
    "beta1": 1.5,
    "beta2": 1.5,
}
_STEPS = (4, 30)


def changed(name: str, value: Any) -> Any:
    """Return a different value that is most likely valid, or None if there is no such guess."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, (tuple, list)) and value and all(type(each) is float for each in value):
        return type(value)(changed(name, each) for each in value)
    if type(value) is int and value == 0 and re.search("decay|momentum|damp", name):
        return 0.1
    if type(value) is not float:
        return None
    if "eps" in name and value < 1e-4:
        return 1e-6 if value != 1e-6 else 1e-5
    if name == "lr":
        return value * 10 if value < 0.005 else value / 2
    return 0.1 if value == 0 else 1.01 if math.isinf(value) else float(f"{value * 0.85:.6g}")


def tunable(trial: Trial) -> dict[str, Any]:
    accepted = [name for name in trial.values if name in trial.signature.parameters]
    values = {name: trial.values[name] for name in accepted if not MECHANICS.fullmatch(name)}
    return {name: value for name, value in values.items() if changed(name, value) is not None}


def outcome(trial: Trial, steps: int, dtype: Any, options: Mapping[str, Any]) -> Any:
    weights = new_weights(trial, dtype)
    optimizer = trial.make(weights, **options)
    train(trial, optimizer, weights, range(steps), scales=SCALES)
    return weights


def matters(trial: Trial, options: Mapping[str, Any], steps: int, dtype: Any) -> None:
    gap = distance(outcome(trial, steps, dtype, {}), outcome(trial, steps, dtype, options))
    require(gap, f"{options} changes no weight in {steps} steps.")


def _alternatives(name: str, value: Any) -> list[Any]:
    """Return the values to try. A tuple is changed one item at a time."""
    if isinstance(value, (tuple, list)):
        return [
            type(value)([*value[:n], changed(name, each), *value[n + 1 :]]) for n, each in enumerate(value)
        ]
    return [changed(name, value)]


def _hyperparameters(trial: Trial) -> None:
    # If our groups set `use_muon`, the Adam arguments apply only to groups that we do not have.
    values = {
        name: value for name, value in tunable(trial).items() if not (trial.group_keys and "adam" in name)
    }
    if not values:
        raise Skip("It has no numeric or boolean hyperparameter.")
    dtype = trial.finest
    extra = trial.extra_options()
    flags = [name for name, value in values.items() if isinstance(value, bool) and name != "maximize"]
    switches = {name: not values[name] for name in flags}
    # Many arguments act only together with another, as `nesterov` does with `momentum`.
    contexts = [extra, *({**extra, name: value} for name, value in switches.items())]
    baselines: dict[tuple[int, int], Any] = {}

    def acts(name: str, value: Any, number: int, steps: int) -> bool:
        others = contexts[number]
        if number and name in others and name in switches:
            return False
        try:
            if (number, steps) not in baselines:
                baselines[number, steps] = outcome(trial, steps, dtype, others)
        except Exception:
            return False
        try:
            found = outcome(trial, steps, dtype, {**others, name: value})
            return bool(distance(baselines[number, steps], found))
        except Exception:  # if the value is refused, the argument is at least read
            return True

    idle = {}
    for name, value in values.items():
        for other in _alternatives(name, extra.get(name, value)):
            # A threshold, as for clipping, acts only when it is reached, so try extreme values too.
            far = [other * 1e-6, other * 1e4] if type(other) is float else []
            tries = [(each, 0, _STEPS[0]) for each in (other, *far)] + [(other, 0, _STEPS[1])]
            tries += [(other, number, _STEPS[0]) for number in range(1, len(contexts))]
            if not any(acts(name, *each) for each in tries):
                idle[name] = other
    trial.note(f"Each of these changes the weights: {', '.join(values)}.")
    if idle:
        trial.vary(extra)
        trial.set_script(matters, idle, _STEPS[1], dtype)
        trial.context = ""
        require(not idle, f"No weight changes in {_STEPS[1]} steps with {format_options(idle)}.")


def is_refused(trial: Trial, options: Mapping[str, Any]) -> None:
    try:
        trial.make(new_weights(trial), **options)
    except Exception:
        return
    require(False, f"It accepts {options}.")


def _invalid_arguments(trial: Trial) -> None:
    numeric = [name for name in _INVALID if type(trial.values.get(name)) in (int, float)]
    tries = [{name: _INVALID[name]} for name in numeric]
    betas = trial.values.get("betas")
    if isinstance(betas, (tuple, list)):
        tries += [
            {"betas": (*betas[:n], bad, *betas[n + 1 :])} for n in range(len(betas)) for bad in (1.5, -1.5)
        ]
    if not tries:
        raise Skip(f"It takes none of {', '.join(_INVALID)} and betas.")
    accepted = []
    for options in tries:
        try:
            is_refused(trial, options)
        except AssertionError:
            accepted.append(format_options(options))
            trial.set_script(is_refused, options)
    require(not accepted, f"It accepts {', '.join(accepted)}.")


CHECKS = {"hyperparameters": _hyperparameters, "invalid-arguments": _invalid_arguments}
