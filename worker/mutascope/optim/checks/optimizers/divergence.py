"""Finds where two trajectories diverge, and describes that in a message and a plot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .steps import SCALES, Scales, Trajectory, gap
from .trial import OptimizerTrial as Trial

#: Maps the name of each entry in our trajectory to its counterpart in the other one.
Pairs = Mapping[str, str]


def is_weight(name: str) -> bool:
    return name.startswith("weights")


def pair(ours: Trajectory, theirs: Trajectory) -> dict[str, str]:
    """Match entries by name, or else by their values at the first step, so that `m` finds `exp_avg`."""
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
    """Return (cosine distance, relative gap). Direction matters most, since a bug may scale an entry."""
    if one.shape != other.shape or not one.norm() * other.norm() > 0:
        return 1.0, 0.0
    return round(1 - float((one * other).sum() / (one.norm() * other.norm())), 6), gap(one, other)


def gaps(ours: Trajectory, theirs: Trajectory, pairs: Pairs) -> list[dict[str, float]]:
    return [
        {name: gap(mine[name], other[twin]) for name, twin in pairs.items() if name in mine and twin in other}
        for mine, other in zip(ours, theirs)
    ]


def largest(found: list[dict[str, float]]) -> float:
    """Return the largest difference of any weight."""
    return max(off for step in found for name, off in step.items() if is_weight(name))


def draw(trial: Trial, found: list[dict[str, float]], rtol: float) -> None:
    curves: dict[str, dict[int, float]] = {}
    for step, offs in enumerate(found, 1):
        for name, off in offs.items():
            curve = curves.setdefault(name.partition(".")[2] or "weights", {})
            curve[step] = max(curve.get(step, 0.0), min(off, 1e6))
    shown = {name: list(curves[name].items()) for name in list(curves)[:8]}
    trial.plot("relative difference", shown, limit=rtol)


def first(found: list[dict[str, float]], rtol: float, of_weights: bool) -> tuple[int, str, float] | None:
    """Return the step, the name and the size of the first difference above `rtol`."""
    for step, offs in enumerate(found, 1):
        for name, off in offs.items():
            if off > rtol and is_weight(name) == of_weights:
                return step, name, off
    return None


def _share(off: float) -> str:
    return f"{off:.3g} {'times' if off >= 1 else 'of'} its size"


def explain(
    found: list[dict[str, float]], pairs: Pairs, rtol: float, other: str, scales: Scales = SCALES
) -> str:
    """Describe the divergence. The state is named first, because the weights follow from it."""
    weight, state = first(found, rtol, True), first(found, rtol, False)
    message = []
    if state and (not weight or state[0] <= weight[0]):
        step, name, off = state
        twin = f"`{pairs[name].partition('.')[2]}` of " if pairs[name] != name else ""
        message.append(f"At step {step}, `{name}` is the first to part from {twin}{other}, by {_share(off)}.")
    if weight:
        step, name, off = weight
        source = "" if message else f" from {other}"
        message.append(
            f"At step {step}, `{name}` parts{source} by {_share(off)}, where {rtol:.3g} is allowed."
        )
        if not message[1:] and any(not is_weight(name) for name in pairs):
            message.append("The state still agrees there, so look at the update itself.")
        offs = [off for name, off in found[step - 1].items() if is_weight(name)]
        if source and abs(scales[len(offs) - 1]) < 1e-3 and offs[-1] > 30 * offs[0]:
            message.append("It is worst for the smallest gradients, where `eps` matters.")
    return " ".join(message)
