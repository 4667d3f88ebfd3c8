"""The messages between the engine and the probe. Both import this module.

The engine sends requests and the probe answers with events, each as one line of JSON on a socket.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, Union

from .fix_protocol import CaptureOrder, FixEvent, ReplayBatch
from .follow_protocol import FollowOrder, FollowResult, SampledFunction

if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import NotRequired, Required

#: JSON that the engine does not inspect, but passes on to the diagnosis or the report.
Payload = dict[str, Any]
#: A module, and the path and line of the project that import it.
ImportPlace = tuple[str, str, int]
#: Line numbers by file. Line 0 stands for the whole file.
Lines = dict[str, list[int]]
#: Environment variables to set. None removes one.
Variables = dict[str, Union[str, None]]
Outcome = Literal["passed", "failed", "skipped", "xfailed"]
#: A comparison's tolerance arguments by name, and the shapes of two arrays. JSON makes them lists.
Terms = tuple[tuple[str, float], ...]
Shapes = tuple[tuple[int, ...], ...]
#: What to do with compared values: save a reference, compare with it, or only measure the tolerance used.
WatchPurpose = Literal["record", "compare", "measure"]
#: A "test variable" is one of the test file itself, and a "module" is a stub in `sys.modules`.
LeftoverKind = Literal["variable", "test variable", "module", "file"]
BlindKind = Literal["process", "thread", "tracer"]

#: The state that tests share is divided into *groups*: `GLOBAL`, which every test sees, the contents of
#: `functools` `CACHES`, each test file's own variables, and each scoped fixture's value.
GLOBAL, CACHES = "global", "caches"
#: In a part of the suite, a test also reports what it leaves for the tests of other files. `STORED` is
#: followed by the name of a changed variable or fixture, and by `=` and a digest if its value is known.
#: `SETTINGS` is followed by a digest of the process's changed settings. `GLOBAL` without these may be only an
#: import, or a library that patches itself on first use.
STORED, SETTINGS = "stored:", "settings:"
#: Fixtures with these scopes outlive a test file.
LASTING_SCOPES = ("package", "session")
#: Stands for a name that is unknown, and so may be any.
ANY_NAME = "*"
#: While the test map is made, this variable names the log of `tracing.subprocesses`.
SUBPROCESS_LOG = "MUTASCOPE_SUBPROCESS_LOG"
#: Recorded in place of a variable's name when code iterates over all of `os.environ`.
ALL_VARIABLES = "*"
#: Finds a GPU out-of-memory error, which another process may have caused, in a test's message.
OUT_OF_MEMORY = re.compile(
    r"(?:CUDA|HIP|XPU|MPS backend)(?: error:| failure(?: \d+)?)? '?out of memory|OutOfMemoryError"
    r"|_STATUS_ALLOC_FAILED|cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|RESOURCE_EXHAUSTED"
    r"|out of GPU memory"
)


class SlotPaths(TypedDict):
    """What `isolation` needs to redirect imports from the user's tree (`original`) to the workspace."""

    folder: str
    root: str
    original: str
    twin: str | None
    boot: str
    environments: list[str]
    last_resort: list[str]


class SlotSetup(SlotPaths):
    tree: str
    environment: dict[str, str]
    confinement: Confinement
    log: str
    temp: str
    values: str
    lock: str
    host_lock: str | None
    pytest_args: list[str]
    #: The settings of the golden and optim plugins. Each is None if the project does not need it.
    golden: Payload | None
    optim: Payload | None


class Confinement(TypedDict, total=False):
    """Either the namespaces to join, or the paths for Landlock."""

    namespaces: list[str]
    protected: list[str]
    writable: str
    unlisted: list[str]


class SuiteFacts(TypedDict):
    """What the engine knows about the tests so far. `engine.model.suite.Suite` explains the fields."""

    files: list[str] | None
    only: dict[str, list[str]]
    order: dict[str, str]
    aside: list[str]
    broken: list[str]
    untraced: list[str]
    libraries: list[str]
    test_code: list[str]
    watched: list[str]
    reference: str | None
    randomness: str | None
    exclusive: list[str]
    exclusive_import: bool
    hostwide: list[str]
    hostwide_import: bool
    exit_counts: bool
    plain_exit_counts: bool
    seeds_plain_runs: bool
    shuts_down_cleanly: bool


class Swap(TypedDict):
    path: str
    #: The first lines of the functions whose default values are changed.
    defaults_of: list[int]


class Alternative(TypedDict):
    """An expression, and what a mutant has in its place. See `same_values`."""

    original: str
    mutated: str
    is_condition: bool  # only the truth of the value counts


class SameValue(TypedDict):
    """What one test has shown of an expression."""

    site: int
    agreeing: list[int]  # the numbers of the alternatives that always had its value
    hits: int
    always: str  # its value, if it only had one


class JobOptions(TypedDict, total=False):
    seed: int
    stop: bool  # stop at the first failure
    swap: list[Swap]  # the edited files that a warm fork loads
    reuse_fork: bool  # afterwards the fork waits for another job
    is_control: bool  # no mutant is loaded, so a reused fork skips the check for leaked state
    observe: dict[str, int]  # the files whose lines are traced, each with its line count
    observe_only_tests: bool  # and not the collection
    check: bool  # trace only calls and effects, to see whether each test is pure
    maps: bool  # report what the test map needs, and not whether each test is pure
    watch: bool  # report the state that each test leaves behind
    local: list[str]  # the tests that are known to be local; see `engine.model.suite.TestTrace`
    assertions: WatchPurpose
    list_tests: bool
    announce_imports: bool
    expected_imports: list[ImportPlace]  # report these as late imports, although a fork has the modules
    collect_only: bool
    record_randomness: str  # the file in which to save each test's random state
    targets: list[str]  # the files to mutate
    scramble: list[str]  # the random generators to advance before each test
    shift_seeds: bool
    marks: str  # the folder for marker files, which show what statements ran
    alternatives: list[list[Alternative]]  # by the number of their site
    follow: FollowOrder
    capture: CaptureOrder
    read_values: int  # send what the tests hold at their end. 1 or -1 also moves the last bits of results
    replay: ReplayBatch
    variables: Variables
    show: bool  # keep pytest's own output
    plain: bool
    serve: list[str]  # become a warm server that can swap these files
    serve_files: bool  # become a server that forks before collecting
    only: dict[str, list[str]]  # collect only these files, and of each the tests whose names begin like these


class ProbeJob(JobOptions):
    """One run of pytest. It always has `seed` and `stop`."""

    slot: SlotSetup
    suite: str  # the file with the `SuiteFacts`
    tests: list[str] | None  # keys, or None for all
    paths: list[str]  # if any, collect these files instead of what the arguments name


class CheckOrders(TypedDict, total=False):
    """The input of the session that runs only golden cases, or only optimizer checks."""

    arguments: list[str]
    golden: Payload | None
    optim: Payload | None
    update: bool  # store the results as the new golden values
    done: list[str]  # the ids of the tests that have run before pytest crashed
    lost: list[str]  # the ids of those that have crashed it twice
    watched: str  # the id of the test whose script to send, as it has crashed pytest once
    lane: str  # this process's name, with which it claims optimizers in the folder `claims`
    claims: str


class Request(TypedDict, total=False):
    """`run` and `again` start a job in a new or a reused process. The others go to the zygote."""

    op: Required[Literal["run", "again", "preload", "seal", "branch"]]
    job: ProbeJob  # for `branch`, present only to start a warm server
    module: ImportEvent  # for `preload`
    own: list[str]  # for `seal`: the project's top-level modules


class BlindCause(TypedDict):
    """What was started that the tracer cannot follow."""

    kind: BlindKind
    name: str  # the program, or the function that starts the thread or tracer
    place: str  # the project's `path:line` that started it, or "" if a plugin did


class LateImport(TypedDict):
    """A library's module, and the line of the project whose call or branch has led to its import."""

    module: str
    path: str
    line: int
    callers: list[tuple[str, int]]  # the path and line of each call in the project that has led there
    lines: Lines  # those that the test has first run since its previous late import


class Trace(TypedDict, total=False):
    """What a test or the collection did. `engine.model.suite.TestTrace` explains the fields."""

    lines: Lines
    signatures: Lines
    sources: Lines
    files: list[str]
    reads: list[str]
    missing: list[str]
    route: str
    late_imports: list[LateImport]
    blind: bool
    blind_cause: BlindCause
    forked: bool
    exclusive: bool
    hostwide: bool
    external: bool
    online: bool
    is_pure: bool
    is_local: bool
    clears_cache: bool


class ComparisonUse(TypedDict):
    """A comparison in test code, such as an `allclose` call, and how much of its tolerance it has used."""

    site: str  # `path:line:number`
    api: str
    terms: Terms
    error: float
    used: float  # the share of the tolerance that the worst element took
    floor: float  # the share that rounding alone may take


class ComparisonSummary(ComparisonUse):
    """All runs of one comparison in one test, without a mutant."""

    digest: int  # of the compared values
    shapes: Shapes
    flaw: str  # why it checks less than it seems to: "nan", "empty" or "broadcast"
    is_cut: bool  # it ran too often for all runs to be recorded


class ChangedValue(ComparisonUse):
    """A comparison that still passes with a mutant, although its values have changed."""

    kind: str  # why it passes; see `assertions.comparison_log.WITHIN`
    moved: float
    error_without: float
    used_without: float
    is_rounding: bool
    shapes: Shapes | None  # before and after, if a shape has changed
    key: NotRequired[str]  # the engine adds the test's key, and a proposal for the tolerance
    advice: NotRequired[Mapping[str, Any]]


class TestDetails(TypedDict, total=False):
    """`engine.execution.attempt.TestRun` explains the fields."""

    outcome: Outcome
    seconds: float
    message: str
    place: int
    is_check: bool
    lacks_module: bool
    reason: str
    denial: str
    seen: Trace
    writes: list[str]
    sees: list[str]
    sets_up: list[str]
    drift: list[str]
    randomness: str
    reseeds: list[str]
    marks: list[str]
    checks: list[ComparisonSummary]
    moves: list[ChangedValue]
    followed: FollowResult
    same_values: list[SameValue]
    golden: list[Payload]
    optim: list[Payload]


class SubprocessTrace(TypedDict):
    """What the Python processes that the tests started have done."""

    is_complete: bool  # the tests started no other program, and every interpreter was followed
    has_native_threads: bool
    ran: Lines  # the first lines of functions, and 0 for the import of a file
    reads: list[str]


class Leftover(NamedTuple):
    """A piece of state that a test file leaves for other files."""

    kind: LeftoverKind
    #: A file's path, or a word that code mentions if it reads this: the name of a variable, a fixture, an
    #: environment variable or a library.
    name: str
    #: Equal digests mean that two files leave the same.
    digest: str
    #: It is there before the file's first test, which thus has nothing to gain from another file's.
    is_early: bool = False
    #: It replaces a value, which a later file may put back.
    overwrites: bool = False


class FileSummary(TypedDict):
    """What the test map needs to know about one test file, beyond the traces of its tests."""

    subprocesses: SubprocessTrace
    has_native_threads: bool
    leftovers: list[Leftover]


class RunSummary(TypedDict, total=False):
    """What the baseline as a whole used, and how it ended."""

    own: list[str]  # the project's top-level modules
    foreign: dict[str, str]  # the file of every other module
    torch: str  # torch's version
    variables: list[str]
    sought: list[str]  # paths that were tested for existence
    written: list[str]
    libraries: list[str]  # the small libraries that pure tests use; see `state.own_modules`
    has_closing_hooks: bool
    shuts_down_cleanly: bool
    is_cuda_check_faithful: bool


class ProcessEvent(TypedDict):
    """A run has `started`, or a server is `ready` to fork runs."""

    event: Literal["started", "ready"]
    pid: int


class ImportEvent(TypedDict):
    event: Literal["import"]
    name: str
    origin: str | None
    environment: Variables


class SealedEvent(TypedDict):
    event: Literal["sealed"]
    tainted: int | None  # the index of the first import that is unsafe to share between forks


class BrokenEvent(TypedDict):
    """A file or class cannot be collected."""

    event: Literal["broken"]
    id: str
    path: str
    message: str
    detail: str


class CollectedEvent(TypedDict):
    event: Literal["collected"]
    count: int
    environment: NotRequired[str]  # a digest of the variables that collection has set
    tests: NotRequired[dict[str, str]]  # key to id
    files: NotRequired[list[str]]  # all test files, with those that were left out
    seen: NotRequired[Trace]
    marks: NotRequired[list[str]]
    takes_seed: NotRequired[bool]
    followed: NotRequired[FollowResult]


class RunningEvent(TypedDict):
    event: Literal["running"]
    is_whole: bool


class TestEvent(TypedDict):
    """A test begins or has ended, or a whole file or class is `skipped`."""

    event: Literal["begin", "test", "skipped"]
    key: str
    id: str
    details: NotRequired[TestDetails]


class StateEvent(TypedDict):
    """The run is `waiting` for a lock or has `resumed`, or a reused fork is `idle`."""

    event: Literal["waiting", "resumed", "idle"]


class ProblemEvent(TypedDict):
    """Forking is `unsafe`, the mutant is `unswappable`, or a finalizer raised during cleanup (`leak`)."""

    event: Literal["unsafe", "unswappable", "leak"]
    reason: str


class DoneEvent(TypedDict):
    """The test loop has ended."""

    event: Literal["done"]
    awaits_exit: bool  # the run passes only if the process also exits with code 0
    summary: NotRequired[RunSummary]
    file: NotRequired[FileSummary]
    inputs: NotRequired[dict[str, SampledFunction]]  # by the name of the followed function


class ExitEvent(TypedDict):
    """pytest has `finished`, or the process has ended (`exit`)."""

    event: Literal["finished", "exit"]
    code: int
    has_missed_tests: NotRequired[bool]


class CheckEvent(TypedDict, total=False):
    """An event of the session that runs only golden cases or optimizer checks."""

    event: Required[Literal["check_error", "check_ids", "check_begin", "script", "check_end", "checks_done"]]
    id: str
    ids: list[str]
    message: str
    is_input: bool  # the error is in the user's settings or data
    blank: Payload  # the result to report if the check hangs or crashes
    limit: float | None  # in seconds
    script: str
    entries: list[Payload]
    code: int
    notes: list[str]


Event = Union[
    ProcessEvent, ImportEvent, SealedEvent, BrokenEvent, CollectedEvent, RunningEvent, TestEvent, StateEvent,
    ProblemEvent, DoneEvent, ExitEvent, FixEvent, CheckEvent,
]  # fmt: skip
