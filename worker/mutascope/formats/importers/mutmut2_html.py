"""Reads mutmut 2's HTML report, also as a browser has saved it.

The report has a page for each file and an index of counts. The text of such pages is read too.
"""

import email
import html
import plistlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from mutascope.formats.importers.common.diffs import LineCursor, read_diff
from mutascope.formats.importers.common.partial import PartialReport, check_count, some_files
from mutascope.formats.importers.mutmut2 import TOOL, VERDICTS, refuse_fragment
from mutascope.report.model import Report, Status
from mutascope.text import plural

#: Matches comments, scripts and styles, which browsers and extensions add. An unclosed one runs to the end.
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|title)\b.*?(?:</\1\s*>|\Z)", re.DOTALL | re.I)
_BLOCK = re.compile(r"</?(?:h[1-6]|pre|table|body)\b[^<>]*>", re.I)
_TAG = re.compile(r"<[^<>]*>")
_MHTML, _WEB_ARCHIVE = (b"From: ", b"MIME-Version: "), b"bplist00"


def is_wrapped(data: bytes) -> bool:
    return data.startswith((*_MHTML, _WEB_ARCHIVE))


def unwrapped(data: bytes) -> bytes:
    """Extracts the page from Chrome's MHTML file or Safari's web archive. Other data is returned as it is."""
    page = None
    try:
        if data.startswith(_WEB_ARCHIVE):
            page = plistlib.loads(data)["WebMainResource"]["WebResourceData"]
        elif data.startswith(_MHTML):
            parts = email.message_from_bytes(data).walk()
            page = next(p for p in parts if p.get_content_type() == "text/html").get_payload(decode=True)
    except (LookupError, RecursionError, StopIteration, TypeError, ValueError):
        return data
    return page if isinstance(page, bytes) else data


def visible(markup: str) -> str:
    return _UNSEEN.sub("", markup)


def words_of(markup: str) -> str:
    """Returns the text of some markup on one line, since Firefox wraps long lines when it saves a page."""
    return " ".join(html.unescape(_TAG.sub("", markup)).split())


def lines_of(markup: str) -> list[str]:
    """Returns a line for each heading, and a line for the text between two headings."""
    return list(filter(None, map(words_of, _BLOCK.split(visible(markup)))))


TITLE = "Mutation testing report"
TOTALS = re.compile(r"Killed (\d{1,9}) out of (\d{1,9}) mutants")


class _Row(NamedTuple):
    path: str
    total: int
    killed: int
    survived: int
    skipped: int


def apply_index(index: str, found: PartialReport) -> None:
    """Checks the pages read so far against the index, and counts the mutants of files without a page."""
    report, by_file = found.report, defaultdict[str, list[_Row]](list)
    for row in _checked_rows(index):
        by_file[row.path].append(row)
    if stray := report.files.keys() - by_file.keys():
        # mutmut leaves the pages of earlier runs in its folder.
        report.notes.append(f"Left out pages that the index does not list: {some_files(stray)['files']}.")
        report.files = {path: file for path, file in report.files.items() if path not in stray}
    unexplained = 0
    for path, rows in by_file.items():
        if file := report.files.get(path):
            # Before 2.4.5, a file that changed between runs has several rows, and the last one has the page.
            row = rows.pop()
            check_count(f"mutants in {path!r}", row.total, file.counts.total())
            check_count(f"survivors in {path!r}", row.survived, file.counts[Status.SURVIVED])
            check_count(f"killed mutants in {path!r}", row.killed, file.unlisted.get(Status.KILLED, 0))
        unlisted = Counter(found.file(path).unlisted)
        for row in rows:
            rest = row.total - row.skipped - row.killed - row.survived
            if rest < 0:
                check_count(f"mutants in {path!r}", row.total, row.total - rest)
            unlisted.update(Killed=row.killed, Survived=row.survived, Ignored=row.skipped, Pending=rest)
            unexplained += rest
        found.file(path).unlisted = dict(+unlisted)
    if unexplained:
        report.notes.append(
            f"The index has no column for timed-out, suspicious or untested mutants, "
            f"so {unexplained:,} count as pending. The whole html folder tells them apart."
        )
    report.files, report.scope = dict(sorted(report.files.items())), {}


def _checked_rows(index: str) -> list[_Row]:
    totals = TOTALS.search("\n".join(lines_of(index)))
    if not totals:
        raise ValueError("its index has no totals")
    rows, killed, total = _rows(index), int(totals[1]), int(totals[2])
    if (sum(row.total for row in rows), sum(row.killed for row in rows)) == (killed, total):
        # Before 2.2, mutmut writes these two numbers under each other's heading.
        rows = [row._replace(total=row.killed, killed=row.total) for row in rows]
    check_count("killed mutants", killed, sum(row.killed for row in rows))
    check_count("mutants", total, sum(row.total for row in rows))
    return rows


def _rows(index: str) -> list[_Row]:
    """Finds the columns by their headings, since `Skipped` came only with 2.4.5. mutmut writes no `</tr>`."""
    table = re.split(r"(?i)</table\b", visible(index), maxsplit=1)[0]
    raw_rows = re.split(r"(?i)<tr\b[^<>]*>", table)[1:]
    cells = (list(map(words_of, re.split(r"(?i)<t[dh]\b[^<>]*>", row)[1:])) for row in raw_rows)
    headings = next(cells, [])
    if missing := [name for name in ("File", "Total", "Killed", "Survived") if name not in headings]:
        raise ValueError(f"its index has no column {missing[0]!r}")
    rows: list[_Row] = []
    for texts in cells:
        named = dict(zip(headings, texts, strict=False))
        numbers = [named.get(name, "0") for name in ("Total", "Killed", "Survived", "Skipped")]
        if len(texts) != len(headings) or not all(re.fullmatch(r"[0-9]{1,9}", each) for each in numbers):
            raise ValueError(f"row {len(rows) + 1:,} of its index does not fit the headings")
        rows.append(_Row(named["File"], *map(int, numbers)))
    return rows


_SECTIONS = {
    "Timeouts": VERDICTS["bad_timeout"],
    "Survived": VERDICTS["bad_survived"],
    "Suspicious": VERDICTS["ok_suspicious"],
    "Skipped": VERDICTS["skipped"],
}
_MUTANT = re.compile(r"Mutant (\d{1,9})")
#: Finds a diff. mutmut does not escape code, so HTML parsers fail, but no diff line starts with `<`.
_DIFF = re.compile(r"<pre\b[^<>]*>\n?(--- .*+(?:\n(?!<).*+)*+)", re.IGNORECASE)
#: A browser takes code such as `a<b` for a tag, which may swallow the rest of the diff and its `</pre>`.
_SAVED_DIFF = re.compile(
    r"<pre\b[^<>]*>\n?(--- .*?)"
    rf"(?=\n<|</body|<h3>Mutant \d|<h2>(?:{'|'.join(_SECTIONS)})</h2>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
#: Finds code that a browser took for a tag: `a<b and c` is saved as `a<b and="" c=""`.
_GARBLED = re.compile(r'<[a-z][^>\n]{0,200}=""', re.IGNORECASE)
_START = re.compile(r"\s*+(?:<[!?][^<>]*>\s*+)*+<(?:html|head|body|meta|h1)\b", re.IGNORECASE)
_HEADING = re.compile(r"<h1\b", re.IGNORECASE)

TEXT_MARK = rf"Mutant \d+[ \t]*$|{TOTALS.pattern}"


def is_html(start: str) -> bool:
    """Whether this is the start of one of mutmut's pages or of its index."""
    shown = visible(start)
    heading = _START.match(shown) and _HEADING.search(shown)
    lines = lines_of(shown[heading.start() : heading.start() + 4096]) if heading else []
    return len(lines) > 1 and bool(TOTALS.match(lines[1]))


def read_html(documents: Iterable[str]) -> Report:
    pages, indexes, lost = _Pages(), [], 0
    for document in documents:
        text, garbled = _as_text(document)
        lost += garbled
        if text.startswith(f"{TITLE}\n"):
            indexes.append(document)
        else:
            pages.read(text, is_whole=True)
    if len(indexes) > 1:
        raise ValueError("it holds more than one index.html")
    report = pages.finish()
    if lost:
        report.notes.append(
            f"Left out {plural(lost, 'diff')} whose code a browser took for tags when it saved the page. "
            "mutmut's own files have them."
        )
    if indexes:
        apply_index(indexes[0], pages.found)
    return report


def read_text(text: str) -> Report:
    pages = _Pages()
    pages.read(text)
    return pages.finish()


def _as_text(page: str) -> tuple[str, int]:
    """Returns the page as plain text, and the number of diffs that a browser garbled on saving it."""
    above, _, title = _HEADING.sub("<h1", visible(_DIFF.split(page, maxsplit=1)[0])).partition("<h1")
    # A browser adds a head to the page that it saves, and escapes the code.
    is_saved = "<head" in above.lower()
    pieces = (_SAVED_DIFF if is_saved else _DIFF).split(page)
    if not re.search(r"</html\s*>", pieces[-1], re.IGNORECASE):
        raise ValueError("its HTML is cut short")
    lines, garbled = lines_of(f"<h1{title}"), 0
    for diff, markup in zip(pieces[1::2], pieces[2::2], strict=True):
        if is_saved and _GARBLED.search(diff):
            garbled += 1
        else:
            lines.append(html.unescape(diff) if is_saved else diff)
        lines += lines_of(markup)
    return "\n".join(lines), garbled


class _Pages:
    def __init__(self) -> None:
        self.found = PartialReport(TOOL)
        #: The number of killed mutants and of all mutants, by path.
        self.totals: dict[str, tuple[int, int]] = {}

    def read(self, text: str, *, is_whole: bool = False) -> None:
        cursor, section, title, path = LineCursor(text), "", "", ""
        expects_mutant = False
        for raw in cursor:
            line = raw.strip()
            if line in _SECTIONS:
                section, expects_mutant = line, True
            elif match := TOTALS.fullmatch(line):
                if title in self.totals or not title.endswith(".py"):
                    raise cursor.fault("the file's name above the totals is missing or repeated")
                self.totals[title] = int(match[1]), int(match[2])
                self.found.file(title)
                section, path = "", title
            elif match := _MUTANT.fullmatch(line):
                if not section:
                    raise cursor.fault("a mutant comes before a heading such as `Survived`")
                diff = read_diff(cursor, is_whole=is_whole)  # empty if the file changed after the run
                if not diff and (not path or (cursor.at_end and not is_whole)):
                    raise cursor.fault("a mutant has no diff, so the text is cut short")
                path, expects_mutant = diff.path if diff else path, False
                mutant = self.found.add(path, match[1], _SECTIONS[section])
                if diff:
                    self.found.show(path, mutant, diff)
            elif line.endswith(".py") and (not raw.startswith(("-", "+"))):
                title = path = line
            elif section and not line.startswith(("Survived mutation", "Mutants that")):
                refuse_fragment(raw, (*_SECTIONS, "Mutant ", "Killed "), cursor)
        if expects_mutant:
            raise cursor.fault(f"no mutant follows `{section}`, so the text is cut short")

    def finish(self) -> Report:
        report = self.found.finish()
        for path, file in report.files.items():
            if path not in self.totals:
                report.survivors_only = True
                continue
            killed, total = self.totals[path]
            if killed + len(file.mutants) > total:
                check_count(f"mutants in {path!r}", total, killed + len(file.mutants))
            untested = total - killed - len(file.mutants)
            file.unlisted = dict(+Counter({Status.KILLED.value: killed, Status.PENDING.value: untested}))
        report.scope = some_files(report.files)
        return report
