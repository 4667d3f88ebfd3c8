"""Mutants to and from their rows. There are millions, so this goes past the ORM."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import Select, Text, cast, literal, select
from sqlalchemy.orm import Session

from mutascope.report.model import Lack, Mutant, Position, Status
from mutascope.text import storable
from mutascope_server.store.database import is_postgres
from mutascope_server.store.tables import MutantRow

_BATCH = 10_000
_PLAIN = (
    *("file_id", "id", "operator", "start_line", "start_column", "end_line", "end_column", "replacement"),
    *("status", "reason", "function", "ignored_by", "static", "tests_completed", "duration_ms", "reused"),
)
_JSON = ("covered_by", "killed_by", "by_seed", "details")
_COLUMNS = ", ".join(f'"{name}"' for name in (*_PLAIN, *_JSON, "rank", "part"))
_STATUSES = {status.value: status for status in Status}


def clean(value: Any) -> Any:
    """With every text in it fit for a database."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable(key): clean(inner) for key, inner in value.items()}
    return list(map(clean, value)) if isinstance(value, list | tuple) else value


def details_of(mutant: Mutant) -> dict[str, Any] | None:
    if not (mutant.cause or mutant.description or mutant.hunk or mutant.lacks or mutant.device):
        return None
    found = {name: getattr(mutant, name) for name in ("cause", "description", "hunk", "lacks", "device")}
    return {name: clean(value) for name, value in found.items() if value}


def to_row(file: int, mutant: Mutant, tests: dict[str, int], rank: int, part: int | None) -> tuple[Any, ...]:
    details = details_of(mutant)
    return (
        *(file, storable(mutant.id), storable(mutant.operator), *mutant.start, *mutant.end),
        *(
            storable(mutant.replacement),
            mutant.status.value,
            storable(mutant.reason),
            storable(mutant.function),
        ),
        *(
            storable(mutant.ignored_by),
            mutant.static,
            mutant.tests_completed,
            mutant.duration_ms,
            mutant.reused,
        ),
        repr([tests[test] for test in mutant.covered_by]),
        repr([tests[test] for test in mutant.killed_by]),
        json.dumps(clean(mutant.by_seed)) if mutant.by_seed else "{}",
        *(details and json.dumps(details), rank, part),
    )


def insert_rows(session: Session, rows: Iterator[tuple[Any, ...]]) -> None:
    connection = session.connection()
    if is_postgres(session):
        driver: Any = connection.connection.driver_connection
        with driver.cursor() as cursor, cursor.copy(f"COPY mutant ({_COLUMNS}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return
    while batch := list(islice(rows, _BATCH)):
        marks = ", ".join("?" * len(batch[0]))
        connection.exec_driver_sql(f"INSERT INTO mutant ({_COLUMNS}) VALUES ({marks})", batch)


def select_rows(with_tests: bool = True) -> Select[Any]:
    columns = MutantRow.__table__.c
    texts = (
        cast(columns[name], Text) if with_tests or name not in ("covered_by", "killed_by") else literal("[]")
        for name in _JSON
    )
    return select(*(columns[name] for name in _PLAIN), *(text.label(None) for text in texts))


def from_rows(rows: Iterable[Sequence[Any]], tests: Sequence[str]) -> Iterator[tuple[int, Mutant]]:
    """Each with its file's id."""

    def named(numbers: str) -> list[str]:
        return [] if numbers == "[]" else [tests[number] for number in json.loads(numbers)]

    for row in rows:
        file, id, operator, line, column, end_line, end_column, replacement, status, *rest = row
        reason, function, ignored_by, static, completed, duration, reused, *rest = rest
        covered_by, killed_by, by_seed, details = rest
        mutant = Mutant(
            id=id,
            operator=operator,
            start=Position(line, column),
            end=Position(end_line, end_column),
            replacement=replacement,
            status=_STATUSES[status],
            reason=reason,
            function=function,
            ignored_by=ignored_by,
            static=static,
            covered_by=named(covered_by),
            killed_by=named(killed_by),
            tests_completed=completed,
            duration_ms=duration,
            reused=reused,
            by_seed={} if by_seed == "{}" else json.loads(by_seed),
        )
        for name, value in json.loads(details).items() if details else ():
            setattr(mutant, name, tuple(map(Lack, value)) if name == "lacks" else value)
        yield file, mutant
