"""The groups of statuses that pages count and filter by."""

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from mutascope.report.model import SURVIVORS, UNJUDGED, Status, total


class StatusGroup(NamedTuple):
    key: str
    label: str
    statuses: tuple[Status, ...]
    meaning: str

    def count_in(self, counts: Mapping[str, int]) -> int:
        return total(counts, self.statuses)


#: Every status is in exactly one of these.
VERDICTS = (
    StatusGroup("survived", "Survived", (Status.SURVIVED,), "Tests ran this code and none failed"),
    StatusGroup("no-coverage", "No coverage", (Status.NO_COVERAGE,), "No test runs this code"),
    StatusGroup("killed", "Killed", (Status.KILLED,), "A test failed"),
    StatusGroup("timeout", "Timeout", (Status.TIMEOUT,), "A test did not end"),
    StatusGroup("ignored", "Ignored", (Status.IGNORED,), "Left out by a rule"),
    StatusGroup("unjudged", "Not judged", UNJUDGED, "No verdict was reached"),
)
FILTERS = {
    group.key: group
    for group in (
        StatusGroup("survivors", "Survivors", SURVIVORS, "No test noticed the change"),
        *VERDICTS,
        StatusGroup("all", "All", tuple(Status), "Every mutant"),
    )
}
BY_STATUS = {status: group for group in VERDICTS for status in group.statuses}
_IN_A_BAR = [FILTERS[key] for key in ("killed", "timeout", "survived", "no-coverage", "unjudged")]


def segments(counts: Mapping[str, int]) -> list[tuple[StatusGroup, int, int]]:
    """Returns the segments of a stacked bar, each with its start and its width."""
    widths = [(group, group.count_in(counts)) for group in _IN_A_BAR if group.count_in(counts)]
    starts = accumulate((width for _, width in widths), initial=0)
    return [(group, start, width) for (group, width), start in zip(widths, starts, strict=False)]
