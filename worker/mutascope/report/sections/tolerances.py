"""The tolerance that each comparison in the tests has, and the tolerance that it needs."""

import math
from collections.abc import Iterable
from typing import Annotated, Required, TypedDict, cast

from msgspec import Meta

from mutascope.json_input import INT_LIMIT, Count

LIMIT = 2000
#: The terms that count digits, so that a larger number is a tighter tolerance.
DIGITS = ("decimal", "places", "significant", "ndigits")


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


def comparison_key(path: str, line: int, tolerance: str) -> tuple[str, int, tuple[str, ...]]:
    """Identifies a comparison by its line and the names of its terms, such as `rtol` and `atol`.

    The numbers are left out, because a loop, a parameter or a dtype can give one comparison many.
    """
    return path, line, tuple(_terms(tolerance))


def merge_tolerances(entries: Iterable[ToleranceEntry]) -> list[ToleranceEntry]:
    """Returns one entry for each comparison that has a tolerance. It also cleans an older report's entries.

    The entry with the loosest tolerance is kept, then that with the largest error, then the most seeds.
    """

    def rank(entry: ToleranceEntry) -> tuple[float, float, int]:
        terms = _terms(entry.get("tolerance", ""))
        looseness = sum(-number if name in DIGITS else number for name, number in terms.items())
        return looseness, entry.get("used", -1), entry.get("seeds", 1)

    ranked = sorted(filter(_has_tolerance, entries), key=rank)
    best = {comparison_key(each["path"], each["line"], each["tolerance"]): each for each in ranked}
    return [best[key] for key in sorted(best)[:LIMIT]]


def _has_tolerance(entry: ToleranceEntry) -> bool:
    """False if the tolerance is not known, or if the comparison is exact, as with `rtol=0, atol=0`."""
    return any(number or name in DIGITS for name, number in _terms(entry.get("tolerance", "")).items())


def _terms(tolerance: str) -> dict[str, float]:
    """Parses text such as `rtol=1e-05, atol=0.1`. An upload may hold any text, which counts as loose."""
    terms = {}
    for term in filter(None, tolerance.split(", ")):
        name, _, number = term.partition("=")
        try:
            terms[name] = float(number)
        except ValueError:
            terms[name] = math.inf
    return terms
