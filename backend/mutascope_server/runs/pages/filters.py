"""The filters in a query string, and the mutants that they match."""

import fnmatch
import glob
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import islice
from typing import Annotated, Self

from fastapi import Depends, HTTPException, Request
from sqlalchemy import BigInteger, cast, or_
from sqlalchemy.orm import Session

from mutascope.mutate.operators.selection import available
from mutascope.report.triage.marks import STATES
from mutascope_server.db.database import among
from mutascope_server.runs import queries
from mutascope_server.runs.pages.verdicts import FILTERS, StatusGroup
from mutascope_server.runs.queries import ChosenMutants
from mutascope_server.runs.scope import Condition
from mutascope_server.runs.tables import FileRow, MutantRow
from mutascope_server.triage.matches import RunMarks
from mutascope_server.web.addresses import query_string
from mutascope_server.web.guards import require_known

MAX_TEXT = 300
#: If a search matches more lines of code than this, it looks only at ids, names and paths.
MAX_LINES = 5000
OTHER, UNTRIAGED, DISMISSED = "other", "untriaged", "dismissed"
TRIAGE = (UNTRIAGED, *STATES, DISMISSED, "lapsed")


@cache
def families() -> dict[str, list[str]]:
    """Returns the operators of each family. Operators of imports and unknown plugins belong to `other`."""
    found = defaultdict(list)
    for operator in available():
        for family in operator.families:
            found[family].append(operator.name)
    return {**found, OTHER: []}


@dataclass(frozen=True)
class MutantFilter:
    #: A key of FILTERS. If it is empty, the survivors are shown.
    show: str = ""
    cause: str = ""
    family: str = ""
    #: A part of a path, or a glob.
    path: str = ""
    q: str = ""
    triage: str = ""
    #: `rule` is the name of an ignore rule, and `group` the key of a group of survivors.
    rule: str = ""
    group: str = ""

    @classmethod
    def of(cls, given: Mapping[str, str]) -> Self:
        values = {each.name: given.get(each.name, "").strip() for each in fields(cls)}
        for name, known in ("show", FILTERS), ("family", families()), ("triage", TRIAGE):
            if values[name]:
                require_known("filter", values[name], known)
        if any(len(value) > MAX_TEXT for value in values.values()):
            raise HTTPException(400, f"A filter or a search has at most {MAX_TEXT} characters.")
        return cls(**values)

    @property
    def verdict(self) -> StatusGroup:
        return FILTERS[self.show or "survivors"]

    @property
    def is_narrowed(self) -> bool:
        """Whether any filter other than the verdict is set."""
        return replace(self, show="") != MutantFilter()

    def query(self, **changes: object) -> str:
        return query_string(**vars(self) | changes)

    def holds(self, path: str) -> bool:
        """As in `.gitignore`, a glob may start at any folder, unless it starts with a slash."""
        wanted, path = self.path.lower().removeprefix("./"), f"/{path.lower()}"
        if "*" not in wanted and "?" not in wanted:
            return wanted in path
        return fnmatch.fnmatchcase(path, wanted if wanted.startswith("/") else f"*/{wanted}")

    def within(self, folder: str) -> Self:
        """Narrows the filter to a folder, unless it has a path of its own."""
        return replace(self, path=self.path or f"/{glob.escape(folder)}*") if folder else self

    def find(self, session: Session, files: Sequence[FileRow], triaged: RunMarks) -> ChosenMutants:
        files = [file for file in files if self.holds(file.path)]
        conditions, is_vague = self._conditions(session, triaged), False
        if self.q:
            searched, is_vague = self._searched(session, files)
            conditions.append(searched)
        return replace(queries.choose(session, files, self.verdict.statuses, *conditions), is_vague=is_vague)

    def _conditions(self, session: Session, triaged: RunMarks) -> list[Condition]:
        row = MutantRow
        named = (row.cause, self.cause), (row.ignored_by, self.rule), (row.group_key, self.group)
        found = [column == value for column, value in named if value]
        if self.family == OTHER:
            found.append(~among(session, row.operator, [each.name for each in available()]))
        elif self.family:
            found.append(among(session, row.operator, families()[self.family]))
        if self.triage == UNTRIAGED:
            marked = [id for id, each in triaged.by_id.items() if not each.is_lapsed]
            found.append(row.status.in_(FILTERS["survivors"].statuses) & ~among(session, row.id, marked))
        elif self.triage == DISMISSED:
            found.append(among(session, row.id, list(triaged.dismissed)))
        elif self.triage:
            marked = [id for id, each in triaged.by_id.items() if each.state == self.triage]
            found.append(among(session, row.id, marked))
        return found

    def _searched(self, session: Session, files: Sequence[FileRow]) -> tuple[Condition, bool]:
        """Returns the search's condition, and whether it matched too many lines of code to use them."""
        row, wanted = MutantRow, self.q.lower()
        texts = ((file, text.lower()) for file, text in queries.sources(session, files).items())
        places = ((file.id << 31) + number for file, text in texts for number in _lines_with(wanted, text))
        lines = list(islice(places, MAX_LINES + 1))
        is_vague = len(lines) > MAX_LINES
        return or_(
            among(session, row.file_id, [file.id for file in files if wanted in file.path.lower()]),
            among(session, cast(row.file_id, BigInteger) * 2**31 + row.start_line, [] if is_vague else lines),
            row.id.startswith(self.q, autoescape=True),
            (row.function + "\n" + row.operator).icontains(self.q, autoescape=True),
        ), is_vague


def _lines_with(wanted: str, text: str) -> Iterator[int]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    number, passed = 1, 0
    while (at := text.find(wanted, passed)) >= 0:
        number += text.count("\n", passed, at)
        yield number
        if (passed := text.find("\n", at + 1)) < 0:
            return


def _selection(request: Request) -> MutantFilter:
    return MutantFilter.of(request.query_params)


Selected = Annotated[MutantFilter, Depends(_selection)]
