"""The pages that show a run's optimizers, schedulers and other targets as a grid, and one in full."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from mutascope.report.sections.optimizers import (
    RESULTS,
    CheckChange,
    OptimizerCheck,
    OptimizerTarget,
    compare_checks,
    count_results,
)
from mutascope_server.checks import standing
from mutascope_server.checks.commands import optimizer_command
from mutascope_server.checks.plots import PlotLayout, plot_of
from mutascope_server.runs import choice
from mutascope_server.runs.pages.mutant_cards import Index, RunCards
from mutascope_server.runs.tables import Run
from mutascope_server.web.addresses import query_string
from mutascope_server.web.guards import require_known
from mutascope_server.web.highlight import ColouredText, Highlighted
from mutascope_server.web.paging import page_of

PER_PAGE, MOST_COLUMNS, MOST_CHECKS = 200, 64, 100
#: A longer script is not shown, since a shortened one would not run. The report still has it.
LONGEST_SCRIPT = 20_000
_TITLES = {
    "optimizer": "Optimizers",
    "scheduler": "Schedulers",
    "scaler": "Loss scalers",
    "averager": "Weight averagers",
}
_OTHERS = "Others"

router = APIRouter(include_in_schema=False)


class OptimizerGrid(NamedTuple):
    title: str
    #: Maps each check's name to its description.
    columns: dict[str, str]
    #: Each target with its checks by name.
    rows: list[tuple[OptimizerTarget, dict[str, OptimizerCheck]]]


def results_of(target: OptimizerTarget, check: str = "") -> list[str]:
    """Return the target's results for the check with that name, or for all checks."""
    return [each.result for each in target.checks if check in ("", each.name)]


def worst_first(targets: Iterable[OptimizerTarget], check: str = "") -> list[OptimizerTarget]:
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
    """Return a column for each check, ordered as for the optimizer that has the most of them."""
    found: dict[str, str] = {}
    for target in sorted(targets, key=lambda each: -len(each.checks)):
        for check in target.checks:
            if len(found) < MOST_COLUMNS:
                found.setdefault(check.name, check.about)
    return found


class OptimizerCheckView(NamedTuple):
    check: OptimizerCheck
    plot: PlotLayout | None
    script: list[ColouredText]
    command: str


def _script(check: OptimizerCheck) -> list[ColouredText]:
    text = check.script
    is_shown = check.is_flaw and len(text) <= LONGEST_SCRIPT
    return list(Highlighted(text).pieces(0, len(text))) if is_shown else []


@router.get("/runs/{run_id}/optimizers")
def optimizers(
    card_data: RunCards, show: str = "all", name: str = "", check: str = "", page: int = 1
) -> HTMLResponse:
    require_known("filter", show, ("all", *RESULTS))
    targets = card_data.run.optimizers
    named = [each for each in targets if name.strip().lower() in each.title.lower()]
    results = {each.number: set(results_of(each, check)) for each in named}
    named = [each for each in named if results[each.number] or not check]
    chosen = [each for each in named if show == "all" or show in results[each.number]]
    shown = page_of(worst_first(chosen, check), page, PER_PAGE)
    base, changes = _changes(card_data.session, card_data.run)
    keys = {each.key for each in chosen}
    if (show, name, check) != ("all", "", ""):
        changes = [each for each in changes if each.target.key in keys and check in ("", each.check.name)]
    return card_data.render(
        "checks/optimizers.html",
        grids=grids(shown.items),
        check_count=sum(len(each.checks) for each in targets),
        counts={"all": len(named)}
        | {each: sum(each in found for found in results.values()) for each in RESULTS},
        show=show,
        name=name,
        check=check,
        link=partial(query_string, show=show, name=name, check=check),
        page=shown,
        base=base,
        changes=changes,
        marks={(each.target.key, each.check.name): each for each in changes},
    )


@router.get("/runs/{run_id}/optimizers/{number}")
def optimizer(card_data: RunCards, number: Index) -> HTMLResponse:
    target = card_data.numbered("optimizer", card_data.run.optimizers, number)
    shown = by_gravity(target)[:MOST_CHECKS]
    command = partial(optimizer_command, card_data.run, target, flags=card_data.python_flag)
    base, changes = _changes(card_data.session, card_data.run)
    return card_data.render(
        "checks/optimizer.html",
        target=target,
        tally=count_results([target]),
        built=next((check.built for check in target.checks if check.built), ""),
        checks=[OptimizerCheckView(each, plot_of(each.plot), _script(each), command(each)) for each in shown],
        state=next((check.state for check in target.checks if check.state is not None), None),
        base=base,
        changes=[each for each in changes if each.target.key == target.key],
    )


def _changes(session: Session, run: Run) -> tuple[Run | None, list[CheckChange]]:
    base = choice.optimizers_base(session, run)
    found = compare_checks(base.optimizers, run.optimizers) if base else []
    return base, [each for each in standing.known_changes(run, found) if each.change != "unchanged"]
