"""Turns pytest's reports on tests and collectors into the results that are sent to the engine."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any, Literal

from ..channel import Channel
from ..markers import take_marks
from ..protocol import OUT_OF_MEMORY, ProbeJob, TestDetails
from ..system import os

MAX_MESSAGE = 400
_MAX_CAUSES = 20
#: The messages with which a subprocess reports that the workspace refused a write.
_DENIAL = re.compile(r"Permission denied(?:: '.*')?|Invalid cross-device link")
#: The report attributes in which the golden and optim plugins store results. Copied to avoid importing them.
ENTRIES: dict[Literal["golden", "optim"], str] = {"golden": "mutascope_golden", "optim": "mutascope_optim"}


def brief(excinfo: Any, *_: Any, **__: Any) -> str:
    """Stands in for pytest's traceback rendering, which costs more than most tests."""
    try:
        return _noting_gpu_memory(str(excinfo.exconly())[:MAX_MESSAGE], excinfo.value)
    except Exception:
        return str(excinfo.typename)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yields the error, and those that it was raised from or while handling."""
    for _ in range(_MAX_CAUSES):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _noting_gpu_memory(message: str, error: BaseException | None, output: str = "") -> str:
    """Prefix the message with a note if only a chained exception or the output shows a GPU OOM error."""
    texts = [output]
    for cause in causes(error):
        with contextlib.suppress(Exception):
            texts.append(f"{type(cause).__name__}: {cause}")
    if not OUT_OF_MEMORY.search(message) and any(map(OUT_OF_MEMORY.search, texts)):
        return f"After running out of GPU memory: {message}"
    return message


def headline(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr).strip()[:MAX_MESSAGE]


def skip_reason(report: Any) -> str:
    found = report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(report, "wasxfail", "")
    return str(found).removeprefix("Skipped: ")[:MAX_MESSAGE]


def result_of(reports: list[Any], job: ProbeJob) -> TestDetails:
    """Combine all of a test's reports, since a failing subtest leaves the main report passed."""
    result: TestDetails = {"outcome": "passed"}
    if failures := [report for report in reports if report.failed]:
        output = "".join(text for _, text in failures[0].sections)  # may hold a child's GPU OOM error
        message = _noting_gpu_memory(headline(failures[0]), None, output)
        result = {"outcome": "failed", "message": message, "is_check": True}
    elif not any(report.when == "call" and report.passed for report in reports):
        result["outcome"] = "xfailed" if any(hasattr(each, "wasxfail") for each in reports) else "skipped"
        result["reason"] = next(filter(None, map(skip_reason, reports)), "")
    said = (text for report in reports[-1:] for _, text in report.sections)
    if denial := next(filter(None, map(_DENIAL.search, said)), None):
        result["denial"] = denial[0][-MAX_MESSAGE:]
    for kind, attribute in ENTRIES.items() if job.get("list_tests") and reports else ():
        if entries := getattr(reports[-1], attribute, None):
            result[kind] = entries
    if job.get("marks"):
        result["marks"] = take_marks(job["marks"])
    return result


class CollectionReporter:
    """A pytest plugin that reports the files and classes which are skipped or cannot be collected."""

    def __init__(self, channel: Channel, job: ProbeJob) -> None:
        self._channel, self._job = channel, job
        self._paths: dict[str, Any] = {}
        self._stops = job["stop"] and not job.get("show")

    def pytest_collectstart(self, collector: Any) -> None:
        self._paths[collector.nodeid] = collector.path
        if self._stops:
            collector.repr_failure = brief

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped and self._job.get("list_tests"):
            details: TestDetails = {"outcome": "skipped", "reason": skip_reason(report)}
            self._channel.send(
                {"event": "skipped", "id": report.nodeid, "key": report.nodeid, "details": details}
            )
        if report.failed:
            root, id = self._job["slot"]["root"], report.nodeid
            path, detail = os.path.relpath(self._paths.get(id, root), root), str(report.longrepr)
            self._channel.send(
                {"event": "broken", "id": id, "path": path, "message": headline(report), "detail": detail}
            )
            if self._stops:
                os._exit(0)
