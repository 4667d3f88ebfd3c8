"""The checks of weight averagers, such as SWA and EMA."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from .. import target_arguments
from ..plan import SuiteTarget
from ..signatures import Signature
from ..targets import A_MODEL, UPDATES, WEIGHTS
from ..training import distance, noise, through_file
from ..trial import Trial
from ..verdicts import Failure, Skip, SoftFailure, need_state_dict, require

_READERS = ("average", "averaged", "averaged_state_dict", "get_average")
#: `_OWN_SCHEDULE` matches arguments that change when or how fast to average. `_NO_DELAY` turns some off.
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
        turned_off = {name for name in no_delay if arguments[name] == no_delay[name]}
        others = self.signature.parameters.keys() - turned_off - {self.decay_name}
        self.has_schedule = any(map(_OWN_SCHEDULE.search, others))
        model = _argument_for(self.signature.first)
        call = self.source.call(self.callee, [model], self.source.literals(arguments))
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


_UPDATES, _ATOL = 12, 5e-6


def follows(trial: AveragerTrial, decays: Sequence[float]) -> None:
    model, averager = new_pair(trial)
    expected = flat(model.state_dict(), model)
    for step, decay in enumerate(decays, 1):
        feed(trial, model, averager, step)
        expected = decay * expected + (1 - decay) * flat(model.state_dict(), model)
        gap = distance([flat(trial.read(averager, model), model)], [expected])
        require(gap <= _ATOL, f"After update {step}, the average is {gap:.3g} off.")


def _decays(trial: AveragerTrial) -> list[float]:
    """Estimate by least squares how much of the old average each update has kept."""
    model, averager = new_pair(trial)
    old, found = flat(model.state_dict(), model), []
    for step in range(1, _UPDATES + 1):
        feed(trial, model, averager, step)
        live, new = flat(model.state_dict(), model), flat(trial.read(averager, model), model)
        found.append(float((new - live) @ (old - live) / (old - live).square().sum()))
        old = new
    return found


def _closed_forms(trial: AveragerTrial, seen: Sequence[float]) -> Iterator[tuple[str, str, list[float]]]:
    """Yield each candidate formula: its name, a description, and the decay of each update."""
    counts = range(1, _UPDATES + 1)
    is_known = type(trial.decay) in (int, float)
    decays = [trial.decay] if is_known else []
    if not is_known and 0 < seen[-1] < 1 and "swa" not in trial.subject.target.name.lower():
        decays.append(seen[-1])
    if is_known and "decay" not in trial.suite.expect and not re.search("decay|beta", trial.decay_name or ""):
        decays.append(1 - trial.decay)  # `momentum`, `alpha` and `tau` may mean 1 - decay
    if not is_known or trial.suite.expect.get("form") == "mean":
        yield "mean", "the mean of the snapshots", [(n - 1) / n for n in counts]
        yield "mean", "the mean of the initial weights and the snapshots", [n / (n + 1) for n in counts]
    for decay in decays:
        named = f"an EMA with decay {decay:.6g}"
        schedules = [("ema", named, [decay for _ in counts])]
        for lag in (0, 1):
            warm = [min(decay, (1 + n - lag) / (10 + n - lag)) for n in counts]
            schedules.append(("ema-warmup", f"{named} and the warm-up (1 + n) / (10 + n)", warm))
        for rising in ([n / (n + 1) for n in counts], [1 - 1 / n for n in counts]):
            capped = [min(decay, each) for each in rising]
            schedules.append(("ema-warmup", f"{named} that begins as a mean", capped))
        for form, message, schedule in schedules:
            yield form, message, schedule
            yield form, f"{message}, from the first snapshot on", [0.0, *schedule[1:]]
        if 0 < decay < 1:
            corrected = [1 - (1 - decay) / (1 - decay**n) for n in counts]
            yield "ema-debiased", f"{named} and bias correction", corrected


def _match(trial: AveragerTrial) -> None:
    seen, wanted = trial.run(_decays), trial.suite.expect.get("form")
    forms = [each for each in _closed_forms(trial, seen) if wanted in (None, each[0])]
    if not forms:
        raise Failure(
            f"The average does not match the form `{wanted}` with a steady decay. "
            "If it is meant to have one, "
            "set expect.decay."
        )
    _, message, decays = min(forms, key=lambda each: sum(abs(a - b) for a, b in zip(each[2], seen)))
    is_complement = type(trial.decay) is float and abs(seen[-1] - (1 - trial.decay)) < 1e-6
    is_swapped = is_complement and abs(decays[-1] - seen[-1]) > 1e-6
    if is_swapped:
        _, message, decays = forms[0]
    try:
        trial.run(follows, [round(decay, 9) for decay in decays])
    except Failure as error:
        kept, due = (", ".join(f"{round(each, 6) + 0.0:g}" for each in row[:5]) for row in (seen, decays))
        found = f"{error} The nearest known formula is {message}, "
        found += f"whose first updates keep {due} of the old average."
        found += f" These kept {kept}." if kept != due else ""
        found += " It uses 1 - decay where it should use decay." if is_swapped else ""
        if trial.has_schedule and not wanted and not is_swapped:
            raise SoftFailure(
                f"{found} It may have a schedule of its own; set expect.form to require one formula."
            ) from None
        raise Failure(found) from None
    trial.result.setdefault("message", f"It is {message}.")


def buffers_stay_in_range(trial: AveragerTrial) -> None:
    model, averager = new_pair(trial)
    for step in range(1, _UPDATES + 1):
        fill(model, step)
        model[1].running_var.fill_(5.0)
        trial.update(averager, model, step)
    found = trial.read(averager, model).get("1.running_var", torch.zeros(1)).abs().max().item()
    require(found <= 5.0001, f"A buffer was never above 5, and its average is {found:.3g}.")


def check_average(trial: AveragerTrial) -> None:
    trial.run(buffers_stay_in_range)
    _match(trial)
    name = trial.decay_name
    is_ours = name not in trial.subject.arguments and "decay" not in trial.suite.expect
    if name and is_ours and trial.decay != 0.3:
        trial.vary({name: 0.3})
        trial.context = f"With {name}=0.3"
        _match(trial)


_LONGEST_WAIT = 1200


def moves(trial: AveragerTrial) -> None:
    model, averager = new_pair(trial)
    start = flat(model.state_dict(), model)
    for step in range(1, _LONGEST_WAIT):
        feed(trial, model, averager, step)
        if distance([flat(trial.read(averager, model), model)], [start]):
            return
    require(False, f"The average did not move in {step:,} updates.")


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
        held = [
            name for name, tensor in trial.read(averager, model).items() if getattr(tensor, "grad_fn", None)
        ]
        require(step < 2 or not held, f"Each update adds to an autograd graph that {', '.join(held)} keep.")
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
    name = "1.num_batches_tracked"
    if name not in trial.read(averager, model):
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
    need_state_dict(new_pair(trial)[1])
    trial.run(resume, 3)


TRIAL = AveragerTrial
CHECKS = {
    "steps": lambda trial: trial.run(moves),
    "average": check_average,
    "snapshot-alias": lambda trial: trial.run(snapshot_alias),
    "integer-buffers": _integer_buffers,
    "resume": _resume,
}
