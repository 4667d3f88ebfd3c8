"""Builds a report from a format that lacks the source."""

from collections import defaultdict
from collections.abc import Iterable

from mutascope.formats.importers.common.diffs import ParsedDiff
from mutascope.formats.importers.common.limits import MAX_BLANK_LINES, limit_mutants
from mutascope.report.decoder import UNKNOWN_OPERATOR
from mutascope.report.diff import old_and_new, split_rows
from mutascope.report.lines import end_column
from mutascope.report.model import FileReport, Lack, Mutant, Position, Report, Status

#: Our status, and a reason that keeps the other tool's word where that is more exact, such as "segfault".
ImportedStatus = tuple[Status, str]

_ALL = tuple(Lack)
_TOP = Position(1, 1)


class PartialReport:
    def __init__(self, tool: str) -> None:
        self.report = Report(tool=tool)
        #: The known lines of each file, by path and line number.
        self.known: dict[str, dict[int, str]] = defaultdict(dict)
        self._count = 0

    def file(self, path: str) -> FileReport:
        if path not in self.report.files:
            self.report.files[path] = FileReport("", [], partial=True)
        return self.report.files[path]

    def add(self, path: str, key: str, verdict: ImportedStatus, line: int | None = None) -> Mutant:
        """Adds a mutant that has only an id, a status and perhaps a line. The caller fills in the rest."""
        self._count += 1
        limit_mutants(self._count)
        where = _TOP if line is None else Position(line, 1)
        lacks = _ALL if line is None else _ALL[1:]
        mutant = Mutant(key, UNKNOWN_OPERATOR, where, where, "", *verdict, lacks=lacks)
        self.file(path).mutants.append(mutant)
        return mutant

    def show(self, path: str, mutant: Mutant, diff: ParsedDiff, *, has_file_lines: bool = True) -> None:
        """Gives a mutant its diff. Its replacement and location then cover whole lines."""
        mutant.hunk = "\n".join(row for hunk in diff.hunks for row in hunk.rows)
        hunk = diff.hunks[0]
        above, middle, _ = split_rows(hunk.rows)
        old, new = old_and_new(middle)
        if len(diff.hunks) == 1:
            mutant.replacement = "\n".join(new) + ("" if old else "\n")
            learn(mutant, Lack.REPLACEMENT)
        if has_file_lines:
            first = hunk.first_line + len(above)
            mutant.start, mutant.end = Position(first, 1), Position(first + len(old), 1)
            if old and new:
                mutant.end = Position(first + len(old) - 1, end_column(old[-1]))
            learn(mutant, Lack.LINE)
            for each in diff.hunks:
                self.known[path].update(enumerate(old_and_new(each.rows)[0], each.first_line))

    def finish(self) -> Report:
        """Gives each file a placeholder source, with its known lines in place and the others blank."""
        spare = MAX_BLANK_LINES
        self.report.files = dict(sorted(self.report.files.items()))
        for path, file in self.report.files.items():
            known = self.known[path]
            ends = (mutant.end.line for mutant in file.mutants if Lack.LINE not in mutant.lacks)
            length = max(max(ends, default=0), max(known, default=0))
            if file.partial and length - len(known) <= spare:
                spare -= length - len(known)
                file.source = "".join([known.get(number, "") + "\n" for number in range(1, length + 1)])
        return self.report


def learn(mutant: Mutant, *given: Lack) -> None:
    mutant.lacks = tuple(lack for lack in mutant.lacks if lack not in given)


def name_operator(mutant: Mutant, operator: str) -> None:
    if operator:
        mutant.operator = operator
        learn(mutant, Lack.OPERATOR)


def status_of(word: str, verdicts: dict[str, ImportedStatus]) -> ImportedStatus:
    if word not in verdicts:
        raise ValueError(f"{word[:40]!r} is not a known status")
    return verdicts[word]


def check_count(what: str, stated: int | None, found: int) -> None:
    if stated is not None and stated != found:
        raise ValueError(
            f"it counts {stated:,} {what}, but holds {found:,}, so it is cut short or was edited"
        )


def some_files(paths: Iterable[str]) -> dict[str, str]:
    """Returns the scope of an import that covers only these files."""
    names = sorted(paths)
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return {"files": ", ".join(names[:5]) + more or "none"}
