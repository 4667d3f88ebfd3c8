"""Prepares optimizer checks for the templates: the grid of all targets, and the details of one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mutascope.report.sections.optimizers import RESULTS, OptimizerCheck, OptimizerState, OptimizerTarget
from mutascope_server.checks.plots import PlotLayout, plot_of
from mutascope_server.web.highlight import ColouredText, Highlighted

MOST_COLUMNS = 64
_TITLES = {
    "optimizer": "Optimizers",
    "scheduler": "Schedulers",
    "scaler": "Loss scalers",
    "averager": "Weight averagers",
}
_OTHERS = "Others"


class OptimizerGrid(NamedTuple):
    title: str
    #: Maps each check's name to its description.
    columns: dict[str, str]
    #: Each target with its checks by name.
    rows: list[tuple[OptimizerTarget, dict[str, OptimizerCheck]]]


def results_of(target: OptimizerTarget, check: str = "") -> list[str]:
    """Return the target's results for the check with that name, or for all checks."""
    return [each.result for each in target.checks if check in ("", each.name)]


def gravest_first(targets: Iterable[OptimizerTarget], check: str = "") -> list[OptimizerTarget]:
    """Sort the targets by kind, and within each kind by the most failures."""
    titles = [*_TITLES.values(), _OTHERS]

    def rank(target: OptimizerTarget) -> tuple[int, list[int], str]:
        results = results_of(target, check)
        flaws = [-results.count(name) for name in RESULTS[: RESULTS.index("passed")]]
        return titles.index(_title(target)), flaws, target.title.lower()

    return sorted(targets, key=rank)


def flaws(targets: Iterable[OptimizerTarget]) -> list[tuple[OptimizerTarget, OptimizerCheck]]:
    """Return checks that failed, warned or were waived, worst first, taking turns among the targets."""
    found = [
        ((check.gravity, nth), (target, check))
        for target in targets
        for nth, check in enumerate(by_gravity(target))
        if check.is_flaw
    ]
    return [flaw for _, flaw in sorted(found, key=lambda pair: pair[0])]


def by_gravity(target: OptimizerTarget) -> list[OptimizerCheck]:
    return sorted(target.checks, key=lambda check: check.gravity)


def grids(targets: Iterable[OptimizerTarget]) -> list[OptimizerGrid]:
    kinds: dict[str, list[OptimizerTarget]] = defaultdict(list)
    for target in targets:
        kinds[_title(target)].append(target)
    return [
        OptimizerGrid(title, _columns(alike), [(each, _cells(each)) for each in alike])
        for title, alike in kinds.items()
    ]


def _cells(target: OptimizerTarget) -> dict[str, OptimizerCheck]:
    """Return the target's checks by name. If an upload repeats a check, the worst result is shown."""
    return {check.name: check for check in reversed(by_gravity(target))}


def _title(target: OptimizerTarget) -> str:
    return _TITLES.get(target.kind, _OTHERS)


def _columns(targets: Sequence[OptimizerTarget]) -> dict[str, str]:
    """Return the grid's columns, in the order of the target that has the most checks."""
    found: dict[str, str] = {}
    for target in sorted(targets, key=lambda each: -len(each.checks)):
        for check in target.checks:
            if len(found) < MOST_COLUMNS:
                found.setdefault(check.name, check.about)
    return found


MOST_CHECKS = 100
#: A longer script is not shown, since a shortened one would not run. The report still has it.
LONGEST_SCRIPT = 20_000


class OptimizerCheckView(NamedTuple):
    check: OptimizerCheck
    plot: PlotLayout | None
    script: list[ColouredText]


def checks_of(target: OptimizerTarget) -> list[OptimizerCheckView]:
    return [
        OptimizerCheckView(check, plot_of(check.plot), _script(check))
        for check in by_gravity(target)[:MOST_CHECKS]
    ]


def _script(check: OptimizerCheck) -> list[ColouredText]:
    text = check.script
    return (
        list(Highlighted(text).pieces(0, len(text))) if check.is_flaw and len(text) <= LONGEST_SCRIPT else []
    )


def built(target: OptimizerTarget) -> str:
    return next(filter(None, (check.built for check in target.checks)), "")


def state_of(target: OptimizerTarget) -> list[OptimizerState] | None:
    return next((check.state for check in target.checks if check.state is not None), None)
