"""Chooses a target's arguments: those of the user, the weights or optimizer that we supply, and guesses."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..errors import BadInput
from ..text import suggestion
from .catalogue import AVERAGER, OPTIMIZER, SCALER, SCHEDULER
from .signatures import Signature
from .suites import is_object_name
from .targets import A_MODEL, AN_OPTIMIZER, CheckTarget, is_like_grad_scaler, is_scaler_adapter, resolve

_HORIZON = 40
TOTAL = r"(total|max|num(_train(ing)?|_total)?|n|training)_(steps|iters?|iterations|epochs)|[tT]_(max|total)"
WINDOW, SHORT_WINDOW = "growth_interval|(loss_)?scale_window|window", 4
DECAY = r"(ema_|avg_)?(decay(_rate)?|beta|momentum|alpha|mu|tau|smoothing)"
_LATER = (
    "[torch.optim.lr_scheduler.LinearLR(optimizer), torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)]"
)
#: For each kind of target, patterns of parameter names with the source of the value to pass.
_GUESSES: dict[str, dict[str, str]] = {
    OPTIMIZER: {"lr|learning_rate": "0.001", TOTAL: "2000"},
    SCHEDULER: {
        TOTAL: str(_HORIZON),
        r"(num_)?warm_?up(_(steps|iters?|epochs|period|t))?|(num_)?(stable|decay)_steps": "5",
        r"step_size|T_0|t_initial|decay_t|period|(first_)?cycle_(steps|length)": "10",
        "gamma|factor|decay(_rate)?": "0.9",
        "milestones": "[10]",
        "(max|peak)_lr": "0.5",
        "(min|base|swa|end|final)_lr|eta_min": "0.001",
        "lr_lambda": "lambda step: 1 / (1 + step / 10)",
        "schedulers": _LATER,
    },
    SCALER: {WINDOW: str(SHORT_WINDOW)},
    AVERAGER: {DECAY: "0.8"},
}


def own_arguments(target: CheckTarget, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that this target takes. Raises BadInput if a named target lacks one."""
    signature, found = Signature(target.value), {}
    wraps = target.kind == OPTIMIZER and signature.find(AN_OPTIMIZER)
    takes_any = signature.takes_any and not target.is_found
    for name, value in given.items():
        if name in signature.parameters or (wraps and name == "lr") or takes_any:
            is_tuple = isinstance(getattr(signature.parameters.get(name), "default", None), tuple)
            found[name] = tuple(value) if is_tuple and isinstance(value, list) else value
        elif not target.is_found:
            others = list(signature.parameters)[1:]
            hint = suggestion(name, others) if others else ""
            raise BadInput(f"{target.label} has no argument {name!r}. {hint}")
    return found


def imported(given: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each value of the form `module:name` by the object that it names."""
    return {name: resolve(value)[1] if is_object_name(value) else value for name, value in given.items()}


def supplied(target: CheckTarget, given: Mapping[str, Any]) -> list[str]:
    """Return the parameters through which the target gets its weights, its model or its optimizer."""
    signature = Signature(target.value)
    names = [name for name in signature.required if name not in given]
    if target.kind == SCALER:
        return [name for name in names if re.fullmatch(AN_OPTIMIZER, name)]
    if target.kind == SCHEDULER and signature.first == "schedulers":  # as in ChainedScheduler
        return []
    pattern = f"{AN_OPTIMIZER}|{A_MODEL}|params|parameters" if target.kind == OPTIMIZER else "(?!)"
    first = [signature.first] if signature.first and signature.first not in given else []
    return first + [name for name in names if re.fullmatch(pattern, name) and name not in first]


def horizon(values: Mapping[str, Any]) -> int:
    """Return a schedule's length in steps, for when the user has given none."""
    warm_ups = [value for name, value in values.items() if "warm" in name and type(value) is int]
    return max(_HORIZON, 2 * max(warm_ups, default=0))


def guessed(target: CheckTarget, given: Mapping[str, Any]) -> dict[str, str]:
    """Guess, as source, each required argument that nobody supplies. Raises BadInput if one has no guess."""
    signature, found = Signature(target.value), {}
    wanted = [name for name in signature.required if name not in (*given, *supplied(target, given))]
    is_open = target.kind == SCHEDULER and not any(re.fullmatch(f"{TOTAL}|epochs", name) for name in given)
    total = signature.find(TOTAL)
    if is_open and total and signature.parameters[total].default is None:  # as with OneCycleLR
        wanted.append(total)
    for name in wanted:
        for pattern, text in _GUESSES[target.kind].items():
            if re.fullmatch(pattern, name):
                found[name] = text
    if target.kind == SCHEDULER:
        found |= {name: str(horizon(signature.values(given))) for name in found if re.fullmatch(TOTAL, name)}
    if missing := [name for name in wanted if name not in found]:
        flags = " ".join(f"--arg {name}=VALUE" for name in missing)
        raise BadInput(
            f"{target.label} needs {', '.join(missing)}. Pass {flags} to `mutascope optim`, "
            "set `arguments` in its suite, "
            "or name a function that builds it."
        )
    has_interface = is_like_grad_scaler(target.value) or is_scaler_adapter(target.value)
    if target.kind == SCALER and isinstance(target.value, type) and not has_interface:
        raise BadInput(
            f"{target.label} has another interface than torch.amp.GradScaler. Name an adapter instead: a "
            "class with __init__(optimizer), train_step(loss) and get_scale()."
        )
    return found
