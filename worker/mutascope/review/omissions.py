"""The changed code that has no judged mutant, named in sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mutascope.formats.exports.entries import one_line
from mutascope.report.model import Report, Status
from mutascope.review.changed_lines import ChangedLines
from mutascope.text import plural

#: The most reasons that get a sentence, and the most files that a sentence names.
_MOST_REASONS, _MOST_FILES = 10, 10


def gaps(head: Report, changed: ChangedLines) -> Iterator[str]:
    yield from _by_reason(changed.unmutable, "could not be mutated")
    yield from _by_reason(changed.delta.left_out, "left out", ("was ", "were "))
    marked = {pragma.path for pragma in changed.delta.pragmas}
    # As when the `end` of a range was deleted. A new pragma is listed as such.
    hidden = Counter(
        path for path, rule in _ignored(head, changed) if rule == "pragma" and path not in marked
    )
    if hidden:
        mutants = plural(hidden.total(), "mutant")
        yield f"An older `no mutate` comment hides {mutants} on changed lines of {_named(list(hidden))}."


def notes(head: Report, changed: ChangedLines) -> Iterator[str]:
    ignored = [(path, rule) for path, rule in _ignored(head, changed) if rule not in ("pragma", "docstring")]
    if ignored:
        paths, rules = (list(dict.fromkeys(filter(None, each))) for each in zip(*ignored, strict=True))
        which = f" ({_named(rules)})" if rules else ""
        mutants = plural(len(ignored), "mutant")
        yield f"Ignore rules{which} leave out {mutants} on changed lines of {_named(paths)}."
    if changed.delta.lines and (choice := head.engine.get("operatorChoice")):
        yield f"Only some operators were used: `{one_line(str(choice))}`."
    if changed.unreadable:
        yield f"Neither run could mutate {_named(changed.unreadable)}, so a change there would not be seen."


def _ignored(head: Report, changed: ChangedLines) -> Iterator[tuple[str, str]]:
    """The file and the rule of each ignored mutant on a changed line."""
    for path, mutant in head.mutants():
        if mutant.status is Status.IGNORED and changed.holds(path, mutant):
            yield path, mutant.ignored_by


def _by_reason(reasons: Mapping[str, str], fate: str, verbs: tuple[str, str] = ("", "")) -> Iterator[str]:
    groups = defaultdict(list)
    for path, reason in reasons.items():
        groups[reason].append(path)
    for reason, paths in list(groups.items())[:_MOST_REASONS]:
        if paths[1:]:
            yield f"The changed files {_named(paths)} {verbs[1]}{fate}. For each: {one_line(reason)}"
        else:
            yield f"The changed file {_named(paths)} {verbs[0]}{fate}: {one_line(reason)}"
    if rest := [path for paths in list(groups.values())[_MOST_REASONS:] for path in paths]:
        yield f"The same holds, for other reasons, of {_named(rest)}."


def _named(names: Sequence[str]) -> str:
    shown = ", ".join(f"`{one_line(name)}`" for name in names[:_MOST_FILES])
    return f"{shown} and {len(names) - _MOST_FILES:,} more" if names[_MOST_FILES:] else shown
