"""Golden cases and optimizer checks in one shape. Their entries may come from anyone's upload."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mutascope.report.golden import cases_of
from mutascope.report.model import Report

GOLDEN = "golden"


class Check(NamedTuple):
    #: `golden`, or the optimizer's name.
    group: str
    name: str
    status: str
    message: str


def golden_checks(report: Report) -> Iterator[Check]:
    return (
        _check(GOLDEN, {**case.entry, "case": case.title or None}, "case") for case in cases_of(report.golden)
    )


def optimizer_checks(report: Report) -> Iterator[Check]:
    for optimizer in report.optimizers:
        target = str(optimizer.get("target") or "optimizer")
        yield from (_check(target, check, "name") for check in optimizer.get("checks") or ())


def _check(group: str, entry: dict[str, Any], key: str) -> Check:
    name, status, message = (entry.get(field) for field in (key, "status", "message"))
    return Check(
        group, "unnamed" if name is None else str(name), str(status or "unknown"), str(message or "")
    )
