"""A review in memory."""

from typing import NamedTuple


class Annotation(NamedTuple):
    """A remark on lines of the head, in plain text."""

    path: str
    start_line: int
    end_line: int
    #: `notice`, `warning` or `failure`.
    level: str
    title: str
    message: str
