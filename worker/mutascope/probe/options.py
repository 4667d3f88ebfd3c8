"""Overrides the pytest options that would spread, shuffle, stop or gate a run."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

_FIXED: dict[str, object] = {
    "maxfail": 0,
    "usepdb": False,
    "trace": False,
    "pastebin": None,
    "xmlpath": None,
    "stepwise": False,
    # pytest-xdist
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
}


#: The project's interpreter may have a Mutascope of its own, of another release.
NO_INSTALLED_PLUGIN = ("-p", "no:mutascope")


def fix(config: Any) -> None:
    for name, value in _FIXED.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)


def arguments(job: dict[str, Any]) -> list[str]:
    return [
        # Plugins that the zygote has imported cannot have their assertions rewritten.
        "--pythonwarnings=ignore::pytest.PytestAssertRewriteWarning",
        *NO_INSTALLED_PLUGIN,
        *job["slot"]["pytest_args"],
    ]


class Options:
    """A pytest plugin."""

    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Generator[None, Any, None]:
        # pytest-cov starts within this hook, and would replace our tracer.
        if hasattr(early_config.known_args_namespace, "no_cov"):
            early_config.known_args_namespace.no_cov = True
            args.insert(0, "--no-cov")
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        option, seed = config.option, self._job["seed"]
        fix(config)
        # Not as an argument, which strict settings refuse where the cache plugin is off.
        config._inicache["cache_dir"] = os.path.join(self._job["slot"]["temp"], "cache")
        option.basetemp = os.path.join(self._job["slot"]["temp"], "pytest")
        if not self._job.get("show"):
            option.tbstyle, option.color = "short", "no"
        if getattr(option, "randomly_seed", None) in ("default", "last"):
            option.randomly_seed = seed
        if getattr(option, "hypothesis_seed", "") is None:
            option.hypothesis_seed = str(seed)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: Any) -> Generator[None, Any, None]:
        """Other files than the arguments name, under the settings that those have led to."""
        if paths := self._job.get("paths"):
            config = session.config
            config.args = [os.path.join(self._job["slot"]["root"], path) for path in paths]
            vars(config.option).update(keyword="", markexpr="", deselect=None, pyargs=False)
        yield
