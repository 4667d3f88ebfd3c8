"""pytest for `mutascope golden`, which tells the engine what it begins and what comes of that."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..errors import BadInput
from ..golden import plugin
from ..golden.items import LEDGER
from ..golden.results import ATTRIBUTE
from ..golden.summary import Summary
from . import options
from .channel import Channel, Message


class _Teller:
    """A pytest plugin."""

    def __init__(self, channel: Channel, orders: Message) -> None:
        self._channel, self._orders = channel, orders

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        options.fix(config)
        config.option.golden_update = self._orders["update"]
        yield

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if isinstance(node, pytest.Collector):
            is_input = isinstance(call.excinfo.value, BadInput)
            self._channel.send("broken", id=report.nodeid, message=str(report.longrepr), is_input=is_input)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        done = set(self._orders["done"])
        items[:] = [item for item in items if LEDGER in item.stash and item.nodeid not in done]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> None:
        suite = getattr(item, "suite", None)
        self._channel.send("begin", blank=item.stash[LEDGER].blank, suite=suite and suite.name)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if hasattr(report, ATTRIBUTE):
            self._channel.send("end", id=report.nodeid, entries=getattr(report, ATTRIBUTE))

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        summary = next(
            each for each in session.config.pluginmanager.get_plugins() if isinstance(each, Summary)
        )
        is_whole = not self._orders["done"] and exitstatus == pytest.ExitCode.OK
        self._channel.send("finished", code=int(exitstatus), unused=summary.unused(is_whole))


def main() -> None:
    channel, orders = Channel(int(sys.argv[1])), json.loads(Path(sys.argv[2]).read_text())
    sys.argv[1:] = orders["arguments"]
    sys.path[:] = [os.getcwd(), *sys.path, *filter(os.path.isdir, [os.path.abspath("src")])]
    given = plugin.Given(os.getcwd(), orders["suites"], orders["update"], runs_all=True)
    code = pytest.main(
        [*options.NO_INSTALLED_PLUGIN, *orders["arguments"]],
        plugins=[_Teller(channel, orders), given, plugin],
    )
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
