"""Checks the basic behaviour that every training loop expects of an optimizer."""

from __future__ import annotations

import contextlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

import torch

from ...training import Weights, are_finite, copies, distance
from ...verdicts import Failure, Skip, SoftFailure, describe, refusal, refuses, require, skip_if_refused
from .steps import backward, new_weights, train
from .trial import SHAPES, SQUARES, with_variants
from .trial import OptimizerTrial as Trial

#: These shapes are rare in models, so a problem with them is only a warning.
_ODD_SHAPES = [(), (1,), (1, 4), (4, 1), (2, 3, 4)]


def moves(trial: Trial, optimizer: Any, weights: Weights, watched: Weights) -> bool:
    """Take up to 400 steps. Some optimizers collect gradients before they move, and some skip large ones."""
    before = copies(watched)
    for scale in [1, 1, 1, 0.01] * 25:
        train(trial, optimizer, weights, [0] * 4, scales=[scale] * 4)
        require(are_finite(weights), "The weights turned into NaN or inf.")
        if distance(before, watched):
            return True
    return False


def moves_alone(trial: Trial, part: slice) -> bool:
    weights = new_weights(trial)[part]
    return moves(trial, trial.make(weights), weights, weights)


def trains(trial: Trial) -> None:
    weights = new_weights(trial)
    require(moves(trial, trial.make(weights), weights, weights), "No weight moved in 400 steps.")


def _steps(trial: Trial) -> None:
    trial.run(trains)
    needs = {"a closure": trial.needs_closure, "sparse gradients": trial.sparse}
    needs |= {"create_graph=True": trial.second_order, "named groups": bool(trial.group_keys)}
    if any(needs.values()):
        trial.note(f"It needs {' and '.join(name for name in needs if needs[name])}.")


def _shapes(trial: Trial) -> None:
    usual, refused, warning = trial.shapes, {}, None
    if trial.shapes == SQUARES:
        trial.shapes, trial.context = SHAPES, "With parameters of different shapes"
        if re.search(r"\bpair", inspect.getdoc(trial.subject.target.value) or "", re.IGNORECASE):
            raise Skip("It takes its parameters in pairs, as its documentation says.")
        trial.run(trains)
    for shape in (each for each in SHAPES + _ODD_SHAPES if len(each) > 1 or not trial.group_keys):
        trial.shapes, trial.context = [shape], f"With a parameter of shape {list(shape)}"
        try:
            trial.run(trains)
        except Exception as error:
            if refuses(error, r"dim|shape|\d-?d\b|matri|scalar|size|AssertionError"):
                refused[shape] = refusal(error)
            elif shape in SHAPES and (shape not in usual or "moved" not in str(error)):
                raise
            else:
                warning = warning or (shape, describe(error))
    if warning:
        trial.shapes, trial.context = [warning[0]], f"With a parameter of shape {list(warning[0])}"
        raise SoftFailure(warning[1])
    if refused:
        shapes = ", ".join(str(list(shape)) for shape in refused)
        trial.note(f"Not for {shapes}. {next(iter(refused.values()))}")


def deterministic(trial: Trial) -> None:
    runs = []
    for _ in range(2):
        runs.append(weights := new_weights(trial))
        train(trial, trial.make(weights), weights, range(12))
    gap = distance(*runs)
    require(not gap, f"Two runs from the same seed are {gap:.3g} apart after 12 steps.")


@contextlib.contextmanager
def repeatable(trial: Trial) -> Iterator[None]:
    """Turn a failed comparison of two runs into a skip if the optimizer is not deterministic anyway."""
    try:
        yield
    except Failure:
        try:
            deterministic(trial)
        except Failure:
            raise Skip("Any two runs differ, as the check `deterministic` shows.") from None
        raise


def no_grad(trial: Trial) -> None:
    idle, *others = weights = new_weights(trial)
    optimizer, before = trial.make(weights), copies([idle])
    is_held_up = not moves(trial, optimizer, others, others) and moves_alone(trial, slice(1, None))
    require(not is_held_up, "A parameter without a gradient stopped the others.")
    train(trial, optimizer, others, range(8))
    gap = distance(before, [idle])
    require(not gap, f"A parameter that never had a gradient moved by {gap:.3g}.")


def late_grad(trial: Trial) -> None:
    for late in (0, len(trial.shapes) - 1):
        weights = new_weights(trial)
        optimizer = trial.make(weights)
        train(trial, optimizer, weights[:late] + weights[late + 1 :], range(3))
        train(trial, optimizer, weights, range(3, 9))
        require(are_finite(weights), "The weights turned into NaN or inf after a late first gradient.")


def zero_grad(trial: Trial) -> None:
    weights = new_weights(trial)
    optimizer = trial.make(weights)
    train(trial, optimizer, weights, range(6), scales=[0] * len(weights))
    require(are_finite(weights), "All-zero gradients turned the weights into NaN or inf.")
    train(trial, optimizer, weights, range(6, 9))
    require(
        are_finite(weights), "The first gradients after all-zero ones turned the weights into NaN or inf."
    )
    weights = [torch.nn.Parameter(0 * w.detach()) for w in weights]
    train(trial, trial.make(weights), weights, range(6))
    require(are_finite(weights), "Weights that began as all zeros turned into NaN or inf.")


def grad_alias(trial: Trial) -> None:
    runs = []
    for refill in (False, True):
        runs.append(weights := new_weights(trial))
        train(trial, trial.make(weights), weights, range(12), refill=refill)
    gap = distance(*runs)
    require(
        not gap, f"Refilling p.grad in place moved the weights by {gap:.3g}. The state keeps p.grad itself."
    )


def closure(trial: Trial) -> None:
    weights, losses = new_weights(trial), []
    optimizer = trial.make(weights)

    def evaluate() -> Any:
        require(torch.is_grad_enabled(), "The closure is called under no_grad, so it cannot call backward().")
        losses.append(backward(trial, weights, 0) + torch.tensor(1.5))
        return losses[-1]

    if trial.needs_closure:
        backward(trial, weights, 0)
    before, returned = copies(weights), optimizer.step(evaluate)
    require(losses, "step() did not call the closure.")
    require(returned is not None, "step() returned None instead of the closure's loss.")
    is_loss = any(abs(float(returned) - loss.item()) <= 1e-6 * loss.item() for loss in losses)
    require(is_loss, f"step() returned {float(returned):.6g}, and the loss was {losses[0].item():.6g}.")
    plain = new_weights(trial)
    train(trial, trial.make(plain), plain, range(1))
    require(
        distance(before, weights) or not distance(before, plain), "The closure's gradients were not used."
    )


def _closure(trial: Trial) -> None:
    with skip_if_refused("closure.*(support|allow)|(support|allow).*closure"):
        trial.run(closure)


def grads_untouched(trial: Trial) -> None:
    weights = new_weights(trial)
    optimizer = trial.make(weights)
    for step in range(6):
        backward(trial, weights, step)
        before = [w.grad.detach().to_dense().clone() for w in weights]
        optimizer.step()
        require(all(w.grad is not None for w in weights), "step() removed a gradient.")
        gap = distance(before, [w.grad.to_dense() for w in weights])
        require(not gap, f"Step {step + 1} changed a gradient by {gap:.3g}.")


def zero_lr(trial: Trial) -> None:
    weights = new_weights(trial)
    optimizer, before = trial.make(weights), copies(weights)
    for group in optimizer.param_groups:
        group["lr"] = 0.0
    train(trial, optimizer, weights, range(12))
    require(are_finite(weights), "At a learning rate of 0 the weights turned into NaN or inf.")
    gap = distance(before, weights)
    require(gap < 1e-6, f"At a learning rate of 0 the weights moved by {gap:.3g}.")


def _grad_alias(trial: Trial) -> None:
    if trial.sparse:
        raise Skip("It takes only sparse gradients, which are never refilled in place.")
    with repeatable(trial):
        with_variants(grad_alias)(trial)


def _grads_untouched(trial: Trial) -> None:
    if trial.needs_closure:
        raise Skip("It computes gradients itself, through the closure.")
    with_variants(grads_untouched)(trial)


def _zero_lr(trial: Trial) -> None:
    if not all("lr" in group for group in trial.make(new_weights(trial)).param_groups):
        raise Skip("It has no learning rate.")
    with_variants(zero_lr)(trial)


CHECKS = {
    "steps": _steps,
    "shapes": _shapes,
    "deterministic": with_variants(deterministic),
    "no-grad": with_variants(no_grad),
    "late-grad": with_variants(late_grad),
    "zero-grad": with_variants(zero_grad),
    "grad-alias": _grad_alias,
    "closure": _closure,
    "grads-untouched": _grads_untouched,
    "zero-lr": _zero_lr,
}
