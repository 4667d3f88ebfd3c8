"""What a run without mutants has shown, in the terms that a diagnosis needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

#: Path to line numbers.
Lines = Mapping[str, set[int]]
Facts = dict[str, Any]


@dataclass(frozen=True, eq=False)
class ObservedTest:
    """One test, or a file or class that was skipped as a whole."""

    id: str
    #: Its file within the project, and the names after that in its id, without parameters.
    path: str
    names: tuple[str, ...]
    #: `passed`, `skipped`, `xfailed`, or `aside` for one that cannot be trusted.
    outcome: str = "passed"
    reason: str = ""
    lacks_gpu: bool = False
    lines: Lines = field(default_factory=dict)
    #: It may have run any code unseen; and some of it ran in another process, or without the tracer.
    is_blind: bool = False
    is_hidden: bool = False
    #: What its comparisons saw, as `probe.assertions.ledger` sums it up.
    checks: Sequence[Facts] = ()
    fails_alone: bool = False

    @property
    def function(self) -> str:
        return without_parameters(self.id)


@dataclass(frozen=True)
class ObservedSuite:
    tests: Sequence[ObservedTest]
    at_import: Lines
    #: First lines of the functions whose source was read at import, as by a compiler. 0 is the whole file.
    compiled: Lines = field(default_factory=dict)
    #: Per file and first line of a function, what `probe.inputs` found.
    inputs: Mapping[str, Mapping[str, Facts]] = field(default_factory=dict)


def without_parameters(id: str) -> str:
    file, colons, rest = id.partition("::")
    return file + colons + rest.partition("[")[0]


def place_of(site: str) -> tuple[str, int]:
    """The file and the line of a watched comparison."""
    path, line, _ = site.rsplit(":", 2)
    return path, int(line)
