"""Reads mutants with only the fields that a comparison needs, which is several times quicker."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Select, Text, case, cast, or_, select
from sqlalchemy.orm import Session

from mutascope.report.model import Lack, Mutant, Position, Status
from mutascope_server.db.database import among
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import MutantRow

_COLUMNS = (
    *("file_id", "rank", "id", "operator", "start_line", "start_column", "end_line", "end_column"),
    *("replacement", "status", "function"),
)
#: The keys in `details` that describe an imported mutant's edit.
_DETAILS = ("description", "hunk", "lacks")


class BriefMutant(Mutant, gc=False):
    """A mutant's id, edit, function and status, and the key of the row that has the rest."""

    file_id: int = 0
    rank: int = 0


def select_rows() -> Select[Any]:
    columns = MutantRow.__table__.c
    details = cast(columns.details, Text)
    # Most details are a survivor's evidence, which takes longer to decode than all the rest.
    describes_edit = or_(*(details.like(f'%"{name}"%') for name in _DETAILS))
    return select(*(columns[name] for name in _COLUMNS), case((describes_edit, details)))


def from_rows(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[int, Mutant]]:
    """Yields each mutant with its file's id."""
    # Files share most positions. Fewer objects also spare the garbage collector while a result is cached.
    status_of, position = cache(Status), cache(Position)
    no_tests: list[str] = []
    for row in rows:
        file, rank, id, operator, line, column, end_line, end_column, new, status, function, details = row
        start, end = position(line, column), position(end_line, end_column)
        mutant = BriefMutant(id, operator, start, end, new, status_of(status), "", False, no_tests, no_tests)
        mutant.function, mutant.file_id, mutant.rank = function, file, rank
        if details:
            found = json.loads(details)
            mutant.description, mutant.hunk = found.get("description", ""), found.get("hunk", "")
            mutant.lacks = tuple(map(Lack, found.get("lacks", ())))
        yield file, mutant


def in_full(session: Session, mutants: Sequence[Mutant | None]) -> list[Mutant | None]:
    """Replaces each `BriefMutant` by the whole mutant, still without its tests."""
    keys = [(each.file_id, each.rank) if isinstance(each, BriefMutant) else None for each in mutants]
    files, ranks = (list({key[part] for key in keys if key}) for part in (0, 1))
    query = mutant_rows.select_rows(with_tests=False).add_columns(MutantRow.rank)
    query = query.where(among(session, MutantRow.file_id, files), among(session, MutantRow.rank, ranks))
    rows = {(row[0], row[-1]): row[:-1] for row in session.execute(query)}
    return [
        next(mutant_rows.from_rows([rows[key]], ()))[1] if key else each
        for key, each in zip(keys, mutants, strict=True)
    ]
