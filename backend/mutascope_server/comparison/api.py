"""The API routes that tell what became of the survivors between two runs."""

import math
from typing import Annotated, Self

from fastapi import Query, Request
from pydantic import Field

from mutascope.report.comparison import Change, FileChanges, SurvivorChange
from mutascope.report.sections.golden import CaseChange, GoldenCase
from mutascope.report.sections.optimizers import CheckChange
from mutascope_server.checks.standing import known_changes
from mutascope_server.runs.schemas import MutantEntrySchema, RunSchema
from mutascope_server.runs.store import brief_mutants
from mutascope_server.web.addresses import site_url
from mutascope_server.web.api import Paging, new_router
from mutascope_server.web.guards import LOADS_RUNS, Database, HeadAndBase
from mutascope_server.web.schemas import ApiModel, PageSchema

router = new_router("Comparison")


class ChangeCountsSchema(ApiModel):
    """Of survivors."""

    new: int = Field(description="The base has no such mutant")
    regressed: int = Field(description="Killed in the base")
    fixed: int = Field(description="Survived in the base, and is killed now")
    removed: int = Field(description="Survived in the base, and no longer exists")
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


@router.get("/runs/{run_id}/compare/{base}", dependencies=LOADS_RUNS)
def compare_runs(request: Request, session: Database, runs: HeadAndBase) -> ComparisonSchema:
    """Counts in all and for every file, those with the most new and regressed survivors first."""
    head, base = runs
    comparison = request.app.state.comparisons.sketch(session, base, head)
    golden, optimizers = known_changes(head, comparison.golden), known_changes(head, comparison.optimizers)
    return ComparisonSchema(
        head=RunSchema.of(head, site_url(request)),
        base=RunSchema.of(base, site_url(request)),
        counts=comparison.counts,
        files=[FileComparisonSchema.from_row(file) for file in comparison.files],
        golden=[GoldenChangeSchema.of(each) for each in golden if each.change != "unchanged"],
        optimizers=[OptimizerChangeSchema.of(each) for each in optimizers if each.change != "unchanged"],
    )


@router.get("/runs/{run_id}/compare/{base}/mutants", dependencies=LOADS_RUNS)
def list_changed_mutants(
    request: Request,
    session: Database,
    runs: HeadAndBase,
    paging: Paging,
    path: str | None = None,
    change: Annotated[list[Change] | None, Query(description="May be given several times")] = None,
) -> PageSchema[ChangedMutantSchema]:
    """Each survivor of either run, with its partner in the other."""
    (head, base), with_unchanged = runs, not change or Change.UNCHANGED in change
    comparison = request.app.state.comparisons.get(session, base, head, with_unchanged)
    files = (file for file in comparison.files if not path or file.path == path)
    entries = ((file, entry) for file in files for entry in file.entries)
    found = ((file, entry) for file, entry in entries if not change or entry.change in change)
    shown, total = [], 0
    for total, pair in enumerate(found, 1):
        if paging.offset < total <= paging.offset + paging.limit:
            shown.append(pair)
    olds = brief_mutants.in_full(session, [entry.base for _, entry in shown])
    news = brief_mutants.in_full(session, [entry.head for _, entry in shown])
    items = [
        _changed(file, SurvivorChange(entry.change, old, new))
        for (file, entry), old, new in zip(shown, olds, news, strict=True)
    ]
    return paging.page(items, total)


def _changed(file: FileChanges, entry: SurvivorChange) -> ChangedMutantSchema:
    return ChangedMutantSchema(
        change=entry.change,
        path=file.path,
        head=MutantEntrySchema.of(file.path, entry.head) if entry.head else None,
        base=MutantEntrySchema.of(file.base_path or file.path, entry.base) if entry.base else None,
    )
