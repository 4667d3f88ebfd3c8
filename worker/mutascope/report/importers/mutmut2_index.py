"""The index of mutmut 2's HTML report: counts for each file, but none for timeouts."""

import re
from collections import Counter

from mutascope.report.importers.partial import PartialReport, agree, some_files
from mutascope.report.model import Status

TITLE = "<h1>Mutation testing report</h1>"
TOTALS = re.compile(r"Killed (\d{1,9}) out of (\d{1,9}) mutants")

_CELL = r"</td>\s*<td>(\d{1,9})(?:\.\d+)?"
_ROW = re.compile(rf'<a href="[^"<]*">([^<]+)</a>{_CELL * 5}</td>')


def apply_index(index: str, found: PartialReport) -> None:
    """Check the pages read so far against it, and count the files that came without a page."""
    report, rows, totals = found.report, _ROW.findall(index), TOTALS.search(index)
    if not totals or len({row[0] for row in rows}) != len(rows):
        raise ValueError("its index has no totals, or lists a file twice")
    if stray := set(report.files) - {row[0] for row in rows}:
        # mutmut leaves the pages of earlier runs in its folder.
        report.notes.append(f"Left out pages that the index does not list: {some_files(stray)['files']}.")
        report.files = {path: file for path, file in report.files.items() if path not in stray}
    sums: Counter[str] = Counter()
    for path, *cells in rows:
        total, skipped, killed, survived = (int(cells[column]) for column in (0, 1, 2, 4))
        sums.update(total=total, killed=killed)
        if path in report.files:
            file = report.files[path]
            agree(f"mutants in {path!r}", total, file.counts.total())
            agree(f"survivors in {path!r}", survived, file.counts[Status.SURVIVED])
            agree(f"killed mutants in {path!r}", killed, file.unlisted.get(Status.KILLED, 0))
            continue
        rest = total - skipped - killed - survived
        if rest < 0:
            agree(f"mutants in {path!r}", total, total - rest)
        found.file(path).unlisted = dict(
            +Counter(Killed=killed, Survived=survived, Ignored=skipped, Pending=rest)
        )
        sums.update(unexplained=rest)
    agree("killed mutants", int(totals[1]), sums["killed"])
    agree("mutants", int(totals[2]), sums["total"])
    if sums["unexplained"]:
        report.notes.append(
            f"The index has no column for timed-out, suspicious or untested mutants, "
            f"so {sums['unexplained']:,} count as pending. The whole html folder tells them apart."
        )
    report.files, report.scope = dict(sorted(report.files.items())), {}
