"""What a worker and a task's process send each other.

The worker writes one TaskInput to stdin as JSON. The process writes events to stdout as lines of JSON,
and its log to stderr.
"""

import json
import os
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from mutascope.engine.progress import Progress
from mutascope.report.document import mutant_to_json, to_json
from mutascope.report.model import Mutant, Report
from mutascope.report.sections.remedies import Fix
from mutascope.text import plural


class ScopeFolders(NamedTuple):
    """The folders that a node keeps between the jobs of one branch or pull request."""

    home: Path
    environments: Path


@dataclass
class TaskInput:
    checkout: str
    python: str
    lanes: int
    device: str
    kinds: list[str]
    #: The `ScopeFolders` that the task may write to, and the default branch's, which other refs may read.
    own_folders: list[str] = field(default_factory=list)
    shared_folders: list[str] = field(default_factory=list)
    #: The shard's kind. It is empty for the plan and the fix.
    kind: str = ""
    #: Maps the id of each mutant to test to its file.
    mutants: dict[str, str] = field(default_factory=dict)
    flaky: dict[str, dict[str, str]] = field(default_factory=dict)
    no_cache: bool = False
    #: True until the task's first failure. Tests that run out of GPU memory then fail it, for a retry.
    may_be_repeated: bool = False
    #: The mutant id, seed and body of each cache entry. The baseline and the test map have an empty id.
    known: list[tuple[str, int, dict[str, Any]]] = field(default_factory=list)
    #: The files of the `SharedLock`s for the GPU and the host, if other slots share them.
    gpu_turns: list[str] = field(default_factory=list)
    host_turns: list[str] = field(default_factory=list)
    #: For a pull request: the base branch's name and tip, and for the plan also the merge base.
    base_branch: str = ""
    base_tip: str = ""
    merge_base: str = ""
    #: When planning the job on a merge base: the report of the pull request's head.
    head: dict[str, Any] | None = None
    has_gpu_nodes: bool = False
    #: For a fix: the report of the finished run, and the time that it may take.
    report: dict[str, Any] | None = None
    seconds: float | None = None


class _Event(Struct, tag_field="event", tag=True):
    """Reports, mutants and fixes travel as their JSON in a report, which `Masker` knows."""


class ActivityEvent(_Event):
    text: str


class OverheadEvent(_Event):
    seconds: float


class VerdictEvent(_Event):
    mutant: dict[str, Any]


class CacheEvent(_Event):
    mutant: str
    seed: int
    body: dict[str, Any]


class SummaryEvent(_Event):
    """The shard's report without its mutants, and the findings on flaky tests by test key."""

    report: dict[str, Any]
    flaky: dict[str, dict[str, Any]]


class PlanEvent(_Event):
    report: dict[str, Any]
    gpu: str
    #: The job's kinds for which the commit has something to run.
    kinds: list[str]


class FixEvent(_Event):
    fix: dict[str, Any]


class EndEvent(_Event):
    #: Why the task failed, or empty if it succeeded.
    message: str = ""
    is_final: bool = False
    lacks_gpu: bool = False


TaskEvent = (
    ActivityEvent | OverheadEvent | VerdictEvent | CacheEvent | SummaryEvent | PlanEvent | FixEvent | EndEvent
)


class TaskReporter(Progress):
    def __init__(self, checkout: str) -> None:
        # Keep stdout for events. Anything else that this process or a child prints goes to the log.
        self._events = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        self._checkout, self._lock = checkout + os.sep, threading.Lock()
        #: When the engine started. It is reset once the overhead has been reported.
        self.began: float | None = None

    def send(self, event: TaskEvent) -> None:
        # The standard library's encoder keeps NaN and lone surrogates, which msgspec's would not.
        line = json.dumps({"event": type(event).__name__, **asdict(event)})
        with self._lock:
            print(line, file=self._events, flush=True)

    def relative(self, text: str) -> str:
        """Remove the checkout's path, so that a message reads the same from every node."""
        return text.replace(self._checkout, "").replace(self._checkout[:-1], "the repository")

    def _all_relative(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._all_relative(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._all_relative, value))
        return self.relative(value) if isinstance(value, str) else value

    def stage(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)
        self.send(ActivityEvent(text))

    def expect(self, count: int) -> None:
        self.stage(f"Testing {plural(count, 'mutant')}")
        if self.began is not None:
            self.send(OverheadEvent(monotonic() - self.began))
            self.began = None

    def settled(self, mutant: Mutant) -> None:
        with_paths = "reason", "evidence", "next_step"
        texts = {name: self._all_relative(getattr(mutant, name)) for name in with_paths}
        self.send(VerdictEvent(mutant_to_json(replace(mutant, **texts))))

    def described(self, report: Report, flaky: Mapping[str, dict[str, str]]) -> None:
        findings = self._all_relative(report.findings)
        results = [each._replace(message=self.relative(each.message)) for each in report.test_results]
        bare = replace(report, files={}, other_files=[], findings=findings, test_results=results)
        self.send(SummaryEvent(to_json(bare), dict(flaky)))

    def fixed(self, fix: Fix) -> None:
        texts = {name: self._all_relative(getattr(fix, name)) for name in ("left", "skipped", "notes")}
        self.send(FixEvent(replace(fix, **texts).to_json()))
