"""The pytest session of `mutascope golden` and `optim`. It reports each check's start and result."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ...errors import BadInput
from ...golden import outcome
from ...golden import plugin as golden_plugin
from ...golden.fixtures.summary import GoldenSummary
from ...golden.suites.discovery import EngineSettings
from ...golden.suites.items import CASE_RESULTS
from ...optim import plugin as optim_plugin
from ...optim.items import planned_of
from ..channel import Channel
from ..plugins import options
from ..protocol import CheckOrders, Payload


class _CheckReporter:
    """The base of the pytest plugins that select the checks to run and report on each."""

    #: The attribute of pytest's reports that holds the results.
    attribute: str

    def __init__(self, channel: Channel, orders: CheckOrders) -> None:
        self._channel, self._orders = channel, orders

    def wants(self, item: Any) -> bool:
        raise NotImplementedError

    def begin(self, item: Any) -> tuple[Payload, float | None]:
        """Return the result to report if the check hangs or crashes, and its time limit."""
        raise NotImplementedError

    def notes(self, session: Any, is_whole: bool) -> list[str]:
        raise NotImplementedError

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        options.fix(config)
        config.option.golden_update = self._orders["update"]
        config.args = [_from_rootdir(each, config.rootpath) for each in config.args]
        yield

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if isinstance(node, pytest.Collector):
            error = call.excinfo.value
            # Compare by name, since the error may come from the project's own installed Mutascope.
            is_input = type(error).__name__ == BadInput.__name__
            message = str(error if is_input else report.longrepr)
            self._channel.send(
                {"event": "check_error", "id": report.nodeid, "message": message, "is_input": is_input}
            )

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = filter(self.wants, items)
        self._channel.send({"event": "check_ids", "ids": [item.nodeid for item in items]})
        done = set(self._orders["done"])
        items[:] = [item for item in items if item.nodeid not in done]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> None:
        blank, limit = self.begin(item)
        self._channel.send({"event": "check_begin", "id": item.nodeid, "blank": blank, "limit": limit})

    def pytest_runtest_logreport(self, report: Any) -> None:
        if hasattr(report, self.attribute):
            entries = getattr(report, self.attribute)
            self._channel.send({"event": "check_end", "id": report.nodeid, "entries": entries})

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        is_whole = not self._orders["done"] and exitstatus == pytest.ExitCode.OK
        notes = self.notes(session, is_whole)
        self._channel.send({"event": "checks_done", "code": int(exitstatus), "notes": notes})


class _GoldenReporter(_CheckReporter):
    attribute = outcome.ATTRIBUTE
    #: Extra seconds for a distributed case, whose own time limit gives a better message than ours.
    _RANKS_MARGIN = 30.0

    def wants(self, item: Any) -> bool:
        return CASE_RESULTS in item.stash

    def begin(self, item: Any) -> tuple[Payload, float | None]:
        suite = getattr(item, "suite", None)
        limit = suite and suite.timeout + (self._RANKS_MARGIN if suite.ranks else 0)
        return item.stash[CASE_RESULTS].blank, limit

    def notes(self, session: Any, is_whole: bool) -> list[str]:
        plugins = session.config.pluginmanager.get_plugins()
        summary = next(each for each in plugins if isinstance(each, GoldenSummary))
        return [f"No test reads the golden {path}." for path in summary.unused(is_whole)]


class _OptimReporter(_CheckReporter):
    """Several of these processes run at once. Each target goes to the first process that claims it."""

    attribute = optim_plugin.ATTRIBUTE
    #: Extra seconds before the engine kills a check. Its own timeout cannot interrupt native code.
    _MARGIN = 5.0

    def __init__(self, channel: Channel, orders: CheckOrders) -> None:
        super().__init__(channel, orders)
        self._notes: dict[str, None] = {}

    def wants(self, item: Any) -> bool:
        if planned := planned_of(item):
            self._notes |= dict.fromkeys(planned.notes)
            if item.nodeid in self._orders["lost"]:
                planned.note_stuck()
        return bool(planned)

    def begin(self, item: Any) -> tuple[Payload, float | None]:
        planned: Any = planned_of(item)
        if item.nodeid == self._orders["watched"]:
            planned.watcher = lambda script: self._channel.send({"event": "script", "script": script})
        return planned.if_lost(item.nodeid), planned.subject.suite.timeout + self._MARGIN

    def notes(self, session: Any, is_whole: bool) -> list[str]:
        return list(self._notes)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        if session.testsfailed or session.config.option.collectonly:
            return None
        if session.items:
            from ...optim.runner import warm_up

            warm_up()
        for owner, group in itertools.groupby(session.items, _owner):
            if self._claims(owner):
                items = list(group)
                for item, following in zip(items, [*items[1:], None]):
                    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        return True

    def _claims(self, owner: str) -> bool:
        link = Path(self._orders["claims"], hashlib.sha256(owner.encode(errors="replace")).hexdigest())
        try:
            link.symlink_to(self._orders["lane"])
        except FileExistsError:
            return bool(os.readlink(link) == self._orders["lane"])
        return True


def _from_rootdir(argument: str, root: Path) -> str:
    """Let a test be named by its id, which starts at pytest's rootdir. That may lie above the project."""
    file, colons, name = argument.partition("::")
    is_id = colons and not os.path.exists(file) and (root / file).exists()
    return f"{root / file}::{name}" if is_id else argument


def _owner(item: Any) -> str:
    planned: Any = planned_of(item)
    return f"{item.nodeid.rpartition('[')[0]} {planned.subject.name}"


def main() -> None:
    channel = Channel(int(sys.argv[1]))
    orders: CheckOrders = json.loads(Path(sys.argv[2]).read_text())
    sys.argv[1:] = orders["arguments"]
    sys.path[:] = [os.getcwd(), *sys.path, *filter(os.path.isdir, [os.path.abspath("src")])]
    golden, optim = orders.get("golden"), orders.get("optim")
    given = EngineSettings(os.getcwd(), golden, orders["update"], True, optim, times_checks=True)
    reporter = (_OptimReporter if "optim" in orders else _GoldenReporter)(channel, orders)
    plugins = [reporter, given, golden_plugin, optim_plugin]
    code = pytest.main([*options.NO_INSTALLED_PLUGIN, *orders["arguments"]], plugins=plugins)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
