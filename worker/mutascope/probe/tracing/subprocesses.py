"""Follows the Python processes that tests start, so that the map knows which functions they run.

All processes append to one log. Each notes the interpreters that it launches, and each interpreter notes that
it has started. If as many have started as were launched, and no other program was, the log is complete.
"""

from __future__ import annotations

import atexit
import contextlib
import sys
import threading
from collections import Counter
from types import CodeType, FrameType, FunctionType
from typing import Any

from .. import writes
from ..compat import cpython
from ..isolation import project_path
from ..protocol import SUBPROCESS_LOG, SubprocessTrace
from ..system import open, os
from .native_threads import NativeThreads

#: What a line of the log can say. `_RAN` is followed by a line number and a path, and `_READ` by a path.
_LAUNCHED, _STARTED, _UNSEEN, _NATIVE, _RAN, _READ = "launched", "started", "unseen", "native", "ran", "read"
_IMPORT_SYSTEM = ("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "importlib_metadata")
#: This process's log, if it has one. A test may clear the variable that names it.
_log = ""


class SubprocessLog:
    """The test process's end."""

    def __init__(self, folder: str, root: str) -> None:
        """The log is kept in `folder`. `root` is the project's."""
        self._folder, self._root, self._lines = folder, root, list[str]()
        self.begin()
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in cpython.LAUNCHES:
            _note_program(self._root, event, arguments, cpython.audited_module())

    def begin(self) -> None:
        """Start a log for this process. A fork calls it too, and keeps what its server has noted."""
        self._lines += self._read()
        _use_log(os.path.join(self._folder, f"subprocesses-{os.getpid()}"))

    def _read(self) -> list[str]:
        with contextlib.suppress(OSError), open(_log, "rb") as file:
            return os.fsdecode(file.read()).splitlines()
        return []

    def trace(self) -> SubprocessTrace:
        entries = [line.partition(" ")[::2] for line in (*self._lines, *self._read())]
        with contextlib.suppress(OSError):
            os.unlink(_log)
        counts, ran = Counter(kind for kind, _ in entries), dict[str, list[int]]()
        for line, path in (rest.split(" ", 1) for kind, rest in set(entries) if kind == _RAN):
            ran.setdefault(path, []).append(int(line))
        return {
            "is_complete": not counts[_UNSEEN] and 0 < counts[_LAUNCHED] <= counts[_STARTED],
            "has_native_threads": bool(counts[_NATIVE]),
            "ran": ran,
            "reads": sorted({rest for kind, rest in entries if kind == _READ}),
        }


def _use_log(path: str) -> None:
    global _log  # noqa: PLW0603 - there is one for each process
    _log = os.environ[SUBPROCESS_LOG] = path


def _note(*words: object) -> None:
    with contextlib.suppress(OSError):  # also if there is no log, as in runs that make no map
        log = os.open(_log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(log, os.fsencode(" ".join(map(str, words)) + "\n"))
        os.close(log)


def note_launch() -> None:
    """For the interpreters of multiprocessing, which it starts without an audit event."""
    _note(_LAUNCHED)


def _note_program(root: str, event: str, arguments: tuple[Any, ...], caller: str) -> None:
    from . import commands  # late, since few subprocesses need it

    is_repeat = event != "subprocess.Popen" and caller == "subprocess"
    if is_repeat or commands.is_missing(event, arguments):
        return
    if commands.untraced_program(event, arguments, root):
        _note(_LAUNCHED if commands.starts_python(event, arguments) else _UNSEEN)


class SubprocessTracer:
    """A subprocess's end. It notes each of the project's functions when it is first called."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._has_ended = False
        self._noted: set[tuple[object, ...]] = set()
        self._paths: dict[str, str | None] = {}

    def start(self) -> None:
        arguments = getattr(sys, "orig_argv", None)
        if arguments is None or cpython.is_multiprocessing_helper(arguments):
            return
        _use_log(os.environ[SUBPROCESS_LOG])
        atexit.register(self._end, NativeThreads(is_new_process=True))
        threading.settrace(self._trace_call)
        sys.settrace(self._trace_call)
        sys.addaudithook(self._audit)
        _note(_STARTED)

    def _end(self, threads: NativeThreads) -> None:
        """Stop before the interpreter empties the modules that the hooks need."""
        self._has_ended = True
        sys.settrace(None)
        if threads.have_run():
            _note(_NATIVE)

    def _note_once(self, *words: object) -> None:
        if words not in self._noted:
            self._noted.add(words)
            _note(*words)

    def _path_of(self, filename: str) -> str | None:
        if filename not in self._paths:
            self._paths[filename] = None if filename.startswith("<") else project_path(filename)
        return self._paths[filename]

    def _trace_call(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if path := self._path_of(code.co_filename):
            self._note_function(code)
            if code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
                self._note_once(_READ, path)  # a script, all of which counts as used
        elif code.co_filename == cpython.PROCESS_FILE and cpython.starts_interpreter(frame):
            note_launch()
        elif code.co_filename in cpython.PATH_FILES:
            sought = writes.absolute(cpython.sought_path(frame))
            if not sought.endswith(".py"):  # tracebacks and warnings look for those
                self._note_read(sought)

    def _note_read(self, absolute: str) -> None:
        if path := absolute and self._path_of(absolute):
            self._note_once(_READ, path)

    def _note_function(self, code: CodeType) -> None:
        if path := self._path_of(code.co_filename):
            self._note_once(_RAN, 0 if code.co_name == "<module>" else code.co_firstlineno, path)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._has_ended:
            return
        if event in cpython.LAUNCHES:
            _note_program(self._root, event, arguments, cpython.audited_module())
        elif event == "object.__getattr__":
            subject, name = arguments
            if name in ("__defaults__", "__kwdefaults__") and type(subject) is FunctionType:
                self._note_function(subject.__code__)
        elif event in ("open", "os.listdir", "os.scandir"):
            if not cpython.audited_module().startswith(_IMPORT_SYSTEM):
                self._note_read(writes.absolute("." if arguments[0] is None else arguments[0]))
        elif event == "sys.settrace" and cpython.audited_module() != "threading":
            self._note_once(_UNSEEN)
