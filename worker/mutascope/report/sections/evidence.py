"""The evidence for why a mutant survived. `docs/report.md` says what each field means.

Evidence goes unchanged into the cache, the report and the database, so its types are `TypedDict`s.
"""

from typing import Annotated, Any, Required, TypedDict

from msgspec import Meta

from mutascope.json_input import Count, plain

Figure = Annotated[float, Meta(gt=-1e308, lt=1e308)]


class EvidenceTest(TypedDict, total=False):
    test: Required[str]
    reason: str


class WeakInput(TypedDict):
    kind: str
    message: str


class ToleranceAdvice(TypedDict, total=False):
    proposal: str
    killedByProposal: bool
    note: str


class PassedAssertion(ToleranceAdvice, total=False):
    """An assertion that still passed although the mutant changed the value that it compares."""

    test: Required[str]
    path: Required[str]
    line: Required[Count]
    tolerance: Required[str]
    code: str
    api: str
    moved: Figure
    error: Figure
    errorWithout: Figure
    used: Figure
    usedWithout: Figure
    isRounding: object
    isTight: object


#: How far a changed value had come, by `ValuePair.at`.
LEVELS = {"expression": "at the mutated code", "function": "when the function returns", "test": "in the test"}


class ValuePair(TypedDict, total=False):
    """One value without and with the mutant."""

    at: Required[str]
    name: Required[str]
    original: Required[str]
    mutant: Required[str]
    test: str


class FollowedTests(TypedDict):
    """How many of the tests that run a survivor were watched for its changed value."""

    tests: Count
    of: Count


class Evidence(TypedDict, total=False):
    summary: str
    tests: list[EvidenceTest]
    moreTests: Count
    weakInputs: list[WeakInput]
    assertion: PassedAssertion
    values: list[ValuePair]
    followed: FollowedTests
    isMinor: bool
    isPreliminary: bool


def whole_evidence(entry: dict[str, Any]) -> Evidence:
    """Copies a report's evidence whose types are already checked. Unlike msgspec, it keeps unknown fields."""
    evidence: Evidence = plain(entry, keep_nulls=False)
    assertion = evidence.get("assertion")
    if assertion and assertion.get("killedByProposal") and "proposal" not in assertion:
        raise ValueError("'proposal' is missing")
    return evidence
