"""Collects each case of a suite as a pytest item."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from ...errors import BadInput
from ..data.cases import DataCase, read_cases
from ..data.structure import PREFIX, is_expected
from ..outcome import CaseResults
from ..ranks import RankFailed
from ..tolerances import covers, for_case
from ..values import freeze, leaves
from .discovery import SuiteCollector
from .runner import check_case, fields_of, import_target
from .settings import GoldenSuite

CASE_RESULTS = pytest.StashKey[CaseResults]()


def skip_without_gpus(device: str, count: int) -> None:
    if device == "cuda":
        try:
            found = importlib.import_module("torch").cuda.device_count()
        except ImportError:
            found = 0
        if found < count:
            pytest.skip("needs a GPU" if count == 1 else f"needs {count} GPUs")


class DataFile(SuiteCollector):
    def collect(self) -> Iterator[pytest.Item]:
        self.make_project_importable()
        for suite in self.suites:
            cases = read_cases(self.path, suite.set)
            keys = {key for case in cases for key in case.fields}
            for key, _ in suite.per_rank:
                if key not in keys:
                    raise BadInput(
                        f"{self.path}: no case has the key {key!r}, which is to be split between ranks."
                    )
            for case in cases:
                fields_of(suite, case, 0)
            _check_rules(suite, cases)
            import_target(suite.target)
            for case in cases:
                for device in suite.devices:
                    label = case.name.partition("[")[2][:-1]
                    label += "" if suite.devices == ("cpu",) else f"-{device}"
                    name = f"{suite.name}[{label.encode('unicode_escape').decode()}]"
                    yield CaseItem.from_parent(self, name=name, suite=suite, case=case, device=device)


def _check_rules(suite: GoldenSuite, cases: list[DataCase]) -> None:
    """Reject a tolerance that applies to nothing, because a typo would leave the check too loose."""
    for rule in (rule for rule in suite.rules if rule.key or rule.case):
        meant = [case for case in cases if for_case([replace(rule, device=None)], case.name, "")]
        found = (
            leaves(freeze(case.fields[key]), key[len(PREFIX) :])
            for case in meant
            for key in filter(is_expected, case.fields)
        )
        # A list of numbers is one leaf here, but the target may return a tuple, so accept a key like `x[0]`.
        paths = (path for each in found for path, _ in each)
        key = rule.key
        if not any(not key or covers(key, path) or key.startswith(f"{path}[") for path in paths):
            raise BadInput(
                f"A tolerance of the suite {suite.name!r} applies to nothing: {key or rule.case!r}."
            )


class CaseItem(pytest.Item):
    #: Many conftests read this attribute of every item.
    fixturenames: tuple[str, ...] = ()

    def __init__(self, *, suite: GoldenSuite, case: DataCase, device: str, **options: Any) -> None:
        super().__init__(**options)
        self.suite, self._case, self._device = suite, case, device
        self._failure = ""
        self.add_marker("golden")
        self.stash[CASE_RESULTS] = CaseResults(suite.name, case.name, device, self.nodeid)

    def runtest(self) -> None:
        skip_without_gpus(self._device, self.suite.ranks or 1)
        try:
            outcome = check_case(self.suite, self._case, self._device)
            self.stash[CASE_RESULTS].add(self._case.name, self._device, outcome)
            self._failure = "" if outcome else outcome.message
        except RankFailed as error:
            self._failure = str(error)
        if self._failure:
            raise AssertionError(self._failure)

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        if self._failure or isinstance(excinfo.value, BadInput):
            return str(excinfo.value)
        hidden = "_pytest", "pluggy", str(__package__).rpartition(".")[0]
        own = excinfo.traceback.filter(
            lambda entry: not entry.frame.f_globals.get("__name__", "").startswith(hidden)
        )
        excinfo.traceback = own or excinfo.traceback[-1:]
        return excinfo.getrepr(style="short", tbfilter=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._case.line or 1) - 1, f"golden {self._case.name}"
