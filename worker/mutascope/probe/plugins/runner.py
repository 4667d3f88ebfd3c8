"""Runs collected tests one by one and tells the engine how each went."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import pickle
import traceback
from collections.abc import Generator, Iterable
from types import CodeType
from typing import Any

import pytest

from .. import isolation
from ..assertions.watcher import Watcher
from ..channel import Channel
from ..compat import cpython, pytest_internals
from ..following.follower import Follower
from ..protocol import GLOBAL, ProbeJob, SuiteFacts, TestDetails, Trace
from ..randomness import Randomness, States
from ..same_values.checker import SameValueChecker
from ..state.leaked_state import LeakedState, file_group, fixture_group
from ..state.purity import Purity, has_import
from ..state.pytest_objects import PytestObjects
from ..system import fcntl, module_attributes, open, os, time
from ..tracing.observer import Observer
from .results import ENTRIES, brief, causes, result_of

_CHECKS = {"AssertionError", "Failed", "GradcheckError", "DocTestFailure", "MultipleDoctestFailures"}


def _place(excinfo: Any, test_file: str) -> int:
    """The line of the test's own file at which it failed, or 0."""
    lines = [line for frame, line in traceback.walk_tb(excinfo.tb) if frame.f_code.co_filename == test_file]
    return (lines[-1] or 0) if lines else 0


class Runner:
    """A pytest plugin. `suite` is what the engine has learnt so far about the tests."""

    def __init__(self, channel: Channel, job: ProbeJob, suite: SuiteFacts, randomness: Randomness) -> None:
        slot = job["slot"]
        self.observer: Observer | None = None
        #: Never dropped in a fork, since freeing it would copy nearly every page that the fork shares.
        self._state: LeakedState | None = None
        #: `_state`, if the current job asks for it.
        self._leaked_state: LeakedState | None = None
        self.follower: Follower | None = None
        self.watcher: Watcher | None = None
        #: True once a test has left state that could affect a later job, so this fork must not be reused.
        self.has_leaked_state = False
        #: Whether a plugin has run a test by itself, outside our loop.
        self.has_missed_tests = False
        self._is_running = self._has_run = False
        self._locks: dict[str, int] = {}
        # The baseline finds the small libraries. Other runs accept only those whose state is then watched.
        self.purity = Purity(slot["root"], None if job.get("announce_imports") else suite["libraries"])
        self._may_fail_on_warning = False
        self._channel, self._slot, self._suite, self._randomness = channel, slot, suite, randomness
        self._exclusive, self._hostwide = set(suite["exclusive"]), set(suite["hostwide"])
        self._recorded: dict[str, tuple[States, States]] = {}
        if suite["randomness"]:
            with open(suite["randomness"], "rb") as file:
                self._recorded = pickle.load(file)
        self._reports: list[Any] = []
        self._fixtures: list[str] = []
        self._given: list[Any] = []
        self._set_up: set[str] = set()
        #: The ids of the test modules' globals.
        self._test_spaces: set[int] = set()

    def watch_state(self, items: Iterable[Any]) -> None:
        """Record the shared state as it is before the first test, unless that has been done."""
        self._state = self._state or LeakedState(self._slot, list(items), self._suite["libraries"])

    def take_locks(self, in_run: bool, on_host: bool) -> None:
        """Take the locks for tests that use ports, GPUs or outside files: across slots, and across runs."""
        # Always lock in this order, to avoid a deadlock.
        wanted = (in_run, self._slot["lock"], os.O_CREAT), (on_host, self._slot["host_lock"], 0)
        for is_needed, path, flags in wanted:
            if is_needed and path and path not in self._locks:
                self._channel.send({"event": "waiting"})
                self._locks[path] = os.open(path, os.O_RDONLY | flags, 0o600)
                fcntl.flock(self._locks[path], fcntl.LOCK_EX)
                self._channel.send({"event": "resumed"})

    def release_locks(self) -> None:
        while self._locks:
            os.close(self._locks.popitem()[1])

    def run(self, tests: list[tuple[str, Any]], job: ProbeJob, is_whole: bool) -> bool:
        """Run the tests and report each. Returns False if it stopped early, as at a failure."""
        recording: dict[str, tuple[States, States]] = {}
        is_reused = bool(job.get("reuse_fork"))
        is_first_job, self._has_run = not self._has_run, True
        self._leaked_state = self._state if is_reused or job.get("watch") else None
        # A control in a reused fork skips the check for leaked state. The next job's check would find any.
        leaked = None if is_reused and job.get("is_control") else self._leaked_state
        pytest_objects = PytestObjects() if leaked and is_whole else None
        is_whole_part = is_whole and self._suite["files"] is not None
        local = set(job.get("local", ()))
        checker = SameValueChecker(job["alternatives"]) if "alternatives" in job else None
        for number, (key, item) in enumerate(tests):
            self.take_locks(key in self._exclusive, key in self._hostwide)
            before, after = self._recorded.get(key, (None, None)) if not is_whole else (None, None)
            self._randomness.begin(key, before)
            # Only exclusive tests need the seed file, as any test that starts a process is exclusive.
            if job.get("observe") or key in self._exclusive:
                isolation.write_seed_file(self._slot["folder"], self._randomness.test_seed)
            states = self._randomness.states() if job.get("record_randomness") else None
            if states is not None:
                is_early = functools.partial(self._is_before_targets, key, job["targets"])
                self._randomness.watch_seeding(states, is_early)
            self._randomness.scramble(job.get("scramble", []))
            following = tests[number + 1][1] if number + 1 < len(tests) else None
            if self.watcher:
                self.watcher.begin(key, job.get("assertions"))
            if pytest_objects:
                pytest_objects.watch(item)
            if self.follower:
                self.follower.begin(key)
            result = self._run_one(key, item, following, job)
            if checker:
                result["same_values"] = checker.take()
            if self.follower:
                result["followed"] = self.follower.end(key, self._reports)
            if self.watcher:
                entries = self._reports and getattr(self._reports[-1], ENTRIES["golden"], None)
                if entries:
                    place = f"{key.partition('::')[0]}:{(item.location[1] or 0) + 1}"
                    with contextlib.suppress(Exception):
                        self.watcher.golden(place, entries)
                result.update(self.watcher.end(key, job.get("assertions")))
            if states is not None:
                recording[key] = states, self._randomness.states()
                result["randomness"] = _drawn_from(*recording[key])
                result["reseeds"] = sorted(self._randomness.reseeded)
            stops = result["outcome"] == "failed" and job["stop"]
            stops |= bool(self.follower and self.follower.is_done_after(result["followed"]))
            if leaked and not stops:
                is_local = following is not None and (key in local or result.get("seen", {}).get("is_local"))
                # Only the first job of a process can show survival. A later one just has to end clean.
                with_patches = is_first_job or following is None
                writes = leaked.collect(with_patches, file_group(item) if is_local else None, is_whole_part)
                self.has_leaked_state |= bool(writes)
                result["writes"], result["drift"] = sorted(writes), self._drift(after)
                result["sees"] = [GLOBAL, file_group(item), *map(fixture_group, self._fixtures)]
                if pytest_objects and pytest_objects.changed():
                    self._set_up.add(GLOBAL)
                result["sets_up"] = sorted(self._set_up)
            self._channel.send({"event": "test", "key": key, "id": item.nodeid, "details": result})
            if stops:
                self._abandon(item, job)
                return False
        if job.get("record_randomness"):
            _save(recording, job["record_randomness"])
        return True

    def _abandon(self, item: Any, job: ProbeJob) -> None:
        try:
            pytest_internals.tear_down_all(item.session)
        except (Exception, pytest.fail.Exception):
            self.has_leaked_state = True
        if self._leaked_state and job.get("reuse_fork"):
            self.has_leaked_state |= bool(self._leaked_state.collect())

    def _run_one(self, key: str, item: Any, following: Any, job: ProbeJob) -> TestDetails:
        self._reports, self._given, self._set_up = [], [], set()
        failures: list[TestDetails] = []

        def note(excinfo: Any, *_: Any, **__: Any) -> str:
            file = str(item.path)
            failures.append({"place": _place(excinfo, file), "is_check": self._is_check(excinfo, file)})
            failures[-1]["lacks_module"] = ModuleNotFoundError in map(type, causes(excinfo.value))
            self.has_leaked_state |= isinstance(excinfo.value, Warning)  # torch gives many warnings only once
            return brief(excinfo)

        if not job.get("show"):
            pytest_internals.describe_failures(item, note)
        self._channel.send({"event": "begin", "key": key, "id": item.nodeid})
        if self.observer:
            self.observer.start(traced=key not in self._suite["untraced"])
        marks, started, self._is_running = _count_marks(item), time.perf_counter(), True
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        result: TestDetails = {"seconds": time.perf_counter() - started}
        self._is_running = False
        if self.observer:
            seen = result["seen"] = self.observer.stop()
            seen["files"] = sorted(self.observer.files_run())
            seen["is_pure"] = not job.get("maps") and self._is_pure(item, seen, self.observer)
            codes = self.observer.codes_run()
            seen["is_local"] = seen["is_pure"] and self._stays_in_file(item, codes)
            seen["clears_cache"] = any("cache_clear" in code.co_names for code, _ in codes)
        if job.get("reuse_fork"):
            self.has_leaked_state |= _count_marks(item) != marks
            pytest_internals.forget_run(item)
        result |= result_of(self._reports, job)
        if result["outcome"] == "failed" and failures:
            result |= failures[0]
        self._given = []
        return result

    def _is_pure(self, item: Any, seen: Trace, observer: Observer) -> bool:
        if seen["blind"] or seen["forked"] or seen["external"] or not pytest_internals.is_plain_test(item):
            return False
        try:
            given = [item.cls, item.function, *self._given]
            return self.purity.holds(observer.codes_run(), given, observer.library_codes_run())
        except Exception:  # some objects raise when they are inspected
            return False

    def _stays_in_file(self, item: Any, codes: list[tuple[CodeType, dict[str, Any]]]) -> bool:
        own = module_attributes(item.module)
        return not any(
            has_import(code) or (space is not own and id(space) in self._test_spaces) for code, space in codes
        )

    def _is_check(self, excinfo: Any, test_file: str) -> bool:
        """True if test code asserted or raised. A failed `assert` in the code under test is a crash."""
        kinds = {kind.__name__ for kind in type(excinfo.value).__mro__}
        frames = [frame for frame, _ in traceback.walk_tb(excinfo.tb)]
        root = os.path.join(self._slot["root"], "")
        last = next((frame for frame in reversed(frames) if frame.f_code.co_filename.startswith(root)), None)
        file = last.f_code.co_filename if last else test_file
        is_tests = file == test_file or file[len(root) :] in self._suite["test_code"]
        return is_tests and (
            not kinds.isdisjoint(_CHECKS) or (last is frames[-1] and cpython.was_raised(excinfo.tb))
        )

    def _is_before_targets(self, key: str, targets: list[str]) -> bool:
        """True if the test has not yet run code in any file to mutate, so no mutant can have acted."""
        observer = None if key in self._suite["untraced"] else self.observer
        return observer is not None and observer.files_run().isdisjoint(targets)

    def _drift(self, expected: States | None) -> list[str]:
        """The generators left in another state than in the baseline, which affects later tests."""
        if not expected:
            return []
        now = self._randomness.states()
        return [name for name, state in expected.items() if now.get(name) != state]

    def pytest_collection_finish(self, session: Any) -> None:
        marks = (mark for item in session.items for mark in item.iter_markers("filterwarnings"))
        self._may_fail_on_warning = any("error" in str(mark.args) for mark in marks)
        modules = (getattr(item, "module", None) for item in session.items if hasattr(item, "function"))
        self._test_spaces = {id(module_attributes(module)) for module in modules if module}

    def pytest_warning_recorded(self, warning_message: Any, when: str) -> None:
        if self.follower:
            self.follower.warnings.append(warning_message)
        self.has_leaked_state |= when == "runtest" and self._may_fail_on_warning

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)
        self.has_missed_tests |= not self._is_running

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        if self.observer:
            self._given = list((getattr(item, "funcargs", None) or {}).values())
            self.observer.end_phase()
        yield
        if self.observer:
            self.observer.end_phase()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> Generator[None, Any, None]:
        if self._leaked_state:
            self._fixtures = pytest_internals.fixture_names(item)
            self._leaked_state.check_fixtures()
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if not self._leaked_state or fixturedef.scope == "function":
            yield
            return
        self._set_up.add(fixture_group(fixturedef.argname))
        before = self._randomness.states(only_taken=False)
        outcome = yield
        if outcome.excinfo is None:
            drew = self._randomness.states(only_taken=False) != before
            self._leaked_state.follow_fixture(
                fixturedef.argname, outcome.get_result(), fixturedef.scope, drew
            )

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if self._leaked_state and fixturedef.scope != "function":
            self._leaked_state.drop_fixture(fixturedef.argname)


def _count_marks(item: Any) -> int:
    return sum(len(node.own_markers) for node in item.listchain())


def _drawn_from(before: States, after: States) -> str:
    """Digest the starting states of the project-seeded random generators that a test has used."""
    used = [state for name, state in sorted(before.items()) if after.get(name) != state]
    return hashlib.sha256(b"".join(used)).hexdigest()[:16]


def _save(recording: dict[str, tuple[States, States]], path: str) -> None:
    unique: dict[bytes, bytes] = {}  # equal states share one object, which pickle then stores once
    for pair in recording.values():
        for states in pair:
            states.update({name: unique.setdefault(state, state) for name, state in states.items()})
    with open(path, "wb") as file:
        pickle.dump(recording, file)
