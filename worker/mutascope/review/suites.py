"""Finds the golden cases and optimizer checks that a change has broken, removed, skipped or waived."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mutascope.formats.exports.entries import SENTENCE_WIDTH, one_line
from mutascope.report.model import Report
from mutascope.report.sections.optimizers import RESULTS
from mutascope.review.model import Regression, SuiteChanges


class SuiteItem(NamedTuple):
    title: str
    #: One of `optimizers.RESULTS`.
    result: str
    message: str


#: A report's golden cases or optimizer checks, keyed by name and device.
Items = Mapping[tuple[tuple[str, ...], str], SuiteItem]


def golden_items(report: Report) -> Items:
    cases = sorted(report.golden, key=lambda case: case.status == "failed")
    return {(case.key[:2], case.key[2]): SuiteItem(case.title, case.status, case.message) for case in cases}


def optimizer_items(report: Report) -> Items:
    pairs = [(target, check) for target in report.optimizers for check in target.checks]
    pairs.sort(key=lambda pair: pair[1].result == RESULTS[0])  # if a check is repeated, its failure wins
    return {
        ((*target.key[:2], check.name), target.key[2]): SuiteItem(
            f"{target.title}: {check.name}",
            check.result,
            check.waived if check.result == "waived" else check.message,
        )
        for target, check in pairs
    }


def outcome(
    head: Report, base: Report | None, items: Callable[[Report], Items], removed: Sequence[str]
) -> SuiteChanges:
    """Compare the head's items with the base's. `removed` names the suites that the change deletes."""
    olds, news = items(base) if base else {}, items(head)
    found = SuiteChanges(ran=sum(new.result != "skipped" for new in news.values()))
    for key, new in news.items():
        was = olds[key].result if key in olds else "skipped"
        if new.result == was == "failed":
            found.failed_before += 1
        elif new.result == "failed":
            change = "failed" if base is None else "new" if was == "skipped" else "regressed"
            found.failures.append(_regression(new, change))
        elif new.result in ("skipped", "waived") and was not in ("skipped", new.result):
            found.losses.append(_regression(new, new.result, was))
    names, devices = {name for name, _ in news}, {device for _, device in news}
    gone = [
        old
        for (name, device), old in olds.items()
        # An item that is missing only because this machine lacks the base's GPU was not removed.
        if (name, device) not in news and old.result != "skipped" and (device in devices or name not in names)
    ]
    if not head.complete:
        found.is_cut_short = bool(gone) or not (news or head.tests)
    elif news or removed or (head.tests and not head.tool):  # if no test ran, nothing counts as gone
        found.losses += [_regression(old._replace(message=""), "removed", old.result) for old in gone]
    if not any(each.change == "removed" for each in found.losses):
        found.losses += [Regression(one_line(name), "suite-removed") for name in removed]
    found.failures.sort(key=lambda each: each.change != "regressed")
    found.losses.sort(key=lambda each: not each.was_failing)
    return found


def _regression(item: SuiteItem, change: str, was: str = "") -> Regression:
    return Regression(one_line(item.title), change, one_line(item.message, SENTENCE_WIDTH), was == "failed")
