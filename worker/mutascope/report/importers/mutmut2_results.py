"""The text of mutmut 2's `results` and `show all`, which leave out the killed mutants."""

import re

from mutascope.report.importers.hunks import Cursor, read_diff
from mutascope.report.importers.limits import PastLimit
from mutascope.report.importers.mutmut2 import TOOL, VERDICTS
from mutascope.report.importers.partial import PartialReport, Verdict, agree
from mutascope.report.model import Report, Status

_SECTIONS: dict[str, Verdict] = {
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
# A few bytes name any number of ids. mutmut 2 would need weeks for this many.
_MAX_IDS = 250_000

MARK = rf"To apply a mutant on disk:|{_SECTION.pattern}|---- .{{1,1024}} \(\d+\) ----|# mutant \d"


def read(text: str) -> Report:
    reader, cursor = _Reader(), Cursor(text)
    for line in cursor:
        reader.take(line, cursor)
    return reader.finish()


def refuse_fragment(line: str, starts: tuple[str, ...], cursor: Cursor) -> None:
    """Titles and prompts are passed over, but not what is left of a heading or a diff."""
    is_heading = line.startswith(starts) or any(start.startswith(line) for start in starts)
    if line.strip() and (is_heading or line.startswith(("-", "+", "@", " "))):
        raise cursor.fault(f"{line[:40]!r} is out of place, so the text is cut short or was edited")


class _Reader:
    def __init__(self) -> None:
        self.found = PartialReport(TOOL)
        self.has_begun = False
        self.section = self.path = ""
        #: What each heading promises, and what came below it. A section's own has no path.
        self.stated: dict[tuple[str, str], int] = {}
        self.held: dict[tuple[str, str], int] = {}
        self.ids: set[str] = set()

    def take(self, raw: str, cursor: Cursor) -> None:
        line = raw.strip()
        if match := _SECTION.fullmatch(line):
            self.has_begun, self.section, self.path = True, match[1], ""
            self._promise(int(match[2]), cursor)
        elif match := _FILE.fullmatch(line):
            self.path = match[1]
            self._promise(int(match[2]), cursor)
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

    def _promise(self, number: int, cursor: Cursor) -> None:
        if not self.section or (self.section, self.path) in self.stated:
            raise cursor.fault("a heading such as `Survived` is missing or repeated")
        self.stated[self.section, self.path], self.held[self.section, self.path] = number, 0

    def _add_ranges(self, line: str, cursor: Cursor) -> None:
        for part in line.removesuffix(",").split(","):
            if not (match := _IDS.fullmatch(part.strip())):
                raise cursor.fault(f"{part[:40]!r} is not a range of ids")
            ids = range(int(match[1]), int(match[2] or match[1]) + 1)
            if len(self.ids) + len(ids) > _MAX_IDS:
                raise PastLimit(f"it names more than {_MAX_IDS:,} ids")
            for key in ids:
                self._add(str(key), cursor)

    def _add(self, key: str, cursor: Cursor) -> None:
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
        for (section, path), number in self.stated.items():
            agree(f"mutants under {f'{section} {path}'.strip()!r}", number, self.held[section, path])
        for file in self.found.report.files.values():
            file.mutants.sort(key=lambda mutant: int(mutant.id))  # ids follow the source
        self.found.report.survivors_only = True
        return self.found.finish()
