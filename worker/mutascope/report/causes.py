"""Why mutants survive, and which survivors one action would fix."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypedDict

from mutascope.report.model import SURVIVORS, Mutant
from mutascope.report.priority import priority

#: A survivor's cause is the first of these that applies.
CAUSES = {
    "skipped-tests": "No test runs this code, but some skipped tests would probably run it",
    "not-covered": "No test runs this code",
    "import-only": "The tests import this definition, but never use it",
    "no-assertion": "The only tests that run this code have no assertion",
    "within-tolerance": "A test compared the changed value, but the change was within its tolerance",
    "same-value": "On the tests' inputs, the mutant computes the same value as the original",
    "masked": "The mutant changed a value, but later code hid the change from the tests",
    "unchecked": "The tests run the mutant, but no assertion checks what it changes",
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
    return [group for _, group in weighted_groups(mutants)]


def weighted_groups(mutants: Iterable[tuple[str, Mutant]]) -> list[tuple[float, CauseGroup]]:
    """Like `groups`, with each group's total priority."""
    members = defaultdict(list)
    weights: dict[str, float] = defaultdict(float)
    for path, mutant in mutants:
        if mutant.cause and mutant.status in SURVIVORS:
            key = action(mutant.cause, mutant.next_step)
            members[key].append((path, mutant.id, mutant.cause, mutant.next_step))
            weights[key] += priority(mutant)
    order = sorted((-round(weight, 6), key) for key, weight in weights.items())
    return [(-weight, _group(members[key])) for weight, key in order]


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
