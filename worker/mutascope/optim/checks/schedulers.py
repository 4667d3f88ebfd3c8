"""The checks of learning-rate schedulers."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import torch

from .. import goldens, target_arguments
from ..plan import SuiteTarget
from ..signatures import Signature
from ..training import through_file
from ..trial import Trial
from ..verdicts import Failure, Skip, SoftFailure, need_state_dict, require, skip_if_refused

_RATES = (0.1, 0.02, 0.05)
_MAX_STEPS, _SHORTEST = 20_000, 10
Curve = list[list[float]]


class SchedulerTrial(Trial):
    def __init__(self, subject: SuiteTarget, device: str) -> None:
        super().__init__(subject, device)
        self.optimizer = subject.wraps or torch.optim.Adam
        named = subject.guesses | self.source.literals(subject.arguments)
        positional = ["optimizer"] if target_arguments.supplied(subject.target, subject.arguments) else []
        self.built = self.source.call(self.callee, positional, named)
        self.make = self.source.define("make", "optimizer", f"return {self.built}")
        lists = [value for name, value in subject.arguments.items() if re.search("lr(_lambda)?s?$", name)]
        #: The number of groups, if an argument has a value for each group. Otherwise it is 0.
        self.count = next((len(each) for each in lists if isinstance(each, (list, tuple))), 0)
        self.rates = [_RATES[number % len(_RATES)] for number in range(self.count or 1)]
        self.steps = self.suite.expect.get("steps") or min(_MAX_STEPS, self._length())

    def _length(self) -> int:
        values = self.signature.values(self.subject.arguments)
        totals = [values[name] for name in values if re.fullmatch(target_arguments.TOTAL, name)]
        totals.append((values.get("epochs") or 0) * (values.get("steps_per_epoch") or 0))
        if total := next((each for each in totals if type(each) is int and each >= _SHORTEST), None):
            return total
        if any(re.fullmatch(target_arguments.TOTAL, name) for name in self.subject.guesses):
            return target_arguments.horizon(values)
        given = self.subject.arguments.values()
        marks = [n for each in given for n in (each if isinstance(each, (list, tuple)) else [each])]
        return max([target_arguments.horizon(values), *(2 * mark for mark in marks if type(mark) is int)])

    def learn(self) -> None:
        scheduler = self.run(new_pair, self.rates)[1]
        lines = ["with scheduler.dampening():", "    pass"]
        if hasattr(scheduler, "step"):
            wanted, argument = Signature(scheduler.step).required, ""
            if wanted:
                takes_metric = re.search("metric|loss|score", wanted[0])
                argument = "max(1 - step / 10, 0.5)" if takes_metric else "step + 1"
            lines = [f"scheduler.step({argument})"]
        self.advance = self.source.define("advance", "scheduler, step", *lines)
        self.run(schedule, self.rates, 2)


def new_pair(trial: SchedulerTrial, rates: Sequence[float]) -> tuple[Any, Any]:
    groups = [
        {"params": [torch.nn.Parameter(torch.ones(2, 2, device=trial.device))], "lr": lr} for lr in rates
    ]
    optimizer = trial.optimizer(groups, lr=rates[0])
    return optimizer, trial.make(optimizer)


def follow(trial: SchedulerTrial, optimizer: Any, scheduler: Any, steps: Sequence[int]) -> Curve:
    curve = []
    for step in steps:
        curve.append([float(group["lr"]) for group in optimizer.param_groups])
        optimizer.step()
        trial.advance(scheduler, step)
    return curve


def schedule(trial: SchedulerTrial, rates: Sequence[float], steps: int) -> Curve:
    return follow(trial, *new_pair(trial, rates), range(steps))


def rates_are_sound(trial: SchedulerTrial, steps: int) -> None:
    for step, rates in enumerate(schedule(trial, trial.rates, steps)):
        require(
            all(-1e-15 <= rate < math.inf for rate in rates),
            f"After {step} steps, the rate is {min(rates):.3g}.",
        )


def _rates(trial: SchedulerTrial) -> None:
    curve = trial.run(schedule, trial.rates, trial.steps)
    points = [(step, rates[0]) for step, rates in enumerate(curve)]
    trial.plot("learning rate", {"the first group": points}, log=False)
    trial.run(rates_are_sound, trial.steps)
    try:
        trial.run(rates_are_sound, 2 * trial.steps)
    except Failure as error:
        raise SoftFailure(f"{error} That is past the {trial.steps:,} steps that it is meant for.") from None
    except Exception:
        trial.note(f"It does not go on for twice its {trial.steps:,} steps.")
    if all(rates == curve[0] for rates in curve):
        trial.note(
            f"The rate never changed in {trial.steps:,} steps. To follow it further, set expect.steps."
        )


def every_group(trial: SchedulerTrial, rates: Sequence[float]) -> None:
    together = schedule(trial, rates, trial.steps)
    for number, rate in enumerate(rates):
        for step, (alone,) in enumerate(schedule(trial, [rate], trial.steps)):
            found = together[step][number]
            is_same = repr(found) == repr(alone) or math.isclose(found, alone, rel_tol=1e-9, abs_tol=1e-15)
            require(
                is_same,
                f"After {step} steps, group {number} has the rate {found:.6g}. Alone it has {alone:.6g}.",
            )


def _every_group(trial: SchedulerTrial) -> None:
    if trial.count:
        raise Skip("Its arguments give each group a schedule of its own.")
    with skip_if_refused():
        trial.run(every_group, _RATES)


def resume(trial: SchedulerTrial, saved_at: int) -> None:
    optimizer, scheduler = new_pair(trial, trial.rates)
    follow(trial, optimizer, scheduler, range(saved_at))
    states = through_file([optimizer.state_dict(), scheduler.state_dict()])
    # torch requires the scheduler to be built before the optimizer's state is loaded.
    for each, state in zip(twins := new_pair(trial, trial.rates), states):
        each.load_state_dict(state)
    rest = range(saved_at, trial.steps)
    for step, unbroken, resumed in zip(
        rest, follow(trial, optimizer, scheduler, rest), follow(trial, *twins, rest)
    ):
        is_same = repr(resumed) == repr(unbroken)
        require(
            is_same,
            f"Saved after {saved_at} steps, the rate after {step} is {resumed[0]!r}, not {unbroken[0]!r}.",
        )


def _resume(trial: SchedulerTrial) -> None:
    need_state_dict(new_pair(trial, trial.rates)[1])
    for saved_at in dict.fromkeys((2, trial.steps // 3, trial.steps * 2 // 3 + 1)):
        trial.run(resume, saved_at)


def stays(trial: SchedulerTrial, step: int, recorded: Sequence[float], rtol: float) -> None:
    for found, rate in zip(schedule(trial, trial.rates, step + 1)[step], recorded):
        is_same = math.isclose(found, rate, rel_tol=rtol, abs_tol=1e-15)
        require(is_same, f"After {step} steps, the rate is {found:.9g}, and the recorded one {rate:.9g}.")


def _golden(trial: SchedulerTrial) -> None:
    curve = torch.tensor(trial.run(schedule, trial.rates, trial.steps), dtype=torch.float64)
    rtol = 1e-6 if trial.suite.rtol is None else trial.suite.rtol

    def compare(stored: goldens.Stored) -> None:
        recorded = stored.get("as given", {}).get("rates", torch.zeros(0))
        message = f"The golden file does not hold {trial.steps:,} steps of learning rates for these groups."
        require(recorded.shape == curve.shape, message)
        lines = {"now": curve[:, 0].tolist(), "recorded": recorded[:, 0].tolist()}
        trial.plot("learning rate", {name: list(enumerate(lines[name])) for name in lines}, log=False)
        for step in (~torch.isclose(curve, recorded, rtol, 1e-15)).any(1).nonzero()[:1, 0].tolist():
            trial.run(stays, step, recorded[step].tolist(), rtol)

    goldens.check(trial, {"as given": {"rates": curve}}, compare)


def _steps(trial: SchedulerTrial) -> None:
    trial.run(schedule, trial.rates, trial.steps)
    trial.note(f"It took {trial.steps:,} steps.")


TRIAL = SchedulerTrial
CHECKS = {"steps": _steps, "rates": _rates, "every-group": _every_group, "resume": _resume, "golden": _golden}
