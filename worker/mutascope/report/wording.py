"""The words for statuses and their counts, which the terminal, pages and comments share."""

from collections.abc import Mapping

from mutascope.report.model import DETECTED, SURVIVORS, UNJUDGED, Status, total
from mutascope.text import plural

#: Describes the survivors whose triage state is one of `model.DISMISSING`.
MARKED = "marked as equivalent or accepted"
#: How one mutant's status is worded for people.
STATUS_LABELS = {
    Status.KILLED: "Killed",
    Status.TIMEOUT: "Killed by timeout",
    Status.SURVIVED: "Survived",
    Status.NO_COVERAGE: "Survived, not covered",
    Status.IGNORED: "Ignored",
    **dict.fromkeys(UNJUDGED, "No verdict"),
}
#: The columns of a table of counts. "Not covered" is a part of "Survivors".
COLUMNS = {
    "Survivors": SURVIVORS,
    "Not covered": (Status.NO_COVERAGE,),
    "Killed": DETECTED,
    "Ignored": (Status.IGNORED,),
    "No verdict": UNJUDGED,
}
#: Every summary says this once, for a reader who is new to mutation testing.
TERMS = (
    "A mutant is a copy of the code with one small bug put in. "
    "It is killed if a test fails or times out, and otherwise it is a survivor."
)


def survivors_text(counts: Mapping[str, int]) -> str:
    text, uncovered = plural(total(counts, SURVIVORS), "survivor"), counts.get(Status.NO_COVERAGE, 0)
    if not uncovered:
        return text
    return f"{text}, of which {uncovered:,} {'is' if uncovered == 1 else 'are'} not covered"


def killed_text(counts: Mapping[str, int]) -> str:
    text, timeouts = f"{total(counts, DETECTED):,} killed", counts.get(Status.TIMEOUT, 0)
    return f"{text}, of which {timeouts:,} by timeout" if timeouts else text


def marked_text(count: int, where: str = "") -> str:
    return f"{plural(count, 'survivor')}{where} {'is' if count == 1 else 'are'} {MARKED}"
