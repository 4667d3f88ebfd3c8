"""Keeps pytest from importing the test files that a run leaves out, and drops single tests."""

from __future__ import annotations

from typing import Any

import pytest

from ..protocol import SuiteFacts
from ..system import os


class FileFilter:
    """A pytest plugin. pytest still finds the files itself, so the project's arguments and settings apply."""

    def __init__(self, root: str, suite: SuiteFacts) -> None:
        self._root, self._broken = root, set(suite["broken"])
        self._chosen = None if suite["files"] is None else set(suite["files"])
        self._only = {os.path.join(root, path): tuple(names) for path, names in suite["only"].items()}
        #: Every test file that pytest has found, whether it is left out or not.
        self.found: list[str] = []

    def choose(self, only: dict[str, list[str]]) -> None:
        """Collect these tests instead of the suite's."""
        self._chosen = set(only)
        self._only = {os.path.join(self._root, path): tuple(names) for path, names in only.items()}

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        is_left_out = collector.nodeid in self._broken
        # Before pytest 8, a package is a kind of file.
        if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package):
            self.found.append(os.path.relpath(collector.path, self._root))
            is_left_out |= self._chosen is not None and self.found[-1] not in self._chosen
        return pytest.CollectReport(collector.nodeid, "passed", None, []) if is_left_out else None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._only:
            items[:] = [
                item
                for item in items
                if item.nodeid.partition("::")[2].startswith(self._only.get(str(item.path), ""))
            ]
