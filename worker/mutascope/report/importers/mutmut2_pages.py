"""mutmut 2's HTML report: a page for each file, or the text of such pages, and an index of counts."""

import html
import re
from collections import Counter
from collections.abc import Iterable

from mutascope.report.importers.hunks import Cursor, read_diff
from mutascope.report.importers.mutmut2 import TOOL, VERDICTS
from mutascope.report.importers.mutmut2_index import TITLE, TOTALS, apply_index
from mutascope.report.importers.mutmut2_results import refuse_fragment
from mutascope.report.importers.partial import PartialReport, agree, some_files
from mutascope.report.importers.saved_pages import lines_of, visible
from mutascope.report.model import Report, Status
from mutascope.text import plural

_SECTIONS = {
    "Timeouts": VERDICTS["bad_timeout"],
    "Survived": VERDICTS["bad_survived"],
    "Suspicious": VERDICTS["ok_suspicious"],
    "Skipped": VERDICTS["skipped"],
}
_MUTANT = re.compile(r"Mutant (\d{1,9})")
#: mutmut does not escape code, so no HTML parser can read it. But no line of a diff starts with `<`.
_DIFF = re.compile(r"<pre\b[^<>]*>\n?(--- .*+(?:\n(?!<).*+)*+)", re.IGNORECASE)
#: A browser takes code such as `a<b` for a tag, which may swallow the rest of the diff and its `</pre>`.
_SAVED_DIFF = re.compile(
    r"<pre\b[^<>]*>\n?(--- .*?)"
    rf"(?=\n<|</body|<h3>Mutant \d|<h2>(?:{'|'.join(_SECTIONS)})</h2>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
#: It then writes the code's words as attributes without values.
_GARBLED = re.compile(r'<[a-z][^>\n]{0,200}=""', re.IGNORECASE)
_START = re.compile(r"\s*+(?:<[!?][^<>]*>\s*+)*+<(?:html|head|body|meta|h1)\b", re.IGNORECASE)
_HEADING = re.compile(r"<h1\b", re.IGNORECASE)

TEXT_MARK = rf"Mutant \d+[ \t]*$|{TOTALS.pattern}"


def is_html(start: str) -> bool:
    """Whether a text that starts so is a page or the index."""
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
    """What a browser would show if it took no code for tags, and the number of diffs that one has garbled."""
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
        #: Path to killed and all mutants.
        self.totals: dict[str, tuple[int, int]] = {}

    def read(self, text: str, *, is_whole: bool = False) -> None:
        cursor, section, title, path = Cursor(text), "", "", ""
        is_owed = False
        for raw in cursor:
            line = raw.strip()
            if line in _SECTIONS:
                section, is_owed = line, True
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
                path, is_owed = diff.path if diff else path, False
                mutant = self.found.add(path, match[1], _SECTIONS[section])
                if diff:
                    self.found.show(path, mutant, diff)
            elif line.endswith(".py") and (not raw.startswith(("-", "+"))):
                title = path = line
            elif section and not line.startswith(("Survived mutation", "Mutants that")):
                refuse_fragment(raw, (*_SECTIONS, "Mutant ", "Killed "), cursor)
        if is_owed:
            raise cursor.fault(f"no mutant follows `{section}`, so the text is cut short")

    def finish(self) -> Report:
        report = self.found.finish()
        for path, file in report.files.items():
            if path not in self.totals:
                report.survivors_only = True
                continue
            killed, total = self.totals[path]
            if killed + len(file.mutants) > total:
                agree(f"mutants in {path!r}", total, killed + len(file.mutants))
            untested = total - killed - len(file.mutants)
            file.unlisted = dict(+Counter({Status.KILLED.value: killed, Status.PENDING.value: untested}))
        report.scope = some_files(report.files)
        return report
