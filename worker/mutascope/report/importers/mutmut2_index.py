"""The index of mutmut 2's HTML report: counts for each file, but none for timeouts."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from mutascope.report.importers.partial import PartialReport, agree, some_files
from mutascope.report.importers.saved_pages import lines_of, visible, words_of
from mutascope.report.model import Status

TITLE = "Mutation testing report"
TOTALS = re.compile(r"Killed (\d{1,9}) out of (\d{1,9}) mutants")


class _Row(NamedTuple):
    path: str
    total: int
    killed: int
    survived: int
    skipped: int


def apply_index(index: str, found: PartialReport) -> None:
    """Check the pages read so far against it, and count the mutants that came without a page."""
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
            agree(f"mutants in {path!r}", row.total, file.counts.total())
            agree(f"survivors in {path!r}", row.survived, file.counts[Status.SURVIVED])
            agree(f"killed mutants in {path!r}", row.killed, file.unlisted.get(Status.KILLED, 0))
        unlisted = Counter(found.file(path).unlisted)
        for row in rows:
            rest = row.total - row.skipped - row.killed - row.survived
            if rest < 0:
                agree(f"mutants in {path!r}", row.total, row.total - rest)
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
    agree("killed mutants", killed, sum(row.killed for row in rows))
    agree("mutants", total, sum(row.total for row in rows))
    return rows


def _rows(index: str) -> list[_Row]:
    """By the columns' headings, since `Skipped` came only with 2.4.5. mutmut closes no row."""
    table = re.split(r"(?i)</table\b", visible(index), maxsplit=1)[0]
    cells = (
        list(map(words_of, re.split(r"(?i)<t[dh]\b[^<>]*>", row)[1:]))
        for row in re.split(r"(?i)<tr\b[^<>]*>", table)[1:]
    )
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
