"""The pytest plugin: declared suites, and the fixtures `golden` and `parity`."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, Callable, NamedTuple

import pytest

from ..errors import BadInput
from ..settings_file import FILE_NAMES, read_table
from .items import LEDGER, DataFile, skip_without_gpus
from .outcome import Outcome
from .parity import check_parity
from .recording import FROZEN, RECORD, UPDATE, Golden
from .results import ATTRIBUTE, Ledger
from .suites import Suite, read_suites
from .summary import Summary


class Given(NamedTuple):
    """What Mutascope's own runs say in place of the settings file."""

    project: Path
    suites: dict[str, Any] | None
    may_write: bool = False
    #: Every suite, even if pytest's arguments name other tests.
    runs_all: bool = False


GIVEN = pytest.StashKey[Given]()
_FIXTURES = ("golden", "parity")
_HAS_PASSED = pytest.StashKey[bool]()


def pytest_addoption(parser: Any) -> None:
    parser.getgroup("mutascope").addoption(
        "--golden-update", action="store_true", help="Rewrite the goldens that differ, and show how."
    )


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "golden: a golden case, or a test that uses `golden` or `parity`")
    given = config.stash.get(GIVEN, None)
    project, suites = (given.project, read_suites(given.suites or {})) if given else _declared(config)
    config.pluginmanager.register(_Suites(project, suites))
    config.pluginmanager.register(Summary(config))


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
        runs_all = not config.getoption("file_or_dir") or (
            GIVEN in config.stash and config.stash[GIVEN].runs_all
        )
        for path in [path for path in self._suites if runs_all and path not in self._walked]:
            node_id = os.path.relpath(path, config.rootpath).replace(os.sep, "/")
            items += session.genitems(self._file(path, session, nodeid=node_id))
        for item in items:
            definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
            if any(
                definitions[name][-1].func.__module__ == __name__
                for name in _FIXTURES
                if definitions.get(name)
            ):
                item.add_marker("golden")
                item.stash[LEDGER] = _ledger(item)
        yield


def _ledger(item: Any) -> Ledger:
    suite, _, case = item.nodeid.partition("::")
    return Ledger(suite, case, "cpu", item.nodeid)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    """The entries go with the last report, by when the fixture has stored what it will."""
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
        setattr(report, ATTRIBUTE, ledger.entries)
        ledger.entries = []  # it may run again


@pytest.fixture
def golden(request: Any) -> Iterator[Golden]:
    """`golden(value)` checks any nested value against the one recorded for this test."""
    config, item = request.config, request.node
    mode = FROZEN if os.environ.get("CI", "").lower() not in ("", "0", "false") else RECORD
    mode = UPDATE if config.getoption("golden_update") else mode
    mode = FROZEN if GIVEN in config.stash and not config.stash[GIVEN].may_write else mode
    checker = Golden(
        config.rootpath, item.path, item.nodeid, mode, item.stash.setdefault(LEDGER, _ledger(item))
    )
    yield checker
    checker.close(item.stash.get(_HAS_PASSED, True))


@pytest.fixture
def parity(request: Any) -> Callable[..., Outcome]:
    """`parity(reference, variant, inputs)` checks that both give the same outputs and gradients."""
    ledger = request.node.stash.setdefault(LEDGER, _ledger(request.node))

    def check(*arguments: Any, **options: Any) -> Outcome:
        __tracebackhide__ = True
        device = ledger.blank["device"] = options.get("device", "cpu")
        skip_without_gpus(device, options.get("ranks") or math.prod(options.get("mesh") or ()))
        outcome = check_parity(*arguments, **options)
        ledger.add(
            ledger.blank["case"] + f"::{len(ledger.entries) + 1}" * bool(ledger.entries), device, outcome
        )
        if not outcome:
            raise AssertionError(outcome.message)
        return outcome

    return check
