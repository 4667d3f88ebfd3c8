"""One pytest session: collects the tests, then runs a job or serves as the warm fork point."""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import sys
from typing import Any

import pytest

from .. import processes
from ..assertions import instrument
from ..assertions.watcher import Watcher
from ..channel import Channel
from ..compat import torch_internals
from ..following.follower import Follower
from ..forking import file_server, warm
from ..mapping.plugin import FileMapper
from ..markers import take_marks
from ..plugins import options, shutdown
from ..plugins.files import FileFilter
from ..plugins.keys import KeyAssigner
from ..plugins.results import MAX_MESSAGE, CollectionReporter
from ..plugins.runner import Runner
from ..protocol import CollectedEvent, ProbeJob, SuiteFacts
from ..randomness import Randomness
from ..system import STARTING_ENVIRONMENT, os
from ..tracing.observer import Observer


def run_pytest(channel: Channel, job: ProbeJob, observer: Observer | None) -> None:
    suite = options.read_suite(job)
    session = Session(channel, job, suite, observer)
    reporter = CollectionReporter(channel, job)
    plugins: list[Any] = [session.files, session.keys, reporter, session, session.runner]
    plugins += [session.mapper] if session.mapper else []
    if job.get("capture"):
        from ..capture.plugin import Capture

        tests = len(job["tests"] or ())
        plugins.append(Capture(channel, job["slot"]["root"], suite["test_code"], job["capture"], tests))
    code = options.run_main(job, plugins)
    channel.send({"event": "finished", "code": code, "has_missed_tests": session.runner.has_missed_tests})


class Session:
    """A pytest plugin that replaces pytest's test loop with the probe's `Runner`, or with a warm server."""

    def __init__(self, channel: Channel, job: ProbeJob, suite: SuiteFacts, observer: Observer | None) -> None:
        self._channel, self._job, self._slot, self._suite = channel, job, job["slot"], suite
        self._randomness = Randomness(job["seed"], self._slot["root"])
        if job.get("shift_seeds"):
            self._randomness.shift_own_seeds()
        self.files = FileFilter(self._slot["root"], suite)
        self.keys = KeyAssigner(self._slot["root"], suite["order"], suite["aside"])
        self.runner = Runner(channel, job, suite, self._randomness)
        self._observer = observer
        self.mapper = FileMapper(job, observer) if observer and job.get("maps") else None
        if suite["watched"] and suite["reference"]:
            self.runner.watcher = Watcher(suite["reference"])
            instrument.install(self._slot["root"], suite["watched"], self.runner.watcher)
        self.runner.follower = self._follower_for(job)
        if self.runner.follower:
            self.runner.follower.begin("")
        self._environment = {**STARTING_ENVIRONMENT, **self._slot["environment"]}
        self._has_closing_hooks = False
        is_server = job.get("serve") or job.get("serve_files")
        self._descriptors = processes.readable_descriptors() if is_server else set()
        if not is_server:
            self.runner.take_locks(suite["exclusive_import"], suite["hostwide_import"])

    def _follower_for(self, job: ProbeJob) -> Follower | None:
        if "follow" not in job:
            return None
        return Follower(self._slot, self._suite["test_code"], job["follow"], not job.get("reuse_fork"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        if not (self.mapper and self._observer):
            return
        self.mapper.watch_state()
        if is_server := bool(self._job.get("serve_files")):
            with self._observer.keeping_for_forks():
                self._job = file_server.fork_for_each_job(self._channel, session.config, self._descriptors)
        self.files.choose(self._job["only"])
        self.mapper.begin(list(self._job["only"]), is_fork=is_server)

    def pytest_runtestloop(self, session: Any) -> bool:
        """Replace pytest's test loop. If another plugin replaces it first, the engine uses plain pytest."""
        items = self.keys.of(session.items)
        if self._job.get("paths"):
            items = {key: item for key, item in items.items() if key in self._suite["order"]}
        tolerant = self.mapper or session.config.getoption("continue_on_collection_errors")
        digest = self._environment_digest()
        collected: CollectedEvent = {"event": "collected", "environment": digest, "count": len(items)}
        if self._observer:
            collected["seen"] = self._observer.stop()
        if self.runner.follower:
            collected["followed"] = self.runner.follower.end("", [])
        if self._job.get("marks"):
            collected["marks"] = take_marks(self._job["marks"])
        if self._job.get("list_tests"):
            collected["tests"] = {key: item.nodeid for key, item in items.items()}
            collected["files"] = self.files.found
            has_randomly = hasattr(session.config.option, "randomly_seed")
            is_seeded_by_plugin = has_randomly or "hypothesis" in sys.modules
            collected["takes_seed"] = is_seeded_by_plugin or self._randomness.has_drawn()
        self._channel.send(collected)
        if session.testsfailed and not tolerant:
            raise session.Interrupted("errors during collection")
        if session.config.getoption("collectonly") or self._job.get("collect_only"):
            return True
        self._config = session.config
        self._has_closing_hooks = shutdown.has_closing_hooks(session.config, self._slot["root"])
        tests, is_as_in_baseline = self.keys.arrange(items)
        try:
            if self._job.get("serve"):
                self._serve(session.config, tests, is_as_in_baseline)
            else:
                self._run(tests, is_as_in_baseline, self._job)
        except shutdown.SessionEnds:
            return True
        if not self._job.get("show") and not self._has_closing_hooks:
            os._exit(0)
        return True

    def _reading_values(self, job: ProbeJob) -> contextlib.AbstractContextManager[None]:
        if "read_values" not in job:
            return contextlib.nullcontext()
        from ..replay.callees import FileOwners
        from ..replay.held_values import reading_tests

        owners = FileOwners(self._slot["root"], self._suite["test_code"])
        return reading_tests(self._channel, owners, job["read_values"])

    def _run(self, tests: dict[str, Any], is_as_in_baseline: bool, job: ProbeJob) -> bool:
        """Run a job, and return whether the process can take another. Raises SessionEnds to shut down."""
        is_whole = job["tests"] is None or not is_as_in_baseline
        is_observed = job.get("observe") or job.get("check")
        if is_observed and not self._observer:
            self._observer = Observer(self._channel, job)
        self.runner.observer = self._observer if is_observed else None
        if job.get("watch"):
            self.runner.watch_state(tests.values())
        self._randomness.seed = job["seed"]
        if job.get("shift_seeds") and job is not self._job:
            self._randomness.shift_own_seeds()
        self._channel.send({"event": "running", "is_whole": is_whole})
        chosen = list(tests.items()) if is_whole else [(key, tests[key]) for key in job["tests"] or ()]
        if job.get("replay"):
            from ..replay.replayer import Replayer

            replayer = Replayer(self._channel, self._slot["root"], self._suite["test_code"], job["replay"])
            chosen[0][1].obj = replayer.run
        if job is not self._job:
            self.runner.follower = self._follower_for(job)
        with self._reading_values(job):
            passed = self.runner.run(chosen, job, is_whole)
        if follower := self.runner.follower:
            inputs = follower.sampler.found if follower.sampler else {}
            self._channel.send({"event": "done", "awaits_exit": False, "inputs": inputs})
            return True
        if self._observer and self.mapper:
            summary, file = self._observer.summary(), self.mapper.summary()
            self._channel.send({"event": "done", "awaits_exit": False, "summary": summary, "file": file})
            return False
        if self._observer and job.get("announce_imports"):
            self._send_summary(self._observer)
            raise shutdown.SessionEnds
        if passed and self._suite["shuts_down_cleanly"]:
            shutdown.await_others()
            if leak := shutdown.leak(self._config):
                self._channel.send({"event": "leak", "reason": leak[:MAX_MESSAGE]})
                return False
        ends_session = is_whole and passed and not job.get("reuse_fork")
        self._channel.send({"event": "done", "awaits_exit": ends_session and self._suite["exit_counts"]})
        if ends_session and (self._suite["exit_counts"] or job.get("marks")):
            raise shutdown.SessionEnds
        return True

    def _send_summary(self, observer: Observer) -> None:
        summary = observer.summary()
        ends = shutdown.others_end(dismiss_pools=not self._has_closing_hooks)  # hooks may need them
        summary["libraries"] = sorted(self.runner.purity.libraries)
        summary["has_closing_hooks"] = self._has_closing_hooks
        summary["shuts_down_cleanly"] = ends and not shutdown.leak(self._config)
        summary["is_cuda_check_faithful"] = torch_internals.is_cuda_check_faithful()
        self._channel.send({"event": "done", "awaits_exit": False, "summary": summary})
        if summary["shuts_down_cleanly"]:
            gc.freeze()  # pytest collects garbage several times at its end, which takes a second with torch

    def _serve(self, config: Any, tests: dict[str, Any], is_as_in_baseline: bool) -> None:
        hazard = warm.fork_hazard(config, self._descriptors)
        if hazard or not is_as_in_baseline:
            reason = hazard or "the tests differ from one collection to the next"
            self._channel.send({"event": "unsafe", "reason": reason})
            return
        run = functools.partial(self._run, tests, True)
        warm.WarmServer(self._channel, self._job, config, self.runner, run).serve(list(tests.values()))

    def _environment_digest(self) -> str:
        """Digest the environment variables set during collection, which preloaded modules never saw."""
        changed = {name: value for name, value in os.environ.items() if self._environment.get(name) != value}
        values = sorted((name, value.replace(self._slot["folder"], "")) for name, value in changed.items())
        return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]
