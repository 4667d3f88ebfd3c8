"""What the page of one optimizer draws. Its entry may come from anyone's upload, so nothing is assumed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mutascope.report.golden import text_of
from mutascope.report.optimizers import Check, Target
from mutascope_server.pages.highlight import Highlighted, Piece
from mutascope_server.pages.loose import finite, listed
from mutascope_server.pages.optimizer_grid import by_gravity
from mutascope_server.pages.plots import Plot, plot_of

MOST_CHECKS, MOST_STATE = 100, 200
#: A longer script is left to the report, since a part of one would not run.
LONGEST_SCRIPT = 20_000


class Shown(NamedTuple):
    check: Check
    plot: Plot | None
    script: list[Piece]


class StateEntry(NamedTuple):
    scope: str
    name: str
    shape: str
    dtype: str
    device: str
    #: Per parameter element.
    size: float | None


def checks_of(target: Target) -> list[Shown]:
    return [
        Shown(check, plot_of(check.entry.get("plot")), _script(check))
        for check in by_gravity(target)[:MOST_CHECKS]
    ]


def _script(check: Check) -> list[Piece]:
    text = check.text("script")
    return (
        list(Highlighted(text).pieces(0, len(text))) if check.is_flaw and len(text) <= LONGEST_SCRIPT else []
    )


def built(target: Target) -> str:
    return next(filter(None, (check.text("built") for check in target.checks)), "")


def state_of(target: Target) -> list[StateEntry] | None:
    """None if no check lists it, which is not the same as keeping none."""
    lists = (check.entry.get("state") for check in target.checks)
    found = next((each for each in lists if isinstance(each, list)), None)
    return None if found is None else list(map(_state_entry, listed(found, dict, MOST_STATE)))


def _state_entry(entry: Mapping[str, Any]) -> StateEntry:
    scope, name, dtype, device = (text_of(entry, field) for field in ("scope", "name", "dtype", "device"))
    shape = str(listed(entry["shape"], int)) if isinstance(entry.get("shape"), list) else ""
    return StateEntry(
        scope, name, "scalar" if shape == "[]" else shape, dtype, device, finite(entry.get("bytes"))
    )
