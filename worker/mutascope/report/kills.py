"""Counts the mutants that each test kills, for a run in which every covering test ran."""

from collections.abc import Iterable
from typing import TypedDict

from mutascope.report.model import DETECTED, Mutant

#: The values of `Mutant.killed_how`. A crash is an exception, a signal, an exceeded limit or a failed import.
ASSERTION, CRASH = "assertion", "crash"
#: This key of a report's `engine` says that `killed_by` lists every failing test, not only the first.
MATRIX = "matrix"


class KillCounts(TypedDict):
    test: str
    kills: int
    unique: int
    byAssertion: int
    byCrash: int


def per_test(mutants: Iterable[Mutant]) -> list[KillCounts]:
    """Returns a row for each test that covers or kills a mutant, sorted by unique kills."""
    rows: dict[str, KillCounts] = {}

    def row(test: str) -> KillCounts:
        if test not in rows:
            rows[test] = {"test": test, "kills": 0, "unique": 0, "byAssertion": 0, "byCrash": 0}
        return rows[test]

    for mutant in mutants:
        for test in mutant.covered_by:
            row(test)
        crashed = set(mutant.crashed_in)
        for test in mutant.killed_by if mutant.status in DETECTED else ():
            counts = row(test)
            counts["kills"] += 1
            counts["unique"] += len(mutant.killed_by) == 1
            if mutant.killed_how == ASSERTION and test not in crashed:
                counts["byAssertion"] += 1
            else:
                counts["byCrash"] += 1
    return sorted(rows.values(), key=lambda each: (-each["unique"], -each["kills"], each["test"]))
