"""The checks of weight averagers, such as SWA and EMA."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from . import filling
from .planning import Subject
from .signatures import Signature
from .targets import UPDATES, WEIGHTS
from .training import distance, noise, through_file
from .trial import Trial
from .verdicts import Doubt, Failure, Skip, require

_READERS = ("average", "averaged", "averaged_state_dict", "get_average")
_AVERAGE = re.compile("ema|swa|av(era)?g|shadow|mean", re.IGNORECASE)
#: Arguments that make for a schedule of the averager's own.
_OWN_SCHEDULE = re.compile(
    "after|every|start|power|gamma|interval|period|freq|_fn|delay|schedule|window|ramp"
)
_UPDATES, _LONGEST_WAIT, _ATOL = 12, 1200, 5e-6


class AveragerTrial(Trial):
    def __init__(self, subject: Subject, device: str) -> None:
        super().__init__(subject, device)
        self.decay_name = self.signature.find(filling.DECAY)
        self.vary({name: float(text) for name, text in subject.guesses.items()})

    def vary(self, options: Mapping[str, Any]) -> None:
        arguments = {**self.subject.arguments, **options}
        call = self.source.call(
            self.callee, [_handed(self.signature.first)], self.source.spell_all(arguments)
        )
        self.make, self.built = self.source.define("make", "model", f"return {call}"), self.built or call
        self.decay = self.suite.expect.get(
            "decay", self.signature.values(arguments).get(self.decay_name or "")
        )

    def learn(self) -> None:
        model, averager = self.run(new_pair)
        method = next((name for name in UPDATES if callable(getattr(averager, name, None))), None)
        if not method:
            raise Failure(
                f"It has none of the methods {', '.join(UPDATES)}. Name an adapter that has update(model)."
            )
        signature = Signature(getattr(averager, method))
        wanted = [name for name in signature.required if name != signature.first]
        given = [_handed(signature.first)] * (signature.first in signature.required) + ["step"] * len(wanted)
        self.update = self.source.define(
            "update", "averager, model, step", f"averager.{method}({', '.join(given)})"
        )
        self.run(feed, model, averager, 1)
        self.last = None
        if not (text := next(_readings(averager, model), None)):
            raise Skip(
                "Its average was not found. Name an adapter whose average() returns the tensors by name."
            )
        self.read = self.source.define("read", "averager, model", f"return {text}")


def _handed(parameter: str) -> str:
    """Source for the argument of this name."""
    sources = {
        ".*named.*": "model.named_parameters()",
        ".*state.*": "model.state_dict()",
        ".*(step|iter|epoch).*": "step",
        WEIGHTS: "model.parameters()",
    }
    return next((text for pattern, text in sources.items() if re.fullmatch(pattern, parameter)), "model")


def _readings(averager: Any, model: Any) -> Iterator[str]:
    """Source that gives the averaged tensors by name. The likeliest comes first."""
    live = dict(model.named_parameters())
    found = {}
    for name in _READERS:
        if inspect.ismethod(method := getattr(averager, name, None)) and not Signature(method).required:
            found[f"{name}()"] = method()
    held = {**getattr(averager, "_modules", {}), **getattr(averager, "__dict__", {})}
    for name in sorted(held, key=lambda name: not _AVERAGE.search(name)):
        found[name] = held[name]
    for name, value in found.items():
        # What holds the live weights is no average, unless it is called one.
        is_named = _AVERAGE.search(name)
        if isinstance(value, torch.nn.Module):
            if live.keys() <= value.state_dict().keys() and (is_named or value is not model):
                yield f"averager.{name}.state_dict()"
        elif isinstance(value, Mapping) and live.keys() <= value.keys():
            yield f"averager.{name}"
        elif isinstance(value, (list, tuple, torch.nn.ParameterList)):
            shapes = [getattr(each, "shape", None) for each in value]
            if shapes == [w.shape for w in live.values()] and (is_named or value[0] is not live["0.weight"]):
                yield f"dict(zip(dict(model.named_parameters()), averager.{name}))"


def new_pair(trial: AveragerTrial) -> tuple[Any, Any]:
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2)).to(
        trial.device, torch.float64
    )
    fill(model, 0)
    return model, trial.make(model)


def fill(model: Any, step: int) -> None:
    for number, tensor in enumerate(model.state_dict().values()):
        tensor.copy_(
            noise(tensor.shape, 100 * step + number) if tensor.is_floating_point() else 1000 + 7 * step
        )


def feed(trial: AveragerTrial, model: Any, averager: Any, step: int) -> None:
    fill(model, step)
    trial.update(averager, model, step)


def flat(tensors: Mapping[str, Any], model: Any) -> Any:
    return torch.cat(
        [tensors[name].detach().flatten().double().cpu() for name, _ in model.named_parameters()]
    )


def moves(trial: AveragerTrial) -> None:
    model, averager = new_pair(trial)
    start = flat(model.state_dict(), model)
    for step in range(1, _LONGEST_WAIT):
        feed(trial, model, averager, step)
        if distance([flat(trial.read(averager, model), model)], [start]):
            return
    require(False, f"The average did not move in {step:,} updates.")


def follows(trial: AveragerTrial, decays: Sequence[float]) -> None:
    model, averager = new_pair(trial)
    expected = flat(model.state_dict(), model)
    for step, decay in enumerate(decays, 1):
        feed(trial, model, averager, step)
        expected = decay * expected + (1 - decay) * flat(model.state_dict(), model)
        gap = distance([flat(trial.read(averager, model), model)], [expected])
        require(gap <= _ATOL, f"After update {step}, the average is {gap:.3g} off.")


def _decays(trial: AveragerTrial) -> list[float]:
    """How much of the old average each update has kept, by least squares."""
    model, averager = new_pair(trial)
    old, found = flat(model.state_dict(), model), []
    for step in range(1, _UPDATES + 1):
        feed(trial, model, averager, step)
        live, new = flat(model.state_dict(), model), flat(trial.read(averager, model), model)
        found.append(float((new - live) @ (old - live) / (old - live).square().sum()))
        old = new
    return found


def _closed_forms(trial: AveragerTrial, seen: Sequence[float]) -> Iterator[tuple[str, str, list[float]]]:
    """Form, description, and the decay of each update."""
    counts = range(1, _UPDATES + 1)
    is_known = type(trial.decay) in (int, float)
    decays = (
        [trial.decay]
        if is_known
        else [seen[-1]] * (0 < seen[-1] < 1 and "swa" not in trial.subject.target.name.lower())
    )
    if is_known and "decay" not in trial.suite.expect and not re.search("decay|beta", trial.decay_name or ""):
        decays.append(1 - trial.decay)  # `momentum`, `alpha` and `tau` are used in both senses
    if not is_known or trial.suite.expect.get("form") == "mean":
        yield "mean", "the mean of the snapshots", [(n - 1) / n for n in counts]
        yield "mean", "the mean of the initial weights and the snapshots", [n / (n + 1) for n in counts]
    for decay in decays:
        named = f"an EMA with decay {decay:.6g}"
        schedules = [("ema", named, [decay for _ in counts])]
        for lag in (0, 1):
            warm = [min(decay, (1 + n - lag) / (10 + n - lag)) for n in counts]
            schedules.append(("ema-warmup", f"{named} and the warm-up (1 + n) / (10 + n)", warm))
        schedules.append(
            ("ema-warmup", f"{named} that begins as a mean", [min(decay, n / (n + 1)) for n in counts])
        )
        schedules.append(
            ("ema-warmup", f"{named} that begins as a mean", [min(decay, 1 - 1 / n) for n in counts])
        )
        for form, told, schedule in schedules:
            yield form, told, schedule
            yield form, f"{told}, from the first snapshot on", [0.0, *schedule[1:]]
        if 0 < decay < 1:
            yield (
                "ema-debiased",
                f"{named} and bias correction",
                [1 - (1 - decay) / (1 - decay**n) for n in counts],
            )


def _match(trial: AveragerTrial) -> None:
    seen, wanted = trial.run(_decays), trial.suite.expect.get("form")
    forms = [each for each in _closed_forms(trial, seen) if wanted in (None, each[0])]
    if not forms:
        raise Failure(f"It is no {wanted} with a steady decay. If it is meant to have one, set expect.decay.")
    _, told, decays = min(forms, key=lambda each: sum(abs(a - b) for a, b in zip(each[2], seen)))
    try:
        trial.run(follows, [round(decay, 9) for decay in decays])
    except Failure as error:
        kept, due = (
            ", ".join(f"{abs(each) if abs(each) < 1e-9 else each:.3f}" for each in row[:5])
            for row in (seen, decays)
        )
        found = (
            f"{error} The nearest closed form is {told}, whose first updates keep {due} of the old average."
        )
        found += f" These kept {kept}." * (kept != due)
        if type(trial.decay) is float and abs(seen[-1] - (1 - trial.decay)) < 1e-6 < abs(trial.decay - 0.5):
            found += " That is 1 - decay, where decay belongs."
        if not wanted and any(map(_OWN_SCHEDULE.search, trial.signature.parameters)):
            raise Doubt(f"{found} It may have a schedule of its own; expect.form holds it to one.") from None
        raise Failure(found) from None
    trial.seen.setdefault("message", f"It is {told}.")


def _average(trial: AveragerTrial) -> None:
    _match(trial)
    name = trial.decay_name
    if (
        name
        and name not in trial.subject.arguments
        and "decay" not in trial.suite.expect
        and trial.decay != 0.3
    ):
        trial.vary({name: 0.3})
        trial.context = f"With {name}=0.3"
        _match(trial)


def snapshot_alias(trial: AveragerTrial) -> None:
    model, averager = new_pair(trial)
    for step in range(1, 4):
        fill(model, step)
        live = flat(model.state_dict(), model)
        trial.update(averager, model, step)
        require(
            not distance([live], [flat(model.state_dict(), model)]), f"Update {step} changed the live model."
        )
        before = {
            name: tensor.clone()
            for name, tensor in trial.read(averager, model).items()
            if torch.is_tensor(tensor)
        }
        fill(model, 50 + step)
        after = trial.read(averager, model)
        moved = [name for name in before if not torch.equal(before[name], after[name])]
        require(
            not moved,
            f"After update {step}, changing the live model changed the average's {', '.join(moved)}.",
        )


def integer_buffers(trial: AveragerTrial, name: str) -> None:
    model, averager = new_pair(trial)
    for step in range(1, 5):
        feed(trial, model, averager, step)
        found = trial.read(averager, model)[name]
        require(found.dtype == torch.int64, f"After update {step}, {name} is {found.dtype}, not torch.int64.")
        require(
            1000 - step <= found <= 1000 + 7 * step,
            f"{name} was 1000 to {1000 + 7 * step}, and its average is {found}.",
        )


def _integer_buffers(trial: AveragerTrial) -> None:
    model, averager = new_pair(trial)
    feed(trial, model, averager, 1)
    if (name := "1.num_batches_tracked") not in trial.read(averager, model):
        raise Skip("It keeps no integer buffers.")
    trial.run(integer_buffers, name)


def resume(trial: AveragerTrial, saved_at: int) -> None:
    (model, averager), (twin, resumed) = new_pair(trial), new_pair(trial)
    for step in range(1, saved_at + 13):
        feed(trial, model, averager, step)
        if step == saved_at:
            twin.load_state_dict(model.state_dict())
            resumed.load_state_dict(through_file(averager.state_dict()))
        elif step > saved_at:
            feed(trial, twin, resumed, step)
            gap = distance(
                [flat(trial.read(averager, model), model)], [flat(trial.read(resumed, twin), twin)]
            )
            require(not gap, f"Saved after update {saved_at}, the average is {gap:.3g} off at update {step}.")


def _resume(trial: AveragerTrial) -> None:
    averager = new_pair(trial)[1]
    if not hasattr(averager, "state_dict") or not hasattr(averager, "load_state_dict"):
        raise Skip("It has no state_dict() and load_state_dict().")
    trial.run(resume, 3)


TRIAL = AveragerTrial
CHECKS = {
    "steps": lambda trial: trial.run(moves),
    "average": _average,
    "snapshot-alias": lambda trial: trial.run(snapshot_alias),
    "integer-buffers": _integer_buffers,
    "resume": _resume,
}
