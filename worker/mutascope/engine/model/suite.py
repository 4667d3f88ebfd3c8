"""What the engine knows about the unmutated tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import msgspec

from mutascope.diagnose.tolerances import ToleranceTrial
from mutascope.probe.protocol import (
    OUT_OF_MEMORY,
    BlindCause,
    ComparisonSummary,
    ComparisonUse,
    ImportPlace,
    LateImport,
    Payload,
    RunSummary,
    SuiteFacts,
    Trace,
)
from mutascope.report.sections.findings import Finding

Marks = dict[str, set[int]]
#: Identifies a comparison in test code, such as an `allclose` call: its location and its tolerance.
Check = tuple[str, str]
#: Test keys in order, or None for the whole suite.
Keys = tuple[str, ...] | None
#: An impure test counts as flaky only after this many separate failures, since outages can fail it too.
_MOST_TRANSIENT_FAILURES = 3


class Mode(IntEnum):
    """The kind of process that runs the tests. Each is slower than the one before, but safer."""

    #: A fork of a process that has collected the tests.
    WARM = 0
    #: A fork of a process that has imported only third-party modules.
    COLD = 1
    #: A new interpreter.
    FRESH = 2
    #: A new interpreter with pytest's own test loop, without tracing or instrumented comparisons.
    PLAIN = 3


@dataclass(frozen=True)
class TestTrace:
    """What the probe saw of a test or of the collection. `probe.tracing.observer` explains the flags."""

    lines: Marks = field(default_factory=dict)
    #: First lines of functions whose defaults were read.
    signatures: Marks = field(default_factory=dict)
    #: First lines of functions whose source or bytecode was read; 0 for the whole file.
    sources: Marks = field(default_factory=dict)
    reads: frozenset[str] = frozenset()
    #: The last parts of the names of the modules that could not be imported.
    missing: tuple[str, ...] = ()
    route: str = ""
    #: The modules of libraries whose first import depended on a call or a branch in the project.
    late_imports: tuple[LateImport, ...] = ()
    blind: bool = False
    forked: bool = False
    exclusive: bool = False
    hostwide: bool = False
    online: bool = False
    #: The test is pure: it was shown to only compute. See `probe.state.purity`.
    is_pure: bool = False
    #: The test is pure, and runs no import and no code of another test file, so it cannot reach their state.
    is_local: bool = False
    #: The test may empty a `functools` cache, which hides that it fills the cache again.
    clears_cache: bool = False
    #: Why it is `blind`, if the probe saw that.
    blind_cause: BlindCause | None = None

    @classmethod
    def of(cls, seen: Trace) -> "TestTrace":
        return msgspec.convert(seen, cls)

    @property
    def files(self) -> set[str]:
        return {*self.lines, *self.signatures, *self.sources}


@dataclass(eq=False)
class Test:
    #: The test's name and parameter index, as in `test_a.py::test_b#2`. pytest's ids may differ by process.
    key: str
    id: str
    rank: int
    seen: TestTrace
    outcome: str = "passed"
    seconds: float = 0.0
    slowest: float = 0.0
    #: A digest of the random numbers that the test drew from generators which the project seeds.
    randomness: str = ""
    #: The groups of shared state that the test writes, and those it may read. See `protocol.GLOBAL`.
    writes: set[str] = field(default_factory=set)
    sees: set[str] = field(default_factory=set)
    #: The groups of the scoped fixtures that the test sets up, and `GLOBAL` if it changes pytest's objects.
    sets_up: set[str] = field(default_factory=set)
    #: The test's trace when run without the rest of the suite. None if that was not tried, or failed.
    alone: TestTrace | None = None
    #: The test needs something from earlier tests, and the probe cannot tell what.
    is_dependent: bool = False
    #: The test fails when it is run alone.
    fails_alone: bool = False
    #: The test behaves the same when repeated in one process and leaves no state, so it may share a fork.
    repeats: bool = False
    #: The seconds that it takes longer in a new fork than in a reused one.
    start_seconds: float = 0.0
    #: The test's duration once one-time work, such as starting CUDA, has been done.
    repeat_seconds: float = 0.0
    #: `reseeds` has the random generators that the test seeds before use. `forgets` has those of them that
    #: end in the same state whatever state they began in.
    reseeds: list[str] = field(default_factory=list)
    forgets: set[str] = field(default_factory=set)
    #: Why the test was skipped.
    reason: str = ""
    #: A summary of each comparison that the test made, from `probe.assertions.comparison_log`.
    checks: list[ComparisonSummary] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.key.partition("::")[0]

    @property
    def name(self) -> str:
        return self.key.partition("::")[2].rpartition("#")[0]

    @property
    def is_pure(self) -> bool:
        return self.seen.is_pure and (self.alone is None or self.alone.is_pure)

    @property
    def is_quick(self) -> bool:
        """Whether reusing a fork pays off. A new fork costs twice, since it also ends the reused one."""
        return self.repeat_seconds < 2 * self.start_seconds

    @property
    def needs_only_gpu(self) -> bool:
        return self.seen.exclusive and not self.seen.hostwide

    @property
    def takes_shortcuts(self) -> bool:
        """Whether the test runs other lines alone than in the suite, as when earlier tests fill a cache."""
        return self.alone is not None and self.alone.route != self.seen.route


def uncollected(id: str, error: str) -> Finding:
    return Finding(rule="red", test=id, message=f"pytest cannot collect it: {error}")


def check_of(row: ComparisonUse) -> Check:
    return row["site"], str(row["terms"])


def can_share_a_fork(tests: Sequence[Test]) -> bool:
    """Whether it is safe, and saves time, to run these tests in a reused fork."""
    return tests[0].is_quick and all(test.repeats for test in tests)


@dataclass(eq=False)
class Suite:
    seed: int
    #: The `all_tests` setting: a mutant survives only if the whole suite passes.
    all_tests: bool = False
    #: The test files to collect, or None for all. `all_files` has all that pytest has found.
    files: list[str] | None = None
    all_files: list[str] = field(default_factory=list)
    #: For those of `files` of which only some tests are collected: how the names of these tests begin.
    only: dict[str, list[str]] = field(default_factory=dict)
    #: The id of every collected test by its key, in pytest's order.
    order: dict[str, str] = field(default_factory=dict)
    #: The tests that can kill, by key. Those that are set aside are left out.
    tests: dict[str, Test] = field(default_factory=dict)
    #: The findings, by key, for the tests that are set aside because they cannot be trusted to kill.
    aside: dict[str, Finding] = field(default_factory=dict)
    #: The messages, by key, for tests found flaky since the baseline. Their kills do not count.
    flaky: dict[str, str] = field(default_factory=dict)
    #: How often each test has failed without a mutant and then passed again.
    transient_failures: Counter[str] = field(default_factory=Counter)
    #: How often a test failed with a mutant, but passed when repeated with the same mutant.
    unrepeated_failures: int = 0
    #: The tests that fail without a mutant where no outage can be the cause, so they will next time too.
    steadily_red: set[str] = field(default_factory=set)
    #: Tests that fail under a tracer.
    untraced: set[str] = field(default_factory=set)
    #: The errors and the paths, by pytest's id, of the folders, files and classes that cannot be collected.
    broken: dict[str, str] = field(default_factory=dict)
    broken_paths: dict[str, str] = field(default_factory=dict)
    #: The reasons, by id, for the files and classes that were skipped as a whole.
    skipped: dict[str, str] = field(default_factory=dict)
    #: Ids of the tests and files that were skipped for lack of a GPU.
    without_gpu: list[str] = field(default_factory=list)
    #: The results of golden cases and optimizer checks by test key, including tests that were set aside.
    golden: dict[str, list[Payload]] = field(default_factory=dict)
    optim: dict[str, list[Payload]] = field(default_factory=dict)
    at_import: TestTrace = field(default_factory=TestTrace)
    #: `at_import` is blind only because the coverage check could not collect the tests.
    coverage_check_failed: bool = False
    #: A digest of the environment variables that collection sets.
    environment: str = ""
    #: Collection depends on the seed, so a run under another seed must import the tests again.
    takes_seed: bool = False
    #: The files with test code, and those of them that are watched: instrumented to record compared values.
    test_code: list[str] = field(default_factory=list)
    watched: list[str] = field(default_factory=list)
    #: The test files that are left uninstrumented, because instrumenting them changes a test's result.
    disturbed: set[str] = field(default_factory=set)
    #: How much of its tolerance each comparison used when its tests were rerun under other seeds.
    trials: dict[Check, ToleranceTrial] = field(default_factory=dict)
    #: The error, if some survivor or test could not be diagnosed.
    diagnosis_fault: str = ""
    #: The file with the random state before and after each test.
    recording: str | None = None
    summary: RunSummary = field(default_factory=RunSummary)
    #: The files and folders of the project that any process opened in the baseline. None if unknown.
    opened: set[str] | None = None
    #: The baseline creates or changes files in the project.
    leaves_files: bool = False
    #: The project has a pytest hook that runs after the last test and may fail the session.
    has_closing_hooks: bool = False
    #: The unmutated suite exits with code 0 (under the probe; under plain pytest), so another code is a kill.
    exit_counts: bool = False
    plain_exit_counts: bool = False
    #: Why all tests have to run under plain pytest.
    plain_reason: str = ""
    #: The files whose survivors plain pytest has to confirm, with the reason.
    plain_files: dict[str, str] = field(default_factory=dict)
    #: The late imports that test code makes whatever the mutant does, and that no source relies on.
    harmless_imports: set[ImportPlace] = field(default_factory=set)
    #: The modules of late imports that some source uses without importing them itself.
    relied_on_imports: set[str] = field(default_factory=set)
    #: Names the Python, pytest or torch release if it is newer than we have tested, as in "torch 3.0".
    untested: str = ""
    #: Before Python 3.10, the tracer does not see lines that the compiler has optimised away.
    is_old_python: bool = False
    #: The baseline leaves no thread running, and no object that raises when it is collected.
    shuts_down_cleanly: bool = False
    mode: Mode = Mode.FRESH
    #: Why the mode is not the fastest.
    mode_reason: str = ""
    #: The seconds that an attempt in `mode` takes on top of its tests, for start-up and collection.
    overhead: float = 0.0
    #: Selections of tests that are known to pass unmutated. None stands for the whole suite.
    passing: set[tuple[Mode, Keys]] = field(default_factory=set)
    collection_seconds: float = 0.0
    memory: int = 0
    written: int = 0

    def set_aside(self, key: str, rule: str, message: str) -> None:
        finding = Finding(rule=rule, test=self.order.get(key, key), message=message)
        self.aside.setdefault(key, finding if finding.is_set_aside else Finding.of(finding, set_aside=True))

    @property
    def left_out(self) -> set[str]:
        """The test files that are left out, wholly or in part. If there are none, this is the whole suite."""
        return set() if self.files is None else set(self.all_files) - (set(self.files) - self.only.keys())

    def traces(self) -> list[TestTrace]:
        """The trace of the collection, followed by the trace of each test."""
        return [self.at_import, *(test.seen for test in self.tests.values())]

    def note_transient(self, key: str, is_pure: bool) -> bool:
        """Record that a test failed without a mutant and then passed. Returns whether it is now flaky."""
        self.transient_failures[key] += 1
        return is_pure or self.transient_failures[key] >= _MOST_TRANSIENT_FAILURES

    @property
    def may_collide(self) -> bool:
        """Whether unexplained failures suggest that parallel slots share a resource, such as a database."""
        return self.transient_failures.total() + self.unrepeated_failures > 1

    def needs_machine(self, mode: Mode, keys: Keys) -> bool:
        """Whether all other slots must pause for these tests. Usually the probe's own locks are enough."""
        if not self.may_collide and mode is not Mode.PLAIN:
            return False
        tests = (
            self.tests.values() if keys is None else (self.tests[key] for key in keys if key in self.tests)
        )
        return any(not test.is_pure if self.may_collide else test.seen.exclusive for test in tests)

    @property
    def is_steady(self) -> bool:
        """Whether a second baseline would give the same results, so that this one may be cached."""
        is_online = any(seen.online for seen in self.traces())
        return self.aside.keys() <= self.steadily_red and not (
            self.transient_failures or self.broken or is_online
        )

    @property
    def findings(self) -> list[Finding]:
        broken = [uncollected(name, message) for name, message in self.broken.items()]
        return broken + list(self.aside.values())

    @property
    def out_of_gpu_memory(self) -> list[str]:
        """The tests that were set aside for want of GPU memory."""
        return [each.test for each in self.findings if OUT_OF_MEMORY.search(each.message)]

    @property
    def known_flaky(self) -> dict[str, Finding]:
        """The flaky and the order-dependent tests, since a flaky test can look order-dependent by chance."""
        return {key: finding for key, finding in self.aside.items() if finding.rule != "red"}

    def for_probe(self, reference: str | None = None) -> SuiteFacts:
        """The facts that the probe needs. It records compared values only if given a `reference` folder."""
        return {
            "test_code": self.test_code,
            "watched": self.watched if reference else [],
            "reference": reference,
            "files": self.files,
            "only": self.only,
            "order": self.order,
            "aside": list(self.aside),
            "untraced": sorted(self.untraced),
            "libraries": self.summary.get("libraries", []),
            "exclusive": [key for key, test in self.tests.items() if test.seen.exclusive],
            "exclusive_import": self.at_import.exclusive,
            "hostwide": [key for key, test in self.tests.items() if test.seen.hostwide],
            "hostwide_import": self.at_import.hostwide,
            "broken": list(self.broken),
            "exit_counts": self.exit_counts,
            "plain_exit_counts": self.plain_exit_counts,
            "seeds_plain_runs": bool(self.plain_files),
            "shuts_down_cleanly": self.shuts_down_cleanly,
            "randomness": self.recording,
        }
