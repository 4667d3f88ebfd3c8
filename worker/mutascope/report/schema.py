"""What a report's JSON must look like to be read. `docs/report.md` says what each field means.

These types only check a document, and `decoder` builds the model from them. Unknown fields are allowed.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from mutascope.json_input import Count, Integer, Number, one_of
from mutascope.report.model import OUTCOMES, Lack
from mutascope.report.sections.golden import CHECK_STATUSES
from mutascope.report.sections.tolerances import ToleranceEntry

FORMAT_VERSION = 1

Id = Annotated[str, Meta(min_length=1)] | int


class _JsonObject(Struct, rename="camel", gc=False):
    pass


class PositionJson(_JsonObject):
    line: int
    column: int


class LocationJson(_JsonObject):
    start: PositionJson
    end: PositionJson


class TriageJson(_JsonObject):
    state: str
    note: str = ""
    by: str = ""
    at: str = ""
    lapsed: bool = False


class MutantDetailsJson(_JsonObject):
    function: str = ""
    ignored_by: str = ""
    reused: bool = False
    cause: str = ""
    next_step: str = ""
    killed_how: str = ""
    hunk: str = ""
    device: str = ""
    status_by_seed: dict[str, str] = {}
    evidence: dict[str, Any] | None = None
    crashed_in: tuple[str, ...] = ()
    triage: TriageJson | None = None
    lacks: tuple[Lack, ...] = ()


class MutantJson(_JsonObject):
    """Optional fields accept None, since other tools write null and `convert` would have to strip it."""

    id: Id
    location: LocationJson
    status: str
    mutator_name: str | None = None
    replacement: str | None = None
    description: str | None = None
    status_reason: str | None = None
    static: bool | None = None
    tests_completed: Integer | None = None
    duration: Number | None = None
    covered_by: list[Id] | None = None
    killed_by: list[Id] | None = None
    mutascope: MutantDetailsJson | None = None


class TestJson(_JsonObject):
    id: Id
    name: str | None = None


class FileDetailsJson(_JsonObject):
    partial: bool = False
    unlisted: dict[str, Count] = {}


class FileJson(_JsonObject):
    source: str | None = None
    language: str | None = None
    mutascope: FileDetailsJson = field(default_factory=FileDetailsJson)


class FindingJson(_JsonObject):
    rule: str
    test: str
    message: str = ""


class _WithStatus(_JsonObject):
    status: str

    def __post_init__(self) -> None:
        one_of("status", self.status, CHECK_STATUSES)


class GoldenCaseJson(_WithStatus):
    case: str


class OptimizerCheckJson(_WithStatus):
    name: str


class OptimizerJson(_JsonObject):
    target: str
    checks: list[OptimizerCheckJson]


class TestResultJson(_JsonObject, omit_defaults=True):
    name: str
    outcome: str
    seconds: Number | None = None
    message: str = ""

    def __post_init__(self) -> None:
        one_of("outcome", self.outcome, OUTCOMES)


class CoverageJson(_JsonObject):
    covered: list[Count] = []
    missing: list[Count] = []
    branches: Count = 0
    covered_branches: Count = 0


class RunJson(_JsonObject):
    """The top-level `mutascope` object."""

    project: str = ""
    started: str = ""
    seconds: Number = 0.0
    commit: str | None = None
    branch: str | None = None
    pull_request: Count | None = None
    complete: bool = True
    tool: str = ""
    survivors_only: bool = False
    scope: dict[str, str] = {}
    counts: dict[str, Count] = {}
    skipped_files: dict[str, str] = {}
    other_files: list[str] = []
    notes: list[str] = []
    findings: list[FindingJson] = []
    golden: list[GoldenCaseJson] = []
    optimizers: list[OptimizerJson] = []
    test_results: list[TestResultJson] = []
    tolerances: list[ToleranceEntry] = []
    coverage: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    fix: dict[str, Any] | None = None
    estimate: dict[str, Any] | None = None
