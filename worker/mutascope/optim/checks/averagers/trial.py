"""Finds out how a weight averager is built, updated and read."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ... import target_arguments
from ...plan import SuiteTarget
from ...signatures import Signature
from ...targets import A_MODEL, UPDATES, WEIGHTS
from ...training import noise
from ...trial import Trial
from ...verdicts import Skip

_READERS = ("average", "averaged", "averaged_state_dict", "get_average")
#: Arguments that give an averager its own schedule. _NO_DELAY has the values that switch some of them off.
_OWN_SCHEDULE = re.compile(
    "after|every|start|power|gamma|interval|period|freq|_fn|delay|schedule|window|ramp|tau"
)
_NO_DELAY = {
    "(update_)?(every|interval|freq(uency)?)": 1,
    "update_after_step|(swa_|ema_)?start(_step|_iter)?|delay": 0,
}
_AVERAGE = re.compile("ema|swa|av(era)?g|shadow|mean", re.IGNORECASE)


class AveragerTrial(Trial):
    def __init__(self, subject: SuiteTarget, device: str) -> None:
        super().__init__(subject, device)
        self.decay_name = self.signature.find(target_arguments.DECAY)
        self.vary({name: float(text) for name, text in subject.guesses.items()})

    def vary(self, options: Mapping[str, Any]) -> None:
        # Switch off delays and intervals, so that every update counts.
        prompt = {self.signature.find(pattern): value for pattern, value in _NO_DELAY.items()}
        no_delay = {name: value for name, value in prompt.items() if name}
        arguments = {**no_delay, **self.subject.arguments, **options}
        self.has_schedule = any(
            _OWN_SCHEDULE.search(name)
            and name != self.decay_name
            and (name not in no_delay or arguments[name] != no_delay[name])
            for name in self.signature.parameters
        )
        call = self.source.call(
            self.callee, [_argument_for(self.signature.first)], self.source.literals(arguments)
        )
        lines, register = [f"return {call}"], getattr(self.subject.target.value, "register", None)
        if inspect.isfunction(register) and len(Signature(register).required) == 1:
            lines = [f"averager = {call}", "averager.register()", "return averager"]
        self.make, self.built = self.source.define("make", "model", *lines), self.built or call
        default_decay = self.signature.values(arguments).get(self.decay_name or "")
        self.decay = self.suite.expect.get("decay", default_decay)

    def learn(self) -> None:
        averager = self.run(new_pair)[1]
        for method in (*UPDATES, "forward", "__call__"):
            if callable(getattr(averager, method, None)):
                signature = Signature(getattr(averager, method))
                takes = [
                    name
                    for name in signature.parameters
                    if name in signature.required or re.fullmatch(f"{A_MODEL}|{WEIGHTS}", name)
                ]
                if method in UPDATES or any(re.fullmatch(A_MODEL, name) for name in takes):
                    break
        else:
            raise Skip(
                f"It has none of the methods {', '.join(UPDATES)}. Name an adapter that has update(model)."
            )
        kinds = {name: signature.parameters[name].kind for name in takes}
        by_place = [name for name in takes if kinds[name] is inspect.Parameter.POSITIONAL_ONLY]
        named = {name: _argument_for(name) for name in takes if name not in by_place}
        call = self.source.call(f"averager.{method}", list(map(_argument_for, by_place)), named)
        self.update = self.source.define("update", "averager, model, step", call)
        model, averager = self.run(updated_once)
        text = next(_readings(averager, model), None)
        if not text:
            raise Skip(
                "Its average was not found. Name an adapter whose average() returns the tensors by name."
            )
        self.read = self.source.define("read", "averager, model", f"return {text}")


def _argument_for(parameter: str) -> str:
    """Return the source of the value to pass for a parameter of this name."""
    sources = {
        ".*named.*": "model.named_parameters()",
        ".*state.*": "model.state_dict()",
        ".*(step|iter|epoch|update|count).*|[itn]": "step",
        WEIGHTS: "model.parameters()",
    }
    return next((text for pattern, text in sources.items() if re.fullmatch(pattern, parameter)), "model")


def _readings(averager: Any, model: Any) -> Iterator[str]:
    """Yield source expressions that may give the averaged tensors by name, the likeliest first."""
    live = dict(model.named_parameters())
    found = {}
    for name in _READERS:
        method: Any = getattr(averager, name, None)
        if inspect.ismethod(method) and not Signature(method).required:
            found[f"{name}()"] = method()
    held = {**getattr(averager, "_modules", {}), **getattr(averager, "__dict__", {})}
    for name in sorted(held, key=lambda name: not _AVERAGE.search(name)):
        found[name] = held[name]
    for name, value in found.items():
        # An attribute that holds the live weights is not the average, unless its name says so.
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


def updated_once(trial: AveragerTrial) -> tuple[Any, Any]:
    model, averager = new_pair(trial)
    feed(trial, model, averager, 1)
    return model, averager


def flat(tensors: Mapping[str, Any], model: Any) -> Any:
    return torch.cat(
        [tensors[name].detach().flatten().double().cpu() for name, _ in model.named_parameters()]
    )
