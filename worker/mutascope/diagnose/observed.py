"""What the runs have shown about each test and each survivor, in the form that a diagnosis needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from mutascope.probe.follow_protocol import Difference, Level, SampledFunction
from mutascope.probe.protocol import ChangedValue, ComparisonSummary

#: Maps each path to line numbers.
Lines = Mapping[str, set[int]]
#: The obstacle to following a value that another run can overcome.
NO_TIME = "that would have taken too long"


class Move(ChangedValue):
    #: The id of the test in which the value changed.
    test: str


class Trail(TypedDict):
    """What following a survivor's changed value has shown."""

    #: How many tests run the mutant, and how many of them were compared with the original.
    tests: int
    followed: int
    #: Why the others were not, or why the expression's value could not be compared. It follows "because".
    obstacle: str
    #: How often the followed tests evaluated the expression, and its value if it only ever had one.
    hits: int
    always: str
    #: The difference that was seen at each level, if any.
    differences: dict[Level, Difference]
    inputs: NotRequired[SampledFunction]


@dataclass(frozen=True, eq=False)
class ObservedTest:
    """One test, or a file or class that was skipped as a whole."""

    id: str
    #: The test's file within the project, and the class and function names of its id, without parameters.
    path: str
    names: tuple[str, ...]
    #: `passed`, `skipped`, `xfailed`, or `aside` for a test that was set aside as failing or flaky.
    outcome: str = "passed"
    reason: str = ""
    lacks_gpu: bool = False
    lines: Lines = field(default_factory=dict)
    #: `is_blind`: the test may have run any code without the tracer seeing it. `is_hidden`: the test is blind
    #: or has forked, so `lines` may be incomplete.
    is_blind: bool = False
    is_hidden: bool = False
    #: A summary of each comparison that the test ran.
    checks: Sequence[ComparisonSummary] = ()
    fails_alone: bool = False

    @property
    def function(self) -> str:
        return without_parameters(self.id)


@dataclass(frozen=True)
class ObservedSuite:
    tests: Sequence[ObservedTest]
    at_import: Lines
    #: The first line of each function whose source was read at import, as by TorchScript. 0 is a whole file.
    compiled: Lines = field(default_factory=dict)


def without_parameters(id: str) -> str:
    file, colons, rest = id.partition("::")
    return file + colons + rest.partition("[")[0]


def place_of(site: str) -> tuple[str, int]:
    """Return the file and the line from the probe's id of a comparison, which starts with `path:line:`."""
    path, line, _ = site.rsplit(":", 2)
    return path, int(line)
