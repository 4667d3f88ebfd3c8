"""Records what a test depends on: its lines, the files that it reads, and what cannot be traced."""

from __future__ import annotations

import contextlib
import hashlib
import mmap
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from .. import processes, writes
from ..channel import Channel
from ..compat import cpython, torch_internals
from ..imports import loaded_modules, users_path
from ..protocol import ALL_VARIABLES, BlindCause, BlindKind, ProbeJob, RunSummary, Trace
from ..system import inside, module_attributes, os
from .callers import (
    STANDARD_LIBRARY,
    callers,
    is_in_foreign_import,
    is_pytests,
    is_third_party,
    nearest_caller,
)
from .commands import untraced_program
from .import_announcer import ImportAnnouncer
from .late_imports import LateImports
from .subprocesses import note_launch
from .tracer import Marks, Tracer

#: *blind*: project code may have run unseen. *forked*: files may have been read unseen.
#: *exclusive*: it uses something that parallel slots would share, such as a port or a GPU.
#: Unless that is only a GPU, it is also *hostwide*: other runs on the machine would share it too.
#: *external*: it writes a file, reads one beyond the project and its packages, or is *online*.
_FLAG_COUNT = 5
_BLIND, _FORKED, _EXCLUSIVE, _EXTERNAL, _ONLINE = range(_FLAG_COUNT)
#: An observer keeps its flags, and its tracer the lines, in memory that forks share.
SHARED_MAPS = 2
_NETWORK = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}

_LOADERS = (
    "<frozen importlib",
    "/importlib/metadata",
    "/importlib_metadata/",
    "/linecache.py",
    "/tokenize.py",
)
#: The test map needs to know which functions run, and not each line of their loops.
_MAPPED_CALLS = 20
_THREAD_STARTS = ("_thread.start_new_thread", "_thread.start_joinable_thread")


class Observer:
    def __init__(self, channel: Channel, job: ProbeJob) -> None:
        """The job's `observe` has the line counts of the files whose lines are traced."""
        self._channel, self._slot = channel, job["slot"]
        self._traces_lines = bool(job.get("observe"))
        self._root = job["slot"]["root"]
        self._scratch = os.path.dirname(job["slot"]["folder"])
        self._flags = mmap.mmap(-1, _FLAG_COUNT)
        self._reads: set[str] = set()
        self._variables: set[str] = set()
        self._marks: list[Marks] = []
        self._active = False
        self._paused_threads: list[int] = []
        #: Why the current test is blind, and the last launch that made any test blind.
        self._cause: BlindCause | None = None
        self._launch: BlindCause | None = None
        self._header_launch: BlindCause | None = None
        self._sought: set[str] = set()
        self._written: set[str] = set()
        hooks = {
            **dict.fromkeys(cpython.PATH_FILES, self._on_existence),
            os.environ.__getitem__.__code__.co_filename: self._on_environment,
            cpython.PROCESS_FILE: self._on_start,
        }
        most_calls = _MAPPED_CALLS if job.get("maps") else 0
        self._tracer = Tracer(self._root, job.get("observe", {}), hooks, most_calls)  # type: ignore[arg-type]
        sys.addaudithook(self._audit)
        self._late_imports = LateImports(
            self._root, lambda: [*self._marks, self._tracer.drain(keeps_marks=True)]
        )
        self._announcer = ImportAnnouncer(channel, job["slot"], self._tracer, self._late_imports)
        if job.get("announce_imports"):
            sys.meta_path.insert(0, self._announcer)
        if "expected_imports" in job:
            self._late_imports.watch_preloaded(job["expected_imports"], ends_test=bool(job["tests"]))

    def start(self, traced: bool = True) -> None:
        self._marks = []
        if processes.has_workers() or (self._launch and not processes.HAS_PROC):
            self._flags[_FORKED] = self._flags[_EXCLUSIVE] = 1
            self._go_blind(self._launch or self._header_launch)
        # On a GPU, backward() runs in native threads, which the tracer cannot follow.
        if switch := module_attributes(sys.modules.get("torch.autograd")).get("set_multithreading_enabled"):
            switch(False)
        self._active = True
        if traced:
            self._tracer.start()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Keep the probe's own work out of the trace."""
        self._paused_threads.append(threading.get_ident())
        try:
            with self._tracer.paused():
                yield
        finally:
            self._paused_threads.remove(threading.get_ident())

    @contextlib.contextmanager
    def keeping_for_forks(self) -> Iterator[None]:
        """Pause, and give each fork that leaves the block its own copy of what is in shared memory."""
        self.end_phase()
        flags = self._flags[:]
        with self.paused():
            yield
            self._tracer.drain()  # what a killed fork has left
            self._flags[:] = flags

    def end_phase(self) -> None:
        # If a test has forked, only the parent collects the lines, which are in shared memory.
        if self._traces_lines and self._channel.is_ours:
            self._marks.append(self._tracer.drain())
            self._flags[_EXCLUSIVE] |= processes.listens_on_fixed_port()

    def stop(self) -> Trace:
        if not self._tracer.stop():
            self._flags[_BLIND] = 1
            self._cause = None if self._cause and self._cause["kind"] == "process" else self._cause
        self._active = False
        self.end_phase()
        self._flags[_EXCLUSIVE] |= "MASTER_PORT" in os.environ
        blind, forked, hostwide, external, online = map(bool, self._flags[:])
        self._flags[:] = bytes(_FLAG_COUNT)
        seen: Trace = {"blind": blind, "forked": forked, "hostwide": hostwide, "online": online}
        seen["exclusive"] = hostwide or torch_internals.uses_cuda()
        seen["external"] = external or online or hostwide
        if self._cause:
            seen["blind_cause"], self._cause = self._cause, None
        for marks in self._marks:
            for kind, files in marks.items():
                for path, lines in files.items():
                    seen.setdefault(kind, {}).setdefault(path, []).extend(lines)
        if late_imports := self._late_imports.take():
            seen["late_imports"] = late_imports
        # Hash only the call phase, since a test that runs alone also sets up the shared fixtures.
        call = self._marks[1]["lines"] if len(self._marks) > 2 else {}
        seen["route"] = hashlib.sha256(ascii(call).encode()).hexdigest()[:16]
        seen["reads"], self._reads = sorted(self._reads), set()
        seen["missing"] = self._announcer.take_missing()
        return seen

    def codes_run(self) -> list[tuple[CodeType, dict[str, Any]]]:
        """The project's code that has run since `start`, with its globals."""
        return list(self._tracer.codes.values())

    def library_codes_run(self) -> list[tuple[CodeType, dict[str, Any]]]:
        return list(self._tracer.library_codes.values())

    def files_run(self) -> set[str]:
        return {self._tracer.path_of(code.co_filename) or "" for code, _ in self.codes_run()}

    def summary(self) -> RunSummary:
        """The modules, environment variables and paths that the whole run has used."""
        return {
            **loaded_modules(self._slot),
            "variables": sorted(self._variables),
            "sought": sorted(self._sought),
            "written": sorted(self._written),
        }

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._active or (self._paused_threads and threading.get_ident() in self._paused_threads):
            return
        if event in writes.EVENTS:
            for path in writes.written_paths(event, arguments):
                self._on_write(path)
        if event in ("object.__getattr__", "object.__setattr__"):
            if arguments[1] in ("__defaults__", "__kwdefaults__"):
                self._tracer.mark_signature(arguments[0])
        elif event in ("open", "os.listdir", "os.scandir"):
            if event != "open" or arguments[2] & os.O_ACCMODE != os.O_WRONLY:
                self._on_read("." if arguments[0] is None else arguments[0])
        elif event in cpython.LAUNCHES:
            if not is_in_foreign_import(self._slot):
                self._flags[_EXTERNAL] = 1
                if program := untraced_program(event, arguments, self._root):
                    self._on_launch(program)
        elif event in ("os.fork", "os.forkpty"):
            self._flags[_FORKED] = self._flags[_EXCLUSIVE] = 1
        elif event == "socket.bind":
            address = arguments[1]
            self._flags[_EXCLUSIVE] |= isinstance(address, tuple) and address[1] != 0
        elif event in _NETWORK:
            self._flags[_ONLINE] = 1
            # The peer may be an untraced server that an earlier test started from the project's code.
            self._go_blind(self._launch)
        elif event in _THREAD_STARTS:
            if sys._getframe(1).f_globals.get("__name__") != "threading":
                self._go_blind(self._cause_here("thread", event))
        elif event == "sys.settrace" and self._tracer.path_of(sys._getframe(1).f_code.co_filename):
            self._go_blind(self._cause_here("tracer", event))

    def _on_launch(self, program: str) -> None:
        cause = self._cause_here("process", program)
        if any(frame.f_code.co_name == "pytest_report_header" for frame in callers()):
            self._header_launch = cause  # its result is only printed, so it matters only if it stays alive
        else:
            self._launch, self._flags[_EXCLUSIVE] = cause, 1
            self._go_blind(cause)

    def _go_blind(self, cause: BlindCause | None) -> None:
        if cause:
            self._flags[_BLIND] = 1
            # The test map can follow a process, so that must not hide another cause.
            self._cause = (self._cause or cause) if cause["kind"] == "process" else cause

    def _cause_here(self, kind: BlindKind, name: str) -> BlindCause:
        for frame in callers():
            if inside(frame.f_code.co_filename, self._root):
                path = os.path.relpath(frame.f_code.co_filename, self._root)
                return {"kind": kind, "name": name, "place": f"{path}:{frame.f_lineno}"}
        return {"kind": kind, "name": name, "place": ""}

    def _on_read(self, target: Any) -> None:
        caller = sys._getframe(2)
        path = "" if is_pytests(caller) else writes.absolute(target)
        if not path:
            return
        is_loader = any(part in caller.f_code.co_filename for part in _LOADERS)
        if is_loader and (path.endswith((".py", ".pyc", ".zip")) or not os.path.isfile(path)):
            return
        inner = os.path.relpath(path, self._root) if inside(path, self._root) else self._tracer.path_of(path)
        if inner is not None:
            self._reads.add(inner)
            self._tracer.mark_file(path)
        else:
            self._note_outside(path, self._reads)

    def _note_outside(self, path: str, found: set[str]) -> None:
        if path := users_path(path, self._slot):
            found.add(path)
            is_installed = inside(path, STANDARD_LIBRARY) or is_third_party(path)
            self._flags[_EXTERNAL] |= not is_installed and not is_in_foreign_import(self._slot)

    def _on_write(self, path: str) -> None:
        is_outside = not inside(os.path.realpath(path), self._scratch)
        if is_outside:
            self._written.add(path)
        if not is_in_foreign_import(self._slot):
            self._flags[_EXTERNAL] = 1
            self._flags[_EXCLUSIVE] |= is_outside

    def _on_environment(self, frame: FrameType, event: str, argument: Any) -> None:
        caller = frame.f_back
        if frame.f_code.co_name == "__iter__" and not is_pytests(frame):
            self._variables.add(ALL_VARIABLES)
        if frame.f_code.co_name != "__getitem__" or caller is None:
            return
        is_copy = caller.f_code.co_name in ("copy", "__iter__")
        name = None if is_copy or is_pytests(caller) else frame.f_locals.get("key")
        if isinstance(name, str):
            self._variables.add(name)

    def _on_existence(self, frame: FrameType, event: str, argument: Any) -> None:
        """Note the paths that the project checks for, since a skipped test never opens its file."""
        sought = cpython.sought_path(frame)
        found = None if sought is None else nearest_caller(frame)
        if found and inside(found.f_code.co_filename, self._root):
            path = writes.absolute(sought)
            if inside(path, self._root):
                self._sought.add(os.path.relpath(path, self._root))
            elif path:
                self._note_outside(path, self._sought)

    def _on_start(self, frame: FrameType, event: str, argument: Any) -> None:
        if cpython.starts_interpreter(frame):
            note_launch()
            self._on_launch("multiprocessing")
