"""What the process tells its worker: events as lines of JSON, and a log on stderr."""

import dataclasses
import json
import os
import sys
import threading
from collections.abc import Mapping
from time import monotonic
from typing import Any

import msgspec

from mutascope.engine.progress import Progress
from mutascope.report.document import mutant_to_json, to_json
from mutascope.report.model import Mutant, Report
from mutascope.report.sections.remedies import Fix
from mutascope.text import plural


class TaskReporter(Progress):
    def __init__(self, checkout: str) -> None:
        # Whatever else is printed, here or in a child, must land in the log.
        self._events = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        self._checkout, self._lock = checkout + os.sep, threading.Lock()
        #: When the engine started, until it has come to its first mutant.
        self.began: float | None = None

    def send(self, event: str, **fields: Any) -> None:
        with self._lock:
            print(json.dumps({"event": event, **fields}), file=self._events, flush=True)

    def relative(self, text: str) -> str:
        """So that a message reads the same from every node."""
        return text.replace(self._checkout, "").replace(self._checkout[:-1], "the repository")

    def _all_relative(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._all_relative(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._all_relative, value))
        return self.relative(value) if isinstance(value, str) else value

    def stage(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)
        self.send("activity", text=text)

    def expect(self, count: int) -> None:
        self.stage(f"Testing {plural(count, 'mutant')}")
        if self.began is not None:
            self.send("overhead", seconds=monotonic() - self.began)
            self.began = None

    def settled(self, mutant: Mutant) -> None:
        told = {
            name: self._all_relative(getattr(mutant, name)) for name in ("reason", "evidence", "next_step")
        }
        self.send("mutant", mutant=mutant_to_json(dataclasses.replace(mutant, **told)))

    def described(self, report: Report, flaky: Mapping[str, dict[str, str]]) -> None:
        findings = self._all_relative(report.findings)
        results = [each._replace(message=self.relative(each.message)) for each in report.test_results]
        bare = dataclasses.replace(report, files={}, other_files=[], findings=findings, test_results=results)
        self.send("described", report=to_json(bare), flaky=flaky)

    def fixed(self, fix: Fix) -> None:
        told = {name: self._all_relative(getattr(fix, name)) for name in ("left", "skipped", "notes")}
        self.send("fixed", fix=msgspec.structs.replace(fix, **told).to_json())
