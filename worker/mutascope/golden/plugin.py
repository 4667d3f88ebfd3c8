"""The pytest plugin: declared suites, and the fixtures `golden` and `parity`."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..errors import BadInput
from .fixtures.definitions import CHECKER, GoldenFixture, ParityFixture, ledger_of
from .fixtures.summary import GoldenSummary
from .results import ATTRIBUTE
from .suites.discovery import GIVEN, DeclaredFiles, EngineSettings, declared
from .suites.items import LEDGER, DataFile
from .suites.settings import read_suites

__all__ = ["GIVEN", "EngineSettings"]

_FIXTURES = ("golden", "parity")
_FLAG = "--golden-update"
_HAS_PASSED = pytest.StashKey[bool]()


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: Any) -> Generator[None, Any, None]:
    """After the conftests, since a project may have a flag of this name already."""
    yield
    if not any(
        _FLAG in option.names() for group in (parser._anonymous, *parser._groups) for option in group.options
    ):
        parser.getgroup("mutascope").addoption(
            _FLAG, action="store_true", help="Rewrite the goldens that differ."
        )


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "golden: a golden case, or a test that uses `golden` or `parity`")
    given, manager = config.stash.get(GIVEN, None), config.pluginmanager
    project, suites = (
        (Path(given.project), read_suites(given.suites or {}))
        if given
        else declared(config, "golden", read_suites)
    )
    # A conftest's fixture goes before ours by itself, and another plugin's must too.
    others = [plugin for name, plugin in manager.list_name_plugin() if not name.endswith("conftest.py")]
    for name, plugin in zip(_FIXTURES, (GoldenFixture(not given or given.may_write), ParityFixture())):
        if not any(name in getattr(other, "__dict__", ()) or hasattr(type(other), name) for other in others):
            manager.register(plugin)
    files: dict[Path, dict[str, Any]] = defaultdict(lambda: {"suites": [], "project": project})
    for suite in suites:
        files[Path(os.path.abspath(project / suite.data))]["suites"].append(suite)
    manager.register(DeclaredFiles(DataFile, dict(files)))
    manager.register(GoldenSummary(config))


def pytest_itemcollected(item: Any) -> None:
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    if any(
        definitions[name][-1].func.__module__ == ledger_of.__module__
        for name in _FIXTURES
        if definitions.get(name)
    ):
        item.add_marker("golden")
        ledger_of(item)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    """The entries go with the last report, by when it is known whether new goldens may be stored."""
    report = (yield).get_result()
    if (ledger := item.stash.get(LEDGER, None)) is None:
        return
    if call.when == "setup":
        item.stash[_HAS_PASSED] = True
    if not report.passed:
        item.stash[_HAS_PASSED] = False
        error = call.excinfo.value if call.excinfo else report.longrepr
        is_plain = report.skipped or isinstance(error, (AssertionError, BadInput, str))
        ledger.note_ending(report.skipped, f"{type(error).__name__}: " * (not is_plain) + str(error))
    if call.when == "teardown":
        if checker := item.stash.get(CHECKER, None):
            del item.stash[CHECKER]
            try:
                checker.close(item.stash.get(_HAS_PASSED, False))
            except BadInput as refusal:
                report.outcome, report.longrepr = "failed", str(refusal)
                ledger.note_ending(False, str(refusal))
        setattr(report, ATTRIBUTE, ledger.entries)
        ledger.entries = []  # it may run again
