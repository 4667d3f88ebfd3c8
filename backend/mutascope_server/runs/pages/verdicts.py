"""The words for a mutant's verdict, and the groups of verdicts that pages count and filter by."""

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from mutascope.report.model import DETECTED, SURVIVORS, UNJUDGED, Status, total
from mutascope.report.wording import STATUS_LABELS


class StatusGroup(NamedTuple):
    key: str
    label: str
    statuses: tuple[Status, ...]
    meaning: str
    #: The key of the filter that includes this one, and the label to use beside that.
    part_of: str = ""
    part_label: str = ""

    def count_in(self, counts: Mapping[str, int]) -> int:
        return total(counts, self.statuses)


_COVERED, _NOT_COVERED = "Tests ran this code, and none failed", "No test runs this code"
_TIMEOUT = "The mutant kept a test from ending"
_IGNORED = StatusGroup(
    "ignored",
    STATUS_LABELS[Status.IGNORED],
    (Status.IGNORED,),
    "Left out on purpose, such as changes to docstrings",
)
_UNJUDGED = StatusGroup(
    "unjudged",
    STATUS_LABELS[Status.PENDING],
    UNJUDGED,
    "Not tested yet, or testing it went wrong. Not in the score",
)

#: The verdicts of single mutants, the worst first. Every status is in exactly one.
VERDICTS = (
    StatusGroup("survived", STATUS_LABELS[Status.SURVIVED], (Status.SURVIVED,), _COVERED),
    StatusGroup("no-coverage", STATUS_LABELS[Status.NO_COVERAGE], (Status.NO_COVERAGE,), _NOT_COVERED),
    StatusGroup("killed", STATUS_LABELS[Status.KILLED], (Status.KILLED,), "A test failed"),
    StatusGroup("timeout", STATUS_LABELS[Status.TIMEOUT], (Status.TIMEOUT,), _TIMEOUT),
    _IGNORED,
    _UNJUDGED,
)
FILTERS = {
    group.key: group
    for group in (
        StatusGroup("survivors", "Survivors", SURVIVORS, "No test noticed these mutants"),
        StatusGroup("survived", "Survivors, covered", (Status.SURVIVED,), _COVERED, "survivors", "covered"),
        StatusGroup(
            "no-coverage",
            "Survivors, not covered",
            (Status.NO_COVERAGE,),
            _NOT_COVERED,
            "survivors",
            "not covered",
        ),
        StatusGroup("killed", "Killed", DETECTED, "A test failed or timed out"),
        StatusGroup("timeout", "Killed by timeout", (Status.TIMEOUT,), _TIMEOUT, "killed", "by timeout"),
        _IGNORED,
        _UNJUDGED,
        StatusGroup("all", "All mutants", tuple(Status), "Every mutant"),
    )
}
BY_STATUS = {status: group for group in VERDICTS for status in group.statuses}
_IN_A_BAR = [FILTERS[key] for key in ("killed", "survived", "no-coverage", "unjudged")]


def segments(counts: Mapping[str, int]) -> list[tuple[StatusGroup, int, int]]:
    """Returns the segments of a stacked bar, each with its start and its width."""
    widths = [(group, group.count_in(counts)) for group in _IN_A_BAR if group.count_in(counts)]
    starts = accumulate((width for _, width in widths), initial=0)
    return [(group, start, width) for (group, width), start in zip(widths, starts, strict=False)]
