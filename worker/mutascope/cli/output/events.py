"""Writes a run's plan and verdicts as JSON lines, for `--events`."""

import contextlib
import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from mutascope.cli.options import output_path
from mutascope.engine.progress import Progress
from mutascope.errors import BadInput, MutascopeError
from mutascope.mutate.generate import Candidate
from mutascope.report.model import SURVIVORS, Mutant, Report, Status
from mutascope.settings import STDOUT


class EventWriter(Progress):
    def __init__(self, stream: TextIO, name: str) -> None:
        self._stream, self._name = stream, name
        self._lock = threading.Lock()
        #: The file of each planned mutant, by id. None until the first plan.
        self._files: dict[str, str] | None = None
        #: Verdicts on mutants that no plan has counted yet.
        self._held: list[dict[str, Any]] = []
        #: The latest verdict on each mutant, by id.
        self._latest: dict[str, dict[str, Any]] = {}
        self._has_ended = False
        #: Why writing failed. A reader that has gone away is not an error.
        self.error: MutascopeError | None = None

    def planned(self, candidates: Sequence[Candidate]) -> None:
        with self._lock:
            self._plan({each.mutant.id: each.source.path for each in candidates})

    def provisional(self, mutant: Mutant) -> None:
        with self._lock:
            self._verdict(mutant, is_final=False)

    def settled(self, mutant: Mutant) -> None:
        with self._lock:
            self._verdict(mutant, is_final=mutant.status is not Status.PENDING)

    def finish(self, report: Report, stored: Path | None) -> None:
        """Write any verdict that only the report has, and then the `end` event."""
        unjudged = (Status.PENDING, Status.IGNORED)
        judged = [(file, mutant) for file, mutant in report.mutants() if mutant.status not in unjudged]
        with self._lock:
            self._plan({mutant.id: file for file, mutant in judged})
            for _, mutant in judged:
                self._verdict(mutant, is_final=True)
            end = {"event": "end", "complete": report.complete, "counts": report.counts}
            if estimate := report.estimate:
                end["estimate"] = estimate._asdict()
            else:
                end["score"] = report.score
            self._write(end | {"report": os.path.abspath(stored) if stored else None})
            self._has_ended = True

    def fail(self, error: MutascopeError) -> None:
        with self._lock:
            if not self._has_ended:
                self._write({"event": "end", "complete": False, "error": str(error)})

    def _plan(self, files: dict[str, str]) -> None:
        if self._files is not None and files.keys() <= self._files.keys():
            return
        self._files = (self._files or {}) | files
        self._write({"event": "plan", "mutants": len(self._files)})
        held, self._held = self._held, []
        for event in held:
            self._send(event)

    def _verdict(self, mutant: Mutant, is_final: bool) -> None:
        event: dict[str, Any] = {
            "event": "verdict",
            "id": mutant.id,
            "status": mutant.status.value,
            "final": is_final,
            "line": mutant.start.line,
        }
        if mutant.status in SURVIVORS:
            event |= {"cause": mutant.cause or None, "nextStep": mutant.next_step or None}
        before = self._latest.get(mutant.id)
        if event == before:
            return
        self._latest[mutant.id] = event
        if before and (before["status"], before["final"]) == (event["status"], event["final"]):
            # Only the diagnosis has improved. Readers may count verdicts, so this is another kind of event.
            fields = {name: event[name] for name in ("id", "line", "cause", "nextStep")}
            event = {"event": "diagnosis", **fields}
        self._send(event)

    def _send(self, event: dict[str, Any]) -> None:
        if self._files and event["id"] in self._files:
            self._write(event | {"file": self._files[event["id"]]})
        else:
            self._held.append(event)

    def _write(self, event: dict[str, Any]) -> None:
        try:
            self._stream.write(json.dumps(event) + "\n")
            self._stream.flush()
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                self.error = BadInput(f"Cannot write the events to {self._name}: {error.strerror}.")
            # The run goes on. Discard all further events, including what is still in the stream's buffer.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno(), inheritable=False)


@contextlib.contextmanager
def open_events(name: str | None, report: str | None) -> Iterator[EventWriter | None]:
    """Open the target of `--events`. If that is stdout, all other output goes to stderr meanwhile."""
    if name is None:
        yield None
        return
    with contextlib.ExitStack() as stack:
        if name == STDOUT:
            writer = EventWriter(sys.stdout, "standard output")
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        else:
            writer = EventWriter(stack.enter_context(_create(name, report)), name)
        try:
            yield writer
        except MutascopeError as error:
            writer.fail(error)
            raise


def _create(name: str, report: str | None) -> TextIO:
    path = output_path("--events", name, "events are JSON lines")
    if report and os.path.realpath(report) == os.path.realpath(path) != os.devnull:
        raise BadInput(f"--events and --report both name {name}. Name two files.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("w", encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {name}: {error.strerror}.") from None
