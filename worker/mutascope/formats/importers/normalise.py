"""The checks and repairs that every imported report goes through, whatever its format."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from operator import attrgetter
from typing import TypeVar

from mutascope.formats.importers.common.limits import MAX_BYTES, MAX_NAME, limit_lines, limit_mutants
from mutascope.formats.importers.common.partial import some_files
from mutascope.formats.importers.common.paths import relative_paths
from mutascope.json_input import INT_LIMIT
from mutascope.report import diff
from mutascope.report.lines import Lines, end_column
from mutascope.report.model import FileReport, Lack, Mutant, Report, Status
from mutascope.text import storable

# The longest hunk that is kept. Each mutant of a minified file would otherwise hold a copy of the file.
_MAX_HUNK = 4000


def fit_to_source(path: str, file: FileReport) -> None:
    """Checks the mutants' locations against the source.

    A column past the end of its line occurs in real reports, and makes the file partial. A line past the end
    of the file is an error.
    """
    for mutant in file.mutants:
        (first, left), (last, right) = mutant.start, mutant.end
        is_in_range = 0 < first <= last < INT_LIMIT and 0 < left < INT_LIMIT and 0 < right < INT_LIMIT
        if not is_in_range or (first == last and right < left):
            raise ValueError(f"mutant {mutant.id[:80]!r} of {path!r} has an impossible location")
    if not file.mutants:
        return
    if not file.source:
        file.partial = True
        return
    if file.is_vague or (file.partial and all(mutant.hunk for mutant in file.mutants)):
        return
    source = Lines(file.source)
    widths = [0, *(end_column(line.rstrip("\r\n")) for line in source.lines)]
    fitting = [_fits(mutant, widths) for mutant in file.mutants]
    if not file.partial:
        for mutant, fits in zip(file.mutants, fitting, strict=True):
            if fits:
                continue
            if mutant.start.line >= len(widths) or mutant.end > (len(widths), 1):
                raise ValueError(
                    f"mutant {mutant.id[:80]!r} reaches line {mutant.end.line:,}, past the end of {path!r}"
                )
            file.partial = True
            if Lack.COLUMNS not in mutant.lacks:
                mutant.lacks = (Lack.COLUMNS, *mutant.lacks)
    if file.partial:
        for mutant, fits in zip(file.mutants, fitting, strict=True):
            mutant.hunk = mutant.hunk or _hunk(source, mutant, fits)


def _fits(mutant: Mutant, widths: list[int]) -> bool:
    (first, left), (last, right) = mutant.start, mutant.end
    return last < len(widths) and left <= widths[first] and right <= widths[last]


def _hunk(source: Lines, mutant: Mutant, fits: bool) -> str:
    first, last = mutant.start.line - 1, mutant.end.line - 1
    if Lack.LINE in mutant.lacks or first >= len(source.lines) or len(source.lines[first]) > _MAX_HUNK:
        return ""
    line = source.lines[first].rstrip("\r\n")
    if not line.strip():
        return ""
    is_exact = fits and Lack.COLUMNS not in mutant.lacks and Lack.REPLACEMENT not in mutant.lacks
    if not is_exact or source.starts[last] + len(source.lines[last]) - source.starts[first] > _MAX_HUNK:
        return " " + line
    change = diff.hunk(source, mutant.start, mutant.end, mutant.replacement)
    return "\n".join(row.rstrip("\r\n") for row in diff.marked_lines(source, change, context=0))


T = TypeVar("T")


def normalise(report: Report, roots: Sequence[str] = ()) -> Report:
    """Normalise the report in place. Raises ValueError if it contradicts itself."""
    counts = report.counts
    limit_mutants(counts.total())
    limit_lines([file.source for file in report.files.values()])
    _repair_test_names(report)
    _limit_mentions(report)
    _normalise_paths(report, roots)
    _make_ids_unique(report)
    for path, file in report.files.items():
        fit_to_source(path, file)
        if report.tool:
            file.mutants.sort(key=attrgetter("start"))
    for path, lines in report.coverage.items():
        if not set(lines.covered).isdisjoint(lines.missing):
            raise ValueError(f"it calls a line of {path!r} both covered and missing")
        if not 0 <= lines.covered_branches <= lines.branches < INT_LIMIT:
            raise ValueError(f"its numbers of branches in {path!r} are impossible")
    if report.tool and counts[Status.PENDING]:
        report.complete = False
    return report


def _repair_test_names(report: Report) -> None:
    """Drops empty test names, and shortens long ones, which would be repeated for every mutant."""
    short = {
        name: f"{name[: MAX_NAME - 20]}...{hashlib.sha256(ascii(name).encode()).hexdigest()[:17]}"
        for name in report.tests
        if len(name) > MAX_NAME
    }
    if short or "" in report.tests:
        mentions = (each for _, mutant in report.mutants() for each in (mutant.covered_by, mutant.killed_by))
        for names in (report.tests, *mentions):
            names[:] = [short.get(name, name) for name in names if name]


def _limit_mentions(report: Report) -> None:
    """Drops `covered_by` or `killed_by` if too large, as when short test ids expand to full names."""
    for attribute, key in (("covered_by", "coveredBy"), ("killed_by", "killedBy")):
        limit = MAX_BYTES // 4 if report.tool else MAX_BYTES
        lists = (getattr(mutant, attribute) for _, mutant in report.mutants())
        sizes = (sum(map(len, tests)) + 3 * len(tests) for tests in lists if tests)
        if any(size > limit for size in accumulate(sizes)):
            for _, mutant in report.mutants():
                setattr(mutant, attribute, [])
            report.notes.append(f"Left out `{key}`, which would take more than {limit // 2**20:,} MiB.")


def _normalise_paths(report: Report, roots: Sequence[str]) -> None:
    paths = [*report.files, *report.coverage, *report.skipped_files, *report.other_files]
    relative = relative_paths(paths, roots)
    if "files" in report.scope and report.scope == some_files(report.files):
        report.scope = some_files(relative[path] for path in report.files)
    report.files = _renamed(report.files, relative)
    report.coverage = _renamed(report.coverage, relative)
    report.skipped_files = _renamed(report.skipped_files, relative)
    report.other_files = list(dict.fromkeys(relative[path] for path in report.other_files))


def _renamed(by_path: dict[str, T], relative: dict[str, str]) -> dict[str, T]:
    found = {}
    for path, value in by_path.items():
        if relative[path] in found:
            raise ValueError(f"it lists the file {relative[path]!r} twice")
        found[relative[path]] = value
    return found


def _make_ids_unique(report: Report) -> None:
    uses: Counter[str] = Counter()
    for path, file in report.files.items():
        for mutant in file.mutants:
            if not mutant.id.isprintable():
                mutant.id = storable(mutant.id)
        ids = [mutant.id for mutant in file.mutants]
        if not all(ids):
            raise ValueError(f"a mutant of {path!r} has no id")
        if len(set(ids)) < len(ids):
            repeated = Counter(ids).most_common(1)[0][0]
            raise ValueError(f"two mutants of {path!r} have the id {repeated[:80]!r}")
        uses.update(ids)
    if uses.total() == len(uses):
        return
    for path, file in report.files.items():
        mark = hashlib.sha256(path.encode()).hexdigest()[:10]
        for mutant in file.mutants:
            if uses[mutant.id] > 1:
                mutant.id = f"{mutant.id}-{mark}"
    if len({mutant.id for _, mutant in report.mutants()}) < uses.total():
        raise ValueError("its mutants' ids repeat")
