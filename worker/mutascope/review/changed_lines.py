"""Finds the lines that a change has touched, and names the changed code that has no judged mutant."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mutascope.formats.exports.entries import one_line
from mutascope.project_layout import is_test
from mutascope.report.comparison import Comparison
from mutascope.report.comparison.alignment import kept_in_order
from mutascope.report.lines import split_lines
from mutascope.report.model import Lack, Mutant, Report, Status
from mutascope.report.sections.delta import Delta, Pragma, has_pragma, spans
from mutascope.text import plural


@dataclass
class ChangedLines:
    delta: Delta
    #: True if the lines come from git, and so include test files. False if from diffing the reports' sources.
    is_stated: bool
    #: Files of the head, with mutants, whose changed lines are not known.
    unknown_files: set[str] = field(default_factory=set)
    #: Maps each changed file that could not be mutated to the reason.
    unmutable: dict[str, str] = field(default_factory=dict)
    #: Files that neither run could mutate, so that it is not known whether they have changed.
    unreadable: list[str] = field(default_factory=list)
    #: For each file, the sorted starts of its changed spans and the furthest end so far, for binary search.
    _edges: dict[str, tuple[list[int], list[int]]] = field(default_factory=dict)

    def touches(self, path: str, first: int, last: int) -> bool:
        """Return whether any line from `first` to `last` has changed. This takes logarithmic time."""
        if path not in self._edges:
            starts: list[int] = []
            ends: list[int] = []
            for start, end in sorted(self.delta.lines.get(path, ())):
                starts.append(start)
                ends.append(max(end, ends[-1]) if ends else end)
            self._edges[path] = starts, ends
        starts, ends = self._edges[path]
        place = bisect_right(starts, last)
        return place > 0 and ends[place - 1] >= first

    def holds(self, path: str, mutant: Mutant) -> bool:
        return Lack.LINE not in mutant.lacks and self.touches(path, mutant.start.line, last_line(mutant))


def last_line(mutant: Mutant) -> int:
    return max(mutant.start.line, mutant.end.line - (mutant.end.column == 1))


def changed_lines_of(head: Report, base: Report | None, comparison: Comparison | None) -> ChangedLines:
    delta = head.changes
    if delta.has_lines:
        return ChangedLines(delta, is_stated=True, unmutable=delta.changed_among(head.skipped_files))
    changed_lines = ChangedLines(Delta(delta.base), is_stated=False)
    olds = {file.head_path: file.base_path for file in comparison.files} if comparison else {}
    unlisted = {*base.other_files, *base.skipped_files} if base else set()
    for path, file in head.files.items():
        old = olds.get(path)
        if base is None or file.partial:
            before = None
        elif old is not None:
            before = None if base.files[old].partial else base.files[old].source
        else:
            names_all = base.files and not base.survivors_only and base.scope.keys() <= {"for"}
            before = "" if (names_all or unlisted) and path not in unlisted else None
        if before is None:
            changed_lines.unknown_files.update([path] if file.mutants else [])
        elif before != file.source:
            _add(changed_lines.delta, path, before, file.source)
        if old not in (None, path):
            changed_lines.delta.renamed[path] = str(old)
    if base:
        _add_unlisted(changed_lines, head, base)
    return changed_lines


def _add_unlisted(changed_lines: ChangedLines, head: Report, base: Report) -> None:
    """Note files that are newly skipped or left out. Reports lack their source, so no diff is possible."""
    for path, reason in head.skipped_files.items() if head.complete else ():
        is_unknown = path in base.other_files or (base.tool and path not in base.files)
        if is_unknown or base.skipped_files.get(path) == reason:
            changed_lines.unreadable.append(path)
        else:
            changed_lines.unmutable[path] = reason
    if not (head.scope or head.tool or base.scope or base.tool):
        known = {*base.other_files, *base.skipped_files}
        for path in head.other_files:
            if path in base.files:
                changed_lines.delta.left_out[path] = "the base's run mutated it, and this run does not"
            elif path not in known and not is_test(path):
                changed_lines.delta.left_out[path] = "it is new, and the run did not choose it"


def _add(delta: Delta, path: str, before: str, after: str) -> None:
    olds, news = ([line.rstrip("\r\n") for line in split_lines(text)] for text in (before, after))
    kept = {new for _, new in kept_in_order(list(map(hash, olds)), list(map(hash, news)))}
    changed = {number + 1: line for number, line in enumerate(news) if number not in kept}
    delta.lines[path] = spans(changed)
    delta.pragmas += [Pragma(path, number, line) for number, line in changed.items() if has_pragma(line)]


#: At most this many reasons get a sentence, and each sentence names at most this many files.
_MOST_REASONS, _MOST_FILES = 10, 10


def omission_gaps(head: Report, changed: ChangedLines) -> Iterator[str]:
    yield from _by_reason(changed.unmutable, "could not be mutated")
    yield from _by_reason(changed.delta.left_out, "left out", ("was ", "were "))
    marked = {pragma.path for pragma in changed.delta.pragmas}
    # An old `no mutate` comment can hide new lines, as when the `end` of its range is deleted. Skip files
    # with a new such comment, which the review lists anyway.
    under_pragmas = (path for path, rule in _ignored(head, changed) if rule == "pragma")
    hidden = Counter(path for path in under_pragmas if path not in marked)
    if hidden:
        mutants = plural(hidden.total(), "mutant")
        yield f"An older `no mutate` comment hides {mutants} on changed lines of {_named(list(hidden))}."


def omission_notes(head: Report, changed: ChangedLines) -> Iterator[str]:
    ignored = [(path, rule) for path, rule in _ignored(head, changed) if rule not in ("pragma", "docstring")]
    if ignored:
        paths, rules = (list(dict.fromkeys(filter(None, each))) for each in zip(*ignored, strict=True))
        which = f" ({_named(rules)})" if rules else ""
        mutants = plural(len(ignored), "mutant")
        yield f"Ignore rules{which} leave out {mutants} on changed lines of {_named(paths)}."
    choice = head.engine.get("operatorChoice")
    if changed.delta.lines and choice:
        yield f"Only some operators were used: `{one_line(str(choice))}`."
    if changed.unreadable:
        yield f"Neither run could mutate {_named(changed.unreadable)}, so a change there would not be seen."


def _ignored(head: Report, changed: ChangedLines) -> Iterator[tuple[str, str]]:
    """The file and the rule of each ignored mutant on a changed line."""
    for path, mutant in head.mutants():
        if mutant.status is Status.IGNORED and changed.holds(path, mutant):
            yield path, mutant.ignored_by


def _by_reason(reasons: Mapping[str, str], outcome: str, verbs: tuple[str, str] = ("", "")) -> Iterator[str]:
    groups = defaultdict(list)
    for path, reason in reasons.items():
        groups[reason].append(path)
    for reason, paths in list(groups.items())[:_MOST_REASONS]:
        if paths[1:]:
            yield f"The changed files {_named(paths)} {verbs[1]}{outcome}. For each: {one_line(reason)}"
        else:
            yield f"The changed file {_named(paths)} {verbs[0]}{outcome}: {one_line(reason)}"
    if rest := [path for paths in list(groups.values())[_MOST_REASONS:] for path in paths]:
        yield f"The same holds, for other reasons, of {_named(rest)}."


def _named(names: Sequence[str]) -> str:
    shown = ", ".join(f"`{one_line(name)}`" for name in names[:_MOST_FILES])
    return f"{shown} and {len(names) - _MOST_FILES:,} more" if names[_MOST_FILES:] else shown
