"""Golden cases and optimizer checks in one shape."""

from collections.abc import Iterator
from typing import NamedTuple

from mutascope.report.model import Report

GOLDEN = "golden"


class ExportedCheck(NamedTuple):
    #: `golden`, or the optimizer's name with its suite and device.
    group: str
    name: str
    status: str
    message: str


def golden_checks(report: Report) -> Iterator[ExportedCheck]:
    for case in report.golden:
        yield ExportedCheck(GOLDEN, case.title or "unnamed", case.status, case.message)


def optimizer_checks(report: Report) -> Iterator[ExportedCheck]:
    for target in report.optimizers:
        for check in target.checks:
            # The waiver comes first, since some formats keep only the start of a message.
            labelled = (
                ("Waived: ", check.waived),
                ("", check.message),
                ("Effect: ", check.effect),
            )
            message = "\n".join(label + text for label, text in labelled if text)
            yield ExportedCheck(target.title, check.name or "unnamed", check.status, message)
