"""Why mutants survive, and which survivors one action would fix."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from mutascope.report.model import SURVIVORS, Mutant

#: The first that applies is a survivor's cause.
CAUSES = {
    "skipped-tests": "No test ran this code, but skipped tests name it",
    "not-covered": "Nothing reaches it",
    "import-only": "The definition ran, but was never used",
    "no-assertion": "Only tests that check nothing reach it",
    "within-tolerance": "A compared value moved, but stayed inside the tolerance",
    "unchecked": "Tests ran, and no assertion held the difference",
}


def by_cause(groups: Iterable[dict[str, Any]]) -> dict[str, int]:
    """The most frequent first."""
    counts: Counter[str] = Counter()
    for group in groups:
        counts[group["cause"]] += group["count"]
    return dict(counts.most_common())


def groups(mutants: Iterable[tuple[str, Mutant]]) -> list[dict[str, Any]]:
    """Survivors with the same cause and next step, the largest group first. Takes paths and mutants."""
    members = defaultdict(list)
    for path, mutant in mutants:
        if mutant.cause and mutant.status in SURVIVORS:
            members[mutant.cause, mutant.next_step].append((path, mutant.id))
    return [
        {
            "cause": cause,
            "nextStep": step,
            "count": len(held),
            "files": dict(Counter(path for path, _ in held)),
            "mutants": [id for _, id in held],
        }
        for (cause, step), held in sorted(members.items(), key=lambda item: (-len(item[1]), item[0]))
    ]
