"""Checks that two ways to run the same optimizer, such as fused and plain, give the same steps."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, Callable

import torch

from ...training import are_finite
from ...verdicts import Failure, Skip, SoftFailure, is_deliberate, refusal, require, skip_if_refused
from .basics import repeatable
from .divergence import Divergence
from .steps import SCALES, Trajectory, agree, new_weights, train, trajectory, with_state
from .trial import OptimizerTrial as Trial

#: Many optimizers compute in float32, whatever the dtype of the weights.
_RTOL = 2e-5
#: A difference of up to this share of the weights' total movement may be rounding, and only warns.
_SLIGHT = 0.02
#: The tolerance is raised to this multiple of the difference that `_sensitivity` measures.
_MARGIN = 30
Way = Mapping[str, Any]


def ways_agree(trial: Trial, one: Way, other: Way, rtol: float) -> None:
    agree(trajectory(trial, trial.make, **one), trajectory(trial, trial.make, **other), rtol)


def _compare(trial: Trial, one: Way, other: Way, name: str) -> None:
    """Compare the run `one` with the plain run `other`, which messages call `name`."""
    rtol = max(_RTOL, trial.suite.rtol or 0)
    trial.set_script(ways_agree, one, other, rtol)
    expected, actual = (trajectory(trial, trial.make, record=with_state, **way) for way in (other, one))
    found = Divergence(actual, expected)
    if found.largest > rtol:
        rtol = max(rtol, _MARGIN * _sensitivity(trial, one, actual))
        trial.set_script(ways_agree, one, other, rtol)
    found.draw(trial, rtol)
    if found.largest > rtol:
        movement = Divergence(expected[:1], expected[-1:]).largest
        message = found.explain(rtol, name, other.get("scales", SCALES))
        with repeatable(trial):
            if found.largest < _SLIGHT * movement:
                raise SoftFailure(
                    f"{message} That is little, and may be rounding in a lower precision within the step."
                )
            raise Failure(message)


def _sensitivity(trial: Trial, way: Way, run: Trajectory) -> float:
    """Return how far a 3e-7 change of the gradients moves the weights. Some updates amplify rounding."""
    scales = [scale * (1 + 3e-7) for scale in way.get("scales", SCALES)]
    nudged = trajectory(trial, trial.make, **{**way, "scales": scales})
    return Divergence(nudged, run).largest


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
            trial.note(f"Not in {dtype}. {refusal(error)}")
    trial.context = ""
    # A random optimizer draws other numbers in another dtype.
    if torch.float64 not in refused and not _is_random(trial):
        with contextlib.suppress(SoftFailure):
            # Leave out tiny gradients, because `eps` may depend on the dtype.
            narrow = {"dtype": torch.float32, "scales": (1, 1, 1, 1)}
            _compare(trial, narrow, {**narrow, "dtype": torch.float64}, "float64")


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
