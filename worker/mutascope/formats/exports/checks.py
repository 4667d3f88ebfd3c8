"""Golden cases and optimizer checks in one shape. Their entries may come from anyone's upload."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mutascope.report.model import Report
from mutascope.report.sections.golden import cases_of
from mutascope.report.sections.optimizers import targets_of

GOLDEN = "golden"


class ExportedCheck(NamedTuple):
    #: `golden`, or the optimizer's name with its suite and device.
    group: str
    name: str
    status: str
    message: str


def golden_checks(report: Report) -> Iterator[ExportedCheck]:
    return (
        _check(GOLDEN, {**case.entry, "case": case.title or None}, "case") for case in cases_of(report.golden)
    )


def optimizer_checks(report: Report) -> Iterator[ExportedCheck]:
    for target in targets_of(report.optimizers):
        for check in target.checks:
            # The waiver comes first, since some formats keep only the start of a message.
            labelled = (
                ("Waived: ", check.text("waived")),
                ("", check.text("message")),
                ("Effect: ", check.text("effect")),
            )
            message = "\n".join(label + text for label, text in labelled if text)
            yield _check(target.title, {**check.entry, "message": message}, "name")


def _check(group: str, entry: dict[str, Any], key: str) -> ExportedCheck:
    name, status, message = (entry.get(field) for field in (key, "status", "message"))
    return ExportedCheck(
        group, "unnamed" if name is None else str(name), str(status or "unknown"), str(message or "")
    )
