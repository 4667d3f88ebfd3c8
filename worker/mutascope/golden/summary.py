"""What pytest prints about goldens at its end."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..text import printable
from .fixtures import split_id
from .outcome import WARNED
from .results import ATTRIBUTE, Entry
from .unused import Usage

_SELECTING = ("keyword", "markexpr", "deselect", "lf", "stepwise", "collectonly")


class Summary:
    """A pytest plugin. The main process of xdist gets only the reports."""

    def __init__(self, config: Any) -> None:
        self._config, self._usage = config, Usage()
        self.entries: list[Entry] = []
        self._has_collected = False

    def pytest_itemcollected(self, item: Any) -> None:
        """Before any hook has deselected it."""
        self._has_collected = True
        self._usage.note(item.path, split_id(item.nodeid)[1], is_whole=False)

    def pytest_runtest_logreport(self, report: Any) -> None:
        file, test = split_id(report.nodeid)
        self._usage.note(self._config.rootpath / file, test, report.when == "call" and report.passed)
        for entry in getattr(report, ATTRIBUTE, ()):
            self.entries += [entry] * (entry["status"] == WARNED)
            self._usage.files.update([self._file(entry)] if "file" in entry else ())

    def _file(self, entry: Entry) -> Path:
        return Path(os.path.normpath(self._config.rootpath / entry["file"]))

    def unused(self, has_ended: bool) -> list[str]:
        option = self._config.option
        is_selective = any(getattr(option, name, None) for name in _SELECTING) or any(
            "::" in each for each in self._config.args
        )
        return [
            os.path.relpath(path)
            for path in self._usage.unused(is_selective or not has_ended or not self._has_collected)
        ]

    def pytest_terminal_summary(self, terminalreporter: Any, exitstatus: int) -> None:
        lines = []
        for entry in self.entries:
            title = (
                f"{entry['change'].capitalize()} {os.path.relpath(self._file(entry))}"
                if "change" in entry
                else f"Warning in {entry['test']}"
            )
            lines += [title, *(f"  {line}" for line in entry.get("message", "").splitlines())]
        lines += [f"Unused: {path}" for path in self.unused(has_ended=exitstatus == 0)]
        if lines:
            terminalreporter.section("goldens")
            for line in lines:
                terminalreporter.line(printable(line))
