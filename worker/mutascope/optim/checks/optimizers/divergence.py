"""Finds where two trajectories diverge, and describes that in a message and a plot."""

from __future__ import annotations

from typing import Any

from .steps import SCALES, Scales, Trajectory, gap
from .trial import OptimizerTrial as Trial


def is_weight(name: str) -> bool:
    return name.startswith("weights")


class Divergence:
    def __init__(self, ours: Trajectory, theirs: Trajectory) -> None:
        #: Maps the name of each entry in our trajectory to its counterpart in the other one.
        self._pairs = _pair(ours, theirs)
        #: For each step, the relative difference of each entry.
        self._gaps = []
        for mine, other in zip(ours, theirs):
            shared = {name: twin for name, twin in self._pairs.items() if name in mine and twin in other}
            self._gaps.append({name: gap(mine[name], other[twin]) for name, twin in shared.items()})
        #: The largest difference of any weight.
        self.largest = max(off for step in self._gaps for name, off in step.items() if is_weight(name))

    def draw(self, trial: Trial, rtol: float) -> None:
        """Plot the differences. An earlier plot stays, unless the weights diverge here."""
        if self.largest <= rtol and "plot" in trial.result:
            return
        curves: dict[str, dict[int, float]] = {}
        for step, offs in enumerate(self._gaps, 1):
            for name, off in offs.items():
                curve = curves.setdefault(name.partition(".")[2] or "weights", {})
                curve[step] = max(curve.get(step, 0.0), min(off, 1e6))
        shown = {name: list(curves[name].items()) for name in list(curves)[:8]}
        trial.plot("relative difference", shown, limit=rtol)

    def first(self, rtol: float, of_weights: bool) -> tuple[int, str, float] | None:
        """Return the step, the name and the size of the first difference above `rtol`."""
        for step, offs in enumerate(self._gaps, 1):
            for name, off in offs.items():
                if off > rtol and is_weight(name) == of_weights:
                    return step, name, off
        return None

    def explain(self, rtol: float, other: str, scales: Scales = SCALES) -> str:
        """Describe the divergence. The state is named first, because the weights follow from it."""
        weight, state = self.first(rtol, True), self.first(rtol, False)
        message = []
        if state and (not weight or state[0] <= weight[0]):
            step, name, off = state
            twin = f"`{self._pairs[name].partition('.')[2]}` of " if self._pairs[name] != name else ""
            message.append(
                f"At step {step}, `{name}` is the first to differ from {twin}{other}, by {_share(off)}."
            )
        if weight:
            step, name, off = weight
            source = "" if message else f" from {other}"
            message.append(
                f"At step {step}, `{name}` differs{source} by {_share(off)}, where {rtol:.3g} is allowed."
            )
            if not message[1:] and any(not is_weight(name) for name in self._pairs):
                message.append("The state still agrees there, so look at the update itself.")
            offs = [off for name, off in self._gaps[step - 1].items() if is_weight(name)]
            if source and abs(scales[len(offs) - 1]) < 1e-3 and offs[-1] > 30 * offs[0]:
                message.append("It is worst for the smallest gradients, where `eps` matters.")
        return " ".join(message)


def _pair(ours: Trajectory, theirs: Trajectory) -> dict[str, str]:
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


def _share(off: float) -> str:
    return f"{off:.3g} {'times' if off >= 1 else 'of'} its size"
