"""Converts mutants to and from their rows. There can be millions, so this bypasses the ORM."""

import functools
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any

from sqlalchemy import Select, Text, cast, literal, select
from sqlalchemy.orm import Session

from mutascope.report.causes import action
from mutascope.report.model import SURVIVORS, Lack, Mutant, Position, Status
from mutascope.text import storable
from mutascope_server.db.database import is_postgres
from mutascope_server.runs.tables import MutantRow

_BATCH = 10_000
_PLAIN = (
    *("file_id", "id", "operator", "start_line", "start_column", "end_line", "end_column", "replacement"),
    *("status", "reason", "function", "ignored_by", "static", "tests_completed", "duration_ms", "reused"),
)
_JSON = ("covered_by", "killed_by", "by_seed", "details")
_COLUMNS = ", ".join(f'"{name}"' for name in (*_PLAIN, *_JSON, "rank", "part", "cause", "group_key"))
_DETAILS = ("cause", "evidence", "next_step", "killed_how", "description", "hunk", "lacks", "device")
_details = attrgetter(*_DETAILS)
_STATUSES = {status.value: status for status in Status}


def clean(value: Any) -> Any:
    """Copies JSON data, and escapes the NUL and lone surrogates that a database would refuse."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable(key): clean(inner) for key, inner in value.items()}
    return list(map(clean, value)) if isinstance(value, list | tuple) else value


def details_of(mutant: Mutant, tests: Mapping[str, int]) -> dict[str, Any]:
    """Returns the value of the `details` column, which the caller must still `clean`."""
    values = _details(mutant)
    found = (
        {name: value for name, value in zip(_DETAILS, values, strict=True) if value} if any(values) else {}
    )
    if mutant.crashed_in:
        killers = set(mutant.killed_by)
        found["crashed_in"] = [tests[test] for test in dict.fromkeys(mutant.crashed_in) if test in killers]
    return found


@functools.lru_cache(maxsize=256)
def group_key(cause: str, next_step: str) -> str:
    """Returns a group's key. It is the same in every run, so links stay valid when another shard arrives."""
    return hashlib.sha256(storable(action(cause, next_step)).encode()).hexdigest()[:16]


def grouping(mutant: Mutant) -> tuple[str, str] | tuple[None, None]:
    """Returns the values of the columns `cause` and `group_key`."""
    if mutant.cause and mutant.status in SURVIVORS:
        return storable(mutant.cause), group_key(mutant.cause, mutant.next_step)
    return None, None


def _dumped(value: Any) -> str:
    """Returns JSON that a database accepts. Searching it for NULs and surrogates is quicker than `clean`."""
    text = json.dumps(value)
    return json.dumps(clean(value)) if "\\u0000" in text or "\\ud" in text else text


def to_row(file: int, mutant: Mutant, tests: dict[str, int], rank: int, part: int | None) -> tuple[Any, ...]:
    details = details_of(mutant, tests)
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
        _dumped(mutant.by_seed) if mutant.by_seed else "{}",
        *(_dumped(details) if details else None, rank, part, *grouping(mutant)),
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
    """Yields each mutant with its file's id. `tests` is empty if the rows were selected without tests."""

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
            if name == "crashed_in":
                mutant.crashed_in = tuple(tests[number] for number in value) if tests else ()
            else:
                setattr(mutant, name, tuple(map(Lack, value)) if name == "lacks" else value)
        yield file, mutant
