"""The log of a server or worker: one event a line on stderr, as JSON unless that is a terminal."""

import contextlib
import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from mutascope.errors import BadInput
from mutascope.text import headline, printable

VARIABLE = "MUTASCOPE_LOG_FORMAT"
_LOG = logging.getLogger("mutascope")
_USERINFO = re.compile(r"(?<=://)[^/\s]*@")


def event(name: str, level: int = logging.INFO, /, **fields: object) -> None:
    _LOG.log(level, name, extra={"fields": fields})


class FailureLog:
    """Logs an operation that is retried many times: only its first failure and its recovery."""

    def __init__(self, what: str) -> None:
        self._what, self._is_failing = what, False

    def failed(self, error: Exception) -> None:
        if not self._is_failing:
            event(f"{self._what}_failed", logging.WARNING, error=described(error))
        self._is_failing = True

    @contextlib.contextmanager
    def noted(self) -> Iterator[None]:
        """Run one attempt. An exception is logged and not raised."""
        try:
            yield
        except Exception as error:
            self.failed(error)
        else:
            if self._is_failing:
                event(f"{self._what}_recovered")
            self._is_failing = False


def described(error: BaseException) -> str:
    """Describe an error without the SQL statement and its values, which may hold secrets."""
    cause = getattr(error, "orig", None) or error
    return f"{type(cause).__name__}: {headline(str(cause))}"


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment, fields = datetime.fromtimestamp(record.created, UTC), getattr(record, "fields", None)
        name = record.getMessage() if fields is not None else record.name
        fields = dict(fields) if fields is not None else {"message": record.getMessage().strip()}
        if record.exc_info and record.exc_info[0]:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            head = {"time": moment.isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
            line = json.dumps({**head, "event": name, **fields}, default=str)
        else:
            pairs = " ".join(f"{key}={value}" for key, value in fields.items() if value != "")
            line = printable(f"{moment.astimezone():%H:%M:%S} {name} {pairs}")
        return _USERINFO.sub("", line)


def set_up() -> None:
    chosen = os.environ.get(VARIABLE) or ("text" if sys.stderr.isatty() else "json")
    if chosen not in ("json", "text"):
        raise BadInput(f"{VARIABLE} is json or text, not {chosen!r}.")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(chosen == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    _LOG.setLevel(logging.INFO)
