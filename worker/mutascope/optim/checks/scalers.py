"""The checks of loss scalers and mixed-precision wrappers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from .. import target_arguments
from ..plan import SuiteTarget
from ..target_arguments import SHORT_WINDOW, WINDOW
from ..targets import is_like_grad_scaler, is_scaler_adapter
from ..training import Weights, copies, distance, noise, through_file
from ..trial import Trial
from ..verdicts import Failure, Skip, is_deliberate, need_state_dict, require, skip_if_refused

_CEILING = "max(imum)?(_loss)?_scale"
_FLOOR = "min(imum)?(_loss)?_scale|floor|threshold"
#: If the growth window is unknown, we wait this many steps for the scale to grow.
_LONGEST = 2100
#: Some scalers wait for several overflows in a row.
PATIENCE = 4
#: The weights, the optimizer and the scaler of one run.
Run = tuple[Weights, Any, Any]


class ScalerTrial(Trial):
    def __init__(self, subject: SuiteTarget, device: str) -> None:
        super().__init__(subject, device)
        window, floor = self.signature.find(WINDOW), self.signature.find(_FLOOR)
        ours: dict[str, Any] = {"device": device} if "device" in self.signature.parameters else {}
        ours |= {window: self.suite.expect.get("window", SHORT_WINDOW)} if window else {}
        arguments = ours | subject.arguments
        values = self.signature.values(arguments)
        self.window = self.suite.expect.get("window") or values.get(window or "")
        self.floor = self.suite.expect.get("floor") or values.get(floor or "")
        self.has_groups = self.has_idle = False
        self.dtype = getattr(subject.target.value, "dtype", torch.float32)
        positional = ["optimizer"] if target_arguments.supplied(subject.target, arguments) else []
        self.built = self.source.call(self.callee, positional, self.source.literals(arguments))
        self.make = self.source.define("make", "optimizer", f"return {self.built}")

    def learn(self) -> None:
        scaler = self.run(new_run)[2]
        if is_scaler_adapter(scaler):
            lines = ["scaler.train_step(loss)"]
        elif is_like_grad_scaler(scaler):
            lines = ["scaler.scale(loss).backward()", "scaler.step(optimizer)", "scaler.update()"]
        else:
            raise Failure(
                "It has neither the methods of torch.amp.GradScaler nor train_step() and get_scale()."
            )
        self.dtype = getattr(scaler, "dtype", self.dtype)
        self.train_step = self.source.define("train_step", "scaler, optimizer, loss", *lines)
        self.run(scales, 2)
        if hasattr(scaler, "is_enabled") and not scaler.is_enabled():
            raise Skip("It has switched itself off, as a CUDA scaler does without a GPU.")


def new_run(trial: ScalerTrial, lr: float = 4.0, momentum: float = 0.0) -> Run:
    weights = [
        torch.nn.Parameter(noise(shape, 1).to(trial.device, trial.dtype)) for shape in ((3, 2), (4,), (2,))
    ]
    groups: Any = weights
    if trial.has_groups:
        groups = [{"params": [w]} for w in weights]
    if trial.has_idle:
        groups = [torch.nn.Parameter(weights[0].detach().clone()), *weights]
    optimizer = torch.optim.SGD(groups, lr=lr, momentum=momentum)
    return weights, optimizer, trial.make(optimizer)


def loss_of(weights: Weights, step: int) -> Any:
    return (
        sum((w.float() * noise(w.shape, 100 + step).to(w.device, torch.float32)).sum() for w in weights) / 256
    )


def take_step(trial: ScalerTrial, run: Run, step: int, fault: float = 0.0, at: int = 0) -> float:
    weights, optimizer, scaler = run
    for w in weights:
        w.grad = None
    addition = torch.zeros_like(weights[at])
    addition.view(-1)[-1] = fault
    hook = weights[at].register_hook(lambda grad: grad + addition)
    trial.train_step(scaler, optimizer, loss_of(weights, step))
    hook.remove()
    return float(scaler.get_scale())


def faults(good: int, bad: int = 0, good_again: int = 0) -> list[float]:
    return [0.0] * good + [math.inf] * bad + [0.0] * good_again


def scales(trial: ScalerTrial, *counts: int) -> list[float]:
    run = new_run(trial, lr=0.01)
    return [float(run[2].get_scale())] + [take_step(trial, run, *each) for each in enumerate(faults(*counts))]


def trains(trial: ScalerTrial) -> None:
    before = copies((run := new_run(trial))[0])
    for step in range(30):
        require(0 < take_step(trial, run, step) < math.inf, "The scale is not a positive, finite number.")
        if distance(before, run[0]):
            return
    require(False, "No weight moved in 30 steps with finite gradients.")


def overflow(trial: ScalerTrial, fault: float, at: int) -> None:
    run = new_run(trial, momentum=0.9)
    scale, before = [take_step(trial, run, step) for step in range(2)][-1], copies(run[0])
    for step in range(2, 2 + PATIENCE):
        lowered = take_step(trial, run, step, fault, at)
        require(
            not distance(before, run[0]),
            f"With {fault} in the gradient of parameter {at}, the weights changed.",
        )
        if lowered < scale:
            break
    require(
        0 < lowered < scale,
        f"After {PATIENCE} gradients with {fault}, the scale went from {scale:g} to {lowered:g}.",
    )
    take_step(trial, run, 9)
    require(
        0 < distance(before, run[0]) < 10,
        "The good step after an overflow was skipped or gave wrong weights.",
    )


def _overflow(trial: ScalerTrial) -> None:
    for at in (0, 1, 2):
        for fault in (math.inf, -math.inf, math.nan):
            trial.run(overflow, fault, at)


def grows(trial: ScalerTrial, window: int) -> None:
    found = scales(trial, 2 * window + 1)
    rises = [step for step in range(1, len(found)) if found[step] > found[step - 1]]
    is_on_time = rises[:1] in ([window], [window + 1]) and rises[1:2] in ([], [rises[0] + window])
    require(is_on_time, f"With a window of {window}, the scale rose at the good steps {rises[:9]}.")


def recovers(trial: ScalerTrial, window: int) -> None:
    found = scales(trial, window - 1, PATIENCE, window + 1)[window - 1 + PATIENCE :]
    rises = [step for step in range(1, len(found)) if found[step] > found[step - 1]]
    is_on_time = rises[:1] in ([window], [window + 1])
    require(
        is_on_time,
        f"With a window of {window}, the scale rose at the good steps {rises[:9]} after an overflow.",
    )


def _window(trial: ScalerTrial) -> int | None:
    if isinstance(trial.window, int) and trial.window > 0:
        return trial.window
    run = new_run(trial, lr=0.01)
    scale = float(run[2].get_scale())
    return next((step for step in range(1, _LONGEST) if take_step(trial, run, step) > scale), None)


def ever_grows(trial: ScalerTrial, steps: int) -> None:
    found = scales(trial, steps)
    require(
        max(found) > found[0],
        f"The scale did not grow in {steps:,} good steps. For a longer window, set expect.window.",
    )


def _growth(trial: ScalerTrial) -> None:
    window = _window(trial)
    if not window:
        return trial.run(ever_grows, _LONGEST)
    found = trial.run(scales, 2 * window + 1, 2, window + 1)
    trial.plot("loss scale", {"two overflows among good steps": list(enumerate(found))})
    trial.note(f"It grows after {window:,} good steps.")
    if not trial.signature.find(_CEILING):  # a scaler with a ceiling may already start there
        trial.run(grows, window)
    return trial.run(recovers, window)


def keeps_floor(trial: ScalerTrial, floor: float) -> None:
    run = new_run(trial)
    for step in range(300):
        scale = take_step(trial, run, step, math.inf)
        require(
            scale >= floor,
            f"After {step + 1} overflows, the scale is {scale:g}, and its minimum is {floor:g}.",
        )


def _floor(trial: ScalerTrial) -> None:
    if not isinstance(trial.floor, (int, float)) or trial.floor <= 0:
        raise Skip("No minimum scale was found among its arguments. If it has one, set expect.floor.")
    try:
        trial.run(keeps_floor, trial.floor)
    except Exception as error:
        if not is_deliberate(error):
            raise
        trial.note(f"At its minimum scale it stops the run with {type(error).__name__}.")


def follows_float32(trial: ScalerTrial, lr: float, counts: Sequence[int], rtol: float) -> None:
    weights, _, scaler = run = new_run(trial, lr)
    start = [w.detach().float().clone() for w in weights]
    optimizer = torch.optim.SGD(plain := copies(start), lr=lr)
    for step, fault in enumerate(faults(*counts)):
        scale = float(scaler.get_scale())
        if take_step(trial, run, step, fault) >= scale and not fault:
            optimizer.zero_grad()
            loss_of(plain, step).backward()
            optimizer.step()
    kept = scaler.master_weights() if hasattr(scaler, "master_weights") else weights
    gap = distance(*([torch.cat([w.float().flatten() for w in each])] for each in (kept, plain)))
    way, grain = distance(start, plain), 0 if kept is not weights else 2 * torch.finfo(trial.dtype).eps
    require(
        gap <= rtol * way + grain,
        f"The weights are {gap:.3g} from those of a float32 run, which moved by {way:.3g}.",
    )
    gap = distance([w.float() for w in weights], plain)
    require(
        gap <= rtol * way + 2 * torch.finfo(trial.dtype).eps,
        f"The model is {gap:.3g} from its master weights.",
    )


def _rtol(trial: ScalerTrial) -> float:
    return trial.suite.rtol or (0.03 if torch.finfo(trial.dtype).bits < 32 else 1e-4)


def _unscale(trial: ScalerTrial) -> None:
    """Run across a rise and a fall of the scale, where a scaler might divide by the old scale."""
    window = min(_window(trial) or SHORT_WINDOW, _LONGEST)
    rtol = _rtol(trial)
    trial.run(follows_float32, 16.0, (3,), rtol)
    trial.run(follows_float32, 16.0 / math.sqrt(window), (window + 2, 1, 2), rtol)


def _every_group(trial: ScalerTrial) -> None:
    trial.has_idle, trial.context = True, "With a parameter that has no gradient"
    trial.run(trains)
    trial.has_idle, trial.has_groups, trial.context = False, True, "With three groups"
    with skip_if_refused():
        trial.run(follows_float32, 16.0, (3,), _rtol(trial))
        trial.run(overflow, math.inf, 2)


def adds_up(trial: ScalerTrial, steps: int) -> None:
    weights, optimizer, scaler = new_run(trial, lr=torch.finfo(trial.dtype).eps)
    start, taken = [w.detach().float().clone() for w in weights], 0
    for _ in range(steps):
        for w in weights:
            w.grad = None
        scale = float(scaler.get_scale())
        trial.train_step(scaler, optimizer, sum(w.float().sum() for w in weights) / 16)
        taken += float(scaler.get_scale()) >= scale
    way = taken * torch.finfo(trial.dtype).eps / 16
    gap = distance([w.float() for w in weights], [w - way for w in start])
    require(
        gap < way / 3, f"{taken} small steps should move each weight by {way:.3g}, and one is {gap:.3g} off."
    )


def _master_weights(trial: ScalerTrial) -> None:
    if torch.finfo(trial.dtype).bits >= 32:
        raise Skip("Its weights are in float32. An adapter for weights in half precision sets `dtype`.")
    trial.run(adds_up, 160)


def resume(trial: ScalerTrial, counts: Sequence[int], saved_at: int) -> None:
    run, twin = new_run(trial), new_run(trial)
    for step, fault in enumerate(faults(*counts)):
        if step == saved_at:
            for w, other in zip(run[0], twin[0]):
                other.data.copy_(w)
            twin[2].load_state_dict(through_file(run[2].state_dict()))
        scale = take_step(trial, run, step, fault)
        if step >= saved_at:
            found, gap = take_step(trial, twin, step, fault), distance(run[0], twin[0])
            require(
                found == scale,
                f"Saved after step {saved_at}, the scale at step {step + 1} is {found:g}, not {scale:g}.",
            )
            require(
                not gap, f"Saved after step {saved_at}, the weights are {gap:.3g} off at step {step + 1}."
            )


def _resume(trial: ScalerTrial) -> None:
    need_state_dict(new_run(trial)[2])
    window = _window(trial) or SHORT_WINDOW
    trial.run(resume, (1, PATIENCE, window // 2 + window + 1), 1 + PATIENCE + window // 2)


TRIAL = ScalerTrial
CHECKS = {
    "steps": lambda trial: trial.run(trains),
    "overflow": _overflow,
    "growth": _growth,
    "floor": _floor,
    "unscale": _unscale,
    "every-group": _every_group,
    "master-weights": _master_weights,
    "resume": _resume,
}
