"""Compares every step with a reference optimizer, or with a recorded golden."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ... import goldens, target_arguments
from ...signatures import Signature
from ...verdicts import Failure, describe, is_deliberate, require
from .basics import repeatable
from .divergence import Divergence, is_weight
from .hyperparameters import MECHANICS, changed, tunable
from .steps import STEPS, Trajectory, agree, gap, trajectory, with_state
from .trial import OptimizerTrial as Trial
from .trial import define_maker

_RTOL = {torch.float64: 1e-6, torch.float32: 2e-5}


def follows(trial: Trial, reference: Any, dtype: Any, rtol: float) -> None:
    agree(trajectory(trial, trial.make, dtype), trajectory(trial, reference, dtype), rtol)


def _settings(values: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the options to compare under: the defaults, changed numbers, then each boolean flipped too."""
    yield {}
    numbers = {name: changed(name, value) for name, value in values.items() if not isinstance(value, bool)}
    if numbers:
        yield numbers
    for name, value in values.items():
        if isinstance(value, bool):
            # Optimizers refuse Nesterov momentum together with dampening.
            others = {key: each for key, each in numbers.items() if (name, key) != ("nesterov", "dampening")}
            yield others | {name: not value}


def _reference(trial: Trial) -> None:
    target = trial.subject.reference
    assert target
    given = target_arguments.imported(trial.suite.reference_arguments)
    pinned = target_arguments.own_arguments(target, given)
    theirs = Signature(target.value)
    free = theirs.parameters.keys() - {*pinned, theirs.first}
    common = [name for name in trial.values if name in free]
    shared = {name: trial.values[name] for name in common if not MECHANICS.fullmatch(name)}
    dtype = trial.finest
    rtol = _RTOL[dtype] if trial.suite.rtol is None else trial.suite.rtol
    compared, warning = 0, None
    for options in _settings({name: value for name, value in tunable(trial).items() if name in shared}):
        trial.vary(options)
        arguments = shared | pinned | options
        reference = define_maker(trial.source, "make_reference", target, arguments, trial.subject.wraps)[0]
        trial.set_script(follows, reference, dtype, rtol)
        try:
            expected = trajectory(trial, reference, dtype, with_state)
        except Exception as error:
            if options:
                continue
            raise Failure(f"The reference {target.label} does not run: {describe(error)}") from None
        try:
            actual = trajectory(trial, trial.make, dtype, with_state)
        except Exception as error:
            if options and is_deliberate(error):
                continue
            raise
        compared += 1
        found = Divergence(actual, expected)
        found.draw(trial, rtol)
        message = found.explain(rtol, target.label)
        require(found.largest <= rtol, message)
        warning = warning or message
    remark = f" The state is kept in another form. {warning}" if warning else ""
    trial.note(f"The weights match {target.label} for {STEPS} steps under {compared} settings.{remark}")


def stays(trial: Trial, dtype: Any, step: int, name: str, recorded: Any, rtol: float) -> None:
    found = trajectory(trial, trial.make, dtype)[step - 1][name]
    off = gap(found, torch.tensor(recorded, dtype=torch.float64))
    require(off <= rtol, f"At step {step}, {name} is off by {off:.3g} of its size.")


def _golden(trial: Trial) -> None:
    dtype = trial.finest
    rtol = _RTOL[dtype] if trial.suite.rtol is None else trial.suite.rtol
    runs: dict[str, tuple[dict[str, Any], Trajectory]] = {}
    for options in _settings(tunable(trial)):
        trial.vary(options)
        flipped = [name for name, value in options.items() if isinstance(value, bool)]
        try:
            found = trial.run(trajectory, trial.make, dtype, with_state)
        except Exception as error:
            if options and is_deliberate(error):
                continue
            raise
        label = f"with {flipped[0]} flipped" if flipped else "with other numbers" if options else "as given"
        runs[label] = options, found

    def compare(stored: goldens.Stored) -> None:
        for label, columns in stored.items():
            trial.context, trial.script = "", None
            require(
                label in runs,
                f"The golden file has a run {label}, but the optimizer no longer accepts those settings.",
            )
            trial.vary(runs[label][0])
            _compare(trial, runs[label][1], _by_step(columns), dtype, rtol)

    with repeatable(trial):
        goldens.check(trial, {label: _by_name(found) for label, (_, found) in runs.items()}, compare)


def _compare(trial: Trial, actual: Trajectory, expected: Trajectory, dtype: Any, rtol: float) -> None:
    missing = [name for name in expected[-1] if is_weight(name) and name not in actual[-1]]
    require(not missing, "The golden file has parameters of shapes that the optimizer no longer takes.")
    found = Divergence(actual, expected)
    found.draw(trial, rtol)
    if weight := found.first(rtol, of_weights=True):
        step, name, _ = weight
        trial.set_script(stays, dtype, step, name, expected[step - 1][name].tolist(), rtol)
        raise Failure(found.explain(rtol, "the golden file"))


def _by_name(run: Trajectory) -> dict[str, Any]:
    """Stack the steps into one tensor for each entry whose shape never changes."""
    always = [name for name in run[0] if all(name in each for each in run)]
    steady = [name for name in always if len({each[name].shape for each in run}) == 1]
    return {name: torch.stack([each[name] for each in run]) for name in steady}


def _by_step(columns: Mapping[str, Any]) -> Trajectory:
    is_whole = "weights[0]" in columns and all(each.shape[:1] == (STEPS,) for each in columns.values())
    require(is_whole, "The golden file does not hold an optimizer's steps.")
    return [{name: each[step] for name, each in columns.items()} for step in range(STEPS)]


CHECKS = {"reference": _reference, "golden": _golden}
