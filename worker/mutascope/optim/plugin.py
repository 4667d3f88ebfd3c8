"""The pytest plugin. It collects the declared suites, and attaches each check's entry to its test report."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..golden.outcome import FAILED, SKIPPED, WARNED
from ..golden.suites.discovery import ENGINE_SETTINGS, DeclaredFiles, find_suites
from ..settings_file import file_of
from ..text import headline, printable
from .items import ENGINE_OPTIONS, RESULT, SettingsFile, planned_of
from .suites import read_suites

#: The attribute of pytest's test report that carries the entries. xdist sends it along with the report.
ATTRIBUTE = "mutascope_optim"
_LISTED = 20


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "optim: a check of an optimizer, scheduler, scaler or averager")
    if given := config.stash.get(ENGINE_SETTINGS, None):
        project, suites = Path(given.project), read_suites(given.optim or {})
        setattr(config, ENGINE_OPTIONS, (given.may_write, given.times_checks))
    else:
        project, suites = find_suites(config, "optim", read_suites)
    if suites:
        path = Path(os.path.abspath(file_of(project)))
        files = {path: {"suites": suites, "project": path.parent}}
        config.pluginmanager.register(DeclaredFiles(SettingsFile, files))
    config.pluginmanager.register(_Summary())


def pytest_itemcollected(item: Any) -> None:
    if planned_of(item):
        item.add_marker("optim")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    planned = planned_of(item)
    if not planned:
        return
    if not report.passed and not hasattr(item, RESULT):  # a mark or a fixture ended the test
        error = call.excinfo.value if call.excinfo else report.longrepr
        status = SKIPPED if report.skipped else FAILED
        setattr(item, RESULT, {"status": status, "message": headline(str(error))})
    if call.when == "teardown" and hasattr(item, RESULT):
        setattr(report, ATTRIBUTE, [planned.entry(item.nodeid, vars(item).pop(RESULT))])


class _Summary:
    """A pytest plugin that lists the warnings. Their tests pass, so they would not be shown otherwise."""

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
            more = [f"And {len(self._lines) - _LISTED} more."] if len(self._lines) > _LISTED else []
            for line in self._lines[:_LISTED] + more:
                terminalreporter.line(printable(line))
