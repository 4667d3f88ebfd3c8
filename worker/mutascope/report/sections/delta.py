"""What a run knows of the change that it is for."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from mutascope.json_input import INT_LIMIT, Count, convert

MAX_ANCESTORS = 200
#: The kinds of suite, named as their settings are.
GOLDEN, OPTIM = "golden", "optim"
#: The first line and the last.
Span = tuple[Annotated[int, Meta(gt=0, lt=INT_LIMIT)], Annotated[int, Meta(gt=0, lt=INT_LIMIT)]]


class Pragma(Struct, frozen=True):
    path: str
    line: Count
    code: str = ""


class Delta(Struct, rename="camel"):
    #: The merge base.
    base: str = ""
    #: Its first-parent ancestors, the nearest first.
    ancestors: list[str] = []
    #: For each changed Python file, tests too, its new and changed lines.
    lines: dict[str, list[Span]] = {}
    #: Path to the path at the base.
    renamed: dict[str, str] = {}
    #: The `no mutate` comments on those lines.
    pragmas: list[Pragma] = []
    #: The names of settings that the change alters, and for which the base branch's values were used.
    overruled: list[str] = []
    #: False for a whole run of a trial merge, which knows only its base.
    has_lines: bool = True
    #: Path to reason, for changed code that the settings or the project's layout leave out.
    left_out: dict[str, str] = {}
    #: The kinds of suite that the merge base may have, and for each kind the suites that the change removes.
    suite_kinds: list[str] = []
    removed_suites: dict[str, list[str]] = {}

    def __bool__(self) -> bool:
        """False for a run that is not for a change."""
        return self.has_lines or bool(self.base)

    def changed_among(self, files: Mapping[str, str]) -> dict[str, str]:
        """A file has changed even if it has only lost lines, or could not be read."""
        return {path: value for path, value in files.items() if path in self.lines}

    def to_json(self) -> dict[str, Any]:
        if not self.has_lines:
            return {"base": self.base} if self.base else {}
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
            "pragmas": list(map(asdict, self.pragmas)),
            "overruled": self.overruled,
            **{name: value for name, value in optional.items() if value},
        }

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Delta":
        """Raises ValueError with the field at fault."""
        delta = convert(document | {"hasLines": True}, cls)
        del delta.ancestors[MAX_ANCESTORS:]
        return delta if "lines" in document else cls(delta.base, has_lines=False)


def has_pragma(line: str) -> bool:
    comment = line.lower().partition("#")[2].partition("pragma:")[2]
    return bool(re.search(r"\bno\s+mutate\b", comment))


def spans(lines: Iterable[int]) -> list[Span]:
    runs = itertools.groupby(enumerate(sorted(set(lines))), lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for run in (list(run) for _, run in runs)]
