"""One check of one target: what has been learnt of it, and what the check has seen."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from .scripts import TargetSource, write_script
from .signatures import Signature

if TYPE_CHECKING:
    from .plan import SuiteTarget

T = TypeVar("T")
Points = Sequence[tuple[float, float]]
_MAX_POINTS, _MAX_CURVES = 80, 8


class Trial:
    """An experiment is a function of a trial that reads only the trial's attributes. See `scripts`."""

    #: A fresh instance of the target.
    make: Callable[..., Any]

    def __init__(self, subject: SuiteTarget, device: str) -> None:
        self.subject, self.suite, self.device = subject, subject.suite, device
        self.source, self.signature = TargetSource(), Signature(subject.target.value)
        self.callee = self.source.spell(subject.target.value, subject.target.label)
        #: For the check's entry in the report.
        self.seen: dict[str, Any] = {}
        #: The call that builds the target.
        self.built = ""
        #: What sets the running experiment apart, such as "With momentum=0.9".
        self.context = ""
        #: The experiment that a failure's script shows, with its arguments.
        self.last: tuple[Any, Sequence[Any]] | None = None
        self.watcher: Callable[[str], None] | None = None
        #: Set by whoever runs the check: what to do about a golden. See `golden.recording`.
        self.mode = ""

    def learn(self) -> None:
        """Finds out how to build and to drive the target. Raises what keeps it from taking a step."""
        raise NotImplementedError

    def run(self, experiment: Callable[..., T], *arguments: Any) -> T:
        self.show(experiment, *arguments)
        return experiment(self, *arguments)

    def show(self, experiment: Callable[..., object], *arguments: Any) -> None:
        """For a check that works out more than its script needs to."""
        self.last = experiment, arguments
        if self.watcher:
            self.watcher(write_script(self, experiment, arguments))

    def say(self, message: str) -> None:
        self.seen["message"] = message

    def plot(
        self, y: str, curves: Mapping[str, Points], log: bool = True, limit: float | None = None
    ) -> None:
        drawn = [{"label": label, "points": _thinned(points)} for label, points in curves.items() if points]
        self.seen["plot"] = {"x": "step", "y": y, "log": log, "curves": drawn[-_MAX_CURVES:]}
        self.seen["plot"] |= {} if limit is None else {"limit": limit}


def _thinned(points: Points) -> list[list[float | str]]:
    stride = math.ceil(len(points) / (_MAX_POINTS - 1))
    kept = [*points[:-1:stride], points[-1]]
    return [[x, float(f"{y:.4g}") if math.isfinite(y) else "NaN"] for x, y in kept]
