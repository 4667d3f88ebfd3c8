"""Turns checks into pytest items, both for declared suites and for `checks_for`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Callable

import pytest

from ..errors import BadInput
from ..golden.fixtures.recorder import mode_of
from ..golden.outcome import FAILED, SKIPPED
from ..golden.suites.discovery import SuiteCollector
from .plan import PlannedCheck, plan

# `checks_for` and the plugin may come from two copies of Mutascope, which share no classes. So they
# communicate through these attribute names.
#: The test parameter that holds the check, and the item's attribute that gets the result.
PLANNED, RESULT = "optim_check", "mutascope_result"
#: The attribute of pytest's config in which the engine puts (may write goldens, checks have time limits).
ENGINE_OPTIONS = "mutascope_optim_orders"


def planned_of(item: Any) -> PlannedCheck | None:
    found: PlannedCheck | None = getattr(getattr(item, "callspec", None), "params", vars(item)).get(PLANNED)
    return found


def _run(planned: PlannedCheck, item: Any) -> None:
    __tracebackhide__ = True
    from .runner import run_check

    may_write, is_timed = getattr(item.config, ENGINE_OPTIONS, (True, True))
    result = run_check(planned, mode_of(item.config, may_write), is_timed)
    setattr(item, RESULT, result)
    if "waived" in result:
        pytest.xfail(f"waived: {result['waived']}")
    if result["status"] == SKIPPED:
        pytest.skip(result["message"])
    if result["status"] == FAILED:
        script = [f"To reproduce it:\n\n{result['script']}"] if "script" in result else []
        pytest.fail("\n".join([result["message"], result["effect"], *script]), pytrace=False)


def as_test(checks: Sequence[PlannedCheck]) -> Callable[..., None]:
    @pytest.mark.parametrize(PLANNED, checks, ids=[each.id for each in checks])
    def test(optim_check: PlannedCheck, request: Any) -> None:
        __tracebackhide__ = True
        _run(optim_check, request.node)

    # In a class, pytest must not pass `self`.
    return staticmethod(test) if "__qualname__" in sys._getframe(2).f_locals else test


class SettingsFile(SuiteCollector):
    def collect(self) -> Iterator[pytest.Item]:
        self.make_project_importable()
        for suite in self.suites:
            try:
                checks = plan(suite, self.project)
            except BadInput as error:
                prefix = f"In the suite {suite.name!r}: " if suite.name else ""
                raise BadInput(f"{prefix}{error}") from None
            for each in checks:
                name = f"{suite.name or 'optim'}[{each.id}]".encode("unicode_escape").decode()
                yield CheckItem.from_parent(self, name=name, planned=each)


class CheckItem(pytest.Item):
    #: Many conftests read this attribute of every item.
    fixturenames: tuple[str, ...] = ()

    def __init__(self, *, planned: PlannedCheck, **options: Any) -> None:
        super().__init__(**options)
        self.optim_check = planned

    def runtest(self) -> None:
        _run(self.optim_check, self)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
