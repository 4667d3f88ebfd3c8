"""A suite's cases as pytest items."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ..errors import BadInput
from .answering import check_case, fields_of, import_target
from .data.cases import Case, read_cases
from .ranks import RankFailed
from .results import Ledger
from .suites import Suite

LEDGER = pytest.StashKey[Ledger]()


def skip_without_gpus(device: str, count: int) -> None:
    if device != "cpu":
        try:
            found = importlib.import_module("torch").cuda.device_count()
        except ImportError:
            found = 0
        if found < count:
            pytest.skip("needs a GPU" if count == 1 else f"needs {count} GPUs")


class DataFile(pytest.File):
    def __init__(self, *, suites: list[Suite], project: Path, **options: Any) -> None:
        super().__init__(**options)
        self._suites, self._project = suites, project

    def collect(self) -> Iterator[pytest.Item]:
        if str(self._project) not in sys.path:
            sys.path.insert(0, str(self._project))
        for suite in self._suites:
            cases = read_cases(self.path, suite.set)
            if unused := [key for key, _ in suite.per_rank if not any(key in case.fields for case in cases)]:
                raise BadInput(
                    f"{self.path}: no case has the key {unused[0]!r}, which is to be split between ranks."
                )
            for case in cases:
                fields_of(suite, case, 0)
            import_target(suite.target)
            for case in cases:
                for device in suite.devices:
                    label = case.name.partition("[")[2][:-1] + f"-{device}" * (suite.devices != ("cpu",))
                    name = f"{suite.name}[{label.encode('unicode_escape').decode()}]"
                    yield CaseItem.from_parent(self, name=name, suite=suite, case=case, device=device)

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, BadInput) else super().repr_failure(excinfo)


class CaseItem(pytest.Item):
    def __init__(self, *, suite: Suite, case: Case, device: str, **options: Any) -> None:
        super().__init__(**options)
        self.suite, self._case, self._device = suite, case, device
        self._failure = ""
        self.add_marker("golden")
        self.stash[LEDGER] = Ledger(suite.name, case.name, device, self.nodeid)

    def runtest(self) -> None:
        skip_without_gpus(self._device, self.suite.ranks or 1)
        try:
            outcome = check_case(self.suite, self._case, self._device)
            self.stash[LEDGER].add(self._case.name, self._device, outcome)
            self._failure = "" if outcome else outcome.message
        except RankFailed as error:
            self._failure = str(error)
        if self._failure:
            raise AssertionError(self._failure)

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        if self._failure or isinstance(excinfo.value, BadInput):
            return str(excinfo.value)
        own = excinfo.traceback.filter(
            lambda frame: (
                not frame.frame.f_globals.get("__name__", "").startswith(
                    ("_pytest", "pluggy", str(__package__))
                )
            )
        )
        excinfo.traceback = own or excinfo.traceback[-1:]
        return excinfo.getrepr(style="short", tbfilter=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._case.line or 1) - 1, f"golden {self._case.name}"
