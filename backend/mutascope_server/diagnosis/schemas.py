"""The API's models for why mutants survive and what tests kill."""

from typing import Annotated, Self, TypeVar

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict  # pydantic rejects typing.TypedDict before Python 3.12.

from mutascope.report.causes import CAUSES
from mutascope.report.kills import KillCounts
from mutascope_server.runs.tables import SurvivorGroup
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
class EvidenceSchema(TypedDict, total=False):
    summary: str
    tests: list[NamedTestSchema]
    moreTests: Annotated[int, Field(description="How many `tests` leaves out")]
    assertion: AssertionSchema
    weakInputs: list[WeakInputSchema]


class GroupSchema(ApiModel):
    """Survivors that one action would fix."""

    id: str = Field(description="For the `group` filter of the mutants. The same in every run")
    rank: int = Field(description="From 1, among all of the run's groups")
    cause: str = Field(description="The most frequent of `causes`")
    causes: dict[str, int] = Field(description=f"The number of survivors for each. {CAUSE}")
    next_step: str
    count: int
    files: dict[str, int] = Field(description="Path to number of survivors")

    @classmethod
    def of(cls, group: SurvivorGroup) -> Self:
        return cls(id=group.key, **{name: getattr(group, name) for name in cls.model_fields if name != "id"})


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
    needed: str | None = Field(None, description="The tightest safe tolerance, if that is tighter")
    seeds: int = Field(description="On how many seeds `used` and `needed` rest")
