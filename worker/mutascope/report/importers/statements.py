"""Python's logical lines. Unlike `ast`, this reads any version's syntax, in little memory."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_START = re.compile(r"^([ \t\f]*+)[^\s#]", re.MULTILINE)
_TOKEN = re.compile(
    r"""
      \"\"\"(?:[^"\\]++|\\.|"(?!""))*(?:\"\"\")?
    | '''(?:[^'\\]++|\\.|'(?!''))*(?:''')?
    | "(?:[^"\\\n]++|\\.)*"?
    | '(?:[^'\\\n]++|\\.)*'?
    | \#[^\n]*+ | \\\n | [][(){}\n]
    """,
    re.VERBOSE | re.DOTALL,
)
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


class Statement(NamedTuple):
    """Offsets of whole lines, with the last one's newline."""

    start: int
    end: int
    indent: int


def statements(text: str) -> Iterator[Statement]:
    end = 0
    while first := _START.search(text, end):
        depth, end = 0, len(text)
        for token in _TOKEN.finditer(text, first.start()):
            if token[0] == "\n" and depth <= 0:
                end = token.end()
                break
            depth += _DEPTH.get(token[0], 0)
        yield Statement(first.start(), end, len(first[1]))
