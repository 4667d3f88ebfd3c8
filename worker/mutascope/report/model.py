"""The types of a report, and the scores that are computed from it.

`MutantDetails` and `RunDetails` also describe our own objects in the JSON, and are checked on reading.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct, field

from mutascope.json_input import Count, Number
from mutascope.report.sections.delta import Delta
from mutascope.report.sections.estimate import SAMPLE, Estimate, Sample, combined, extrapolated
from mutascope.report.sections.evidence import Evidence
from mutascope.report.sections.findings import Finding
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.sections.optimizers import OptimizerTarget
from mutascope.report.sections.remedies import Fix
from mutascope.report.sections.tolerances import ToleranceEntry

THRESHOLDS = {"high": 80, "low": 60}
OUTCOMES = ("passed", "failed", "error", "skipped")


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
#: The statuses of the mutants that count in the score once the run is finished.
SCORED = (*DETECTED, *SURVIVORS, Status.PENDING)
#: A survivor in one of these triage states does not count in the adjusted score or in a gate.
DISMISSING = ("equivalent", "accepted")


class Position(NamedTuple):
    """Lines and columns count from 1. Columns are UTF-16 code units."""

    line: int
    column: int


class Lack(StrEnum):
    """A field that an imported format does not provide. The mutant holds a placeholder value for it."""

    LINE = "line"
    COLUMNS = "columns"
    REPLACEMENT = "replacement"
    OPERATOR = "operator"


class Triage(Struct, frozen=True):
    """What someone has decided about a survivor."""

    state: str
    note: str = ""
    by: str = ""
    at: str = ""
    #: The function has changed since the decision, so the decision no longer counts.
    is_lapsed: bool = field(default=False, name="lapsed")


class MutantDetails(Struct, kw_only=True, rename="camel"):
    """What Stryker's schema has no field for. It is written in this order, on which a digest depends."""

    reused: bool = False
    function: str = ""
    ignored_by: str = ""
    #: The status under each random seed. It is filled only if the seeds gave different statuses.
    by_seed: dict[str, str] = field(default={}, name="statusBySeed")
    #: Why it survived: one of `causes.CAUSES`.
    cause: str = ""
    evidence: Evidence | None = None
    #: What to do to kill it. Survivors that one action would fix have exactly the same text.
    next_step: str = ""
    #: `assertion` if any test that killed it failed an assertion, else `crash`.
    killed_how: str = ""
    #: The killing tests that crashed. It is filled only if other killing tests failed an assertion.
    crashed_in: tuple[str, ...] = ()
    #: In a partial file, the mutant's diff without headers. Each row starts with " ", "-" or "+".
    hunk: str = ""
    #: The device on which a job tested it: `cpu`, or the model of the GPUs.
    device: str = ""
    lacks: tuple[Lack, ...] = ()
    triage: Triage | None = None


class Mutant(MutantDetails):
    id: str
    operator: str
    start: Position
    end: Position
    replacement: str
    status: Status = Status.PENDING
    reason: str = ""
    #: The code runs at import, so any test may depend on it.
    static: bool = False
    covered_by: list[str] = []
    killed_by: list[str] = []
    tests_completed: int | None = None
    duration_ms: float | None = None
    #: Another tool's words for the edit, such as `<= to <`.
    description: str = ""

    @property
    def is_dismissed(self) -> bool:
        """True for a survivor marked equivalent or accepted. The server's gates use its own marks instead."""
        triage = self.triage
        is_marked = triage is not None and triage.state in DISMISSING and not triage.is_lapsed
        return is_marked and self.status in SURVIVORS


class FileReport(Struct):
    source: str
    mutants: list[Mutant]
    language: str = "python"
    #: The import lacked the source or the columns, so `source` is a placeholder or only a part.
    partial: bool = False
    #: The number of mutants, by status, that an import counts for this file but does not list.
    unlisted: dict[str, int] = {}

    @property
    def counts(self) -> Counter[str]:
        return Counter(mutant.status.value for mutant in self.mutants) + Counter(self.unlisted)

    @property
    def survivors(self) -> list[Mutant]:
        return [mutant for mutant in self.mutants if mutant.status in SURVIVORS]

    @property
    def is_vague(self) -> bool:
        """Whether another program marked the file as `partial` without saying what is missing."""
        return self.partial and not any(mutant.hunk or mutant.lacks for mutant in self.mutants)


class TestResult(NamedTuple):
    name: str
    #: One of OUTCOMES.
    outcome: str
    seconds: float | None = None
    message: str = ""


class Coverage(NamedTuple):
    """The numbers of a file's lines that ran, and of those that did not."""

    covered: list[int]
    missing: list[int]
    branches: int = 0
    covered_branches: int = 0


class RunDetails(Struct, kw_only=True, rename="camel"):
    """The fields of a report that have the same form in its JSON, under the top-level `mutascope`."""

    project: str = ""
    started: str = ""
    seconds: Number = 0.0
    commit: str | None = None
    #: The tested files differ from `commit`.
    uncommitted: bool = False
    branch: str | None = None
    pull_request: Count | None = None
    #: False when the run did not try every mutant, because it was stopped or drew a sample.
    complete: bool = True
    #: What narrowed the run: `since`, `shard`, `id`, or `files` for an import of some files only.
    scope: dict[str, str] = {}
    #: The files that could not be mutated, each with the reason.
    skipped_files: dict[str, str] = {}
    #: Python files that exist but were left out, so that their absence is not taken for a deletion.
    other_files: list[str] = []
    notes: list[str] = []
    engine: dict[str, Any] = {}
    #: The tool that made an imported report, such as `mutmut 2`. It is empty for our own reports.
    tool: str = ""
    #: The import neither lists nor counts its killed mutants, so it has no score.
    survivors_only: bool = False
    #: The score of an import that has only a score and no mutants.
    stated_score: Number | None = None
    tolerances: list[ToleranceEntry] = []


class Report(RunDetails):
    files: dict[str, FileReport] = {}
    tests: list[str] = []
    #: The number of mutants, by status, that an import counts without naming their file.
    unlisted: dict[str, int] = {}
    findings: list[Finding] = []
    golden: list[GoldenCase] = []
    optimizers: list[OptimizerTarget] = []
    test_results: list[TestResult] = []
    coverage: dict[str, Coverage] = {}
    #: The git change that a `--since` run tested. In other runs this is an empty, falsy `Delta`.
    changes: Delta = field(default_factory=lambda: Delta(has_lines=False))
    fix: Fix | None = None
    #: The estimate that the run computed from its random sample. Use the `estimate` property to read it.
    stated_estimate: Estimate | None = None

    def mutants(self) -> Iterator[tuple[str, Mutant]]:
        return ((path, mutant) for path, file in self.files.items() for mutant in file.mutants)

    @property
    def counts(self) -> Counter[str]:
        found = Counter(self.unlisted)
        for file in self.files.values():
            found.update(file.counts)
        return +found

    @property
    def score(self) -> float | None:
        if self.stated_score is not None:
            return self.stated_score
        return None if self.survivors_only else score(self.counts)

    @property
    def dismissed(self) -> int:
        return sum(mutant.is_dismissed for _, mutant in self.mutants() if mutant.triage)

    @property
    def adjusted_score(self) -> float | None:
        """The score without the survivors that triage has set aside."""
        if not (without := self.dismissed):
            return self.score
        return None if self.survivors_only else score(self.counts, without)

    @property
    def estimate(self) -> Estimate | None:
        """The likely score of a run that has not judged all its mutants. It is shown instead of the score."""
        return self.stated_estimate or (None if self.survivors_only else estimate(self.counts))

    @property
    def drawn(self) -> int | None:
        """How many mutants `--sample` drew. An upload may hold anything in `engine`, so this checks it."""
        size = self.engine.get(SAMPLE)
        return size if type(size) is int and size >= 0 else None

    @property
    def sample(self) -> int | None:
        """The size of the run's sample. None for any other run, and for one stopped within its sample."""
        return None if self.complete else finished_sample(self.drawn, self.counts)

    @property
    def adjusted_estimate(self) -> Estimate | None:
        found = self.estimate
        return found.without(self.dismissed, total(self.counts, SCORED)) if found else None

    @property
    def is_attachment(self) -> bool:
        """Whether it holds only test results or coverage, which are attached to another report's run."""
        # A run of ours may have its baseline's results and no file, as when a change has no mutants.
        has_more = self.files or self.unlisted or self.golden or self.optimizers or self.engine
        return bool(self.test_results or self.coverage) and not has_more


def total(counts: Mapping[str, int], statuses: tuple[Status, ...]) -> int:
    return sum(counts.get(status, 0) for status in statuses)


def tested(counts: Mapping[str, int]) -> int:
    """Returns how many mutants have a verdict."""
    return sum(counts.values()) - total(counts, (Status.PENDING, Status.IGNORED))


def finished_sample(drawn: int | None, counts: Mapping[str, int]) -> int | None:
    """Returns `drawn` if that many mutants were tested, and others were left."""
    return drawn if drawn and drawn <= tested(counts) and counts.get(Status.PENDING) else None


def score(counts: Mapping[str, int], without: int = 0) -> float | None:
    """Returns the detected mutants as a percentage of the judged ones, leaving out `without` survivors."""
    judged = total(counts, DETECTED + SURVIVORS) - without
    return 100 * total(counts, DETECTED) / judged if judged > 0 else None


def estimate(counts: Mapping[str, int], sample: Sample | None = None) -> Estimate | None:
    """Estimates an unfinished run's score. Returns None if no mutant is pending or none is judged.

    Without a sample, the interval spans every possible score.
    """
    pending = counts.get(Status.PENDING, 0)
    if not pending or score(counts) is None:
        return None
    rate = covered_score(counts)  # uncovered mutants are judged first and would bias the rate
    share = 0.5 if rate is None else rate / 100
    return extrapolated(total(counts, DETECTED), total(counts, SURVIVORS), pending, sample or Sample(), share)


def joint_estimate(shards: Iterable[tuple[Estimate | None, Mapping[str, int]]]) -> Estimate | None:
    """Combines the shards' estimates, each given with its counts. Returns None if no shard has one."""
    shards = list(shards)
    if not any(stated for stated, _ in shards):
        return None

    def own(counts: Mapping[str, int]) -> Estimate:
        exact = score(counts)
        return estimate(counts) or (Estimate(50, 0, 100) if exact is None else Estimate(exact, exact, exact))

    return combined((stated or own(counts), total(counts, SCORED)) for stated, counts in shards)


def covered_score(counts: Mapping[str, int]) -> float | None:
    """Returns the score without the mutants that no test covers."""
    return score(counts, without=counts.get(Status.NO_COVERAGE, 0))


def percent(value: float | None) -> str:
    """Rounds down, so that 100% means no survivor, and a score below a threshold never equals it."""
    return "n/a" if value is None else f"{int(value * 10 + 1e-9) / 10:.1f}%"


def score_text(counts: Mapping[str, int], stated: Estimate | None = None) -> str:
    """Returns the score, or its interval while mutants are pending, short enough for a table's cell."""
    found = stated or estimate(counts)
    return found.interval if found else percent(score(counts))


def estimate_text(found: Estimate) -> str:
    return f"about {percent(found.score)} (95% interval {percent(found.low)} to {percent(found.high)})"


def whole_score_text(report: Report) -> str:
    found = report.estimate
    return estimate_text(found) if found else percent(report.score)


def adjusted_score_text(report: Report) -> str:
    found = report.adjusted_estimate
    return estimate_text(found) if found else percent(report.adjusted_score)


def file_rank(counts: Mapping[str, int]) -> tuple[int, int]:
    """Sorts files so that the one with the most survivors comes first."""
    return -total(counts, SURVIVORS), -counts.get(Status.SURVIVED, 0)
