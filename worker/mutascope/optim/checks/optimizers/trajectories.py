"""Records the weights and the state at each step of a run, and compares two runs. Scripts quote this code."""

from __future__ import annotations

from typing import Any, Callable

import torch

from ...training import Weights, distance
from ...verdicts import require
from .steps import Scales, StepTrial, new_weights, train

#: For each step, the weights and the state by name.
Trajectory = list[dict[str, Any]]
STEPS, _HALVED_AFTER = 16, 7
#: The scale of each parameter's gradients. At the smallest, `eps` dominates the update.
SCALES = (1.0, 1e-2, 1e-4, 1e-8)


def weights_of(optimizer: Any, weights: Weights) -> dict[str, Any]:
    return {f"weights[{n}]": w.detach().to("cpu", torch.float64, copy=True) for n, w in enumerate(weights)}


def with_state(optimizer: Any, weights: Weights) -> dict[str, Any]:
    found = weights_of(optimizer, weights)
    for n, w in enumerate(weights):
        for name, value in getattr(optimizer, "state", {}).get(w, {}).items():
            if isinstance(value, (int, float)):
                found[f"state[{n}].{name}"] = torch.tensor(value, dtype=torch.float64)
            elif torch.is_tensor(value) and value.numel():
                found[f"state[{n}].{name}"] = value.detach().to_dense().to("cpu", torch.float64, copy=True)
    return found


def trajectory(
    trial: StepTrial,
    make: Callable[..., Any],
    dtype: Any,
    record: Callable[..., dict[str, Any]] = weights_of,
    scales: Scales = SCALES,
    device: Any = None,
    **options: Any,
) -> Trajectory:
    weights = [torch.nn.Parameter(w.detach().to(device)) for w in new_weights(trial, dtype)]
    optimizer, found = make(weights, **options), []
    for step in range(STEPS):
        train(trial, optimizer, weights, [step], scales=scales)
        found.append(record(optimizer, weights))
        for group in optimizer.param_groups:
            if step == _HALVED_AFTER and group.get("lr"):
                group["lr"] = group["lr"] / 2
    return found


def gap(ours: Any, theirs: Any) -> float:
    """Return the largest difference, relative to the largest value."""
    if ours.shape != theirs.shape:
        return float("inf")
    apart = distance([ours], [theirs])
    return apart and apart / max(theirs.nan_to_num(0, 0, 0).abs().max().item(), 1e-300)


def agree(ours: Trajectory, theirs: Trajectory, rtol: float) -> None:
    for step, (mine, other) in enumerate(zip(ours, theirs), 1):
        for name in other:
            off = gap(mine[name], other[name])
            require(off <= rtol, f"At step {step}, {name} is off by {off:.3g} of its size.")
