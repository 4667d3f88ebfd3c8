"""Finds and collects the suites that the settings declare, of goldens or of optimizers."""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, TypeVar

import pytest

from ...errors import BadInput
from ...settings_file import FILE_NAMES, read_table

T = TypeVar("T")


@dataclass(eq=False)
class EngineSettings:
    """A plugin with which Mutascope's own runs speak in place of the settings file."""

    project: str
    suites: dict[str, Any] | None
    may_write: bool = False
    #: Every suite, even if pytest's arguments name other tests.
    runs_all: bool = False
    optim: dict[str, Any] | None = None
    #: Not with a mutant, whose time limit is the engine's to set.
    times_checks: bool = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        config.stash[GIVEN] = self


GIVEN = pytest.StashKey[EngineSettings]()


def declared(config: Any, key: str, read: Callable[[Any], tuple[T, ...]]) -> tuple[Path, tuple[T, ...]]:
    """From the nearest settings file, up to pytest's root."""
    start = config.invocation_params.dir
    above = [folder for folder in start.parents if folder.is_relative_to(config.rootpath)]
    for folder in (start, *above, config.rootpath):
        # A project that declares no suite is not this plugin's to fault.
        texts = (
            path.read_bytes().replace(b"\0", b"")
            for path in map(folder.joinpath, FILE_NAMES)
            if path.is_file()
        )
        if any(re.search(rf"\b{key}\b".encode(), text) for text in texts):
            try:
                return folder, read(read_table(folder)[1].get(key, {}))
            except BadInput as error:
                raise pytest.UsageError(f"The {key} suites of {folder} cannot be read: {error}") from None
    return start, ()


class DeclaredFiles:
    """A pytest plugin. `files` has the collector's options for each path."""

    def __init__(self, collector: Any, files: Mapping[Path, Mapping[str, Any]]) -> None:
        self._collector, self._files, self._walked = collector, files, set[Path]()

    def _file(self, path: Path, parent: Any, **options: Any) -> Any:
        return self._collector.from_parent(parent, path=path, **self._files[path], **options)

    def pytest_collectstart(self, collector: Any) -> None:
        """pytest also makes collectors for the files that it only passes on its way."""
        if isinstance(collector, self._collector):
            self._walked.add(collector.path)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(self, file_path: Path, parent: Any) -> Generator[None, Any, None]:
        outcome = yield
        if file_path in self._files:  # in place of any collector that would import it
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
        for path in [path for path in self._files if path not in self._walked]:
            is_missing = not path.exists() and any(map(path.is_relative_to, named))
            if not (runs_all or is_missing) or any(map(path.is_relative_to, ignored)):
                continue
            node_id = os.path.relpath(path, config.rootpath).replace(os.sep, "/")
            items += session.genitems(self._file(path, session, nodeid=node_id))
        yield
