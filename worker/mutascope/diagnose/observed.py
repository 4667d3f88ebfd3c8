"""What the baseline run has shown about each test, in the form that a diagnosis needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mutascope.probe.protocol import ChangedValue, ComparisonSummary, SampledFunction

#: Maps each path to line numbers.
Lines = Mapping[str, set[int]]


class Move(ChangedValue):
    #: The id of the test in which the value changed.
    test: str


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
    #: What the probe found about each function's inputs, by file and by the function's first line.
    inputs: Mapping[str, Mapping[str, SampledFunction]] = field(default_factory=dict)


def without_parameters(id: str) -> str:
    file, colons, rest = id.partition("::")
    return file + colons + rest.partition("[")[0]


def place_of(site: str) -> tuple[str, int]:
    """Return the file and the line from the probe's id of a comparison, which starts with `path:line:`."""
    path, line, _ = site.rsplit(":", 2)
    return path, int(line)
