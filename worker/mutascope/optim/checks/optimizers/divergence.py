"""Says where two trajectories part, in words and as a plot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .steps import Scales
from .trajectories import SCALES, Trajectory, gap
from .trial import OptimizerTrial as Trial

#: From an entry of ours to its counterpart.
Pairs = Mapping[str, str]


def is_weight(name: str) -> bool:
    return name.startswith("weights")


def pair(ours: Trajectory, theirs: Trajectory) -> dict[str, str]:
    """By name, or else by likeness at the first step, so that `m` finds `exp_avg`."""
    pairs = {name: name for name in ours[-1] if name in theirs[-1]}
    mine, other = (
        [name for name in run[0] if name.startswith("state[0].") and name not in pairs]
        for run in (ours, theirs)
    )
    likely = sorted((_unlikeness(ours[0][one], theirs[0][two]), one, two) for one in mine for two in other)
    for (angle, _), one, two in likely:
        if angle < 0.2 and one in mine and two in other:
            mine.remove(one)
            other.remove(two)
            for name in ours[-1]:
                owner, _, entry = name.partition(".")
                if entry == one.partition(".")[2]:
                    pairs[name] = f"{owner}.{two.partition('.')[2]}"
    return pairs


def _unlikeness(one: Any, other: Any) -> tuple[float, float]:
    """The direction comes first, since a bug may well scale an entry."""
    if one.shape != other.shape or not one.norm() * other.norm() > 0:
        return 1.0, 0.0
    return round(1 - float((one * other).sum() / (one.norm() * other.norm())), 6), gap(one, other)


def gaps(ours: Trajectory, theirs: Trajectory, pairs: Pairs) -> list[dict[str, float]]:
    return [
        {name: gap(mine[name], other[twin]) for name, twin in pairs.items() if name in mine and twin in other}
        for mine, other in zip(ours, theirs)
    ]


def largest(found: list[dict[str, float]]) -> float:
    """Of the weights."""
    return max(off for step in found for name, off in step.items() if is_weight(name))


def draw(trial: Trial, found: list[dict[str, float]], rtol: float) -> None:
    curves: dict[str, dict[int, float]] = {}
    for step, offs in enumerate(found, 1):
        for name, off in offs.items():
            curve = curves.setdefault(name.partition(".")[2] or "weights", {})
            curve[step] = max(curve.get(step, 0.0), min(off, 1e6))
    trial.plot(
        "relative difference", {name: list(curves[name].items()) for name in list(curves)[:8]}, limit=rtol
    )


def first(found: list[dict[str, float]], rtol: float, of_weights: bool) -> tuple[int, str, float] | None:
    """Step, name and gap."""
    for step, offs in enumerate(found, 1):
        past = {name: off for name, off in offs.items() if off > rtol and is_weight(name) == of_weights}
        if past:
            return step, (name := next(iter(past))), past[name]
    return None


def _share(off: float) -> str:
    return f"{off:.3g} {'times' if off >= 1 else 'of'} its size"


def explain(
    found: list[dict[str, float]], pairs: Pairs, rtol: float, other: str, scales: Scales = SCALES
) -> str:
    """The state comes first, since the weights follow from it."""
    weight, state = first(found, rtol, True), first(found, rtol, False)
    told = []
    if state and (not weight or state[0] <= weight[0]):
        step, name, off = state
        twin = f"`{pairs[name].partition('.')[2]}` of " * (pairs[name] != name)
        told.append(f"At step {step}, `{name}` is the first to part from {twin}{other}, by {_share(off)}.")
    if weight:
        step, name, off = weight
        source = "" if told else f" from {other}"
        told.append(f"At step {step}, `{name}` parts{source} by {_share(off)}, where {rtol:.3g} is allowed.")
        if not told[1:] and any(not is_weight(name) for name in pairs):
            told.append("The state still agrees there, so look at the update itself.")
        offs = [off for name, off in found[step - 1].items() if is_weight(name)]
        if source and abs(scales[len(offs) - 1]) < 1e-3 and offs[-1] > 30 * offs[0]:
            told.append("It is worst for the smallest gradients, where `eps` matters.")
    return " ".join(told)
