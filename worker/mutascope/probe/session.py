"""One pytest session: collects the tests, then runs a job or serves as the warm fork point."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import sys
from collections import Counter, defaultdict
from importlib import import_module
from typing import Any

import pytest

from . import ending, options, processes, warm
from .assertions import loading
from .assertions.watcher import Watcher
from .channel import Channel, Message
from .inputs import Inputs
from .observer import Observer
from .randomness import Randomness
from .runner import MAX_MESSAGE, Runner, brief, headline, skip_reason
from .traces import Traces


def run_pytest(channel: Channel, job: Message, observer: Observer | None) -> None:
    session = Session(channel, job, observer)
    arguments = options.arguments(job)
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *job["slot"]["pytest_args"]]
    plugins: list[Any] = [options.Options(job), session, session.runner]
    slot = job["slot"]
    if job.get("capture"):
        plugins.append(session.capture())
    if kinds := [kind for kind in ("golden", "optim") if slot[kind] is not None]:
        from ..golden.declared import Given

        plugins.append(Given(slot["root"], slot["golden"], optim=slot["optim"]))
        plugins += [import_module(f"..{kind}.plugin", __package__) for kind in kinds]
    try:
        code = int(pytest.main(arguments, plugins=plugins))
    except SystemExit:  # from an import, during collection
        code = int(pytest.ExitCode.INTERRUPTED)
    finally:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
    if session.awaits_gate and code == 0:
        channel.send("done")
    channel.send("finished", code=code)


class Session:
    """A pytest plugin."""

    def __init__(self, channel: Channel, job: Message, observer: Observer | None) -> None:
        self._channel, self._job, self._slot = channel, job, job["slot"]
        with open(job["suite"]) as file:
            self._suite = json.load(file)
        self._randomness = Randomness(job["seed"], self._slot["root"])
        if job.get("shift_seeds"):
            self._randomness.shift_own_seeds()
        self.runner = Runner(channel, self._slot, self._suite, self._randomness)
        self.runner.observer = observer
        if self._suite["watched"]:
            self.runner.watcher = Watcher(self._suite["reference"])
            loading.install(self._slot["root"], self._suite["watched"], self.runner.watcher)
        self._environment = dict(os.environ)
        #: A whole run is done only once the project's closing hooks have let it pass.
        self.awaits_gate = False
        self._closing_hooks: list[Any] = []
        self._keys: dict[Any, str] = {}
        self._siblings: Counter[str] = Counter()
        self._descriptors = processes.readable_descriptors() if job.get("serve") else set()
        if not job.get("serve"):
            self.runner.take_turns(self._suite["exclusive_import"], self._suite["hostwide_import"])

    def capture(self) -> Any:
        from .replay.capture import Capture

        return Capture(self._channel, self._slot["root"], self._suite["test_code"], self._job["capture"])

    def pytest_collectstart(self, collector: Any) -> None:
        if self._job["stop"] and not self._job.get("show"):
            collector.repr_failure = brief

    def pytest_itemcollected(self, item: Any) -> None:
        """Parameter ids may differ between processes, so a test's key is its name and its rank."""
        path = _relative(item.path, self._slot["root"])  # an id starts at pytest's root, which may differ
        stem = f"{path}::{item.nodeid.partition('::')[2].partition('[')[0]}"
        self._keys[item] = f"{stem}#{self._siblings[stem]}"
        self._siblings[stem] += 1

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped and self._job.get("list_tests"):
            self._channel.send("skipped", id=report.nodeid, key=report.nodeid, reason=skip_reason(report))
        if report.failed and report.nodeid not in self._suite["broken"]:
            self._channel.send(
                "broken", id=report.nodeid, message=headline(report), detail=str(report.longrepr)
            )
            if self._job["stop"] and not self._job.get("show"):
                os._exit(0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        for item in session.items:
            if item not in self._keys:  # added by a plugin
                self.pytest_itemcollected(item)
        items = _keyed(session.items, self._keys, self._suite["order"])
        if self._job.get("paths"):
            items = {key: item for key, item in items.items() if key in self._suite["order"]}
        tolerant = session.config.getoption("continue_on_collection_errors")
        collected: Message = {"environment": self._environment_digest(), "count": len(items)}
        if observer := self.runner.observer:
            collected["seen"] = observer.stop()
        if self._job.get("list_tests"):
            collected["tests"] = [[key, item.nodeid] for key, item in items.items()]
            collected["randomness"] = _digest(sorted(self._randomness.states(only_taken=False).items()))
            is_seeded_by_plugin = (
                hasattr(session.config.option, "randomly_seed") or "hypothesis" in sys.modules
            )
            collected["takes_seed"] = is_seeded_by_plugin or self._randomness.has_drawn()
        self._channel.send("collected", **collected)
        if session.testsfailed and not tolerant:
            raise session.Interrupted("errors during collection")
        if session.config.getoption("collectonly") or self._job.get("collect_only"):
            return True
        self._config = session.config
        self._closing_hooks = ending.closing_hooks(session.config, self._slot["root"])
        tests, is_familiar = self._arrange(items)
        if self._job.get("serve"):
            self._serve(session.config, tests, is_familiar)
        else:
            self._run(tests, is_familiar, self._job)
        if not self._job.get("show") and not self._closing_hooks:
            os._exit(0)
        return True

    def _arrange(self, items: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """The tests that count, in the baseline's order, and whether they are the baseline's tests."""
        order, aside = self._suite["order"], self._suite["aside"]
        if is_familiar := items.keys() == order.keys():
            return {key: items[key] for key in order if key not in aside}, is_familiar
        # A mutant has changed what is collected, so ranks have shifted. Trust ids where they are known.
        ids, aside_ids = set(order.values()), {order[key] for key in aside if key in order}
        return {
            key: item
            for key, item in items.items()
            if item.nodeid not in aside_ids and (key not in aside or item.nodeid in ids)
        }, is_familiar

    def _run(self, tests: dict[str, Any], is_familiar: bool, job: Message) -> bool:
        """Returns whether the process is fit for another job."""
        is_whole = job["tests"] is None or not is_familiar
        if job.get("watch") and self.runner.traces is None:
            self.runner.traces = Traces(self._slot, list(tests.values()))
        elif not job.get("watch") and not job.get("lasting"):
            self.runner.traces = None
        self._randomness.change_seed(job["seed"])
        if job.get("shift_seeds") and job is not self._job:
            self._randomness.shift_own_seeds()
        self._channel.send("running", is_whole=is_whole)
        chosen = list(tests.items()) if is_whole else [(key, tests[key]) for key in job["tests"]]
        if job.get("replay"):
            from .replay.replaying import Replayer

            replayer = Replayer(self._channel, self._slot["root"], self._suite["test_code"], job["replay"])
            chosen[0][1].obj = replayer.run
        self.runner.inputs = Inputs(self._slot["root"], job["sample"]) if job.get("sample") else None
        passed = self.runner.run(chosen, job, is_whole)
        if self.runner.inputs:
            self._channel.send("done", inputs=self.runner.inputs.found)
            return False
        if self.runner.observer and job.get("announce_imports"):
            summary = self.runner.observer.summary()
            ends = ending.stragglers_end(dismiss_pools=not self._closing_hooks)  # a hook may use a pool
            self._channel.send(
                "done",
                **summary,
                has_gate=any(map(ending.is_gate, self._closing_hooks)),
                ends_alone=ends and not ending.leak(self._config),
            )
            return False
        if passed and self._suite["ends_alone"]:
            ending.await_stragglers()
            if leak := ending.leak(self._config):
                self._channel.send("leak", message=leak[:MAX_MESSAGE])
                return False
        self.awaits_gate = is_whole and self._suite["has_gate"] and not self._job.get("serve")
        if not self.awaits_gate:
            self._channel.send("done")
        return True

    def _serve(self, config: Any, tests: dict[str, Any], is_familiar: bool) -> None:
        hazard = warm.fork_hazard(config, self._descriptors)
        if hazard or not is_familiar:
            self._channel.send("unsafe", reason=hazard or "the tests differ from one collection to the next")
            return
        run = functools.partial(self._run, tests, True)
        warm.WarmServer(self._channel, self._job, config, self.runner, run).serve(list(tests.values()))

    def _environment_digest(self) -> str:
        """Of what importing the project has set. Preloaded modules have seen the baseline's values."""
        changed = {name: value for name, value in os.environ.items() if self._environment.get(name) != value}
        return _digest(
            sorted((name, value.replace(self._slot["folder"], "")) for name, value in changed.items())
        )


_relative = functools.cache(os.path.relpath)


def _keyed(items: list[Any], keys: dict[Any, str], order: dict[str, str]) -> dict[str, Any]:
    """Parameters from a set come in any order, so where a test's ids are the baseline's, they decide."""
    known = {nodeid: key for key, nodeid in order.items()}
    families = defaultdict(list)
    for item in items:
        families[keys[item].rpartition("#")[0]].append(item)
    for family in families.values():
        if {known.get(item.nodeid) for item in family} == {keys[item] for item in family}:
            keys.update({item: known[item.nodeid] for item in family})
    return {keys[item]: item for item in items}


def _digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
