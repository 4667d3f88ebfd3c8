"""The tolerances that tests give, beside those that they need."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from mutascope.json_input import count, field

LIMIT = 2000
Tolerance = dict[str, Any]


def read_tolerance(entry: Any) -> Tolerance:
    """Raises ValueError with the field at fault."""
    found = {
        "test": field(entry, "test", str),
        "path": field(entry, "path", str),
        "line": count(entry, "line"),
        "code": field(entry, "code", str, ""),
        "tolerance": field(entry, "tolerance", str, ""),
        "used": field(entry, "used", float, None),
        "needed": field(entry, "needed", str, None),
        "seeds": count(entry, "seeds", 1),
    }
    if (found["used"] or 0) < 0:
        raise ValueError("'used' is negative")
    return {name: value for name, value in found.items() if value is not None}


def merge_tolerances(entries: Iterable[Tolerance]) -> list[Tolerance]:
    """One for each place and tolerance, in that order. The largest error stands, then the most seeds."""
    by_evidence = sorted(entries, key=lambda each: (each.get("used", -1), each["seeds"]))
    best = {(each["path"], each["line"], each["tolerance"]): each for each in by_evidence}
    # A tolerance that is computed in a loop must not crowd out the other places.
    seen: Counter[tuple[str, int]] = Counter()
    turns = {}
    for key in sorted(best):
        seen[key[:2]] += 1
        turns[key] = seen[key[:2]]
    return [best[key] for key in sorted(sorted(turns, key=turns.__getitem__)[:LIMIT])]
