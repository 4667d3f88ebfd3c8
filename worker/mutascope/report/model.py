"""A report in memory."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

THRESHOLDS = {"high": 80, "low": 60}


class Status(StrEnum):
    KILLED = "Killed"
    TIMEOUT = "Timeout"
    SURVIVED = "Survived"
    NO_COVERAGE = "NoCoverage"
    IGNORED = "Ignored"
    PENDING = "Pending"
    COMPILE_ERROR = "CompileError"
    RUNTIME_ERROR = "RuntimeError"


DETECTED = (Status.KILLED, Status.TIMEOUT)
SURVIVORS = (Status.SURVIVED, Status.NO_COVERAGE)
UNJUDGED = (Status.PENDING, Status.COMPILE_ERROR, Status.RUNTIME_ERROR)


class Position(NamedTuple):
    """Counts from 1. Columns are UTF-16 code units."""

    line: int
    column: int


@dataclass
class Mutant:
    id: str
    operator: str
    start: Position
    end: Position
    replacement: str
    status: Status = Status.PENDING
    reason: str = ""
    function: str = ""
    ignored_by: str = ""
    #: The code runs at import, so any test may depend on it.
    static: bool = False
    covered_by: list[str] = field(default_factory=list)
    killed_by: list[str] = field(default_factory=list)
    tests_completed: int | None = None
    duration_ms: float | None = None
    reused: bool = False
    #: The status under each seed, only where the seeds disagree.
    by_seed: dict[str, str] = field(default_factory=dict)


@dataclass
class FileReport:
    source: str
    mutants: list[Mutant]

    @property
    def counts(self) -> Counter[str]:
        return Counter(mutant.status.value for mutant in self.mutants)


@dataclass
class Report:
    files: dict[str, FileReport] = field(default_factory=dict)
    tests: list[str] = field(default_factory=list)
    project: str = ""
    started: str = ""
    seconds: float = 0.0
    commit: str | None = None
    branch: str | None = None
    #: False when the run was stopped before it had tried every mutant.
    complete: bool = True
    #: What narrowed the run: `since`, `shard` or `id`.
    scope: dict[str, str] = field(default_factory=dict)
    #: Path to reason.
    skipped_files: dict[str, str] = field(default_factory=dict)
    #: Each has `rule` (`red` or `flaky`), `test` and `message`.
    findings: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    engine: dict[str, Any] = field(default_factory=dict)

    def mutants(self) -> Iterator[tuple[str, Mutant]]:
        return ((path, mutant) for path, file in self.files.items() for mutant in file.mutants)

    @property
    def counts(self) -> Counter[str]:
        return Counter(mutant.status.value for _, mutant in self.mutants())


def total(counts: Mapping[str, int], statuses: tuple[Status, ...]) -> int:
    return sum(counts.get(status, 0) for status in statuses)


def score(counts: Mapping[str, int]) -> float | None:
    """Detected mutants as a percentage of the judged ones."""
    judged = total(counts, DETECTED + SURVIVORS)
    return 100 * total(counts, DETECTED) / judged if judged else None


def percent(value: float | None) -> str:
    """Rounds down, so that 100% means no survivor and a failed gate never shows its own bar."""
    return "n/a" if value is None else f"{int(value * 10 + 1e-9) / 10:.1f}%"


def survivor_rank(counts: Mapping[str, int]) -> tuple[int, int]:
    """Sorts files so that the one with the most survivors comes first."""
    return -total(counts, SURVIVORS), -counts.get(Status.SURVIVED, 0)
