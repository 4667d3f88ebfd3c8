"""Untrusted SQLite files: plain tables only, read without joins, in bounded time and memory."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MAGIC = b"SQLite format 3\0"

_STEPS = 10_000


class UntrustedDatabase:
    def __init__(self, connection: sqlite3.Connection, size: int) -> None:
        self._connection = connection
        # Honest rows are no larger than the file. A column default or a page cycle could inflate them.
        self._bytes_left = 4 * size
        self._steps_left = 1_000_000 + 10 * size
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(size, 10**9))
        connection.set_progress_handler(self._is_spent, _STEPS)
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.execute("PRAGMA cell_size_check = ON")
        self.tables = set()
        for kind, name, page in connection.execute("SELECT type, name, rootpage FROM sqlite_master"):
            if kind not in ("table", "index") or not page:
                raise ValueError("its database has a view, a trigger or a virtual table, which no report has")
            self.tables.add(name)

    def _is_spent(self) -> bool:
        self._steps_left -= _STEPS
        return self._steps_left < 0

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        """Yields a table's rows. `table` goes into the SQL as is, so never pass a name from the file."""
        if any(column[-1] for column in self._connection.execute(f'PRAGMA table_xinfo("{table}")')):
            raise ValueError(f"its table {table} has a computed column")
        cursor = self._connection.execute(f'SELECT * FROM "{table}"')
        names = [column[0] for column in cursor.description]
        for row in cursor:
            self._bytes_left -= sum(len(value) if isinstance(value, (str, bytes)) else 1 for value in row)
            if self._bytes_left < 0:
                raise ValueError("its database gives more data than it holds")
            yield dict(zip(names, row, strict=True))


@contextlib.contextmanager
def open_database(path: Path, head: bytes) -> Iterator[UntrustedDatabase]:
    size, page_size = path.stat().st_size, int.from_bytes(head[16:18])
    if size % 512 or size < page_size * int.from_bytes(head[28:32]):
        raise ValueError("its database is cut short")
    address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
            yield UntrustedDatabase(connection, size)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise ValueError(f"its database is damaged ({str(error)[:200]})") from None
