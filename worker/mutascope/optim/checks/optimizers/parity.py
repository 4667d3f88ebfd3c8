"""Two ways to run the same optimizer must give the same steps."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, Callable

import torch

from ...training import are_finite
from ...verdicts import Doubt, Failure, Skip, by_design, is_deliberate, require, skip_if_refused
from . import divergence
from .basics import repeatable
from .steps import new_weights, train
from .trajectories import SCALES, Trajectory, agree, trajectory, with_state
from .trial import OptimizerTrial as Trial

#: Many compute in float32, whatever the dtype of the weights.
_RTOL = 2e-5
#: Up to this share of the way that the weights have come, a difference may be rounding inside the step.
_SLIGHT = 0.02
#: What a nudge does to the run, so many times over, is allowed to any other difference.
_MARGIN = 30
Way = Mapping[str, Any]


def ways_agree(trial: Trial, one: Way, other: Way, rtol: float) -> None:
    agree(trajectory(trial, trial.make, **one), trajectory(trial, trial.make, **other), rtol)


def _compare(trial: Trial, one: Way, other: Way, name: str) -> None:
    """`other` is the plain way, and `name` its name."""
    rtol = max(_RTOL, trial.suite.rtol or 0)
    trial.show(ways_agree, one, other, rtol)
    expected, actual = (trajectory(trial, trial.make, record=with_state, **way) for way in (other, one))
    found = divergence.gaps(actual, expected, pairs := divergence.pair(actual, expected))
    if divergence.largest(found) > rtol:
        rtol = max(rtol, _MARGIN * _sensitivity(trial, one, actual))
        trial.show(ways_agree, one, other, rtol)
    has_parted = divergence.largest(found) > rtol
    if has_parted or "plot" not in trial.seen:
        divergence.draw(trial, found, rtol)
    if has_parted:
        way = divergence.largest(divergence.gaps(expected[:1], expected[-1:], pairs))
        told = divergence.explain(found, pairs, rtol, name, other.get("scales", SCALES))
        with repeatable(trial):
            if divergence.largest(found) < _SLIGHT * way:
                raise Doubt(
                    f"{told} That is little, and may be rounding in a lower precision within the step."
                )
            raise Failure(told)


def _sensitivity(trial: Trial, way: Way, run: Trajectory) -> float:
    """Signs, ranks and eigenvectors can blow up any rounding."""
    scales = [scale * (1 + 3e-7) for scale in way.get("scales", SCALES)]
    nudged = trajectory(trial, trial.make, **{**way, "scales": scales})
    return divergence.largest(divergence.gaps(nudged, run, {name: name for name in run[0]}))


def _is_random(trial: Trial) -> bool:
    weights = new_weights(trial)
    generators = [torch, torch.cuda] if trial.device == "cuda" else [torch]
    before = [each.get_rng_state() for each in generators]
    train(trial, trial.make(weights), weights, range(12))
    return not all(map(torch.equal, before, (each.get_rng_state() for each in generators)))


def _switch(name: str, trial: Trial) -> None:
    if name not in trial.signature.parameters:
        raise Skip(f"It has no argument `{name}`.")
    # `foreach` and `fused` exclude each other.
    off: dict[str, Any] = {
        each: False for each in ("foreach", "fused") if name != "maximize" and trial.values.get(each)
    }
    off |= {"dtype": trial.finest, name: False}
    on = off | {name: True} | ({"scales": [-scale for scale in SCALES]} if name == "maximize" else {})
    with skip_if_refused(f"{name}|cuda|gpu|triton|^ImportError"):
        for _ in trial.variants():
            _compare(trial, on, off, f"{name}=False")


def stays_finite(trial: Trial, dtype: Any) -> None:
    weights = new_weights(trial, dtype)
    train(trial, trial.make(weights), weights, range(8))
    require(all(w.dtype == dtype for w in weights), f"The weights are no longer in {dtype}.")
    require(are_finite(weights), "The weights turned into NaN or inf.")


def _dtypes(trial: Trial) -> None:
    refused = []
    for dtype in (torch.bfloat16, torch.float64):
        trial.context = f"In {dtype}"
        try:
            trial.run(stays_finite, dtype)
        except Exception as error:
            if not is_deliberate(error):
                raise
            refused.append(dtype)
            trial.say(f"Not in {dtype}. {by_design(error)}")
    trial.context = ""
    # Another dtype draws other numbers.
    if torch.float64 not in refused and not _is_random(trial):
        with contextlib.suppress(Doubt):
            # Without tiny gradients, since `eps` may go by the dtype.
            narrow, wide = (
                {"dtype": each, "scales": (1, 1, 1, 1)} for each in (torch.float32, torch.float64)
            )
            _compare(trial, narrow, wide, "float64")


def _devices(trial: Trial) -> None:
    if _is_random(trial):
        raise Skip("It draws random numbers, which differ between devices.")
    with skip_if_refused():
        for _ in trial.variants():
            _compare(trial, {"dtype": trial.finest}, {"dtype": trial.finest, "device": "cpu"}, "the CPU")


CHECKS: dict[str, Callable[[Trial], None]] = {
    **{name: functools.partial(_switch, name) for name in ("foreach", "fused", "maximize")},
    "dtypes": _dtypes,
    "devices": _devices,
}
