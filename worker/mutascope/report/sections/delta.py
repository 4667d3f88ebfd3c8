"""What a run knows of the change that it is for."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mutascope import json_input

MAX_ANCESTORS = 200
#: The kinds of suite, named as their settings are.
GOLDEN, OPTIM = "golden", "optim"
#: The first line and the last.
Span = tuple[int, int]


class Pragma(NamedTuple):
    path: str
    line: int
    code: str


@dataclass
class Delta:
    #: The merge base.
    base: str = ""
    #: Its first-parent ancestors, the nearest first.
    ancestors: list[str] = field(default_factory=list)
    #: For each changed Python file, tests too, its new and changed lines.
    lines: dict[str, list[Span]] = field(default_factory=dict)
    #: Path to the path at the base.
    renamed: dict[str, str] = field(default_factory=dict)
    #: The `no mutate` comments on those lines.
    pragmas: list[Pragma] = field(default_factory=list)
    #: The names of settings that the change alters, and for which the base branch's values were used.
    overruled: list[str] = field(default_factory=list)
    #: False for a whole run of a trial merge, which knows only its base.
    has_lines: bool = True
    #: Path to reason, for changed code that the settings or the project's layout leave out.
    left_out: dict[str, str] = field(default_factory=dict)
    #: The kinds of suite that the merge base may have, and for each kind the suites that the change removes.
    suite_kinds: list[str] = field(default_factory=list)
    removed_suites: dict[str, list[str]] = field(default_factory=dict)

    def changed_among(self, files: Mapping[str, str]) -> dict[str, str]:
        """A file has changed even if it has only lost lines, or could not be read."""
        return {path: value for path, value in files.items() if path in self.lines}

    def to_json(self) -> dict[str, Any]:
        if not self.has_lines:
            return {"base": self.base}
        optional = {
            "leftOut": self.left_out,
            "suiteKinds": self.suite_kinds,
            "removedSuites": self.removed_suites,
        }
        return {
            "base": self.base,
            "ancestors": self.ancestors,
            "lines": {path: list(map(list, found)) for path, found in self.lines.items()},
            "renamed": self.renamed,
            "pragmas": [pragma._asdict() for pragma in self.pragmas],
            "overruled": self.overruled,
            **{name: value for name, value in optional.items() if value},
        }

    @classmethod
    def of(cls, document: Any) -> "Delta":
        """Raises ValueError with the field at fault."""
        lines = json_input.field(document, "lines", dict, {})
        removed = json_input.field(document, "removedSuites", dict, {})
        return cls(
            json_input.field(document, "base", str, ""),
            json_input.texts(document, "ancestors")[:MAX_ANCESTORS],
            {path: list(map(_span, json_input.field(lines, path, list))) for path in lines},
            json_input.texts(document, "renamed", dict),
            list(map(_pragma, json_input.field(document, "pragmas", list, []))),
            json_input.texts(document, "overruled"),
            "lines" in document,
            json_input.texts(document, "leftOut", dict),
            json_input.texts(document, "suiteKinds"),
            {kind: json_input.texts(removed, kind) for kind in removed},
        )


def has_pragma(line: str) -> bool:
    comment = line.lower().partition("#")[2].partition("pragma:")[2]
    return bool(re.search(r"\bno\s+mutate\b", comment))


def spans(lines: Iterable[int]) -> list[Span]:
    runs = itertools.groupby(enumerate(sorted(set(lines))), lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for run in (list(run) for _, run in runs)]


def _span(value: Any) -> Span:
    is_pair = isinstance(value, (list, tuple)) and len(value) == 2
    if not is_pair or not all(type(line) is int and 0 < line < json_input.INT_LIMIT for line in value):
        raise ValueError("'lines' should hold pairs of line numbers")
    return value[0], value[1]


def _pragma(entry: Any) -> Pragma:
    return Pragma(
        json_input.field(entry, "path", str),
        json_input.count(entry, "line"),
        json_input.field(entry, "code", str, ""),
    )
