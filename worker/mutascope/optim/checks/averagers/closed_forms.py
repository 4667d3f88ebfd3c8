"""Checks an average against the closest of the known formulas, such as a mean or an EMA."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import torch

from ...training import distance
from ...verdicts import Failure, SoftFailure, require
from .trial import AveragerTrial, feed, fill, flat, new_pair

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
        decays.append(1 - trial.decay)  # `momentum`, `alpha` and `tau` may mean either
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
        raise Failure(f"It is no {wanted} with a steady decay. If it is meant to have one, set expect.decay.")
    _, message, decays = min(forms, key=lambda each: sum(abs(a - b) for a, b in zip(each[2], seen)))
    is_complement = type(trial.decay) is float and abs(seen[-1] - (1 - trial.decay)) < 1e-6
    is_swapped = is_complement and abs(decays[-1] - seen[-1]) > 1e-6
    if is_swapped:
        _, message, decays = forms[0]
    try:
        trial.run(follows, [round(decay, 9) for decay in decays])
    except Failure as error:
        kept, due = (", ".join(f"{round(each, 6) + 0.0:g}" for each in row[:5]) for row in (seen, decays))
        found = f"{error} The nearest closed form is {message}, "
        found += f"whose first updates keep {due} of the old average."
        found += f" These kept {kept}." if kept != due else ""
        found += " That is 1 - decay, where decay belongs." if is_swapped else ""
        if trial.has_schedule and not wanted and not is_swapped:
            raise SoftFailure(
                f"{found} It may have a schedule of its own; expect.form holds it to one."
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
