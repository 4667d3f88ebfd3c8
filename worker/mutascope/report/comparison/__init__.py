"""Compares two reports, and says which survivors are new, regressed, fixed, removed or unchanged.

`compare` first pairs the files of the two reports (`renames`), then the mutants of each pair of files
(`by_source` where both reports hold the source, else `by_excerpt`), and returns a `Comparison`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from mutascope.report.comparison.by_excerpt import pair_by_excerpt
from mutascope.report.comparison.by_source import pair_by_source
from mutascope.report.comparison.compared_file import ComparedFile
from mutascope.report.comparison.pairing import Pairing
from mutascope.report.comparison.renames import has_text, pair_files
from mutascope.report.model import DETECTED, SURVIVORS, FileReport, Mutant, Report, total
from mutascope.report.sections.golden import CaseChange, compare_cases
from mutascope.report.sections.optimizers import CheckChange, compare_checks

_TEST = re.compile(r"(^|/)(tests?/|test_|conftest\.py)|_test\.py$")
#: The operators that existed before reports began to list the operators they used.
_FIRST_OPERATORS = (
    "default-argument", "module-constant", "class-constant", "index", "slice", "number", "string",
    "arithmetic", "augmented-assignment", "comparison", "boolean", "condition", "return-value",
    "loop-control", "drop-call", "remove-decorator",
)  # fmt: skip


class Change(StrEnum):
    NEW = "new"
    REGRESSED = "regressed"
    FIXED = "fixed"
    REMOVED = "removed"
    UNCHANGED = "unchanged"
    UNKNOWN = "unknown"


class SurvivorChange(NamedTuple):
    """A mutant that survives in the base, the head or both. A side that lacks it is None."""

    change: Change
    base: Mutant | None
    head: Mutant | None


@dataclass
class FileChanges:
    #: `base_path` is None for an added file, and `head_path` for a deleted one.
    base_path: str | None
    head_path: str | None
    entries: list[SurvivorChange]
    #: How many survivors the reports count without listing them.
    unlisted: int
    #: How many survivors were only counted, without being loaded, because the file is the same in both runs.
    unread: int = 0

    @property
    def path(self) -> str:
        return self.head_path or self.base_path or ""

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(entry.change for entry in self.entries)
        found.update({Change.UNKNOWN: self.unlisted, Change.UNCHANGED: self.unread})
        return {change.value: found[change] for change in Change}


@dataclass
class Comparison:
    #: The files with the most new and regressed survivors come first.
    files: list[FileChanges]
    counts: dict[str, int]
    golden: list[CaseChange] = field(default_factory=list)
    optimizers: list[CheckChange] = field(default_factory=list)


def compare(base: Report, head: Report, unread: Mapping[str, int] | None = None) -> Comparison:
    """Compares two reports.

    To save time, the caller may pass unchanged files without their mutants. `unread` then maps each such path
    to its number of survivors.
    """
    olds = {path: ComparedFile(file) for path, file in base.files.items()}
    news = {path: ComparedFile(file) for path, file in head.files.items()}
    pairs = pair_files(olds, news, _left_out(base) | _left_out(head))
    # Popping frees each file's tokens and lines as soon as it is done, and leaves the unpaired files.
    files = [_both(base, head, old, new, olds.pop(old), news.pop(new)) for new, old in pairs.items()]
    gone, added = olds, news
    for path, change in _one_sided(gone, added, base, head, Change.REMOVED):
        entries = [SurvivorChange(change, each, None) for each in base.files[path].survivors]
        files.append(FileChanges(path, None, entries, total(base.files[path].unlisted, SURVIVORS)))
    for path, change in _one_sided(added, gone, head, base, Change.NEW):
        entries = [SurvivorChange(change, None, each) for each in head.files[path].survivors]
        files.append(FileChanges(None, path, entries, total(head.files[path].unlisted, SURVIVORS)))
    unlisted = total(base.unlisted, SURVIVORS) + total(head.unlisted, SURVIVORS)
    counts = Counter({Change.UNKNOWN.value: unlisted})
    for file in files:
        file.unread = (unread or {}).get(file.path, 0)
        counts.update(file.counts)
    totals = {change.value: counts[change] for change in Change}
    cases, checks = compare_cases(base.golden, head.golden), compare_checks(base.optimizers, head.optimizers)
    return Comparison(sorted(files, key=_rank), totals, cases, checks)


def _rank(file: FileChanges) -> tuple[int, int, str]:
    counts = file.counts
    worse = counts[Change.NEW] + counts[Change.REGRESSED]
    changed = len(file.entries) + file.unread - counts[Change.UNCHANGED]
    return -worse, -changed, file.path


def _lists_all(report: Report, file: FileReport | None, head: Report | None = None) -> bool:
    """Whether the report lists every mutant of the file, so that a missing one does not exist."""
    if report.survivors_only or report.unlisted:
        return False
    scope = set(report.scope)
    if head and report.scope.get("for") == (head.commit or "uncommitted"):
        scope.remove("for")  # a base run made for this head has every mutant that we need
    if file is None:
        is_vague = any(each.mutants and each.is_vague for each in report.files.values())
        return not (scope or report.is_attachment or is_vague)
    return scope <= {"files"} and not file.unlisted and not file.is_vague


def _would_make(report: Report, mutant: Mutant, own: Report) -> bool:
    """Whether `report` used the operator of `mutant`, which comes from the other report, `own`."""
    if not report.tool and not own.tool:
        used = report.engine.get("operators")
        if isinstance(used, list):
            return mutant.operator in used
        if "operators" in own.engine and mutant.operator not in _FIRST_OPERATORS:
            return False
    return "operatorChoice" not in report.engine


def _left_out(report: Report) -> set[str]:
    return {*report.other_files, *report.skipped_files}


def _one_sided(
    files: Mapping[str, ComparedFile],
    unpaired: Mapping[str, ComparedFile],
    own: Report,
    other: Report,
    change: Change,
) -> Iterator[tuple[str, Change]]:
    """Yields each path that only `own` has, with `change`, or UNKNOWN if it may be renamed or left out."""
    has_blank_candidate = not all(map(has_text, unpaired.values()))
    lists_all = _lists_all(other, None, own if change is Change.NEW else None)
    left_out = _left_out(other)
    unseen = left_out - own.files.keys() - _left_out(own)
    packages = {_package(path) for path in unseen if not _TEST.search(path)}
    for path, code in files.items():
        may_be_renamed = (
            has_blank_candidate or (unpaired and not has_text(code)) or _package(path) in packages
        )
        yield path, change if lists_all and path not in left_out and not may_be_renamed else Change.UNKNOWN


def _package(path: str) -> str:
    return path[: path.find("/") + 1]


def _both(
    base: Report, head: Report, old_path: str, new_path: str, old: ComparedFile, new: ComparedFile
) -> FileChanges:
    pairing = Pairing(old.file.mutants, new.file.mutants)
    base_is_whole, head_is_whole = _lists_all(base, old.file, head), _lists_all(head, new.file)
    if base is head:
        pairing.pair(lambda number: number, lambda number: number)
    elif old.file.partial or new.file.partial:
        sides = ((base_is_whole, base), (head_is_whole, head))
        whole_sides = sum(is_whole and "operatorChoice" not in report.engine for is_whole, report in sides)
        pair_by_excerpt(pairing, old, new, whole_sides, base.tool == head.tool)
    else:
        pair_by_source(pairing, old, new)
    olds, news = pairing.olds, pairing.news
    entries = [
        SurvivorChange(_change(olds[a], news[b]), olds[a], news[b])
        for a, b in pairing.pairs
        if olds[a].status in SURVIVORS or news[b].status in SURVIVORS
    ]
    for mutant, is_sure in pairing.lone_survivors(0):
        is_removed = is_sure and head_is_whole and _would_make(head, mutant, base)
        entries.append(SurvivorChange(Change.REMOVED if is_removed else Change.UNKNOWN, mutant, None))
    for mutant, is_sure in pairing.lone_survivors(1):
        is_new = is_sure and base_is_whole and _would_make(base, mutant, head)
        entries.append(SurvivorChange(Change.NEW if is_new else Change.UNKNOWN, None, mutant))
    entries.sort(key=lambda entry: (entry.head is None, [m.start for m in (entry.head, entry.base) if m]))
    unlisted = total(old.file.unlisted, SURVIVORS) + total(new.file.unlisted, SURVIVORS)
    return FileChanges(old_path, new_path, entries, unlisted)


def _change(base: Mutant, head: Mutant) -> Change:
    """Classifies a pair of mutants, of which at least one is a survivor."""
    if head.status not in SURVIVORS:
        return Change.FIXED if head.status in DETECTED else Change.UNKNOWN
    if base.status in SURVIVORS:
        return Change.UNCHANGED
    return Change.REGRESSED if base.status in DETECTED else Change.UNKNOWN
