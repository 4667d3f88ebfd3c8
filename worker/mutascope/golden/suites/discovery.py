"""Finds the golden and optimizer suites that the settings declare, and makes pytest collect them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, TypeVar

import pytest

from ...errors import BadInput
from ...settings_file import FILE_NAMES, read_table
from ...text import decode

T = TypeVar("T")


@dataclass(eq=False)
class EngineSettings:
    """A pytest plugin through which the engine passes the suites, in place of the settings file."""

    project: str
    suites: dict[str, Any] | None
    may_write: bool = False
    #: Run every suite, even if pytest's arguments name other files. Only the ids of tests narrow that.
    runs_all: bool = False
    optim: dict[str, Any] | None = None
    #: Whether optimizer checks enforce their own timeout. False with a mutant, where the engine does it.
    times_checks: bool = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        config.stash[ENGINE_SETTINGS] = self


ENGINE_SETTINGS = pytest.StashKey[EngineSettings]()


def find_suites(config: Any, key: str, read: Callable[[Any], tuple[T, ...]]) -> tuple[Path, tuple[T, ...]]:
    """Return the folder and the suites of the nearest settings file, searching up to pytest's root."""
    start = config.invocation_params.dir
    above = [folder for folder in start.parents if folder.is_relative_to(config.rootpath)]
    for folder in (start, *above, config.rootpath):
        # Parse only files that mention the key, so that other projects never get an error from this plugin.
        paths = [path for path in map(folder.joinpath, FILE_NAMES) if path.is_file()]
        if any(re.search(rf"\b{key}\b", decode(path.read_bytes(), "replace")) for path in paths):
            try:
                return folder, read(read_table(folder)[1].get(key, {}))
            except BadInput as error:
                raise pytest.UsageError(f"The {key} suites of {folder} cannot be read: {error}") from None
    return start, ()


class SuiteCollector(pytest.File):
    """A file whose suites are tests. Bad input is shown as a message, without a traceback."""

    def __init__(self, *, suites: Sequence[Any], project: Path, **options: Any) -> None:
        super().__init__(**options)
        self.suites, self.project = suites, project

    def make_project_importable(self) -> None:
        if str(self.project) not in sys.path:
            sys.path.insert(0, str(self.project))

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, BadInput) else super().repr_failure(excinfo)


class DeclaredFiles:
    """A pytest plugin that collects the given files. `files` has the collector's options for each path."""

    def __init__(self, collector: Any, files: Mapping[Path, Mapping[str, Any]]) -> None:
        self._collector, self._files, self._walked = collector, files, set[Path]()

    def _file(self, path: Path, parent: Any, **options: Any) -> Any:
        return self._collector.from_parent(parent, path=path, **self._files[path], **options)

    def pytest_collectstart(self, collector: Any) -> None:
        """Mark a file as collected here and not in `_file`, as pytest also makes collectors it never runs."""
        if isinstance(collector, self._collector):
            self._walked.add(collector.path)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(self, file_path: Path, parent: Any) -> Generator[None, Any, None]:
        outcome = yield
        if file_path in self._files:  # replace any collector that would import the file
            outcome.force_result([self._file(file_path, parent)])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: Any, config: Any, items: list[Any]
    ) -> Generator[None, Any, None]:
        """Add the suites outside `testpaths`, unless the command line names the tests to run."""
        named, ignored = (
            [Path(os.path.abspath(each.partition("::")[0])) for each in config.getoption(option) or ()]
            for option in ("file_or_dir", "ignore")
        )
        names_tests = any("::" in each for each in config.getoption("file_or_dir") or ())
        given = config.stash.get(ENGINE_SETTINGS, None)
        runs_all = not named or bool(given and given.runs_all and not names_tests)
        for path in [path for path in self._files if path not in self._walked]:
            is_missing = not path.exists() and any(map(path.is_relative_to, named))
            if not (runs_all or is_missing) or any(map(path.is_relative_to, ignored)):
                continue
            node_id = os.path.relpath(path, config.rootpath).replace(os.sep, "/")
            items += session.genitems(self._file(path, session, nodeid=node_id))
        yield
