"""The state of one check of one target: how to drive the target, and what the check has found so far."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from .scripts import TargetSource, write_script
from .signatures import Signature
from .verdicts import CheckResult, PlotCurve

if TYPE_CHECKING:
    from .plan import SuiteTarget

T = TypeVar("T")
Points = Sequence[tuple[float, float]]
_MAX_POINTS, _MAX_CURVES = 80, 8


class Trial:
    """A check runs experiments: functions of a trial whose source becomes the script of a failure.

    In a script, each `trial.attribute` is replaced by its value. So an experiment may read the trial's
    attributes but not call its methods, and none of its variables may have the name of a global.
    """

    #: Builds a new instance of the target.
    make: Callable[..., Any]

    def __init__(self, subject: SuiteTarget, device: str) -> None:
        self.subject, self.suite, self.device = subject, subject.suite, device
        self.source, self.signature = TargetSource(), Signature(subject.target.value)
        self.callee = self.source.literal(subject.target.value, subject.target.label)
        #: The fields of the check's result that are known so far.
        self.result: CheckResult = {}
        #: The source of the call that builds the target.
        self.built = ""
        #: The prefix of a failure's message, such as "With momentum=0.9".
        self.context = ""
        #: The experiment for a failure's script, with its arguments.
        self.script: tuple[Any, Sequence[Any]] | None = None
        self.watcher: Callable[[str], None] | None = None
        #: Whether a golden may be recorded or updated. See `golden.fixtures.recorder`.
        self.mode = ""

    def learn(self) -> None:
        """Find out how to build and step the target. Raises the error that keeps it from stepping."""
        raise NotImplementedError

    def run(self, experiment: Callable[..., T], *arguments: Any) -> T:
        self.set_script(experiment, *arguments)
        return experiment(self, *arguments)

    def set_script(self, experiment: Callable[..., object], *arguments: Any) -> None:
        """Choose the experiment for the script without running it."""
        self.script = experiment, arguments
        if self.watcher:
            self.watcher(write_script(self, experiment, arguments))

    def note(self, message: str) -> None:
        self.result["message"] = message

    def plot(
        self, y: str, curves: Mapping[str, Points], log: bool = True, limit: float | None = None
    ) -> None:
        drawn = [PlotCurve(label=name, points=_thinned(points)) for name, points in curves.items() if points]
        self.result["plot"] = {"x": "step", "y": y, "log": log, "curves": drawn[-_MAX_CURVES:]}
        if limit is not None:
            self.result["plot"]["limit"] = limit


def _thinned(points: Points) -> list[list[float | str]]:
    stride = math.ceil(len(points) / (_MAX_POINTS - 1))
    kept = [*points[:-1:stride], points[-1]]
    return [[x, float(f"{y:.4g}") if math.isfinite(y) else "NaN"] for x, y in kept]
