"""The tolerance that each comparison in the tests has, and the tolerance that it needs."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Required, TypedDict, cast

from msgspec import Meta

from mutascope.json_input import INT_LIMIT, Count

LIMIT = 2000


class ToleranceEntry(TypedDict, total=False):
    """One comparison in the tests. `docs/report.md` says what each field means."""

    test: Required[str]
    path: Required[str]
    line: Required[Count]
    code: str
    tolerance: str
    used: Count | Annotated[float, Meta(ge=0, lt=INT_LIMIT)]
    needed: str
    seeds: Count


def with_defaults(entry: ToleranceEntry) -> ToleranceEntry:
    """Also puts the fields in their declared order, since a report's digest depends on the order."""
    fields = {"code": "", "tolerance": "", "seeds": 1, **entry}
    known = {name: fields[name] for name in ToleranceEntry.__annotations__ if name in fields}
    return cast(ToleranceEntry, known)


def merge_tolerances(entries: Iterable[ToleranceEntry]) -> list[ToleranceEntry]:
    """Keeps one entry for each line and tolerance: the one with the largest error, then the most seeds."""
    by_evidence = sorted(entries, key=lambda each: (each.get("used", -1), each["seeds"]))
    best = {(each["path"], each["line"], each["tolerance"]): each for each in by_evidence}
    # A loop can give one line many entries. Take each line's first before any second, up to LIMIT.
    seen: Counter[tuple[str, int]] = Counter()
    turns = {}
    for key in sorted(best):
        seen[key[:2]] += 1
        turns[key] = seen[key[:2]]
    return [best[key] for key in sorted(sorted(turns, key=turns.__getitem__)[:LIMIT])]
