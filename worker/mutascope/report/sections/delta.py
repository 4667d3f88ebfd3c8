"""Describes the change that a `--since` run is for."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct, to_builtins

from mutascope.json_input import INT_LIMIT, Count, convert

MAX_ANCESTORS = 200
#: The kinds of check suite, named like their tables in the settings.
GOLDEN, OPTIM = "golden", "optim"
#: A range of lines, from the first to the last, both included.
Span = tuple[Annotated[int, Meta(gt=0, lt=INT_LIMIT)], Annotated[int, Meta(gt=0, lt=INT_LIMIT)]]
#: These fields are written only if they are not empty.
_OPTIONAL = ("leftOut", "suiteKinds", "removedSuites")


class Pragma(Struct, frozen=True):
    path: str
    line: Count
    code: str = ""


class Delta(Struct, rename="camel"):
    #: The merge base.
    base: str = ""
    #: The merge base's first-parent ancestors, the nearest first.
    ancestors: list[str] = []
    #: The new and changed lines of each changed Python file, including test files.
    lines: dict[str, list[Span]] = {}
    #: Maps the path of each renamed file to its path at the base.
    renamed: dict[str, str] = {}
    #: The `no mutate` comments on the changed lines.
    pragmas: list[Pragma] = []
    #: The names of settings that the change alters, and for which the base branch's values were used.
    overruled: list[str] = []
    #: False if CI tested all of the commit that a forge makes by merging a pull request into its base. The
    #: report then names the base, but has no changed lines.
    has_lines: bool = True
    #: The changed files that the settings or the project's layout leave out, each with the reason.
    left_out: dict[str, str] = {}
    #: The kinds of suite (GOLDEN, OPTIM) that the merge base may have, and the removed suites of each kind.
    suite_kinds: list[str] = []
    removed_suites: dict[str, list[str]] = {}

    def __bool__(self) -> bool:
        """False unless the run tested a change, as with `--since` or a pull request."""
        return self.has_lines or bool(self.base)

    def changed_among(self, files: Mapping[str, str]) -> dict[str, str]:
        """Keeps the files that have changed, including those that only lost lines or could not be read."""
        return {path: value for path, value in files.items() if path in self.lines}

    def to_json(self) -> dict[str, Any]:
        if not self.has_lines:
            return {"base": self.base} if self.base else {}
        fields: dict[str, Any] = to_builtins(self)
        fields["lines"] = {path: list(map(list, found)) for path, found in self.lines.items()}
        del fields["hasLines"]
        return {name: value for name, value in fields.items() if value or name not in _OPTIONAL}

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Delta":
        """Builds a `Delta` from its JSON. Raises ValueError, naming the invalid field."""
        delta = convert(document | {"hasLines": True}, cls)
        del delta.ancestors[MAX_ANCESTORS:]
        return delta if "lines" in document else cls(delta.base, has_lines=False)


def has_pragma(line: str) -> bool:
    comment = line.lower().partition("#")[2].partition("pragma:")[2]
    return bool(re.search(r"\bno\s+mutate\b", comment))


def spans(lines: Iterable[int]) -> list[Span]:
    runs = itertools.groupby(enumerate(sorted(set(lines))), lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for run in (list(run) for _, run in runs)]
