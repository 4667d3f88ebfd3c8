"""Trains a few small weights. Scripts quote this code.

The gradients are computed by hand, because autograd would take longer than the step itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ...training import Weights, noise, seed_all
from ...trial import Trial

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
