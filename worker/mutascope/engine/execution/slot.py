"""A slot is a workspace with the probe processes that run tests in it, one run at a time."""

import contextlib
import errno
import itertools
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Unpack

import psutil

from mutascope.engine.execution import environment, shipping
from mutascope.engine.execution.attempt import Attempt, Limits
from mutascope.engine.execution.probe_process import ProbeLost, ProbeProcess
from mutascope.engine.execution.slot_resources import SlotResources
from mutascope.engine.execution.supervisor import follow
from mutascope.engine.host import outages
from mutascope.engine.host.cleanup import remove
from mutascope.engine.host.host_locks import SharedLock
from mutascope.engine.model.suite import Mode
from mutascope.engine.workspaces.workspace import Workspace
from mutascope.masking import TextMasker, environment_secrets
from mutascope.mutate.generate import Candidate
from mutascope.probe.protocol import OUT_OF_MEMORY, Event, JobOptions, ProbeJob, SlotPaths, SlotSetup

MAX_LOG_BYTES = 2**20
_FORK_END_LIMITS = Limits(collection=60, other=60)
_PORT = re.compile(r"address already in use|EADDRINUSE|DistNetworkError|DistStoreError", re.IGNORECASE)


class ForkUnsafe(Exception):
    """The process that has collected the tests cannot safely be forked. The message says why."""


@dataclass(frozen=True)
class RunConfig:
    """The configuration that all runs share until the suite is measured again."""

    #: The file with `Suite.for_probe`.
    path: str
    seed: int
    limits: Limits
    #: `files` replace the project's own. `paths` are collected instead of what pytest's arguments name.
    files: Mapping[str, bytes] = field(default_factory=dict)
    paths: Sequence[str] = ()
    #: What a warm server starts with, if it is not to collect the tests and swap mutants in.
    warm_up: JobOptions | None = None

    def with_test_limits(self, seconds: Mapping[str, float]) -> "RunConfig":
        return replace(self, limits=replace(self.limits, tests=seconds))


class RunOptions(JobOptions, total=False):
    #: New contents for files of the workspace. None deletes one.
    edits: Mapping[str, bytes | None]
    listen: Callable[[Event], None]
    is_baseline: bool


def mutant_options(candidate: Candidate) -> RunOptions:
    path, placement = candidate.source.path, candidate.placement
    defaults_of = [placement.scopes[0][0]] if placement.is_default else []
    return {"edits": {path: candidate.content()}, "swap": [{"path": path, "defaults_of": defaults_of}]}


class Slot:
    def __init__(self, number: int, shared: SlotResources) -> None:
        self._shared, inventory = shared, shared.inventory
        self._folder = folder = shared.scratch / str(number)
        self._servers: dict[Mode, ProbeProcess] = {}
        self._warmed_for = ""
        #: The project's files that the warm server opened before its first fork. None if unknown.
        self.opened_by_server: set[str] | None = None
        #: The empty folders that the warm server made while it collected. Each of its forks gets them anew.
        self._folders_of_server: Sequence[str] = ()
        #: The total seconds that tests have run in this slot.
        self.test_seconds = 0.0
        #: The reused fork, while it waits for its next attempt.
        self._idle: psutil.Process | None = None
        for name in ("boot", "tmp"):
            (folder / name).mkdir(parents=True)
        self.workspace = Workspace(folder, inventory, shared.provider, lambda: self.drop(Mode.WARM))
        root = self.workspace.root
        paths: SlotPaths = {
            "folder": str(folder),
            "root": str(root),
            "original": str(inventory.project),
            "twin": inventory.twin,
            "boot": str(folder / "boot"),
            "environments": inventory.environments,
            # A `src/` layout that is not installed works too, yet shadows no installed package.
            "last_resort": [str(root / "src")] if "src" in inventory.folders else [],
        }
        self._setup: SlotSetup = {
            **paths,
            "tree": str(self.workspace.tree),
            "confinement": {},
            "environment": environment.slot_environment(folder, root, inventory),
            "log": str(folder / "log"),
            "temp": str(folder / "tmp"),
            "values": str(shared.scratch / "values"),
            "lock": str(shared.scratch / "lock"),
            "host_lock": shared.host_locks.host.path,
            "golden": shared.golden,
            "optim": shared.optim,
            "pytest_args": shared.pytest_args,
        }
        shipping.write_sitecustomize(shared.scratch, paths)

    def attempt(
        self, mode: Mode, config: RunConfig, tests: Sequence[str] | None, **options: Unpack[RunOptions]
    ) -> Attempt:
        """Run these tests, or the whole suite for None. Raises ProbeLost, ForkUnsafe and Halted.

        A failure that another run on the machine may have caused is tried again alone. A baseline may
        also collide on ports and files, since nothing is known yet of those that its tests use.
        """
        halt, host_locks = self._shared.halt, self._shared.host_locks
        is_baseline = options.pop("is_baseline", False)
        host = host_locks.host if is_baseline else SharedLock()
        for alone in (False, True):
            with host_locks.gpu.take(alone, halt), host.take(alone, halt):
                attempt = self._retry_obstacles(
                    lambda: self._attempt(mode, config, tests, options.copy()), is_baseline
                )
            self.test_seconds += attempt.test_seconds
            attempt.lacks_gpu_memory = any(map(OUT_OF_MEMORY.search, self._failure_texts(attempt)))
            if attempt.lacks_gpu_memory:
                self.end_idle_fork()
            if not attempt.lacks_gpu_memory and not (host.path and _may_have_collided(attempt)):
                break
        return attempt

    def _retry_obstacles(self, run: Callable[[], Attempt], is_baseline: bool) -> Attempt:
        """Call `run`, and retry once a full disk has room, or in a new workspace if this one was at fault."""
        shared, deadline = self._shared, None
        while True:
            try:
                attempt = run()
            except (OSError, ProbeLost, ForkUnsafe) as error:
                deadline = deadline or time.monotonic() + shared.patience
                if not outages.is_disk_full(error, self._folder):
                    raise
                if time.monotonic() > deadline:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
                time.sleep(0.2)
                continue
            wanted = self.workspace.beside.wanted() if is_baseline else []
            if wanted:
                shared.provider.add_beside(wanted)
                continue
            plan, root = self.workspace.plan, self.workspace.root
            texts = self._failure_texts(attempt) + [each.denial for each in attempt.results if each.denial]
            obstacles = (shared.provider.obstacle(text, plan, root) for text in texts)
            attempt.obstacle = next(filter(None, obstacles), "")
            if not attempt.obstacle or shared.provider.plan is plan:
                return attempt

    def _failure_texts(self, attempt: Attempt) -> list[str]:
        if attempt.passed or attempt.refusal:
            return []
        texts = [each.message for each in attempt.failures] + [each["detail"] for each in attempt.broken]
        return texts or [self.output()]

    def _attempt(
        self, mode: Mode, config: RunConfig, tests: Sequence[str] | None, options: RunOptions
    ) -> Attempt:
        edits, listen = options.pop("edits", {}), options.pop("listen", None)
        self._shared.halt.check()

        def take(event: Event) -> None:
            self.workspace.read_events()
            if listen:
                listen(event)

        if mode is Mode.PLAIN:
            options |= {"plain": True, "variables": environment.plain_environment()}
            mode = Mode.FRESH  # the launcher starts plain runs too
        try:
            # A run of another mode may need the idle fork's memory on the GPU.
            if not options.get("reuse_fork") or self._warmed_for != config.path:
                self.end_idle_fork()
            server = self.server(mode, config)
            had_earlier_jobs, self._idle = self._idle is not None, None
            (self._folder / "log").write_bytes(b"")
            folders = self._folders_of_server if mode is Mode.WARM else ()
            with self.workspace.with_folders(folders), self.workspace.edited({**config.files, **edits}):
                try:
                    job = self._job(config, tests, options)
                    server.send({"op": "again" if had_earlier_jobs else "run", "job": job})
                    attempt = follow(server, config.limits, self._shared.halt, take)
                    if had_earlier_jobs and not attempt.meter.process:  # killed while it waited
                        raise ProbeLost
                except BaseException:
                    self.drop(mode)
                    raise
                finally:
                    left_files = self.workspace.restore()
        finally:
            had_temp = self._empty_temp()
        attempt.left_files, attempt.had_earlier_jobs = left_files, had_earlier_jobs
        attempt.opened, attempt.left = self.workspace.opened, self.workspace.left
        self._idle = attempt.meter.process if attempt.is_idle and Mode.WARM in self._servers else None
        if attempt.is_idle and (left_files or had_temp):  # the fork may rely on the removed files
            attempt.is_idle = False
            self.end_idle_fork()
        if attempt.excess:
            remove(self._folder / "kept")  # a compiler may have been stopped halfway through a file
        return attempt

    def end_idle_fork(self) -> None:
        """End the reused fork, if there is one."""
        idle, self._idle = self._idle, None
        if idle:
            with contextlib.suppress(psutil.Error):
                idle.kill()  # its server ends the descendants, at less cost than `kill_tree`
            try:
                follow(self._servers[Mode.WARM], _FORK_END_LIMITS, self._shared.halt)
            except ProbeLost:
                self.drop(Mode.WARM)

    def server(self, mode: Mode, config: RunConfig) -> ProbeProcess:
        self.workspace.make_ready()
        if mode is Mode.WARM and self._warmed_for != config.path:
            self.drop(mode)
        if mode not in self._servers:
            with self.workspace.edited(config.files) if config.files else contextlib.nullcontext():
                self._servers[mode] = (
                    self._shared.start("launcher") if mode is Mode.FRESH else self._branch(mode, config)
                )
        return self._servers[mode]

    def _branch(self, mode: Mode, config: RunConfig) -> ProbeProcess:
        is_warm = mode is Mode.WARM
        options: JobOptions = config.warm_up or {"serve": list(self._shared.targets)}
        warm_up = self._job(config, None, options) if is_warm else None
        if self._shared.zygote is None:
            raise ProbeLost
        server = self._shared.zygote.branch(warm_up)

        def identify(event: Event) -> None:
            if event["event"] == "started" or event["event"] == "ready":
                with contextlib.suppress(psutil.Error):
                    server.process = psutil.Process(event["pid"])

        try:
            refusal = follow(server, config.limits, self._shared.halt, identify).refusal
            # Forks would share such files, and restoring the workspace would take them away.
            has_files = warm_up and self.workspace.restore() and not self.workspace.new_folders
            if has_files or (warm_up and set(os.listdir(self._folder / "tmp")) - {"cache"}):
                refusal = refusal or "importing the tests writes files"
            if refusal:
                raise ForkUnsafe(refusal)
        except (ProbeLost, ForkUnsafe):
            server.close()
            self.workspace.restore()
            self._empty_temp()
            raise
        if warm_up:
            self._warmed_for, self.opened_by_server = config.path, self.workspace.opened
            self._folders_of_server = self.workspace.new_folders
        return server

    def _job(self, config: RunConfig, tests: Sequence[str] | None, options: JobOptions) -> ProbeJob:
        return {
            "slot": self._setup | {"confinement": self.workspace.confinement},
            "suite": config.path,
            "seed": config.seed,
            "stop": True,
            "tests": None if tests is None else list(tests),
            "paths": list(config.paths),
            **options,
        }

    def _empty_temp(self) -> bool:
        """Empty the temporary folder. Returns whether it held more than the probe's own files."""
        temp = self._folder / "tmp"
        if temp.is_dir() and not os.listdir(temp):
            return False
        is_ours = [path.name for path in itertools.islice(temp.rglob("*"), 3)] == ["cache", "seeds"]
        remove(temp)
        temp.mkdir()
        return not is_ours

    def output(self) -> str:
        """The end of what the last run printed, with the user's paths in place of the workspace's."""
        with open(self._folder / "log", "rb") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - MAX_LOG_BYTES))
            return self.translated(log.read().decode(errors="replace"))

    def translated(self, text: str) -> str:
        """Prepares a message of the tests for a report, with the project's own path and without secrets."""
        masker = TextMasker(environment_secrets(os.environ))
        return masker.text(text.replace(str(self.workspace.root), str(self._shared.inventory.project)))

    def drop(self, mode: Mode) -> None:
        self._idle = None if mode is Mode.WARM else self._idle
        if server := self._servers.pop(mode, None):
            server.close()

    def close(self) -> None:
        for mode in Mode:
            self.drop(mode)
        self.workspace.close()


def _may_have_collided(attempt: Attempt) -> bool:
    """Whether another run on this machine may have caused the failure, by using the same port or file."""
    shared = (each.seen.get("hostwide", True) or _PORT.search(each.message) for each in attempt.failures)
    return not attempt.passed and (attempt.done is None or any(shared))
