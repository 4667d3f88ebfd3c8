"""Records the values that one test compares, or finds how a mutant changed them from that record."""

from __future__ import annotations

import math
import zlib
from array import array
from collections import Counter
from typing import Any, Callable, NamedTuple

from ..protocol import ChangedValue, ComparisonSummary, Shapes, Terms, TestDetails
from .numbers import LARGEST, Gap, NumericValues

#: The most runs of one comparison that a test records, and how many of the first keep a large sample.
MAX_HITS, _FULL_HITS = 1000, 16
_FULL_SAMPLE, _SAMPLE = 1024, 16
#: If a passing check seems to use more than this multiple of its tolerance, we misread the tolerance.
MOST_USED = 2
#: Why a check passed although a mutant changed its values: the change is WITHIN the tolerance, both sides
#: changed TOGETHER, the check is a plain bound such as `x < 3`, a shape changed, or a value became NaN.
WITHIN, TOGETHER, BOUNDED, RESHAPED, NAN = "within", "together", "bounded", "reshaped", "nan"


class Reading(NamedTuple):
    digests: tuple[int, ...]
    shapes: Shapes
    samples: tuple[bytes, ...]
    #: The tolerance arguments. None for a plain bound, such as `x < 3`.
    terms: Terms | None
    error: float
    used: float
    has_nan: bool


#: Maps each comparison in the source to its readings, one for each time that it ran.
Record = dict[str, list[Reading]]


class ComparisonLog:
    def __init__(self, reference: Record | None) -> None:
        """`reference` has the unmutated readings to compare with. Without it, all readings are recorded."""
        self.record: Record = {}
        self.hits: Counter[str] = Counter()
        self._reference = reference
        self._moves: dict[str, ChangedValue] = {}
        self._totals: dict[tuple[str, Terms], ComparisonSummary] = {}

    def wants(self, site: str) -> bool:
        if self._reference is not None:
            return self.hits[site] < len(self._reference.get(site, ()))
        return self.hits[site] < MAX_HITS

    def add(
        self,
        site: str,
        api: str,
        sides: tuple[NumericValues, NumericValues],
        terms: Terms | None,
        measure: Callable[[], Gap],
    ) -> None:
        """Record one comparison. `terms` is None for a plain bound, such as `x < 3`."""
        if not self.wants(site):
            return
        number = self.hits[site]
        self.hits[site] += 1
        flats = [side.flat() for side in sides]
        digests, shapes = tuple(map(zlib.crc32, flats)), tuple(side.shape for side in sides)
        before = self._reference[site][number] if self._reference is not None else None
        if before and (before.digests, before.shapes) == (digests, shapes):
            return
        gap, room = measure(), _FULL_SAMPLE if number < _FULL_HITS else _SAMPLE
        samples = tuple(flat[:: len(flat) // room + 1].tobytes() for flat in flats)
        now = Reading(digests, shapes, samples, terms, gap.error, gap.used, gap.has_nan)
        if before is None:
            self.record.setdefault(site, []).append(now)
            if terms is not None:
                self._count(site, api, terms, now, gap)
        elif move := _move(site, api, before, now, gap):
            self._moves[site] = max(self._moves.get(site, move), move, key=explanatory_rank)

    def _count(self, site: str, api: str, terms: Terms, now: Reading, gap: Gap) -> None:
        flaw = _flaw(now.shapes, gap)
        first: ComparisonSummary = {
            "site": site,
            "api": api,
            "terms": terms,
            "digest": 0,
            "error": 0.0,
            "used": 0.0,
            "floor": 0.0,
            "flaw": flaw,
            "shapes": now.shapes,
            "is_cut": False,
        }
        total = self._totals.setdefault((site, terms), first)
        for name in ("error", "used", "floor"):
            total[name] = max(total[name], getattr(gap, name))
        total["digest"] = zlib.crc32(ascii(now.digests).encode(), total["digest"])
        total["flaw"] = flaw if flaw == total["flaw"] else ""

    def summary(self) -> TestDetails:
        if self._reference is not None:
            return {"moves": list(self._moves.values())} if self._moves else {}
        for row in self._totals.values():
            row["is_cut"] = not self.wants(row["site"])
        return {"checks": list(self._totals.values())} if self._totals else {}


def explanatory_rank(move: ChangedValue) -> tuple[Any, ...]:
    """A sort key for changed values: the larger it is, the better the change explains a survivor."""
    is_within = move["kind"] == WITHIN
    is_real_move = is_within and not move["is_rounding"]
    return is_real_move, move["kind"] in (RESHAPED, NAN), is_within, move["used"], move["moved"]


def _flaw(shapes: Shapes, gap: Gap) -> str:
    one, other = shapes
    if gap.is_all_nan:
        return "nan"
    if 0 in one or 0 in other:
        return "empty"
    # Equal sizes in different shapes, such as (n, 1) and (n,), broadcast to a comparison of all pairs.
    width = max(len(one), len(other))
    padded = [(1,) * (width - len(shape)) + shape for shape in shapes]
    return "broadcast" if math.prod(one) == math.prod(other) and padded[0] != padded[1] else ""


def _move(site: str, api: str, before: Reading, now: Reading, gap: Gap) -> ChangedValue | None:
    steps = [_largest_step(old, new) for old, new in zip(before.samples, now.samples)]
    changed = sum(map(int.__ne__, before.digests, now.digests))
    moved = max(*steps, abs(now.error - before.error))
    if before.shapes != now.shapes:
        kind, moved = RESHAPED, 0.0
    elif now.has_nan and not before.has_nan:
        kind = NAN
    elif not moved:  # only the bits differ, as between 0.0 and -0.0
        return None
    elif now.terms is None or before.terms is None:
        kind = BOUNDED
    else:
        kind = WITHIN if changed == 1 or now.error > 10 * max(before.error, gap.rounding) else TOGETHER
    return {
        "site": site,
        "api": api,
        "terms": (before.terms or ()) if now.used <= MOST_USED else (),
        "kind": kind,
        "moved": min(moved, LARGEST),
        "error": min(now.error, LARGEST),
        "error_without": min(before.error, LARGEST),
        "used": now.used,
        "used_without": before.used,
        "is_rounding": moved <= gap.rounding,
        "floor": gap.floor,
        "shapes": next((pair for pair in zip(before.shapes, now.shapes) if pair[0] != pair[1]), None),
    }


def _largest_step(old: bytes, new: bytes) -> float:
    steps = (abs(a - b) for a, b in zip(array("d", old), array("d", new))) if old != new else ()
    return max(filter(math.isfinite, steps), default=0.0)
