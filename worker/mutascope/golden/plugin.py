"""The pytest plugin. It collects the declared suites, and provides the fixtures `golden` and `parity`."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any, Callable

import pytest

from ..errors import BadInput
from .fixtures.recorder import Golden, mode_of, split_id
from .fixtures.summary import GoldenSummary
from .outcome import ATTRIBUTE, CaseResults, Outcome
from .parity.check import check_parity
from .suites.discovery import ENGINE_SETTINGS, DeclaredFiles, find_suites
from .suites.items import CASE_RESULTS, DataFile, skip_without_gpus
from .suites.settings import read_suites

#: Holds a test's `golden` object until teardown, when its new values are stored if the test has passed.
RECORDER = pytest.StashKey[Golden]()


def results_of(item: Any) -> CaseResults:
    file, test = split_id(item.nodeid)
    item.stash.setdefault(CASE_RESULTS, CaseResults(file, test, "cpu", f"{file}::{test}"))
    results: CaseResults = item.stash[CASE_RESULTS]
    return results


class GoldenFixture:
    """Each fixture is a plugin of its own, which is left out if its name is already taken."""

    def __init__(self, may_write: bool) -> None:
        self._may_write = may_write

    @pytest.fixture
    def golden(self, request: Any) -> Golden:
        """`golden(value)` checks any nested value against the one recorded for this test."""
        config, item = request.config, request.node
        mode = mode_of(config, self._may_write)
        checker = Golden(config.rootpath, item.path, split_id(item.nodeid)[1], mode, results_of(item))
        item.stash[RECORDER] = checker
        return checker


class ParityFixture:
    @pytest.fixture
    def parity(self, request: Any) -> Callable[..., Outcome]:
        """`parity(reference, variant, inputs)` checks that both give the same outputs and gradients."""
        results = results_of(request.node)

        def check(*arguments: Any, **options: Any) -> Outcome:
            __tracebackhide__ = True
            device = str(options.get("device", "cpu")).partition(":")[0]
            if not results.entries:
                results.blank["device"] = device
            skip_without_gpus(device, options.get("ranks") or math.prod(options.get("mesh") or ()))
            outcome = check_parity(*arguments, **options)
            suffix = f"::{len(results.entries) + 1}" if results.entries else ""
            results.add(results.blank["case"] + suffix, device, outcome)
            if not outcome:
                raise AssertionError(outcome.message)
            return outcome

        return check


_FIXTURES = ("golden", "parity")
_FLAG = "--golden-update"
_HAS_PASSED = pytest.StashKey[bool]()


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: Any) -> Generator[None, Any, None]:
    """Add our flag after the conftests are loaded, because a project may already have one of that name."""
    yield
    groups = parser._anonymous, *parser._groups
    if not any(_FLAG in option.names() for group in groups for option in group.options):
        ours = parser.getgroup("mutascope")
        ours.addoption(_FLAG, action="store_true", help="Rewrite the goldens that differ.")


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "golden: a golden case, or a test that uses `golden` or `parity`")
    given, manager = config.stash.get(ENGINE_SETTINGS, None), config.pluginmanager
    if given:
        project, suites = Path(given.project), read_suites(given.suites or {})
    else:
        project, suites = find_suites(config, "golden", read_suites)
    # pytest already prefers a conftest's fixture to ours. Another plugin's fixture must win as well.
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
    modules = [definitions[name][-1].func.__module__ for name in _FIXTURES if definitions.get(name)]
    if results_of.__module__ in modules:
        item.add_marker("golden")
        results_of(item)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    """Track whether the test passes. At teardown, store its new goldens and attach its results."""
    report = (yield).get_result()
    results = item.stash.get(CASE_RESULTS, None)
    if results is None:
        return
    if call.when == "setup":
        item.stash[_HAS_PASSED] = True
    if not report.passed:
        item.stash[_HAS_PASSED] = False
        error = call.excinfo.value if call.excinfo else report.longrepr
        is_plain = report.skipped or isinstance(error, (AssertionError, BadInput, str))
        results.note_ending(report.skipped, str(error) if is_plain else f"{type(error).__name__}: {error}")
    if call.when == "teardown":
        if checker := item.stash.get(RECORDER, None):
            del item.stash[RECORDER]
            try:
                checker.close(item.stash.get(_HAS_PASSED, False))
            except BadInput as refusal:
                report.outcome, report.longrepr = "failed", str(refusal)
                results.note_ending(False, str(refusal))
        setattr(report, ATTRIBUTE, results.entries)
        results.entries = []  # the test may be run again
