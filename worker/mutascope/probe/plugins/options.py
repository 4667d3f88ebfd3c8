"""Starts pytest with the options turned off that would parallelise, shorten or interrupt a run."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Generator
from importlib import import_module
from types import SimpleNamespace
from typing import Any, cast

import pytest

from ..compat import pytest_internals
from ..protocol import ProbeJob, SuiteFacts
from ..system import open, os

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
    # pytest-testmon, which leaves out the tests that it has seen pass
    "no-testmon": True,
}


#: Disables the plugin of any Mutascope installed in the project, which may be another release.
NO_INSTALLED_PLUGIN = ("-p", "no:mutascope")


def fix(config: Any) -> None:
    for name, value in _FIXED.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)


def read_suite(job: ProbeJob) -> SuiteFacts:
    """What the engine has learnt so far about the tests."""
    with open(job["suite"]) as file:
        return cast(SuiteFacts, json.load(file))


def run_main(job: ProbeJob, plugins: list[Any]) -> int:
    """Run pytest with our plugins, and return its exit code."""
    slot, plugins = job["slot"], [Options(job), *plugins]
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *slot["pytest_args"]]
    if kinds := [kind for kind in ("golden", "optim") if slot.get(kind) is not None]:
        from ...golden.suites.discovery import EngineSettings

        plugins.append(EngineSettings(slot["root"], slot["golden"], optim=slot["optim"]))
        plugins += [import_module(f"...{kind}.plugin", __package__) for kind in kinds]
    # Plugins that the zygote has imported cannot have their assertions rewritten.
    ours = ["--pythonwarnings=ignore::pytest.PytestAssertRewriteWarning", *NO_INSTALLED_PLUGIN]
    try:
        return int(pytest.main([*ours, *slot["pytest_args"]], plugins=plugins))
    except SystemExit:  # from an import, during collection
        return int(pytest.ExitCode.INTERRUPTED)
    finally:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()


class Options:
    """A pytest plugin that overrides the project's options, seeds and temporary folders for a job."""

    def __init__(self, job: ProbeJob) -> None:
        self._job = job

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Generator[None, Any, None]:
        # pytest-cov starts within this hook, and would replace our tracer.
        is_off = hasattr(early_config.known_args_namespace, "no_cov") and not self._job.get("plain")
        if is_off:
            early_config.known_args_namespace.no_cov = True
            args.insert(0, "--no-cov")
        yield
        plugin = early_config.pluginmanager.get_plugin("_cov")
        if is_off and plugin:  # even when it is off, it calls its controller for tests marked `no_cover`
            plugin.cov_controller = SimpleNamespace(cov=None, pause=lambda: None, resume=lambda: None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        option, seed = config.option, self._job["seed"]
        fix(config)
        pytest_internals.set_cache_folder(config, os.path.join(self._job["slot"]["temp"], "cache"))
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
        """Collect the job's `paths` instead of what the arguments name, with the same pytest settings."""
        if paths := self._job.get("paths"):
            config = session.config
            config.args = [os.path.join(self._job["slot"]["root"], path) for path in paths]
            vars(config.option).update(keyword="", markexpr="", deselect=None, pyargs=False)
        yield
