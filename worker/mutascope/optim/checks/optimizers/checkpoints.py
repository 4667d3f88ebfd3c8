"""Checks that an optimizer continues in the same way after it is saved and loaded, or copied."""

from __future__ import annotations

import copy
import pickle
import re
from typing import Any

import torch

from ...training import distance, seed_all, through_file
from ...verdicts import Failure, Skip, SoftFailure, need_state_dict, require
from .basics import repeatable
from .steps import new_weights, train
from .trial import OptimizerTrial as Trial


def resume(trial: Trial, saved_at: int, dtype: Any = torch.float32) -> None:
    weights = new_weights(trial, dtype)
    optimizer = trial.make(weights)
    train(trial, optimizer, weights, range(saved_at))
    state = through_file(optimizer.state_dict())
    resumed = trial.make(twins := new_weights(trial, dtype))
    for twin, w in zip(twins, weights):
        twin.data.copy_(w)
    resumed.load_state_dict(state)
    for step in range(saved_at, saved_at + 9):
        for each, own in ((optimizer, weights), (resumed, twins)):
            seed_all(step)
            train(trial, each, own, [step])
        gap = distance(weights, twins)
        require(not gap, f"Saved after step {saved_at}, the resumed run is {gap:.3g} off at step {step + 1}.")


def _need_state_dict(trial: Trial) -> None:
    need_state_dict(trial.make(new_weights(trial)))


def _resume(trial: Trial) -> None:
    _need_state_dict(trial)
    with repeatable(trial):
        trial.run(resume, 3)
        for _ in trial.variants():
            trial.run(resume, 13)


def _resume_bfloat16(trial: Trial) -> None:
    _need_state_dict(trial)
    trial.need_dtype(torch.bfloat16)
    try:
        with repeatable(trial):
            trial.run(resume, 7, torch.bfloat16)
    except Exception as error:
        try:
            resume(trial, 7)
        except Exception:
            raise Skip("It does not resume in float32 either, as the check `resume` shows.") from None
        if isinstance(error, Failure):
            cause = "torch's load_state_dict() casts float32 state to the dtype of the weights."
            raise SoftFailure(f"{error} The likely cause: {cause}") from None
        raise


def weights_only(trial: Trial) -> None:
    weights = new_weights(trial)
    train(trial, optimizer := trial.make(weights), weights, range(3))
    through_file(optimizer.state_dict(), weights_only=True)


def _weights_only(trial: Trial) -> None:
    _need_state_dict(trial)
    try:
        trial.run(weights_only)
    except pickle.UnpicklingError as error:
        found = re.search(r"GLOBAL ([\w.]+)|but got <class '([\w.]+)'", str(error))
        culprit = f"a {found[1] or found[2]}" if found else "an object"
        raise Failure(f"The state holds {culprit}, which weights_only=True refuses.") from None


def deepcopy(trial: Trial) -> None:
    weights = new_weights(trial)
    train(trial, optimizer := trial.make(weights), weights, range(3))
    for w in weights:
        w.grad = None
    twin, twins = copy.deepcopy((optimizer, weights))
    for each, own in ((optimizer, weights), (twin, twins)):
        seed_all(1)
        train(trial, each, own, range(3, 7))
    gap = distance(weights, twins)
    require(not gap, f"After 4 steps, the copy is {gap:.3g} off.")


def _deepcopy(trial: Trial) -> None:
    with repeatable(trial):
        trial.run(deepcopy)


CHECKS = {
    "resume": _resume,
    "resume-bfloat16": _resume_bfloat16,
    "weights-only": _weights_only,
    "deepcopy": _deepcopy,
}
