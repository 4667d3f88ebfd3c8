"""Mutants from several files as diffs, a page at a time."""

from collections.abc import Collection, Sequence

from sqlalchemy.orm import Session

from mutascope.report.model import Status
from mutascope_server.runs import queries
from mutascope_server.runs.pages.annotated_source import diffs
from mutascope_server.runs.tables import FileRow, Run
from mutascope_server.web.paging import PagePosition

PER_PAGE = 50


def paged(
    session: Session,
    run: Run,
    counts: Sequence[tuple[FileRow, int]],
    statuses: Collection[Status],
    number: int,
    *conditions: queries.Condition,
) -> dict[str, object]:
    """What the macro `sections` needs. `counts` says how many in each file meet the conditions."""
    page, totals = PagePosition.nearest(number, PER_PAGE, sum(count for _, count in counts)), dict(counts)
    found, _ = queries.mutants_across(session, run, counts, statuses, page.offset, page.size, *conditions)
    texts = queries.sources(session, [file for file, _ in found])
    sections = [
        (file, totals[file], diffs(texts[file], mutants, file.language, file.partial))
        for file, mutants in found
    ]
    return {"page": page, "sections": sections}
