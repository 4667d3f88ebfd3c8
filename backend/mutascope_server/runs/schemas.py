"""The API's response models for runs, files and mutants, and for why mutants survive."""

from datetime import datetime
from typing import Annotated, Self, TypeVar

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict  # pydantic rejects typing.TypedDict before Python 3.12.

from mutascope.report.causes import CAUSES
from mutascope.report.kills import KillCounts
from mutascope.report.model import SURVIVORS, Lack, Mutant, Status
from mutascope.report.priority import priority
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.store.run_columns import estimate_of
from mutascope_server.runs.tables import Run
from mutascope_server.web.schemas import ApiModel

CAUSE = f"One of {', '.join(f'`{cause}`' for cause in CAUSES)}, unless an upload names its own"
T = TypeVar("T", bound=type)


def _verbatim(schema: T) -> T:
    """Class decorator: allow unknown keys, and drop "Schema" from the name in the OpenAPI document."""
    schema.__name__ = schema.__qualname__ = schema.__name__.removesuffix("Schema")
    return with_config(ConfigDict(extra="allow"))(schema)


@_verbatim
class NamedTestSchema(TypedDict, total=False):
    test: str
    reason: Annotated[str, Field(description="Why it was skipped")]


@_verbatim
class WeakInputSchema(TypedDict):
    kind: str
    message: str


@_verbatim
class AssertionSchema(TypedDict, total=False):
    """The comparison that saw a difference and let it pass."""

    test: str
    path: str
    line: int
    code: str
    api: str
    tolerance: Annotated[str, Field(description="Empty if unknown", examples=["rtol=0, atol=0.01"])]
    moved: Annotated[float, Field(description="How far the mutant moved the compared value")]
    error: Annotated[float, Field(description="With the mutant")]
    errorWithout: float
    used: Annotated[float, Field(description="The error as a share of the tolerance")]
    usedWithout: float
    proposal: Annotated[str, Field(description="A tighter tolerance that still passes")]
    killedByProposal: bool
    note: str


@_verbatim
class ValuePairSchema(TypedDict, total=False):
    """One value without and with the mutant."""

    at: Annotated[str, Field(description="How far it had come: `expression`, `function` or `test`")]
    name: str
    original: str
    mutant: str
    test: str


@_verbatim
class FollowedSchema(TypedDict):
    tests: Annotated[int, Field(description="How many tests were watched for the changed value")]
    of: Annotated[int, Field(description="How many tests run the mutant")]


@_verbatim
class EvidenceSchema(TypedDict, total=False):
    summary: str
    tests: list[NamedTestSchema]
    moreTests: Annotated[int, Field(description="How many `tests` leaves out")]
    assertion: AssertionSchema
    weakInputs: list[WeakInputSchema]
    values: list[ValuePairSchema]
    followed: FollowedSchema
    isMinor: Annotated[bool, Field(description="The change is tiny, private or never read")]
    isPreliminary: Annotated[bool, Field(description="The run has not yet looked into this survivor")]


class GroupSchema(ApiModel):
    """Survivors that one action would fix."""

    id: str = Field(description="For the `group` filter of the mutants. The same in every run")
    rank: int = Field(description="From 1, among all of the run's groups")
    cause: str = Field(description="The most frequent of `causes`")
    causes: dict[str, int] = Field(description=f"The number of survivors for each. {CAUSE}")
    next_step: str
    count: int
    files: dict[str, int] = Field(description="Path to number of survivors")


class KillsSchema(ApiModel):
    test: str
    kills: int
    unique: int = Field(description="Mutants that no other test kills")
    by_assertion: int
    by_crash: int

    @classmethod
    def of(cls, row: KillCounts) -> Self:
        how = {"by_assertion": row["byAssertion"], "by_crash": row["byCrash"]}
        return cls(test=row["test"], kills=row["kills"], unique=row["unique"], **how)


class ToleranceSchema(ApiModel):
    """A comparison with one tolerance, over all its parameters."""

    test: str
    path: str
    line: int
    code: str
    tolerance: str = Field(description="As given. Empty if unknown", examples=["rtol=0, atol=0.01"])
    used: float | None = Field(None, description="The largest share of it that was taken without a mutant")
    needed: str | None = Field(None, description="A round, safe tolerance, if that is tighter")
    seeds: int = Field(description="On how many seeds `used` and `needed` rest")


class EstimateSchema(ApiModel):
    score: float
    low: float
    high: float


class RunSchema(ApiModel):
    id: int
    url: str = Field(description="Its page")
    project: str
    commit: str | None
    uncommitted: bool = Field(False, description="The tested files differ from the commit")
    branch: str | None
    pull_request: int | None
    started: datetime
    seconds: float
    tool: str = Field(description="What made the report. Empty for Mutascope")
    complete: bool = Field(description="Every mutant was tested")
    sample: int | None = Field(
        None, description="The run is a sample of this many mutants. Null if it stopped within its sample"
    )
    missing_shards: list[int]
    scope: dict[str, str] = Field(description="What limited it to a part of the project")
    survivors_only: bool
    counts: dict[str, int] = Field(description="Status to number of mutants")
    score: float | None = Field(description="The killed mutants, in percent of the tested ones")
    estimate: EstimateSchema | None = Field(
        None, description="Of a sampled or stopped run: its whole score, with a 95% interval"
    )
    causes: dict[str, int] = Field(
        {}, description="Cause to number of survivors. A job adds them when it ends"
    )
    killed_how: dict[str, int] = Field({}, description="Killed mutants, by `assertion` and by `crash`")
    has_matrix: bool = Field(False, description="Every covering test ran, so it has kills per test")

    @classmethod
    def of(cls, run: Run, site: str) -> Self:
        found = estimate_of(run)
        estimate = EstimateSchema.from_row(found) if found else None
        return cls.from_row(run, url=f"{site}/runs/{run.id}", project=run.project.name, estimate=estimate)


class FileSchema(ApiModel):
    path: str
    language: str
    partial: bool = Field(description="The import lacked its source or columns")
    counts: dict[str, int]
    score: float | None


class FileWithSourceSchema(FileSchema):
    source: str | None


class MutantEntrySchema(ApiModel):
    """What an import did not say is null."""

    id: str
    path: str
    status: Status
    reason: str
    cause: str = Field(description=f"Why it survived. {CAUSE}")
    operator: str | None
    function: str
    line: int | None
    column: int | None
    end_line: int | None
    end_column: int | None
    replacement: str | None
    description: str
    hunk: str = Field(description="In a partial file, the lines of its diff")
    device: str = Field("", description="Where a job tested it: `cpu`, or the model of the GPUs")
    evidence: EvidenceSchema | None = Field(None, description="What shows the cause")
    next_step: str = Field("", description="What would kill it")
    group: str | None = Field(None, description="The id of its group of survivors")
    priority: float | None = Field(None, description="For a survivor: how likely it is to matter, up to 1")
    killed_how: str = Field("", description="`assertion` if any of its killers failed a check, else `crash`")

    @classmethod
    def of(cls, path: str, mutant: Mutant) -> Self:
        has_line = Lack.LINE not in mutant.lacks
        has_columns = has_line and Lack.COLUMNS not in mutant.lacks
        return cls.from_row(
            mutant,
            path=path,
            priority=round(priority(mutant), 3) if mutant.status in SURVIVORS else None,
            group=mutant_rows.grouping(mutant)[1],
            operator=None if Lack.OPERATOR in mutant.lacks else mutant.operator,
            line=mutant.start.line if has_line else None,
            column=mutant.start.column if has_columns else None,
            end_line=mutant.end.line if has_columns else None,
            end_column=mutant.end.column if has_columns else None,
            replacement=None if Lack.REPLACEMENT in mutant.lacks else mutant.replacement,
        )


class MutantWithTestsSchema(MutantEntrySchema):
    static: bool
    covered_by: list[str]
    killed_by: list[str] = Field(description="All of its killers, if the run has a matrix")
    crashed_in: list[str] = Field([], description="Where some killers failed a check, those that crashed")


class TestResultSchema(ApiModel):
    name: str
    outcome: str
    seconds: float | None
    message: str


class CoverageSchema(ApiModel):
    path: str
    covered: list[int]
    missing: list[int]
    branches: int
    covered_branches: int
