"""The page of a file with its mutants, and the page and the patch of one mutant."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from mutascope.report import diff
from mutascope.report.lines import Lines
from mutascope.report.model import SURVIVORS, Lack, Status
from mutascope_server.db.database import among, count_rows
from mutascope_server.runs import history, queries
from mutascope_server.runs.api import existing_mutant
from mutascope_server.runs.pages.annotated_source import SourceBlock, annotate, diffs
from mutascope_server.runs.pages.filters import Selected, families
from mutascope_server.runs.pages.mutant_cards import RunCards
from mutascope_server.runs.pages.verdicts import BY_STATUS, VERDICTS
from mutascope_server.runs.queries import ChosenMutants
from mutascope_server.runs.tables import FileRow, MutantRow, Run
from mutascope_server.triage import marks
from mutascope_server.web.guards import Database, ReadableRun
from mutascope_server.web.paging import nearest_page

PER_PAGE = 50
#: If there are more lines than this, only those around the mutants are shown.
MOST_LINES = 600
#: The number of context lines of a diff in the compact view, and on a mutant's own page.
CONTEXT, WIDE_CONTEXT = 3, 8
RECORD_SHOWN = 20
#: The next file with a match is usually near, so the search starts with a few files and then widens.
_FILES_TRIED_FIRST, _WIDENING = 16, 16

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run_id}/files/{path:path}")
def file(
    card_data: RunCards,
    selection: Selected,
    path: str,
    view: Literal["source", "compact"] = "source",
    at: str = "",
    unfold: bool = False,
    page: int = 1,
) -> HTMLResponse:
    """Shows one page of a file's mutants. `at` is a mutant's id, and selects the page that has it."""
    card_data.selection = selection
    session, run = card_data.session, card_data.run
    ranked = queries.files(session, run)
    place = next((place for place, each in enumerate(ranked) if each.path == path), None)
    if place is None:
        raise HTTPException(404, f"Run {run.id} has no file {path}.")
    own = ranked[place]
    found = replace(selection, path="").find(session, [own], card_data.triaged)
    size = max(1, found.total) if card_data.is_static else PER_PAGE
    shown = nearest_page(_place_of(session, own, at, found) // size + 1 if at else page, size, found.total)
    mutants = found.read(session, run, shown.offset, size + 1).get(own, [])
    mutants, later = mutants[:size], mutants[size:]
    survivor_ids = [each.id for each in mutants if each.status in SURVIVORS]
    card_data.since = history.since(session, run, path, survivor_ids)
    if own.partial or view == "compact":
        blocks = [SourceBlock([], diffs(own.source.text, mutants, own.language, own.partial, CONTEXT))]
    else:
        first = mutants[0].start.line - CONTEXT if shown.number > 1 and mutants else 1
        last = max(later[0].start.line - 1, mutants[-1].start.line) if later else None
        most = None if unfold or card_data.is_static else MOST_LINES
        blocks = annotate(own.source.text, mutants, own.language, first, last, most)
    functions: dict[str, list[str]] = {}
    for mutant in mutants:
        functions.setdefault(mutant.function, []).append(mutant.id)
    return card_data.render(
        "runs/file.html",
        file=own,
        selection=selection,
        families=families(),
        found=found,
        view=view,
        page=shown,
        blocks=blocks,
        gutter=_gutter(session, own, [number for block in blocks for number, _ in block.lines]),
        functions=functions if any(functions) or not run.tool else {},
        counts=found.by_status(session, own),
        previous=_nearest(card_data, ranked[:place][::-1]),
        following=_nearest(card_data, ranked[place + 1 :]),
        per_page=PER_PAGE,
    )


def _nearest(card_data: RunCards, files: Sequence[FileRow]) -> tuple[FileRow, int] | None:
    """Returns the first of the files that has a selected mutant, with the number of those."""
    start, size = 0, _FILES_TRIED_FIRST
    while start < len(files):
        found = card_data.selection.find(card_data.session, files[start : start + size], card_data.triaged)
        if found.counts:
            return next(iter(found.counts.items()))
        start, size = start + size, size * _WIDENING
    return None


def _place_of(session: Session, file: FileRow, id: str, chosen: ChosenMutants) -> int:
    """Counts the chosen mutants that come before the one with this id."""
    spot = session.execute(select(*queries.IN_SOURCE_ORDER).filter_by(file_id=file.id, id=id)).first()
    is_earlier = tuple_(*queries.IN_SOURCE_ORDER) < tuple(spot or (0, 0, 0))
    return count_rows(session, select(MutantRow).where(*chosen.where(session), is_earlier))


def _gutter(session: Session, file: FileRow, lines: list[int]) -> dict[int, tuple[str, str]]:
    """Returns, for each line with mutants, their worst verdict and a summary of all their verdicts."""
    line, status = MutantRow.start_line, MutantRow.status
    is_shown = MutantRow.file_id == file.id, among(session, line, lines)
    query = select(line, status, func.count()).where(*is_shown)
    by_line: dict[int, list[tuple[str, int]]] = defaultdict(list)
    for number, name, count in session.connection().execute(query.group_by(line, status)):
        by_line[number].append((name, count))
    words = {tally: _in_words(tally) for tally in set(map(tuple, by_line.values()))}
    return {number: words[tuple(tally)] for number, tally in by_line.items()}


def _in_words(tally: tuple[tuple[str, int], ...]) -> tuple[str, str]:
    counts = Counter(dict(tally))
    present = [group for group in VERDICTS if group.count_in(counts)]
    return present[0].key, "; ".join(f"{group.label}: {group.count_in(counts)}" for group in present)


@router.get("/runs/{run_id}/mutants/{id:path}")
def mutant(card_data: RunCards, selection: Selected, id: str) -> HTMLResponse:
    card_data.selection = selection
    session, run = card_data.session, card_data.run
    own, found = existing_mutant(session, run, id)
    card_data.since = history.since(session, run, own.path, [id] if found.status in SURVIVORS else [])
    since, standing = card_data.since.get(id), card_data.triaged.by_id.get(id)
    earlier = session.get(Run, since.before) if since and since.before else None
    was = queries.mutant(session, earlier, id, own.path) if earlier else None
    return card_data.render(
        "runs/mutant.html",
        file=own,
        diff=diffs(own.source.text, [found], own.language, own.partial, WIDE_CONTEXT)[0],
        since=since,
        selection=selection,
        earlier=earlier,
        was=was and was[1],
        record=marks.record_of(session, run.project_id, standing.mark, RECORD_SHOWN) if standing else [],
        group=BY_STATUS[Status(found.status)],
    )


@router.get("/runs/{run_id}/patches/{id:path}")
def patch(session: Database, run: ReadableRun, id: str) -> Response:
    own, found = existing_mutant(session, run, id)
    if own.partial or Lack.REPLACEMENT in found.lacks:
        raise HTTPException(404, "The imported report has too little information on this mutant for a patch.")
    source = Lines(own.source.text)
    text = diff.unified(own.path, source, diff.hunk(source, found.start, found.end, found.replacement))
    return Response(text, media_type="text/plain")
