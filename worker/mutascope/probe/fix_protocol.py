"""The part of the protocol that only `fix` uses: captured calls, and the scripts that replay them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from typing import Required


class CaptureEntry(TypedDict, total=False):
    """A call that a test has made, or the `reason` why no new test could make it."""

    name: str
    path: str
    line: int
    test: str
    is_outer: bool
    #: Trees of arguments and objects, which `fix.cases` reads. `stepper` is an optimizer that the call built.
    call: dict[str, Any]
    stepper: dict[str, Any] | None
    reason: str


class ValueCheck(TypedDict, total=False):
    """A value that a script has produced, and that a new test could assert."""

    kind: str  # `exact`, `float`, `list`, `tuple`, `array`, `tensor`, `raises` or `unsteady`
    expression: str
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
    words: str  # the start of its message


class ReplayScript(TypedDict, total=False):
    """With `checks`, the probe compares the script's values with them. Without, it records them."""

    key: str
    imports: str
    body: str
    roots: list[str]  # the variables that are worth asserting on
    last: list[int]  # the range of lines that make the call
    checks: list[ValueCheck]
    seconds: float
    messages: list[str]  # the texts of its exception and its warnings


class ReplayAnswer(TypedDict, total=False):
    key: str
    # After recording. `fix.search.trials.ReplayTrial` explains the fields.
    lines: dict[str, list[int]]
    reason: str
    checks: list[ValueCheck]
    seconds: float
    draws: list[str]
    warns: bool
    messages: list[str]
    # After comparing.
    failing: list[int]  # the indices of the checks that clearly fail
    is_near: bool  # a value differs, but too little to fail on every machine
    is_reworded: bool
    is_endless: bool


class ReplayBatch(TypedDict):
    scripts: list[ReplayScript]
    path: list[str]
    is_thorough: bool


class FixEvent(TypedDict, total=False):
    """A captured `call`, a test's `sys.path` (`searched`), or a script's answer (`replayed`)."""

    event: Required[Literal["call", "searched", "replayed"]]
    entry: CaptureEntry
    path: list[str]
    answer: ReplayAnswer
