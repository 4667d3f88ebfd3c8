"""Trains a few small weights, records each step, and compares two such runs. Scripts quote this code.

The gradients are computed by hand, because autograd would take longer than the step itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import torch

from ...training import Weights, distance, noise, seed_all
from ...trial import Trial
from ...verdicts import require

#: The scale of each parameter's gradients.
Scales = Sequence[float]
_ONES = (1, 1, 1, 1)


class StepTrial(Trial):
    """The part of an optimizer's trial that says what it needs in order to step."""

    shapes: list[tuple[int, ...]]
    needs_closure = second_order = sparse = False


def new_weights(trial: StepTrial, dtype: Any = torch.float32) -> Weights:
    """Create weights that include a few zeros, because some optimizers train only small weights."""
    seed_all(0)
    return [
        torch.nn.Parameter(noise(s, n).hardshrink(0.15).to(trial.device, dtype))
        for n, s in enumerate(trial.shapes)
    ]


def backward(
    trial: StepTrial, weights: Weights, step: int, scales: Scales = _ONES, refill: bool = False
) -> Any:
    """Set the gradients of the squared distance from a noisy target."""
    loss = 0
    for w, scale in zip(weights, scales):
        error = w.detach() - noise(w.shape, 100 + step).to(w)
        if trial.second_order:
            error = w - noise(w.shape, 100 + step).to(w)
        w.grad = w.grad.detach().copy_(scale * error) if refill and w.grad is not None else scale * error
        if trial.sparse:
            w.grad = w.grad.to_sparse()
        if trial.needs_closure:
            loss += scale * error.square().sum() / 2
    return loss


def train(trial: StepTrial, optimizer: Any, weights: Weights, steps: Sequence[int], **how: Any) -> None:
    for step in steps:
        backward(trial, weights, step, **how)
        if trial.needs_closure:
            optimizer.step(lambda at=step: backward(trial, weights, at, **how))
        else:
            optimizer.step()


def takes_steps(trial: StepTrial, dtype: Any = torch.float32) -> None:
    weights = new_weights(trial, dtype)
    train(trial, trial.make(weights), weights, range(2))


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
