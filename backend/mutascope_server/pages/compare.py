"""The survivors that have changed between two runs."""

from collections.abc import Iterator
from itertools import groupby

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from mutascope.report.comparison import Change, Entry, FileChanges
from mutascope.report.golden import cases_of
from mutascope.report.model import Mutant
from mutascope.text import suggestion
from mutascope_server.access.guards import LOADS_RUNS, Compared, Database
from mutascope_server.pages.annotated import Diff, diffs
from mutascope_server.pages.paging import Page
from mutascope_server.pages.rendering import render
from mutascope_server.store import pull_queries, queries
from mutascope_server.store.tables import Run

PER_PAGE = 100
MEANINGS = {
    Change.NEW: "The base has no such mutant",
    Change.REGRESSED: "Detected in the base",
    Change.FIXED: "Detected now",
    Change.REMOVED: "The mutant exists no more",
    Change.UNCHANGED: "Survives in both",
    Change.UNKNOWN: "One run does not say",
}
_SHOWN = {"changed": (Change.NEW, Change.REGRESSED, Change.FIXED, Change.REMOVED)} | {
    c.value: (c,) for c in Change
}

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/compare/{base}", dependencies=LOADS_RUNS)
def compare(
    request: Request, session: Database, compared: Compared, show: str = "changed", page: int = 1
) -> HTMLResponse:
    if show not in _SHOWN:
        raise HTTPException(400, f"There is no filter {show!r}. {suggestion(show, _SHOWN)}")
    head, base, comparison = compared
    found = [
        (n, each)
        for n, file in enumerate(comparison.files)
        for each in file.entries
        if each.change in _SHOWN[show]
    ]
    shown = Page.nearest(page, PER_PAGE, len(found))
    sections = [
        (
            comparison.files[number],
            list(_cards(session, head, base, comparison.files[number], [each for _, each in group])),
        )
        for number, group in groupby(found[shown.offset : shown.offset + shown.size], lambda pair: pair[0])
    ]
    return render(
        "compare.html",
        request=request,
        run=head,
        base=base,
        pulls=pull_queries.known(session, [head, base]),
        counts=comparison.counts,
        meanings=MEANINGS,
        show=show,
        page=shown,
        sections=sections,
        golden=comparison.golden,
        optimizers=comparison.optimizers,
        numbers={case.key: number for number, case in enumerate(cases_of(head.golden))},
    )


def _cards(
    session: Session, head: Run, base: Run, file: FileChanges, entries: list[Entry]
) -> Iterator[tuple[Entry, Run, str, Diff]]:
    """Each from the newer run, if that has the mutant."""
    for is_in_head, group in groupby(entries, lambda entry: entry.head is not None):
        run, path = (head, file.head_path) if is_in_head else (base, file.base_path)
        row, own = queries.file(session, run, path or ""), list(group)
        mutants: list[Mutant] = [mutant for entry in own if (mutant := entry.head or entry.base)]
        assert row
        for entry, diff in zip(own, diffs(row.source.text, mutants, row.language, row.partial), strict=True):
            yield entry, run, row.path, diff
