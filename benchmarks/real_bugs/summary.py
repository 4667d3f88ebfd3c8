"""Turns the stored verdicts into the tables of docs/real-bugs.md."""

import json
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.real_bugs.coupling import REPORT, Judged, reported
from benchmarks.real_bugs.mutants import ALL, GENERAL_TOOL, MUTMUT, UNTUNED
from benchmarks.real_bugs.selection import Bug
from benchmarks.real_bugs.workbench import results_folder
from benchmarks.support.timing import table
from mutascope.report.model import SURVIVORS, Mutant, Status
from mutascope.report.priority import survivor_rank

_TOOLS = {
    GENERAL_TOOL: "Mutascope, general operators",
    UNTUNED: "Mutascope, without the tuned operators",
    ALL: "Mutascope, all operators",
    MUTMUT: "mutmut",
}


class Standing(NamedTuple):
    """Where the best coupled mutant of a bug stands among the survivors on its fixed lines."""

    place: int
    coupled: int
    survivors: int

    def chance_within(self, places: int) -> float:
        """The chance that a random order has a coupled mutant in the first places."""
        places = min(places, self.survivors)
        return 1 - math.comb(self.survivors - self.coupled, places) / math.comb(self.survivors, places)

    @property
    def random_place(self) -> float:
        return (self.survivors + 1) / (self.coupled + 1)


@dataclass(frozen=True)
class Result:
    bug: Bug
    judged: list[Judged]
    report: dict[str, Mutant]

    @classmethod
    def read(cls, folder: Path, bug: Bug) -> "Result":
        results = results_folder(folder, bug.library, bug.commit)
        rows = json.loads((results / "judged.json").read_text())
        return cls(bug, [Judged(**row) for row in rows], reported(results / REPORT))

    def mutants(self, tool: str) -> list[Judged]:
        return [each for each in self.judged if tool in each.tools]

    def survivors(self, tool: str) -> list[Judged]:
        return [each for each in self.mutants(tool) if each.status in SURVIVORS]

    def coupled(self, tool: str) -> list[Judged]:
        return [each for each in self.mutants(tool) if each.is_coupled]

    def standing(self) -> Standing:
        survivors = sorted(self.survivors(ALL), key=lambda each: survivor_rank(self.report[each.key]))
        flags = [each.is_coupled for each in survivors]
        return Standing(flags.index(True) + 1, sum(flags), len(flags))


def wilson_interval(hits: int, total: int) -> tuple[float, float]:
    """Returns the 95% interval of a share."""
    z = 1.96
    centre, spread = hits + z * z / 2, z * math.sqrt(hits * (total - hits) / total + z * z / 4)
    return (centre - spread) / (total + z * z), (centre + spread) / (total + z * z)


def shares(results: Sequence[Result]) -> str:
    rows: list[Sequence[object]] = []
    for tool, name in _TOOLS.items():
        coupled = [each.coupled(tool) for each in results]
        hits = sum(map(bool, coupled))
        covered = sum(any(each.status == Status.SURVIVED for each in found) for found in coupled)
        low, high = wilson_interval(hits, len(results))
        rows.append(
            (
                name,
                f"{hits} ({hits / len(results):.0%})",
                f"{low:.0%} to {high:.0%}",
                f"{covered} ({covered / len(results):.0%})",
                f"{statistics.mean(len(each.mutants(tool)) for each in results):.1f}",
                f"{statistics.mean(len(each.survivors(tool)) for each in results):.1f}",
            )
        )
    heading = ("Coupled", "95% interval", "By a covered mutant", "Mutants a bug", "Survivors a bug")
    pairs = Counter((bool(each.coupled(ALL)), bool(each.coupled(MUTMUT))) for each in results)
    unjudged = sum(any(one.status == Status.PENDING for one in each.mutants(ALL)) for each in results)
    return (
        f"{table((f'{len(results)} bugs', *heading), *rows)}\n"
        f"Only by Mutascope: {pairs[True, False]}. Only by mutmut: {pairs[False, True]}. "
        f"By neither: {pairs[False, False]}. Bugs with mutants that Mutascope did not judge: {unjudged}.\n"
    )


def ranking(results: Sequence[Result]) -> str:
    every = [each.standing() for each in results if each.coupled(ALL)]
    mixed = [each for each in every if each.coupled < each.survivors]
    rows: list[Sequence[object]] = []
    for name, standings in (("All coupled bugs", every), ("Those with an uncoupled survivor", mixed)):
        if not standings:
            continue
        cells = [
            f"{sum(each.place <= places for each in standings)} "
            f"({sum(each.chance_within(places) for each in standings):.1f})"
            for places in (1, 3)
        ]
        places = [each.place for each in standings]
        by_chance = statistics.mean(each.random_place for each in standings)
        mean = f"{statistics.mean(places):.2f} ({by_chance:.2f})"
        rows.append((name, len(standings), *cells, f"{statistics.median(places):g}", mean))
    return table(
        ("Ranked (random order)", "Bugs", "First", "In the top 3", "Median place", "Mean place"), *rows
    )


def by_bug(results: Sequence[Result]) -> str:
    """Lists each bug's coupled mutants, survivors and mutants for each tool."""
    rows = [
        (
            f"{each.bug.library} {each.bug.commit[:10]}",
            *(
                f"{len(each.coupled(tool))}/{len(each.survivors(tool))}/{len(each.mutants(tool))}"
                for tool in _TOOLS
            ),
            " ".join(sorted({each.report[one.key].operator for one in each.coupled(ALL)})),
        )
        for each in results
    ]
    return table(("Coupled/survivors/mutants", *_TOOLS, "Our coupled operators"), *rows)
