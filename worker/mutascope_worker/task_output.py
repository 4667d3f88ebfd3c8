"""Runs a task's process, and collects its events and its log into batches for the database."""

import codecs
import contextlib
import json
import subprocess
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import IO

import msgspec

from mutascope.report.decoder import TestNames, from_json, read_mutants
from mutascope.report.document import MAX_BYTES
from mutascope.report.model import Report
from mutascope.report.sections.remedies import Fix
from mutascope_server.jobs.steps.results import Batch, Place
from mutascope_worker import processes
from mutascope_worker.masker import Masker
from mutascope_worker.sandbox.launcher import Launch
from mutascope_worker.task_process import messages
from mutascope_worker.task_process.messages import TaskInput

#: The first LOG_HEAD characters of a try's log are stored as they come, and the last LOG_TAIL at the end.
LOG_HEAD, LOG_TAIL = 2**19, 2**16
_BATCH_SECONDS, _LONGEST_BATCH = 1.0, 10.0
#: How long to wait for the log's pipe to close. Janitors keep it open until the task's last process is gone.
_CLEANING_SECONDS = 20


@dataclass
class TaskOutcome:
    #: Why the task failed, or empty if it succeeded.
    failure: str = "The task's process ended without a message."
    is_final: bool = False
    lacks_gpu: bool = False
    plan: Report | None = None
    gpu: str = ""
    #: The job's kinds for which the commit has something to run.
    kinds: tuple[str, ...] = ()
    fix: Fix | None = None


class TaskOutput:
    def __init__(self, places: Mapping[str, Place], masker: Masker) -> None:
        self._masker = masker
        self.outcome = TaskOutcome()
        #: The end of the log.
        self.tail = ""
        self._places, self._lock, self._batch = places, threading.Lock(), Batch()
        self._logged, self._has_ended = 0, False

    def run(
        self, task_input: TaskInput, launch: Launch, stop: threading.Event, write: Callable[[Batch], object]
    ) -> None:
        """Run the process, and leave none of its children alive. Raises Stopped, and what `write` raises."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        readers: list[threading.Thread] = []
        with contextlib.ExitStack() as stack:
            stack.callback(_join, readers)
            process = stack.enter_context(processes.started(launch.command, **pipes, **launch.options))
            assert process.stdin
            for read, pipe in (self._read_events, process.stdout), (self._read_log, process.stderr):
                readers.append(threading.Thread(target=read, args=(pipe,), daemon=True))
                readers[-1].start()
            stack.callback(_close, process.stdin)
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(json.dumps(vars(task_input)).encode() + b"\n")
                process.stdin.flush()
            due = monotonic() + _BATCH_SECONDS
            while readers[0].is_alive():
                readers[0].join(0.1)
                if stop.is_set():
                    raise processes.Stopped
                began = monotonic()
                batch = self.take() if began >= due else Batch()
                if batch != Batch():
                    write(batch)
                    # Shards compete for the job's lock, so write less often when writes are slow.
                    due = monotonic() + min(max(_BATCH_SECONDS, 10 * (monotonic() - began)), _LONGEST_BATCH)
        if not self._has_ended:
            how = f"died of signal {-process.returncode}" if process.returncode < 0 else "crashed"
            self.outcome.failure = f"The task's process {how}."
        unwritten = self._logged - LOG_HEAD
        if unwritten > LOG_TAIL:
            self._batch.log += f"\n[{unwritten - LOG_TAIL:,} characters are left out]\n"
        if unwritten > 0:
            self._batch.log += self.tail[-unwritten:]

    def take(self) -> Batch:
        with self._lock:
            batch, self._batch = self._batch, Batch()
        return batch

    def _read_log(self, pipe: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with pipe:
            while line := pipe.readline(LOG_TAIL):
                # Keep only the last state of a progress bar.
                text = self._masker.text(decoder.decode(line).replace("\r\n", "\n").rpartition("\r")[2])
                with self._lock:
                    self._batch.log += text[: max(0, LOG_HEAD - self._logged)]
                    self._logged += len(text)
                    self.tail = (self.tail + text)[-LOG_TAIL:]

    def _read_events(self, pipe: IO[bytes]) -> None:
        with pipe:
            while (line := pipe.readline(MAX_BYTES)).endswith(b"\n"):
                try:
                    with self._lock:
                        masked = self._masker.event(json.loads(line))
                        self._note(msgspec.convert(masked, messages.TaskEvent), self._batch)
                except (ValueError, LookupError, TypeError, RecursionError) as error:
                    self.outcome.failure = f"The task's process said something unreadable: {error}."
                    self._has_ended = True
                    return

    def _note(self, event: messages.TaskEvent, batch: Batch) -> None:
        match event:
            case messages.VerdictEvent():
                (mutant,) = read_mutants([event.mutant], TestNames({}))
                batch.mutants[self._places[mutant.id]] = mutant
            case messages.CacheEvent():
                batch.entries[event.mutant, event.seed] = event.body
            case messages.SummaryEvent():
                batch.report = from_json(event.report)
                batch.flaky |= event.flaky
            case messages.ActivityEvent():
                batch.activity = event.text
            case messages.OverheadEvent():
                batch.overhead = event.seconds
            case messages.PlanEvent():
                self.outcome.plan = from_json(event.report)
                self.outcome.gpu, self.outcome.kinds = event.gpu, tuple(event.kinds)
            case messages.FixEvent():
                self.outcome.fix = Fix.of(event.fix)
            case messages.EndEvent(message=""):
                self.outcome.failure, self._has_ended = "", True
            case messages.EndEvent():
                self.outcome = TaskOutcome(event.message, event.is_final, event.lacks_gpu)
                self._has_ended = True


def _close(pipe: IO[bytes]) -> None:
    with contextlib.suppress(OSError):
        pipe.close()


def _join(readers: list[threading.Thread]) -> None:
    for reader in readers:
        reader.join(_CLEANING_SECONDS)
