"""What became of the survivors between two runs."""

from typing import Annotated

from fastapi import Query, Request

from mutascope.report.comparison import Change, Entry, FileChanges
from mutascope_server.access.guards import LOADS_RUNS, Compared
from mutascope_server.api import shapes
from mutascope_server.api.paging import Paging
from mutascope_server.api.routing import new_router
from mutascope_server.site import site_url

router = new_router("Comparison")


@router.get("/runs/{run_id}/compare/{base}", dependencies=LOADS_RUNS)
def compare_runs(request: Request, compared: Compared) -> shapes.Comparison:
    """Counts in all and for every file, those with the most new and regressed survivors first."""
    head, base, comparison = compared.head, compared.base, compared.sketch()
    return shapes.Comparison(
        head=shapes.Run.of(head, site_url(request)),
        base=shapes.Run.of(base, site_url(request)),
        counts=shapes.ChangeCounts(**comparison.counts),
        files=[
            shapes.FileComparison(
                path=file.path, base_path=file.base_path, counts=shapes.ChangeCounts(**file.counts)
            )
            for file in comparison.files
        ],
        golden=[shapes.GoldenChange.of(each) for each in comparison.golden if each.change != "unchanged"],
        optimizers=[
            shapes.OptimizerChange.of(each) for each in comparison.optimizers if each.change != "unchanged"
        ],
    )


@router.get("/runs/{run_id}/compare/{base}/mutants", dependencies=LOADS_RUNS)
def list_changed_mutants(
    compared: Compared,
    paging: Paging,
    path: str | None = None,
    change: Annotated[list[Change] | None, Query(description="May be given several times")] = None,
) -> shapes.Page[shapes.ChangedMutant]:
    """Each survivor of either run, with its partner in the other."""
    comparison = compared.comparison(with_unchanged=not change or Change.UNCHANGED in change)
    files = (file for file in comparison.files if not path or file.path == path)
    found = [
        (file, entry) for file in files for entry in file.entries if not change or entry.change in change
    ]
    return paging.cut(found, lambda pair: _changed(*pair))


def _changed(file: FileChanges, entry: Entry) -> shapes.ChangedMutant:
    return shapes.ChangedMutant(
        change=entry.change,
        path=file.path,
        head=shapes.MutantEntry.of(file.path, entry.head) if entry.head else None,
        base=shapes.MutantEntry.of(file.base_path or file.path, entry.base) if entry.base else None,
    )
