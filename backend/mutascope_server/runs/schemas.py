"""The API's response models for runs, files, mutants and comparisons."""

import math
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import Field

from mutascope.report.comparison import Change
from mutascope.report.model import Lack, Mutant, Status
from mutascope.report.sections.golden import CaseChange, GoldenCase
from mutascope.report.sections.optimizers import CheckChange
from mutascope_server.diagnosis.schemas import CAUSE, EvidenceSchema
from mutascope_server.runs import tables
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.store.run_columns import estimate_of
from mutascope_server.web.schemas import ApiModel


class EstimateSchema(ApiModel):
    score: float
    low: float
    high: float


class RunSchema(ApiModel):
    id: int
    url: str = Field(description="Its page")
    project: str
    commit: str | None
    branch: str | None
    pull_request: int | None
    started: datetime
    seconds: float
    tool: str = Field(description="What made the report. Empty for Mutascope")
    complete: bool
    missing_shards: list[int]
    scope: dict[str, str] = Field(description="What narrowed it")
    survivors_only: bool
    counts: dict[str, int] = Field(description="Status to number of mutants")
    score: float | None = Field(description="Of the judged mutants")
    estimate: EstimateSchema | None = Field(
        None, description="Of a stopped run: its whole score, with a 95% interval"
    )
    causes: dict[str, int] = Field({}, description="Cause to number of survivors. A job's come when it ends")
    killed_how: dict[str, int] = Field({}, description="Killed mutants, by `assertion` and by `crash`")
    has_matrix: bool = Field(False, description="Every covering test ran, so it has kills per test")

    @classmethod
    def of(cls, run: tables.Run, site: str) -> Self:
        estimate = estimate_of(run)
        own: dict[str, Any] = {
            "estimate": estimate._asdict() if estimate else None,
            "url": f"{site}/runs/{run.id}",
            "project": run.project.name,
            "started": run.started.replace(tzinfo=UTC),
        }
        return cls(**{name: own[name] if name in own else getattr(run, name) for name in cls.model_fields})


class FileSchema(ApiModel):
    path: str
    language: str
    partial: bool = Field(description="The import lacked its source or columns")
    counts: dict[str, int]
    score: float | None

    @classmethod
    def of(cls, run: tables.Run, file: tables.FileRow) -> Self:
        score = run.score_of(file.counts)
        return cls(
            path=file.path, language=file.language, partial=file.partial, counts=file.counts, score=score
        )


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
    killed_how: str = Field("", description="`assertion` if any of its killers failed a check, else `crash`")

    @classmethod
    def of(cls, path: str, mutant: Mutant) -> Self:
        has_line = Lack.LINE not in mutant.lacks
        has_columns = has_line and Lack.COLUMNS not in mutant.lacks
        known: dict[str, Any] = {
            "path": path,
            "group": mutant_rows.grouping(mutant)[1],
            "operator": None if Lack.OPERATOR in mutant.lacks else mutant.operator,
            "line": mutant.start.line if has_line else None,
            "column": mutant.start.column if has_columns else None,
            "end_line": mutant.end.line if has_columns else None,
            "end_column": mutant.end.column if has_columns else None,
            "replacement": None if Lack.REPLACEMENT in mutant.lacks else mutant.replacement,
        }
        return cls(
            **{name: known[name] if name in known else getattr(mutant, name) for name in cls.model_fields}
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


class ChangeCountsSchema(ApiModel):
    """Of survivors."""

    new: int = Field(description="The base has no such mutant")
    regressed: int = Field(description="Detected in the base")
    fixed: int = Field(description="Survived in the base, and is detected now")
    removed: int = Field(description="Survived in the base, and exists no more")
    unchanged: int
    unknown: int = Field(description="One of the runs does not say")


class FileComparisonSchema(ApiModel):
    path: str
    base_path: str | None = Field(description="Differs after a rename. Null if the base lacks the file")
    counts: ChangeCountsSchema


class GoldenSideSchema(ApiModel):
    status: str
    used: float | None = Field(description="The largest share of its tolerance. Null if unknown or infinite")

    @classmethod
    def of(cls, case: GoldenCase | None) -> Self | None:
        if case is None:
            return None
        return cls(status=case.status, used=None if case.used == math.inf else case.used)


class GoldenChangeSchema(ApiModel):
    change: str = Field(description="regressed, drifted, new, fixed or removed")
    suite: str
    case: str
    device: str
    head: GoldenSideSchema | None
    base: GoldenSideSchema | None

    @classmethod
    def of(cls, found: CaseChange) -> Self:
        suite, case, device = found.case.key
        sides = {"head": GoldenSideSchema.of(found.head), "base": GoldenSideSchema.of(found.base)}
        return cls(change=found.change, suite=suite, case=case, device=device, **sides)


class OptimizerChangeSchema(ApiModel):
    change: str = Field(description="regressed, warned, waived, new, fixed or removed")
    target: str
    suite: str
    device: str
    check: str
    head: str | None = Field(description="failed, warned, waived or passed. Null if the run lacks the check")
    base: str | None = Field(description="As `head`, or skipped")

    @classmethod
    def of(cls, found: CheckChange) -> Self:
        target, suite, device = found.target.key
        head, base = (side.result if side else None for side in (found.head, found.base))
        names = {"target": target, "suite": suite, "device": device, "check": found.check.name}
        return cls(change=found.change, head=head, base=base, **names)


class ComparisonSchema(ApiModel):
    head: RunSchema
    base: RunSchema
    counts: ChangeCountsSchema
    files: list[FileComparisonSchema]
    golden: list[GoldenChangeSchema] = Field([], description="The golden cases that have changed")
    optimizers: list[OptimizerChangeSchema] = Field([], description="The optimizer checks that have changed")


class ChangedMutantSchema(ApiModel):
    change: Change
    path: str
    head: MutantEntrySchema | None
    base: MutantEntrySchema | None
