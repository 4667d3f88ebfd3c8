"""Targets by checks: which rows are shown, in what order, under which columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mutascope.report.optimizers import RESULTS, Check, Target

MOST_COLUMNS = 64
_TITLES = {
    "optimizer": "Optimizers",
    "scheduler": "Schedulers",
    "scaler": "Loss scalers",
    "averager": "Weight averagers",
}
_OTHERS = "Others"


class Grid(NamedTuple):
    title: str
    #: The checks' names, with what each is about.
    columns: dict[str, str]
    #: Each target with its checks by name.
    rows: list[tuple[Target, dict[str, Check]]]


def results_of(target: Target, check: str = "") -> list[str]:
    """Of the check with that name, or of all."""
    return [each.result for each in target.checks if check in ("", each.name)]


def gravest_first(targets: Iterable[Target], check: str = "") -> list[Target]:
    """Kind by kind, most failures first."""
    titles = [*_TITLES.values(), _OTHERS]

    def rank(target: Target) -> tuple[int, list[int], str]:
        results = results_of(target, check)
        flaws = [-results.count(name) for name in RESULTS[: RESULTS.index("passed")]]
        return titles.index(_title(target)), flaws, target.title.lower()

    return sorted(targets, key=rank)


def flaws(targets: Iterable[Target]) -> list[tuple[Target, Check]]:
    """The gravest first, and each target's first before any second."""
    found = [
        ((check.gravity, nth), (target, check))
        for target in targets
        for nth, check in enumerate(by_gravity(target))
        if check.is_flaw
    ]
    return [flaw for _, flaw in sorted(found, key=lambda pair: pair[0])]


def by_gravity(target: Target) -> list[Check]:
    return sorted(target.checks, key=lambda check: check.gravity)


def grids(targets: Iterable[Target]) -> list[Grid]:
    kinds: dict[str, list[Target]] = defaultdict(list)
    for target in targets:
        kinds[_title(target)].append(target)
    return [
        Grid(title, _columns(alike), [(each, _cells(each)) for each in alike])
        for title, alike in kinds.items()
    ]


def _cells(target: Target) -> dict[str, Check]:
    """Where an upload repeats a check, the gravest is shown."""
    return {check.name: check for check in reversed(by_gravity(target))}


def _title(target: Target) -> str:
    return _TITLES.get(target.kind, _OTHERS)


def _columns(targets: Sequence[Target]) -> dict[str, str]:
    """In the order of the target that has the most."""
    found: dict[str, str] = {}
    for target in sorted(targets, key=lambda each: -len(each.checks)):
        for check in target.checks:
            if len(found) < MOST_COLUMNS:
                found.setdefault(check.name, check.text("about"))
    return found
