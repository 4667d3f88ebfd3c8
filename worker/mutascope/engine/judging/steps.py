"""The steps that judging a mutant can take, and the conclusions that it can reach."""

from dataclasses import dataclass
from enum import Enum, auto

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.model.late_imports import ImportCheck
from mutascope.engine.model.plan import Selection
from mutascope.engine.model.suite import Keys, Mode


class Control(Enum):
    """What a control shows. A control is a run of the same tests without the mutant."""

    PASSES = auto()
    #: These tests have never passed in this order and this mode.
    FAILS = auto()
    #: The tests have passed before, but failed or were slow just now. So the mutant's failure says nothing.
    DISTURBED = auto()


@dataclass(frozen=True)
class TryStage:
    """Run the first of the remaining stages with the mutant. The last stage is the whole suite."""

    mode: Mode
    stages: tuple[Selection, ...]
    #: How many failures so far could not be confirmed.
    doubts: int = 0

    @property
    def keys(self) -> Keys:
        return None if self.stages[0] is None else tuple(test.key for test in self.stages[0])


@dataclass(frozen=True)
class _FollowUp:
    mode: Mode
    keys: Keys


class CheckSkips(_FollowUp):
    """Run a control, to wait for a service whose absence may have made a test skip itself."""


@dataclass(frozen=True)
class CheckControl(_FollowUp):
    """Find out whether the tests pass without the mutant. Unless `now` is set, an earlier pass is enough."""

    now: bool


@dataclass(frozen=True)
class CheckTimeout(_FollowUp):
    """Find out whether the tests meet the time limit without the mutant right now."""

    overdue: Attempt


@dataclass(frozen=True)
class CheckImports(_FollowUp):
    """Run the first tests with a mutant that has passed in a fork, to see whether it skips an import."""

    check: ImportCheck


class Repeat(_FollowUp):
    """Run the tests with the mutant again."""


class LookForFlakiness(_FollowUp):
    """Repeat the control many times to expose a flaky test, after a failure that did not repeat."""


@dataclass(frozen=True)
class CheckGpuMemory(_FollowUp):
    """One of three runs that confirm an out-of-memory error: without, with, and again without the mutant."""

    with_mutant: bool


@dataclass(frozen=True)
class Detected:
    #: The run that the verdict rests on.
    attempt: Attempt


@dataclass(frozen=True)
class Survived:
    attempt: Attempt
    #: The last attempt that recorded compared values, for diagnosis. Plain pytest records none.
    watched: Attempt | None


@dataclass(frozen=True)
class CannotTell:
    reason: str


@dataclass(frozen=True)
class Postpone:
    """The failing test is known to be flaky, so the mutant is judged in the next round, without it."""


Step = (
    TryStage
    | CheckSkips
    | CheckImports
    | CheckControl
    | CheckTimeout
    | Repeat
    | LookForFlakiness
    | CheckGpuMemory
)
Conclusion = Detected | Survived | CannotTell | Postpone


@dataclass(frozen=True)
class Executed:
    """An entry in a mutant's history."""

    step: Step
    result: Attempt | Control | None
    #: How many outages all slots had waited out when the step ended.
    outages: int = 0
