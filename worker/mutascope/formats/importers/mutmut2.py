"""Reads mutmut 2's `.mutmut-cache`, its JUnit XML, and the text of `results` and `show all`."""

import re
from collections import Counter
from xml.etree.ElementTree import Element

from msgspec import Struct

from mutascope.formats.importers.common.diffs import LineCursor, diff_in, read_diff
from mutascope.formats.importers.common.limits import PastLimit
from mutascope.formats.importers.common.partial import ImportedStatus, PartialReport, check_count, status_of
from mutascope.formats.importers.common.safe_sqlite import UntrustedDatabase
from mutascope.formats.importers.common.safe_xml import attribute, number, stated
from mutascope.json_input import Count, Integer, convert
from mutascope.report.model import Report, Status

TOOL = "mutmut 2"
TABLES = {"SourceFile", "Line", "Mutant"}
VERDICTS: dict[str, ImportedStatus] = {
    "ok_killed": (Status.KILLED, ""),
    "ok_suspicious": (Status.KILLED, "suspicious: the tests failed, but took long"),
    "bad_timeout": (Status.TIMEOUT, ""),
    "bad_survived": (Status.SURVIVED, ""),
    "skipped": (Status.IGNORED, "skipped"),
    "untested": (Status.PENDING, ""),
}


class _CachedFile(Struct):
    id: Integer
    filename: str


class _CachedLine(Struct):
    id: Integer
    sourcefile: Integer
    #: It counts from 0.
    line_number: Count
    line: str = ""


class _CachedMutant(Struct):
    id: Integer
    #: The id of a `_CachedLine`.
    line: Integer
    index: Count
    status: str


def read_cache(database: UntrustedDatabase) -> Report:
    found = PartialReport(TOOL)
    files = (convert(row, _CachedFile) for row in database.rows("SourceFile"))
    paths = {file.id: file.filename for file in files}
    places = {}
    for row in database.rows("Line"):
        line = convert(row, _CachedLine)
        if line.sourcefile in paths:
            path, line_number = places[line.id] = paths[line.sourcefile], line.line_number + 1
            found.known[path][line_number] = line.line
    for row in database.rows("Mutant"):
        cached = convert(row, _CachedMutant)
        if cached.line not in places:
            raise ValueError(f"mutant {cached.id} is on a line that the cache does not have")
        path, line_number = places[cached.line]
        mutant = found.add(path, str(cached.id), status_of(cached.status, VERDICTS), line_number)
        mutant.description = _ordinal(cached.index)
    found.report.other_files = sorted(set(paths.values()) - set(found.report.files))
    return found.finish()


def is_junit(root: Element) -> bool:
    has_suite = any(suite.get("name") == "mutmut" for suite in root.iter("testsuite"))
    return has_suite and all(case.get("name", "").startswith("Mutant #") for case in root.iter("testcase"))


def read_junit(root: Element) -> Report:
    found = PartialReport(TOOL)
    cases = list(root.iter("testcase"))
    check_count("mutants", stated(root, "tests"), len(cases))
    for tag in ("failure", "error"):
        check_count(f"{tag}s", stated(root, f"{tag}s"), sum(case.find(tag) is not None for case in cases))
    seen: Counter[tuple[str, int]] = Counter()
    for case in cases:
        path, line = attribute(case, "file"), number(case, "line")
        mark = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
        verdict = status_of("ok_killed" if mark is None else attribute(mark, "message"), VERDICTS)
        mutant = found.add(path, attribute(case, "name").removeprefix("Mutant #"), verdict, line)
        mutant.description = _ordinal(seen[path, line])
        seen[path, line] += 1
        if code := case.findtext("system-out"):
            found.known[path].setdefault(line, code.partition("\n")[0])
        diff = None if mark is None else diff_in(mark.text or "")
        if diff:
            found.show(path, mutant, diff)
    found.report.notes.append(
        "mutmut's JUnit XML shows skipped mutants as killed, and untested ones too "
        "unless it was written with --untested-policy."
    )
    return found.finish()


def _ordinal(index: int) -> str:
    return f"mutant {index + 1} of its line"


_SECTIONS: dict[str, ImportedStatus] = {
    "Timed out": VERDICTS["bad_timeout"],
    "Suspicious": VERDICTS["ok_suspicious"],
    "Survived": VERDICTS["bad_survived"],
    "Untested/skipped": (Status.PENDING, "untested or skipped"),
}
_SECTION = re.compile(rf"({'|'.join(_SECTIONS)})[^(\n]{{0,20}}\((\d{{1,9}})\)")
_FILE = re.compile(r"---- (.+) \((\d{1,9})\) ----")
_MUTANT = re.compile(r"# mutant (\d{1,9})")
_IDS = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_LAST_OF_PREAMBLE = "mutmut show <id>"
# A range of a few bytes can name any number of ids. mutmut 2 would need weeks to run this many.
_MAX_IDS = 250_000

RESULTS_MARK = rf"To apply a mutant on disk:|{_SECTION.pattern}|---- .{{1,1024}} \(\d+\) ----|# mutant \d"


def read_results(text: str) -> Report:
    reader, cursor = _ResultsReader(), LineCursor(text)
    for line in cursor:
        reader.take(line, cursor)
    return reader.finish()


def refuse_fragment(line: str, starts: tuple[str, ...], cursor: LineCursor) -> None:
    """Raises if an unknown line is a piece of a heading or diff. Others, such as prompts, are skipped."""
    is_heading = line.startswith(starts) or any(start.startswith(line) for start in starts)
    if line.strip() and (is_heading or line.startswith(("-", "+", "@", " "))):
        raise cursor.fault(f"{line[:40]!r} is out of place, so the text is cut short or was edited")


class _ResultsReader:
    def __init__(self) -> None:
        self.found = PartialReport(TOOL)
        self.has_begun = False
        self.section = self.path = ""
        #: By (section, path): the count that a heading states, and the mutants found. Path "" is the total.
        self.stated: dict[tuple[str, str], int] = {}
        self.held: dict[tuple[str, str], int] = {}
        self.ids: set[str] = set()

    def take(self, raw: str, cursor: LineCursor) -> None:
        line = raw.strip()
        if match := _SECTION.fullmatch(line):
            self.has_begun, self.section, self.path = True, match[1], ""
            self._note_heading(int(match[2]), cursor)
        elif match := _FILE.fullmatch(line):
            self.path = match[1]
            self._note_heading(int(match[2]), cursor)
        elif match := _MUTANT.fullmatch(line):
            self._add(match[1], cursor)
            if diff := read_diff(cursor):
                self.found.show(self.path, self.found.file(self.path).mutants[-1], diff)
            elif cursor.at_end:
                raise cursor.fault("the last mutant has no diff, so the text is cut short")
        elif self.path and re.fullmatch(r"\d[-\d, ]*", line):
            self._add_ranges(line, cursor)
        elif line == _LAST_OF_PREAMBLE:
            self.has_begun = True
        elif self.has_begun:
            refuse_fragment(raw, (*_SECTIONS, "# mutant"), cursor)

    def _note_heading(self, number: int, cursor: LineCursor) -> None:
        if not self.section or (self.section, self.path) in self.stated:
            raise cursor.fault("a heading such as `Survived` is missing or repeated")
        self.stated[self.section, self.path], self.held[self.section, self.path] = number, 0

    def _add_ranges(self, line: str, cursor: LineCursor) -> None:
        for part in line.removesuffix(",").split(","):
            if not (match := _IDS.fullmatch(part.strip())):
                raise cursor.fault(f"{part[:40]!r} is not a range of ids")
            ids = range(int(match[1]), int(match[2] or match[1]) + 1)
            if len(self.ids) + len(ids) > _MAX_IDS:
                raise PastLimit(f"it names more than {_MAX_IDS:,} ids")
            for key in ids:
                self._add(str(key), cursor)

    def _add(self, key: str, cursor: LineCursor) -> None:
        if not self.path:
            raise cursor.fault("a mutant comes before its file's heading, so the text is cut")
        if key in self.ids:
            raise cursor.fault(f"mutant {key} comes a second time")
        self.ids.add(key)
        self.found.add(self.path, key, _SECTIONS[self.section])
        self.held[self.section, self.path] += 1
        self.held[self.section, ""] += 1

    def finish(self) -> Report:
        if not self.has_begun:
            raise ValueError("it is cut short before its first result")
        for (section, path), total in self.stated.items():
            check_count(f"mutants under {f'{section} {path}'.strip()!r}", total, self.held[section, path])
        for file in self.found.report.files.values():
            file.mutants.sort(key=lambda mutant: int(mutant.id))  # mutmut numbers its mutants in source order
        self.found.report.survivors_only = True
        return self.found.finish()
