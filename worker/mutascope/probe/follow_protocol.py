"""The part of the protocol with which the engine follows a survivor's changed value. See `following`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from typing import Required

#: How far a difference has come: to the mutated expression, out of its function, or to the test.
Level = Literal["expression", "function", "test"]
#: A reason why a change could go unseen. Like all of them, it completes "because".
VARIES = "the value also varies without the mutant"


class FollowedFunction(TypedDict):
    """A function with a mutant. A *site* is what is watched of one edit, and has a number."""

    name: str  # the same with and without the mutant
    parameters: dict[str, int]  # the sites that are the values of parameters, for changed defaults
    body: int | None  # the site that is all local variables at the end, for edits that no expression holds


class FollowOrder(TypedDict, total=False):
    folder: Required[str]  # for the records of the original
    sites: Required[dict[str, list[str]]]  # each site's number, and the variables that it may change
    statements: Required[list[str]]  # the sites that are run only for their effects
    words: Required[list[str]]  # those of the files that have the sites, and of the edits
    functions: Required[dict[str, dict[str, FollowedFunction]]]  # by path, then by first line and name
    record: Literal["first", "second"]  # record the original. Without it, compare with both records
    stops_at_any: bool  # stop after any difference, and not only after one that reaches a test


class SiteSummary(TypedDict):
    """What a site did in one test, without a mutant."""

    hits: int
    always: str  # its value, if it only had one
    obstacle: str  # why a change of its value could go unseen, if there is a reason


class Difference(TypedDict, total=False):
    level: Level
    place: str  # a site's number, or the name of a function
    kind: str  # see `following.log.Place`
    call: str  # the call in which it was seen, with its arguments
    variable: str  # a name, or one of the marks in `following.log`
    path: str  # within the variable, such as `.weight.grad`
    element: str  # within an array, such as `[0, 2]`
    aspect: str  # `value`, `shape`, `dtype`, `requires_grad`, or `count` for how often a site ran
    original: str
    mutant: str
    is_tiny: bool
    is_indirect: bool  # see `following.log.Place`
    siblings: list[str]  # the paths of the other parts of a result
    test: str  # the engine adds the test's id


class FollowResult(TypedDict, total=False):
    """What one test has shown. It is empty if the test could not be watched."""

    sites: dict[str, SiteSummary]
    elsewhere: list[str]  # the sites that ran in another process
    differences: list[Difference]
    obstacles: dict[str, str]  # for each site whose change may have gone unseen, the reason


class SampledValue(TypedDict, total=False):
    """What was true of a variable in every sample of it."""

    value: float  # of a number
    length: int  # of a list, tuple or range
    dropout: float  # the rate of a dropout layer
    shape: list[int]  # of an array in its first sample, as an example
    ndim: int
    dtype: str
    ones: list[int]  # the axes of size 1, counted from both ends
    square: bool  # two axes have the same size
    uniform: bool  # all elements are equal


class SampledFunction(TypedDict):
    calls: int  # the most calls on one object in one test, counted up to 2
    ranks: int  # the size of the largest process group in which it ran
    names: dict[str, SampledValue]
