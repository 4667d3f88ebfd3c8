"""The API routes that tell what became of the survivors between two runs."""

from typing import Annotated

from fastapi import Query, Request

from mutascope.report.comparison import Change, FileChanges, SurvivorChange
from mutascope_server.runs.schemas import (
    ChangeCountsSchema,
    ChangedMutantSchema,
    ComparisonSchema,
    FileComparisonSchema,
    GoldenChangeSchema,
    MutantEntrySchema,
    OptimizerChangeSchema,
    RunSchema,
)
from mutascope_server.web.addresses import site_url
from mutascope_server.web.api import Paging, new_router
from mutascope_server.web.guards import LOADS_RUNS, Compared
from mutascope_server.web.schemas import PageSchema

router = new_router("Comparison")


@router.get("/runs/{run_id}/compare/{base}", dependencies=LOADS_RUNS)
def compare_runs(request: Request, compared: Compared) -> ComparisonSchema:
    """Counts in all and for every file, those with the most new and regressed survivors first."""
    head, base, comparison = compared.head, compared.base, compared.sketch()
    return ComparisonSchema(
        head=RunSchema.of(head, site_url(request)),
        base=RunSchema.of(base, site_url(request)),
        counts=ChangeCountsSchema(**comparison.counts),
        files=[
            FileComparisonSchema(
                path=file.path, base_path=file.base_path, counts=ChangeCountsSchema(**file.counts)
            )
            for file in comparison.files
        ],
        golden=[GoldenChangeSchema.of(each) for each in comparison.golden if each.change != "unchanged"],
        optimizers=[
            OptimizerChangeSchema.of(each) for each in comparison.optimizers if each.change != "unchanged"
        ],
    )


@router.get("/runs/{run_id}/compare/{base}/mutants", dependencies=LOADS_RUNS)
def list_changed_mutants(
    compared: Compared,
    paging: Paging,
    path: str | None = None,
    change: Annotated[list[Change] | None, Query(description="May be given several times")] = None,
) -> PageSchema[ChangedMutantSchema]:
    """Each survivor of either run, with its partner in the other."""
    comparison = compared.comparison(with_unchanged=not change or Change.UNCHANGED in change)
    files = (file for file in comparison.files if not path or file.path == path)
    found = [
        (file, entry) for file in files for entry in file.entries if not change or entry.change in change
    ]
    return paging.cut(found, lambda pair: _changed(*pair))


def _changed(file: FileChanges, entry: SurvivorChange) -> ChangedMutantSchema:
    return ChangedMutantSchema(
        change=entry.change,
        path=file.path,
        head=MutantEntrySchema.of(file.path, entry.head) if entry.head else None,
        base=MutantEntrySchema.of(file.base_path or file.path, entry.base) if entry.base else None,
    )
