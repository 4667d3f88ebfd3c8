"""Learns how an averager is built, updated and read."""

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
#: Arguments that make for a schedule of the averager's own, and the values that switch some of them off.
_OWN_SCHEDULE = re.compile(
    "after|every|start|power|gamma|interval|period|freq|_fn|delay|schedule|window|ramp|tau"
)
_PROMPT = {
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
        # Without its waits, every update counts.
        prompt = {name: value for pattern, value in _PROMPT.items() if (name := self.signature.find(pattern))}
        arguments = {**prompt, **self.subject.arguments, **options}
        self.has_schedule = any(
            _OWN_SCHEDULE.search(name)
            and name != self.decay_name
            and (name not in prompt or arguments[name] != prompt[name])
            for name in self.signature.parameters
        )
        call = self.source.call(
            self.callee, [_handed(self.signature.first)], self.source.spell_all(arguments)
        )
        lines = [f"return {call}"]
        if (
            inspect.isfunction(register := getattr(self.subject.target.value, "register", None))
            and len(Signature(register).required) == 1
        ):
            lines = [f"averager = {call}", "averager.register()", "return averager"]
        self.make, self.built = self.source.define("make", "model", *lines), self.built or call
        self.decay = self.suite.expect.get(
            "decay", self.signature.values(arguments).get(self.decay_name or "")
        )

    def learn(self) -> None:
        averager = self.run(new_pair)[1]
        methods = {
            name: Signature(getattr(averager, name))
            for name in (*UPDATES, "forward", "__call__")
            if callable(getattr(averager, name, None))
        }
        takes = {
            name: [
                each
                for each in signature.parameters
                if each in signature.required or re.fullmatch(f"{A_MODEL}|{WEIGHTS}", each)
            ]
            for name, signature in methods.items()
        }
        method = next(
            (
                name
                for name in takes
                if name in UPDATES or any(re.fullmatch(A_MODEL, each) for each in takes[name])
            ),
            None,
        )
        if not method:
            raise Skip(
                f"It has none of the methods {', '.join(UPDATES)}. Name an adapter that has update(model)."
            )
        by_place = [
            each
            for each in takes[method]
            if methods[method].parameters[each].kind is inspect.Parameter.POSITIONAL_ONLY
        ]
        named = {each: _handed(each) for each in takes[method] if each not in by_place}
        call = self.source.call(f"averager.{method}", list(map(_handed, by_place)), named)
        self.update = self.source.define("update", "averager, model, step", call)
        model, averager = self.run(updated_once)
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
        ".*(step|iter|epoch|update|count).*|[itn]": "step",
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


def updated_once(trial: AveragerTrial) -> tuple[Any, Any]:
    model, averager = new_pair(trial)
    feed(trial, model, averager, 1)
    return model, averager


def flat(tensors: Mapping[str, Any], model: Any) -> Any:
    return torch.cat(
        [tensors[name].detach().flatten().double().cpu() for name, _ in model.named_parameters()]
    )
