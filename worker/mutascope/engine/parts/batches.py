"""Joins the mutants that need few test files into parts, since each part costs a start of pytest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")

#: The first part's tests take this many seconds, so that results come early. Each next may take twice that.
FIRST_SECONDS, _MOST_SECONDS = 8.0, 120.0
#: A part that is over its time still takes files that add no more than this share to it.
_SLACK = 0.25


@dataclass
class Batch(Generic[T]):
    files: set[str] = field(default_factory=set)
    mutants: list[T] = field(default_factory=list)


def batches(wanted: Mapping[T, frozenset[str]], seconds: Callable[[Iterable[str]], float]) -> list[Batch[T]]:
    """Groups the mutants, quickest tests first. Each batch has all the files that its mutants want."""
    groups = defaultdict(list)
    for mutant, files in wanted.items():
        groups[files].append(mutant)
    found: list[Batch[T]] = []
    # Mutants that want no file will probably pass any batch, which says little, so they go last.
    indifferent = groups.pop(frozenset(), [])
    pending, limit = sorted(groups, key=lambda files: (seconds(files), sorted(files))), FIRST_SECONDS
    while pending:
        batch, later, taken = Batch[T](), [], 0.0
        room = limit
        for files in pending:
            more = seconds(files - batch.files)
            if batch.files and taken + more > room:
                later.append(files)
                continue
            if not batch.files:
                room = max(limit, (1 + _SLACK) * more)
            batch.files |= files
            batch.mutants += groups[files]
            taken += more
        found.append(batch)
        pending, limit = later, min(2 * limit, _MOST_SECONDS)
    if indifferent:
        found = found or [Batch()]
        found[-1].mutants += indifferent
    return found
