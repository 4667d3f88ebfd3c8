"""The pytest plugin: declared suites, and the fixtures `golden` and `parity`."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from ..errors import BadInput
from ..settings_file import FILE_NAMES, read_table
from .fixtures import CHECKER, GoldenFixture, ParityFixture, ledger_of
from .items import LEDGER, DataFile
from .results import ATTRIBUTE
from .suites import Suite, read_suites
from .summary import Summary


@dataclass(eq=False)
class Given:
    """A plugin with which Mutascope's own runs speak in place of the settings file."""

    project: str
    suites: dict[str, Any] | None
    may_write: bool = False
    #: Every suite, even if pytest's arguments name other tests.
    runs_all: bool = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        config.stash[GIVEN] = self


GIVEN = pytest.StashKey[Given]()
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
    project, suites = (Path(given.project), read_suites(given.suites or {})) if given else _declared(config)
    # A conftest's fixture goes before ours by itself, and another plugin's must too.
    others = [plugin for name, plugin in manager.list_name_plugin() if not name.endswith("conftest.py")]
    for name, plugin in zip(_FIXTURES, (GoldenFixture(not given or given.may_write), ParityFixture())):
        if not any(name in getattr(other, "__dict__", ()) or hasattr(type(other), name) for other in others):
            manager.register(plugin)
    manager.register(_Suites(project, suites))
    manager.register(Summary(config))


def _declared(config: Any) -> tuple[Path, tuple[Suite, ...]]:
    """From the nearest settings file, up to pytest's root."""
    start = config.invocation_params.dir
    folders = [
        start,
        *(folder for folder in start.parents if folder.is_relative_to(config.rootpath)),
        config.rootpath,
    ]
    for folder in folders:
        # A project that declares no suite is not this plugin's to fault.
        if any(
            path.is_file() and b"golden" in path.read_bytes().replace(b"\0", b"")
            for path in map(folder.joinpath, FILE_NAMES)
        ):
            try:
                return folder, read_suites(read_table(folder)[1].get("golden", {}))
            except BadInput as error:
                raise pytest.UsageError(f"The golden suites of {folder} cannot be read: {error}") from None
    return start, ()


class _Suites:
    def __init__(self, project: Path, suites: tuple[Suite, ...]) -> None:
        self._project, self._walked = project, set[Path]()
        self._suites: dict[Path, list[Suite]] = defaultdict(list)
        for suite in suites:
            self._suites[Path(os.path.abspath(project / suite.data))].append(suite)

    def _file(self, path: Path, parent: Any, **options: Any) -> Any:
        self._walked.add(path)
        return DataFile.from_parent(
            parent, path=path, suites=self._suites[path], project=self._project, **options
        )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(self, file_path: Path, parent: Any) -> Generator[None, Any, None]:
        outcome = yield
        if file_path in self._suites:  # in place of any collector that would import it
            outcome.force_result([self._file(file_path, parent)])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: Any, config: Any, items: list[Any]
    ) -> Generator[None, Any, None]:
        """Unless the command names its tests, a suite outside `testpaths` runs too."""
        named, ignored = (
            [Path(os.path.abspath(each.partition("::")[0])) for each in config.getoption(option) or ()]
            for option in ("file_or_dir", "ignore")
        )
        runs_all = not named or (GIVEN in config.stash and config.stash[GIVEN].runs_all)
        for path in [path for path in self._suites if path not in self._walked]:
            is_missing = not path.exists() and any(map(path.is_relative_to, named))
            if not (runs_all or is_missing) or any(map(path.is_relative_to, ignored)):
                continue
            node_id = os.path.relpath(path, config.rootpath).replace(os.sep, "/")
            items += session.genitems(self._file(path, session, nodeid=node_id))
        for item in items:
            definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
            if any(
                definitions[name][-1].func.__module__ == ledger_of.__module__
                for name in _FIXTURES
                if definitions.get(name)
            ):
                item.add_marker("golden")
                ledger_of(item)
        yield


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
