"""Checks that an optimizer solves small problems with known answers."""

from __future__ import annotations

import contextlib
import functools
import math
import time
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple, Optional

import torch

from ...training import noise, seed_all
from ...verdicts import Failure, Skip, SoftFailure, describe, error_text, is_deliberate, refusal, require
from .basics import trains
from .trial import OptimizerTrial as Trial

#: A problem: the starting weights, a function for the loss and its gradient, and a function for the error.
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
        """The gradient repeats each index, like that of an embedding that looks up each row twice."""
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


Curve = list[tuple[float, float]]
_SAMPLE_STEPS = 5
#: The limits on processor time for one search and for one step. Only a very slow optimizer gets near them.
_SECONDS, _SLOWEST = 6.0, 0.01


def descend(
    trial: Trial, problem: Callable[..., Posed], shape: Any, lr: float | None, steps: int, goal: float
) -> Curve:
    """Run the optimizer. The rate decays to 0 in the second half, because fixed-size steps never settle."""
    seed_all(0)
    start, evaluate, error_of = problem(trial)
    w = torch.nn.Parameter(start.reshape(shape).to(trial.device))
    optimizer = trial.make([w]) if lr is None else trial.make([w], lr=lr)

    def closure() -> Any:
        loss, gradient = evaluate(w.flatten() if trial.second_order else w.detach().flatten(), step)
        w.grad = gradient if gradient.is_sparse else gradient.view_as(w).clone()
        if trial.sparse:
            w.grad = w.grad.to_sparse()
        return loss

    curve: Curve = []
    for step in range(steps + 1):
        if step % 10 == 0:
            curve.append((step, error_of(w.detach().flatten()).item()))
            if step == steps or max(error for _, error in curve[-2:]) <= goal or not curve[-1][1] < 1e6:
                break
        closure()
        if trial.needs_closure:
            optimizer.step(closure)
        else:
            optimizer.step()
        for group in optimizer.param_groups if step >= steps / 2 else ():
            if group.get("lr"):
                group["lr"] = group["lr"] * (1 - 1 / (steps - step)) ** 2
    return curve


def converges(
    trial: Trial, problem: Callable[..., Posed], shape: Any, lr: float | None, steps: int, goal: float
) -> None:
    error = descend(trial, problem, shape, lr, steps, goal)[-1][1]
    require(error <= goal, f"The error is {error:.3g}, and the goal {goal}.")


class _Problem(NamedTuple):
    pose: Callable[..., Posed]
    measure: str
    goal: float
    #: The learning rates to try, the likeliest first. None stands for the optimizer's default.
    rates: tuple[float | None, ...]
    #: The steps of each long run, made at the best rates. `brief` is the steps of the first, short runs.
    lengths: tuple[int, ...] = (1000,)
    brief: int = 200


_ERROR = "largest error of a weight"
_REGRESSION = _Problem(dense_regression, _ERROR, 1e-2, (0.3, 0.05, 1.0, None), (2000, 2000), 400)
_PROBLEMS = {
    "convergence": _REGRESSION,
    "convergence-sparse": _REGRESSION._replace(pose=sparse_regression),
    # The loss is 4.1 where a run first reaches the floor of the valley.
    "rosenbrock": _Problem(rosenbrock, "loss", 3.0, (0.1, 1.0, 1.5e-3, 0.015, None)),
    "ill-conditioned": _Problem(quadratic, _ERROR, 0.15, (0.1, 1.8, None)),
}
#: The goal is a third of the first loss.
_BOWL = _Problem(bowl, "loss", 8.0, (0.1, 1.0, 0.01, None))
Attempt = tuple[Optional[float], int]


def _pace(trial: Trial, problem: _Problem, shape: tuple[int, ...]) -> float:
    began = time.process_time()
    with contextlib.suppress(Exception):
        trial.run(descend, problem.pose, shape, None, _SAMPLE_STEPS, 0.0)
    return (time.process_time() - began) / _SAMPLE_STEPS


class _Search:
    def __init__(self, trial: Trial, problem: _Problem, shape: tuple[int, ...]) -> None:
        self.curves: dict[Attempt, Curve] = {}
        self.crash: Exception | None = None
        self._problem = problem
        # Measure twice, because the first run includes loading and compiling.
        self.pace, began = min(_pace(trial, problem, shape) for _ in range(2)), time.process_time()
        for lr, steps in self._attempts():
            if self.pace < _SLOWEST and time.process_time() - began + steps * self.pace < _SECONDS:
                try:
                    self.curves[lr, steps] = trial.run(descend, problem.pose, shape, lr, steps, problem.goal)
                except Exception as error:  # even a correct optimizer may crash at a far too high rate
                    self.crash = error
            if self.is_solved:
                break

    def _error(self, attempt: Attempt) -> float:
        error = self.curves[attempt][-1][1]
        return math.inf if math.isnan(error) else error

    @property
    def best(self) -> Attempt:
        return min(self.curves, key=self._error)

    @property
    def is_solved(self) -> bool:
        return bool(self.curves) and self._error(self.best) <= self._problem.goal

    def _attempts(self) -> Iterator[Attempt]:
        """Yield short runs at each rate, then more extreme rates while they help, then long runs."""
        yield from ((lr, self._problem.brief) for lr in self._problem.rates)
        rates = [lr for lr in self._problem.rates if lr]
        for first, factor in ((max(rates), 8), (min(rates), 1 / 8)):
            for edge in (first * factor**power for power in range(4)):
                if min((each for each in self.curves if each[0]), key=self._error, default=(0,))[0] == edge:
                    yield edge * factor, self._problem.brief
        yield from zip([lr for lr, _ in sorted(self.curves, key=self._error)], self._problem.lengths)

    def describe(self) -> str:
        curve = self.curves[self.best]
        return (
            f"The {self._problem.measure} went from {curve[0][1]:.3g} to {curve[-1][1]:.3g} "
            f"in {curve[-1][0]:,} steps at {_rate(self.best[0])}"
        )


def _check(problem: _Problem, trial: Trial) -> None:
    is_sparse = problem.pose is sparse_regression
    shape = (-1,) if not is_sparse and any(len(each) == 1 for each in trial.shapes) else (-1, 1)
    if trial.is_free("weight_decay") and trial.values["weight_decay"]:  # decay would move the optimum
        trial.vary({"weight_decay": 0.0})
    if is_sparse:
        _need_sparse(trial, problem)
    elif trial.sparse and problem is _REGRESSION:
        raise Skip("It refuses dense gradients by design.")
    search = _Search(trial, problem, shape)
    if not search.curves and not search.crash:
        raise Skip(
            f"A step takes {search.pace * 1000:.0f} ms, which is too slow to search for a learning rate."
        )
    curves = {f"{_rate(lr)}, {steps:,} steps": curve for (lr, steps), curve in search.curves.items()}
    trial.plot(problem.measure, curves, limit=problem.goal)
    if search.is_solved:
        trial.note(f"{search.describe()}.")
        return
    if search.curves:
        count = len({lr for lr, _ in search.curves})
        message = f"{search.describe()}, the best of {count} rates. The goal is {problem.goal:g}."
    else:
        assert search.crash
        message = f"At every rate, {describe(search.crash)}"
    only_warns = _only_warns(trial, search, is_sparse)
    lr, steps = search.best if search.curves else (None, problem.brief)
    trial.set_script(converges, problem.pose, shape, lr, steps, problem.goal)
    raise (SoftFailure if only_warns else Failure)(message)


def _only_warns(trial: Trial, search: _Search, is_sparse: bool) -> bool:
    """Return whether to only warn of a missed goal. These small problems do not suit every algorithm."""
    errors = [[error for _, error in curve] for curve in search.curves.values()]
    if any(each[-1] < each[0] / 2 for each in errors):
        return True
    if is_sparse:  # only warn if the dense version of the problem is not solved either
        return not trial.sparse and not _Search(trial, _REGRESSION, (-1, 1)).is_solved
    if errors and all(len(set(each)) == 1 for each in errors):
        with contextlib.suppress(Exception):
            trial.run(trains)
            return True  # it trains only some weights, by design
    easy = _Search(trial, _BOWL, (6, 4))
    return easy.is_solved or not (easy.curves or easy.crash)


def _rate(lr: float | None) -> str:
    return "its own lr" if lr is None else f"lr {lr:g}"


def _need_sparse(trial: Trial, problem: _Problem) -> None:
    if trial.second_order or trial.needs_closure:
        raise Skip("It needs second derivatives or whole batches, and this problem has neither.")
    try:
        trial.run(descend, problem.pose, (-1, 1), None, 10, 0.0)
    except Exception as error:
        if is_deliberate(error):
            raise Skip(refusal(error)) from None
        if isinstance(error, RuntimeError) or "sparse" in error_text(error).lower():  # torch itself refuses
            raise Skip(f"It does not take sparse gradients: {describe(error)}") from None
        raise


CHECKS = {name: functools.partial(_check, problem) for name, problem in _PROBLEMS.items()}
