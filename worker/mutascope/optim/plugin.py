"""The pytest plugin: declared suites, and each check's entry for the report."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..golden.outcome import FAILED, SKIPPED, WARNED
from ..golden.suites.discovery import GIVEN, DeclaredFiles, declared
from ..settings_file import file_of
from ..text import headline, printable
from .items import ORDERS, RESULT, SettingsFile, planned_of
from .suites import read_suites

#: The attribute of pytest's reports that carries the entries, also from the workers of xdist.
ATTRIBUTE = "mutascope_optim"
_LISTED = 20


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "optim: a check of an optimizer, scheduler, scaler or averager")
    if given := config.stash.get(GIVEN, None):
        project, suites = Path(given.project), read_suites(given.optim or {})
        setattr(config, ORDERS, (given.may_write, given.times_checks))
    else:
        project, suites = declared(config, "optim", read_suites)
    if suites:
        path = Path(os.path.abspath(file_of(project)))
        config.pluginmanager.register(DeclaredFiles(SettingsFile, {path: {"suites": suites}}))
    config.pluginmanager.register(_Summary())


def pytest_itemcollected(item: Any) -> None:
    if planned_of(item):
        item.add_marker("optim")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not (planned := planned_of(item)):
        return
    if not report.passed and not hasattr(item, RESULT):  # by a mark or a fixture of the project's
        error = call.excinfo.value if call.excinfo else report.longrepr
        setattr(
            item, RESULT, {"status": SKIPPED if report.skipped else FAILED, "message": headline(str(error))}
        )
    if call.when == "teardown" and (result := vars(item).pop(RESULT, None)):
        setattr(report, ATTRIBUTE, [planned.entry(test=item.nodeid, **result)])


class _Summary:
    """A pytest plugin. A warning passes, so it would not show otherwise."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def pytest_runtest_logreport(self, report: Any) -> None:
        for entry in getattr(report, ATTRIBUTE, ()):
            for check in entry["checks"]:
                if check["status"] == WARNED or "change" in check:
                    self._lines.append(f"{entry['target']} {check['name']}: {headline(check['message'])}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("optimizer checks")
            more = [f"And {len(self._lines) - _LISTED} more."] * (len(self._lines) > _LISTED)
            for line in self._lines[:_LISTED] + more:
                terminalreporter.line(printable(line))
