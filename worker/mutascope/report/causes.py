"""Why mutants survive, and which survivors one action would fix."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypedDict

from mutascope.report.model import SURVIVORS, Mutant
from mutascope.report.priority import priority

#: A survivor's cause is the first of these that applies.
CAUSES = {
    "skipped-tests": "No test ran this code, but skipped tests name it",
    "not-covered": "Nothing reaches it",
    "import-only": "The definition ran, but was never used",
    "no-assertion": "Only tests that check nothing reach it",
    "within-tolerance": "A compared value moved, but stayed inside the tolerance",
    "same-value": "On the tests' inputs, the mutated code gave the original's value",
    "masked": "The value differed, but all that the tests could see was the same",
    "unchecked": "The difference reached a test or could not be followed, and no assertion saw it",
}


class CauseGroup(TypedDict):
    """The JSON form of a group of survivors that share a next step, such as tightening one tolerance."""

    cause: str
    causes: dict[str, int]
    nextStep: str
    count: int
    files: dict[str, int]
    mutants: list[str]


def by_cause(groups: Iterable[CauseGroup]) -> dict[str, int]:
    """Counts the survivors of each cause, the most frequent cause first."""
    counts: Counter[str] = Counter()
    for group in groups:
        counts.update(group["causes"])
    return dict(counts.most_common())


def action(cause: str, next_step: str) -> str:
    """Returns what survivors are grouped by: the next step, or the cause if an import has no next step."""
    return next_step or cause


def groups(mutants: Iterable[tuple[str, Mutant]]) -> list[CauseGroup]:
    """Groups the survivors among (path, mutant) pairs by their next step, by total priority."""
    members = defaultdict(list)
    weights: dict[str, float] = defaultdict(float)
    for path, mutant in mutants:
        if mutant.cause and mutant.status in SURVIVORS:
            key = action(mutant.cause, mutant.next_step)
            members[key].append((path, mutant.id, mutant.cause, mutant.next_step))
            weights[key] += priority(mutant)
    return [_group(members[key]) for key in sorted(members, key=lambda key: (-round(weights[key], 6), key))]


def _group(members: list[tuple[str, str, str, str]]) -> CauseGroup:
    paths, ids, causes, steps = zip(*members, strict=True)
    counts = dict(Counter(sorted(causes)).most_common())
    return {
        "cause": next(iter(counts)),
        "causes": counts,
        "nextStep": steps[0],
        "count": len(ids),
        "files": dict(Counter(paths)),
        "mutants": list(ids),
    }
