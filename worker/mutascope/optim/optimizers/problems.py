"""Small problems with known answers. Scripts quote this code."""

from __future__ import annotations

from typing import Any, Callable

import torch

from ..training import noise
from .learning import OptimizerTrial as Trial

#: The start; the loss and its gradient at a step; and the error by which a run is judged.
Posed = tuple[Any, Callable[[Any, int], tuple[Any, Any]], Callable[[Any], Any]]


def dense_regression(trial: Trial) -> Posed:
    rows = (noise((20, 5), 6) > 0).to(trial.device, torch.float32)
    truth = torch.tensor([2.0, 6, 5, 0, 1], device=trial.device)

    def evaluate(w: Any, step: int) -> tuple[Any, Any]:
        batch = rows[step % 20, None]
        if trial.needs_closure:  # a line search needs the same loss at every step
            batch = rows / 20**0.5
        errors = batch @ (w - truth)
        return errors @ errors / 2, errors @ batch

    return torch.tensor([0.5, -0.5, 1, 1, -1]), evaluate, lambda w: (w - truth).abs().max()


def sparse_regression(trial: Trial) -> Posed:
    indices = [row.nonzero()[:, 0].to(trial.device) for row in noise((20, 5), 6) > 0]
    truth = torch.tensor([2.0, 6, 5, 0, 1], device=trial.device)

    def evaluate(w: Any, step: int) -> tuple[Any, Any]:
        """As from an embedding that looks each row up twice."""
        at = indices[step % 20].repeat(2)
        error = (w - truth)[at].sum() / 2
        return error * error / 2, torch.sparse_coo_tensor(at[None], (error / 2).repeat(len(at), 1), (5, 1))

    return torch.tensor([0.5, -0.5, 1, 1, -1]), evaluate, lambda w: (w - truth).abs().max()


def rosenbrock(trial: Trial) -> Posed:
    def evaluate(w: Any, step: int = 0) -> tuple[Any, Any]:
        x, y = w.tolist()
        if trial.second_order:
            x, y = w
        gradient = [2 * (x - 1) - 400 * x * (y - x * x), 200 * (y - x * x)]
        loss = (1 - x) * (1 - x) + 100 * (y - x * x) * (y - x * x)
        return torch.as_tensor(loss), torch.stack(gradient) if trial.second_order else w.new_tensor(gradient)

    return torch.tensor([-1.2, 1.0]), evaluate, lambda w: evaluate(w)[0]


def quadratic(trial: Trial) -> Posed:
    curvatures = torch.logspace(0, -2, 4, device=trial.device)

    def evaluate(w: Any, step: int) -> tuple[Any, Any]:
        gradient = curvatures * (w - 0.5)
        return gradient @ (w - 0.5) / 2, gradient

    return torch.tensor([2.0, -1.0, 2.0, -1.0]), evaluate, lambda w: (w - 0.5).abs().max()


def bowl(trial: Trial) -> Posed:
    optimum = noise(24, 2).to(trial.device, torch.float32)

    def evaluate(w: Any, step: int = 0) -> tuple[Any, Any]:
        return (w - optimum).square().sum() / 2, w - optimum

    return noise(24, 1).float(), evaluate, lambda w: evaluate(w)[0]
