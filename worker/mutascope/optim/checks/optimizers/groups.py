"""Checks an optimizer with several parameter groups."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...targets import A_MODEL
from ...training import Weights, are_finite, copies, distance
from ...verdicts import Failure, Skip, SoftFailure, refusal, refuses, require, skip_if_refused
from .basics import moves, moves_alone
from .steps import new_weights, train
from .trial import OptimizerTrial as Trial
from .trial import with_variants


def add_param_group(trial: Trial) -> None:
    added, *first = weights = new_weights(trial)
    optimizer = trial.make(first)
    train(trial, optimizer, first, range(3))
    optimizer.add_param_group(dict(trial.group_keys, params=[added]))
    is_left_out = not moves(trial, optimizer, weights, [added]) and moves_alone(trial, slice(1))
    require(not is_left_out, "The added group did not move in 400 steps.")
    train(trial, optimizer, weights, range(6))
    require(are_finite(weights), "The weights turned into NaN or inf after a group was added.")


def in_groups(trial: Trial, weights: Weights) -> Any:
    return trial.make([dict(trial.group_keys, params=part) for part in (weights[:1], weights[1:])])


def groups_independent(trial: Trial) -> None:
    runs = []
    for factor in (1, 5):
        runs.append(weights := new_weights(trial))
        optimizer = in_groups(trial, weights)
        train(trial, optimizer, weights, range(12), scales=(factor, 1, 1, 1))
    gap = distance(runs[0][1:], runs[1][1:])
    require(gap < 1e-6, f"Larger gradients in the first group moved the second by {gap:.3g}.")


def last_weights(trial: Trial, everywhere: Mapping[str, Any], own: Mapping[str, Any]) -> Weights:
    first, *rest = weights = new_weights(trial)
    groups = [dict(trial.group_keys, params=[first]), dict(trial.group_keys, params=rest, **own)]
    train(trial, trial.make(groups, **everywhere), weights, range(14))
    return rest


def heeds(trial: Trial, name: str, value: float) -> None:
    plain = last_weights(trial, {}, {})
    is_ignored = not distance(plain, last_weights(trial, {}, {name: value}))
    matters = is_ignored and distance(plain, last_weights(trial, {name: value}, {}))
    require(
        not matters,
        f"{name}={value} works as a constructor argument, but is ignored when set on the second group.",
    )


def follows_a_scheduler(trial: Trial) -> None:
    runs = []
    for factor in (1, 0.5):
        runs.append(weights := new_weights(trial))
        optimizer = trial.make(weights)
        train(trial, optimizer, weights, range(2))
        before = copies(weights)
        for group in optimizer.param_groups:
            group["lr"] = group["lr"] * factor
        train(trial, optimizer, weights, range(2, 14))
    is_heeded = distance(*runs) or not distance(before, weights)
    require(
        is_heeded, "Halving group['lr'] after two steps changed nothing, so a scheduler would not either."
    )


def _need_groups(trial: Trial) -> None:
    try:
        weights = new_weights(trial)
        train(trial, in_groups(trial, weights), weights, range(1))
    except Exception as error:
        if refuses(error, "group"):
            raise Skip(refusal(error)) from None


def _add_param_group(trial: Trial) -> None:
    _need_groups(trial)
    if not hasattr(trial.make(new_weights(trial)), "add_param_group"):
        raise Skip("It has no add_param_group().")
    with skip_if_refused("^NotImplementedError|(support|allow).*group|group.*(support|allow)"):
        with_variants(add_param_group)(trial)


def _need_own_groups(trial: Trial) -> None:
    if re.fullmatch(A_MODEL, trial.signature.first):
        raise Skip("It makes its own groups from a model.")
    _need_groups(trial)


def _group_options(trial: Trial) -> None:
    _need_own_groups(trial)
    defaults = trial.make(new_weights(trial)).param_groups[0]
    takes = {"lr", *trial.signature.parameters}
    numeric = [name for name in ("lr", "weight_decay") if type(defaults.get(name)) in (int, float)]
    names = [name for name in numeric if name in takes]
    if not names:
        raise Skip("Its groups have neither lr nor weight_decay.")
    with skip_if_refused():
        for name in names:
            trial.run(heeds, name, defaults[name] / 2 or 0.1)
    try:
        if "lr" in names:
            trial.run(follows_a_scheduler)
    except Failure as error:
        raise SoftFailure(str(error)) from None  # Rprop uses its rate only at the start


def _groups_independent(trial: Trial) -> None:
    _need_own_groups(trial)
    with_variants(groups_independent)(trial)


CHECKS = {
    "add-param-group": _add_param_group,
    "group-options": _group_options,
    "groups-independent": _groups_independent,
}
