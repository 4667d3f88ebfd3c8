"""What the engine knows about the unmutated tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum

from mutascope.diagnose.tolerances import ToleranceTrial
from mutascope.probe.gpu_oom import OUT_OF_MEMORY
from mutascope.probe.protocol import Lines, Payload, RunSummary, SuiteFacts, Trace
from mutascope.report.sections.findings import Finding

Marks = dict[str, set[int]]
#: A comparison, and the tolerance that it was given.
Check = tuple[str, str]
#: Test keys in order, or None for the whole suite.
Keys = tuple[str, ...] | None
#: A test that uses something outside its process is flaky only after failing at so many separate times.
_MOST_SETBACKS = 3


class Mode(IntEnum):
    """Where a run starts from. Each is slower than the one before, and assumes less."""

    #: A fork of a process that has collected the tests.
    WARM = 0
    #: A fork of a process that has imported only third-party modules.
    COLD = 1
    #: A new interpreter.
    FRESH = 2
    #: A new interpreter in which pytest runs the tests by itself, and nothing is watched.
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
    route: str = ""
    blind: bool = False
    forked: bool = False
    exclusive: bool = False
    hostwide: bool = False
    online: bool = False
    #: The test is pure: it was shown to only compute. See `probe.state.purity`.
    is_pure: bool = False
    #: If it is not pure, the first thing that it uses which may have side effects.
    doubt: str = ""

    @classmethod
    def of(cls, seen: Trace) -> "TestTrace":
        def marks(lines: Lines) -> Marks:
            return {path: set(found) for path, found in lines.items()}

        return cls(
            marks(seen.get("lines", {})),
            marks(seen.get("signatures", {})),
            marks(seen.get("sources", {})),
            frozenset(seen.get("reads", ())),
            route=seen.get("route", ""),
            doubt=seen.get("doubt", ""),
            **{each.name: bool(seen.get(each.name)) for each in fields(cls) if each.type is bool},
        )

    @property
    def files(self) -> set[str]:
        return {*self.lines, *self.signatures, *self.sources}


@dataclass(eq=False)
class Test:
    #: Its name and its rank among its parameters, since ids may differ between processes.
    key: str
    id: str
    rank: int
    seen: TestTrace
    outcome: str = "passed"
    seconds: float = 0.0
    slowest: float = 0.0
    #: Identifies the project-seeded random numbers that it drew.
    randomness: str = ""
    #: The groups of shared state that it changes, and those that it can see. See `probe.groups`.
    writes: set[str] = field(default_factory=set)
    sees: set[str] = field(default_factory=set)
    #: Its trace when it runs alone. None if that was not tried.
    alone: TestTrace | None = None
    #: It needs something from earlier tests, and the probe cannot tell what.
    is_dependent: bool = False
    #: It does not pass without the tests before it.
    fails_alone: bool = False
    #: It does the same when run again in one process, and leaves nothing there.
    repeats: bool = False
    #: Its second run in a process takes less time than a new fork would add.
    is_quick: bool = False
    #: The seconds that it takes once one-time work, such as starting CUDA, has been done.
    repeat_seconds: float = 0.0
    #: The random generators that it seeds before using them, and those of them whose earlier state it never
    #: restores.
    reseeds: list[str] = field(default_factory=list)
    forgets: set[str] = field(default_factory=set)
    #: Why it was skipped.
    reason: str = ""
    #: A summary of each of its comparisons, from `probe.assertions.comparison_log`.
    checks: list[Payload] = field(default_factory=list)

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
    def needs_only_gpu(self) -> bool:
        return self.seen.exclusive and not self.seen.hostwide

    @property
    def takes_shortcuts(self) -> bool:
        """Whether earlier tests change the lines that it runs, as a cache does."""
        return self.alone is not None and self.alone.route != self.seen.route


def check_of(row: Payload) -> Check:
    return row["site"], str(row["terms"])


def can_share_a_fork(tests: Sequence[Test]) -> bool:
    """Whether it is safe, and saves time, to run these tests in a reused fork."""
    return tests[0].is_quick and all(test.repeats for test in tests)


@dataclass(eq=False)
class Suite:
    seed: int
    #: The `all_tests` setting: a mutant survives only if the whole suite passes.
    all_tests: bool = False
    #: The id of every collected test by its key, in pytest's order.
    order: dict[str, str] = field(default_factory=dict)
    #: The tests that can kill, by key. Those that are set aside are left out.
    tests: dict[str, Test] = field(default_factory=dict)
    #: The findings, by key, for the tests that are set aside because they cannot be trusted to kill.
    aside: dict[str, Finding] = field(default_factory=dict)
    #: The messages, by key, for tests found flaky since the baseline. Their kills do not count.
    flaky: dict[str, str] = field(default_factory=dict)
    #: How often each test has failed without a mutant and then passed again.
    setbacks: Counter[str] = field(default_factory=Counter)
    #: How often a failure with a mutant did not come back.
    unrepeated_failures: int = 0
    #: The red tests that only compute, so that no outage can have made them red.
    steadily_red: set[str] = field(default_factory=set)
    #: Tests that fail under a tracer.
    untraced: set[str] = field(default_factory=set)
    #: The errors of the files that cannot be collected, if pytest was told to continue.
    broken: dict[str, str] = field(default_factory=dict)
    #: The reasons, by id, for the files and classes that were skipped as a whole.
    skipped: dict[str, str] = field(default_factory=dict)
    #: Ids of the tests and files that were skipped for lack of a GPU.
    without_gpu: list[str] = field(default_factory=list)
    #: The results of golden cases and optimizer checks, by key. A test that is set aside keeps its failure.
    golden: dict[str, list[Payload]] = field(default_factory=dict)
    optim: dict[str, list[Payload]] = field(default_factory=dict)
    at_import: TestTrace = field(default_factory=TestTrace)
    #: Digests of the variables that collection sets, and of the random state that it leaves.
    environment: str = ""
    randomness: str = ""
    #: Collection depends on the seed, so another seed needs another import.
    takes_seed: bool = False
    #: The files that hold test code, and those of them whose comparisons are watched.
    test_code: list[str] = field(default_factory=list)
    watched: list[str] = field(default_factory=list)
    #: The test files that are not watched, because that changes their results.
    disturbed: set[str] = field(default_factory=set)
    #: The comparisons that were tried under other seeds.
    trials: dict[Check, ToleranceTrial] = field(default_factory=dict)
    #: The error, if some survivor or test could not be diagnosed.
    diagnosis_fault: str = ""
    #: The file with the random state before and after each test.
    recording: str | None = None
    summary: RunSummary = field(default_factory=RunSummary)
    #: The files and folders of the project that any process opened in the baseline. None if unknown.
    opened: set[str] | None = None
    #: The project has a hook that runs after the last test.
    has_gate: bool = False
    #: Without a mutant a whole run ends with exit code 0, so that any other code is a kill.
    exit_counts: bool = False
    plain_exit_counts: bool = False
    #: Why all tests have to run under plain pytest.
    plain_reason: str = ""
    #: The files whose survivors plain pytest has to confirm, with the reason.
    plain_files: dict[str, str] = field(default_factory=dict)
    #: The releases that are newer than those which the shortcuts were tested with.
    untested: str = ""
    #: The baseline left no garbage that fails the session, and nothing that the interpreter waits for.
    ends_alone: bool = False
    mode: Mode = Mode.FRESH
    #: Why the mode is not the fastest.
    mode_reason: str = ""
    #: Seconds that a run in that mode takes beside its tests.
    overhead: float = 0.0
    #: Selections of tests that are known to pass unmutated. None stands for the whole suite.
    passing: set[tuple[Mode, Keys]] = field(default_factory=set)
    collection_seconds: float = 0.0
    memory: int = 0
    written: int = 0

    def set_aside(self, key: str, rule: str, message: str) -> None:
        finding = Finding(rule=rule, test=self.order.get(key, key), message=message)
        self.aside.setdefault(key, finding if finding.is_set_aside else Finding.of(finding, set_aside=True))

    def traces(self) -> list[TestTrace]:
        """What was seen of the import and of each test."""
        return [self.at_import, *(test.seen for test in self.tests.values())]

    def note_setback(self, key: str, is_pure: bool) -> bool:
        """The test has failed without a mutant, and passed again. Returns whether that makes it flaky."""
        self.setbacks[key] += 1
        return is_pure or self.setbacks[key] >= _MOST_SETBACKS

    @property
    def may_collide(self) -> bool:
        """Whether slots seem to share something, such as a database, going by unexplained failures."""
        return self.setbacks.total() + self.unrepeated_failures > 1

    def needs_machine(self, mode: Mode, keys: Keys) -> bool:
        """Whether no other slot may run meanwhile. Except in plain pytest, the probe has finer locks."""
        if not self.may_collide and mode is not Mode.PLAIN:
            return False
        tests = (
            self.tests.values() if keys is None else (self.tests[key] for key in keys if key in self.tests)
        )
        return any(not test.is_pure if self.may_collide else test.seen.exclusive for test in tests)

    @property
    def is_steady(self) -> bool:
        """Whether another baseline of the same project would see the same."""
        is_online = any(seen.online for seen in self.traces())
        return self.aside.keys() <= self.steadily_red and not (self.setbacks or self.broken or is_online)

    @property
    def findings(self) -> list[Finding]:
        broken = [Finding(rule="red", test=name, message=message) for name, message in self.broken.items()]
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
        """What the probe is told. It watches comparisons only with a `reference` folder for the values."""
        return {
            "test_code": self.test_code,
            "watched": self.watched if reference else [],
            "reference": reference,
            "order": self.order,
            "aside": list(self.aside),
            "untraced": sorted(self.untraced),
            "exclusive": [key for key, test in self.tests.items() if test.seen.exclusive],
            "exclusive_import": self.at_import.exclusive,
            "hostwide": [key for key, test in self.tests.items() if test.seen.hostwide],
            "hostwide_import": self.at_import.hostwide,
            "broken": list(self.broken),
            "exit_counts": self.exit_counts,
            "plain_exit_counts": self.plain_exit_counts,
            "seeds_plain_runs": bool(self.plain_files),
            "ends_alone": self.ends_alone,
            "randomness": self.recording,
        }
