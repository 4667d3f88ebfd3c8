"""Measures how an optimizer responds to fixed gradients. Scripts quote this code.

Each measure returns one number for each parameter.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ...training import noise
from .steps import new_weights
from .trial import OptimizerTrial as Trial

Options = Mapping[str, Any]


def history(trial: Trial, options: Options, gradients: Sequence[float]) -> list[Any]:
    """Return each parameter's values at every step. The gradients are multiples of one fixed tensor."""
    weights = [torch.nn.Parameter(w.detach().to(trial.finest)) for w in new_weights(trial)[:2]]
    optimizer, found = trial.make(weights, **options), [[w.detach().clone()] for w in weights]
    slopes = [(noise(w.shape, 50).sign() + noise(w.shape, 50) / 4).to(w) for w in weights]

    def closure() -> Any:
        for w, slope in zip(weights, slopes):
            w.grad = factor * slope
            if trial.second_order:
                w.grad = w.grad + abs(factor) * (w - w.detach())
            if trial.sparse:
                w.grad = w.grad.to_sparse()
        return 100 + sum((factor * slope * w.detach()).sum() for w, slope in zip(weights, slopes))

    for factor in gradients:  # noqa: B007
        closure()
        if trial.needs_closure:
            optimizer.step(closure)
        else:
            optimizer.step()
        for values, w in zip(found, weights):
            values.append(w.detach().clone())
    return [torch.stack(values).to("cpu", torch.float64) for values in found]


def descent(trial: Trial, options: Options, gradients: Sequence[float]) -> list[Any]:
    """Return how far the weights have moved downhill by each step. A mirrored run cancels decay and noise."""
    runs = zip(history(trial, options, gradients), history(trial, options, [-each for each in gradients]))
    return [((down - up) * noise(up.shape[1:], 50).sign()).flatten(1).mean(1) / 2 for up, down in runs]


def response(trial: Trial, options: Options) -> list[float]:
    """Sum the movement of all parameters. Some optimizers wait before moving, or skip large gradients."""
    soon = sum(float(way.abs().max()) for way in descent(trial, options, [1] * 3))
    return [soon or sum(float(way.abs().max()) for way in descent(trial, options, [1, 1, 1, 0.01] * 100))]


def first_step(trial: Trial, options: Options) -> list[float]:
    """Return the size of the first step that moves the weights."""
    return [next(filter(None, way.tolist()), 0.0) for way in descent(trial, options, [1] * 3)]


def step_size(trial: Trial, options: Options, gradient: float = 1, steps: int = 12) -> list[float]:
    """Average the last six steps, because a single step of Lookahead may go backwards."""
    return [float(way[-1] - way[-7]) / 6 for way in descent(trial, options, [gradient] * steps)]


def settled_step_size(trial: Trial, options: Options) -> list[float]:
    return step_size(trial, options, steps=30)


def overshoot(trial: Trial, options: Options) -> list[float]:
    """Return how many steps the weights take to turn after the gradient has, with interpolation."""
    found = []
    for way in descent(trial, options, [1] * 12 + [-0.25] * 24):
        peak = 12 + int(way[12:].argmax())
        ahead, back = float(way[peak] - way[peak - 1]), float(way[peak] - way[min(peak + 1, 36)])
        found.append(peak - 11 + max(ahead, 0) / (abs(ahead) + back) if ahead else float(way[12] != 0))
    return found


def step_ratio(trial: Trial, options: Options, before: list[float], after: list[float]) -> list[float]:
    """Divide the last six steps under the gradients `after` by the last six under those `before`."""
    ways, change = descent(trial, options, before + after), len(before)
    moves = [(float(way[change] - way[change - 6]), float(way[-1] - way[-7])) for way in ways]
    return [earlier and later / earlier for earlier, later in moves]


def surge(trial: Trial, options: Options) -> list[float]:
    return step_ratio(trial, options, [0.05] * 24, [1] * 6)


def recovery(trial: Trial, options: Options) -> list[float]:
    return step_ratio(trial, options, [1] * 12, [0.05] * 24)


def tiny_gradient_share(trial: Trial, options: Options) -> list[float]:
    """Return the step size for a gradient of 1e-4, as a share of that for a gradient of 1."""
    sizes = zip(step_size(trial, options, 1e-4), step_size(trial, options))
    return [usual and tiny / usual for tiny, usual in sizes]


def step_size_in_noise(trial: Trial, options: Options) -> list[float]:
    """Return the step size while the gradient changes its sign at every step."""
    return [float(way.diff()[-6:].abs().mean()) for way in descent(trial, options, [1, -1] * 6)]


def shrinkage(trial: Trial, options: Options) -> list[float]:
    """Return the share that decay takes per step from the positive weights, or the negative if less."""
    without = {**options, **{name: 0.0 for name in ("weight_decay", "wd", "lambd") if name in options}}
    runs = [history(trial, each, [g, -g] * 3) for each in (without, options) for g in (1, -1)]
    found = []
    for plain, mirrored, *decayed in zip(*runs):
        start, lost = plain[0], (plain + mirrored - sum(decayed))[-1] / 12
        shares = [
            float(lost[side].sum() / start[side].sum()) for side in (start > 0, start < 0) if side.any()
        ]
        found.append(round(min(shares), 13) + 0.0)
    return found
