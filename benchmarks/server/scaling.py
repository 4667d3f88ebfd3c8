"""Simulates a job on many nodes: planned from one report's durations, and run with another's.

Each node has one slot with one lane. Each shard pays what the second run spent beside its mutants.
The database, the network and the planning step are left out.
"""

import argparse
import heapq
from collections.abc import Sequence
from pathlib import Path

from mutascope.report.document import read_report
from mutascope.report.model import Report, Status
from mutascope_server.jobs.steps import balance

NODES = (1, 2, 10, 30, 100)


def durations(report: Report) -> dict[str, float]:
    if any(mutant.reused for _, mutant in report.mutants()):
        raise SystemExit("Make the reports with --no-cache.")
    tested = (mutant for _, mutant in report.mutants() if mutant.status is not Status.IGNORED)
    return {mutant.id: (mutant.duration_ms or 0) / 1000 for mutant in tested}


def overhead_of(report: Report) -> float:
    return float(report.seconds - sum(durations(report).values()) / report.engine["jobs"])


def makespan(shards: Sequence[balance.Shard], actual: Sequence[float], nodes: int, overhead: float) -> float:
    """As on a real fleet, the first free node takes the shard that is expected to be the longest."""
    free_at = [0.0] * nodes
    for shard in sorted(shards, key=lambda shard: -shard.work):
        heapq.heapreplace(free_at, free_at[0] + overhead + sum(actual[number] for number in shard.members))
    return max(free_at)


def simulate(earlier: Report, later: Report, copies: int) -> list[str]:
    taken, overhead = durations(later), overhead_of(later)
    mutants = [(mutant.id, (path, mutant.function)) for path, mutant in later.mutants() if mutant.id in taken]
    actual = [taken[id] for id, _ in mutants] * copies
    groups = [(copy, function) for copy in range(copies) for _, function in mutants]
    rows = []
    for nodes in NODES:
        informed = balance.split(
            balance.expected(mutants, durations(earlier)) * copies, groups, [1] * nodes, [], overhead
        )
        blind = balance.split(
            balance.expected(mutants, {}) * copies, groups, [1] * nodes, [], balance.GUESSED_OVERHEAD
        )
        seconds, first = (makespan(shards, actual, nodes, overhead) for shards in (informed, blind))
        bound = overhead + max(sum(actual) / nodes, *actual)
        speedup = (overhead + sum(actual)) / seconds
        cells = (
            f"{len(actual):,}",
            nodes,
            len(informed),
            f"{seconds:,.0f}",
            f"{speedup:.1f}",
            f"{bound:,.0f}",
            f"{first:,.0f}",
        )
        rows.append(f"| {' | '.join(map(str, cells))} |")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs=2, type=Path, help="Two runs of the same code")
    parser.add_argument("--copies", type=int, default=100, help="Also a project of so many copies of it")
    options = parser.parse_args()
    earlier, later = map(read_report, options.reports)
    print("| Mutants | Nodes | Shards | Seconds | Speed-up | Best possible | Without an earlier run |")
    print("|---:" * 7 + "|")
    for copies in dict.fromkeys((1, options.copies)):
        print(*simulate(earlier, later, copies), sep="\n")
    print(f"\nEach shard spends {overhead_of(later):.1f} s beside its mutants.")


if __name__ == "__main__":
    main()
