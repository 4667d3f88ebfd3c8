"""The part of the protocol that only `fix` uses: captured calls, and the scripts that replay them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from typing import Required


#: The built-in function that `fix` calls at the end of a test, to read the test's values.
READ_VALUES = "_mutascope_read_values"


class CaptureOrder(TypedDict):
    #: By path, the first lines of the functions with survivors.
    functions: dict[str, list[int]]
    #: The same, together with the functions of the file that call them.
    ways: dict[str, list[int]]
    #: The source of the values that the project passes, by the names of the function and the parameter.
    passed: dict[str, dict[str, list[str]]]
    #: The time for the tests, and again for the functions that they do not call.
    seconds: float


class CaptureEntry(TypedDict, total=False):
    """A call that a test has made, or the `reason` why no new test could make it."""

    name: str
    path: str
    line: int
    #: The file of the test, and its class if it has one.
    test: str
    test_class: str
    is_outer: bool
    #: Trees of arguments and objects, which `fix.cases` reads. `stepper` is an optimizer that the call built.
    call: dict[str, Any]
    stepper: dict[str, Any] | None
    reason: str


class ValueCheck(TypedDict, total=False):
    """A value that a script has produced, and that a new test could assert."""

    kind: str  # `exact`, `dtype`, `float`, `list`, `tuple`, `array`, `tensor`, `raises` or `unsteady`
    expression: str
    reference: str  # the expression that it must agree with, in place of a recorded value
    rank: int  # the only rank that has this value
    root: int  # the index of the script's variable with which the expression starts
    depth: int
    text: str  # the source of an exact value
    is_set: bool
    is_scalar: bool  # a NumPy scalar
    dtype: str
    has_default_dtype: bool
    shape: list[int]
    values: list[Any]
    has_nan: bool
    noise: list[float]  # how far another machine's rounding may move each value
    rtol: float
    atol: float
    error: dict[str, Any]  # how to name and import the exception
    words: str  # a part of its message
    is_warning: bool  # `error` is a warning that it issues
    is_seeded: bool  # it changes with the seed


class ReplayScript(TypedDict, total=False):
    """With `checks`, the probe compares the script's values with them. Without, it records them."""

    key: str
    imports: str
    body: str
    roots: list[str]  # the variables that are worth asserting on
    pair: list[str]  # in place of `roots`: two expressions that must agree
    last: list[int]  # the range of lines that make the call
    has_ranks: bool  # it runs in two processes that have joined a group
    inner_sum: int  # of the mutated function's variables, without the mutant
    checks: list[ValueCheck]
    seconds: float
    message: str  # the text of its exception


class ReplayAnswer(TypedDict, total=False):
    key: str
    # After recording. `fix.search.trials.ReplayTrial` explains the fields.
    lines: dict[str, list[int]]
    reason: str
    checks: list[ValueCheck]
    seconds: float
    draws: list[str]
    warns: bool
    message: str
    warning: ValueCheck
    inner_sums: dict[str, int]
    # After comparing.
    failing: list[int]  # the indices of the checks that clearly fail
    is_near: bool  # a value differs, but too little to fail on every machine
    crashes: bool  # the script raises, so any check would fail
    is_changed_inside: bool  # the mutated function's variables differ
    is_reworded: bool
    is_endless: bool


class ReplayBatch(TypedDict):
    scripts: list[ReplayScript]
    path: list[str]
    is_thorough: bool
    function: str  # the name of the mutated function


class FixEvent(TypedDict, total=False):
    """A captured `call`, a test's `sys.path` (`searched`), or a script's answer (`replayed`)."""

    event: Required[Literal["call", "searched", "replayed"]]
    entry: CaptureEntry
    path: list[str]
    answer: ReplayAnswer
