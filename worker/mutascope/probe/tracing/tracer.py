"""Records which lines of the project run, and which functions have their source or defaults inspected."""

from __future__ import annotations

import contextlib
import dis
import inspect
import mmap
import sys
import threading
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, Callable, Literal

from ..compat import cpython
from ..isolation import project_path
from ..protocol import Lines
from ..state.own_modules import is_small_library
from ..system import inside, module_attributes, os

TraceFunction = Callable[[FrameType, str, Any], Any]
MarkKind = Literal["lines", "signatures", "sources"]
Marks = dict[MarkKind, Lines]

KINDS: tuple[MarkKind, ...] = ("lines", "signatures", "sources")
_LINES, _SIGNATURES, _SOURCES = range(3)
#: Files under these prefixes are never the project's, so their links need not be resolved, which is slow.
_LIBRARIES = ("<", *(os.path.join(prefix, "lib", "python") for prefix in (sys.prefix, sys.base_prefix)))
#: Tells objects apart like `id`, which is slower because it calls every audit hook.
_address = object.__hash__


def is_library_frame(filename: str, home: object, root: str) -> bool:
    """Whether `filename` is library code, and `home`, the `__file__` in its frame's globals, agrees.

    Tracers then skip such frames by `home` alone, since reading `f_code` calls every audit hook.
    """
    if type(home) is not str:
        return False
    is_same = home == filename or filename.startswith("<frozen ")
    return is_same and home.startswith(_LIBRARIES) and not inside(home, root)


class Tracer:
    """Records lines in shared memory, so threads and forked children are seen like the main thread.

    In the project's files that `line_counts` leaves out, only the calls are noted. With `most_calls`, a
    function's lines are traced only in that many of its calls in each test, which shows that it has run.
    """

    def __init__(
        self, root: str, line_counts: dict[str, int], hooks: dict[str, TraceFunction], most_calls: int = 0
    ) -> None:
        self._root, self._most_calls = root, most_calls
        self._calls: dict[int, int] = {}
        self._paths = list(line_counts)
        self._starts = [0, *accumulate(count + 1 for count in line_counts.values())]
        self._numbers = {path: number for number, path in enumerate(self._paths)}
        self._plane = self._starts[-1] + 1
        self._marks = mmap.mmap(-1, self._plane * len(KINDS))
        #: The project's code that has run, with its globals.
        self.codes: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        #: The same for the libraries whose code `purity` can check.
        self.library_codes: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self._paused_thread: int | None = None
        readers = inspect.findsource.__code__.co_filename, dis.dis.__code__.co_filename
        self._on_call = self._call_tracer({**dict.fromkeys(readers, self._on_source_read), **hooks})

    def start(self) -> None:
        self.codes.clear()
        self.library_codes.clear()
        self._calls.clear()
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> bool:
        """Stop tracing. Returns whether our tracer was still installed."""
        was_ours = sys.gettrace() is self._on_call
        sys.settrace(None)
        threading.settrace(None)  # type: ignore[arg-type,unused-ignore]
        return was_ours

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        if sys.gettrace() is self._on_call and self._paused_thread is None:
            self._paused_thread = threading.get_ident()
            sys.settrace(None)
        try:
            yield
        finally:
            self.resume()

    def resume(self) -> None:
        if self._paused_thread == threading.get_ident():
            self._paused_thread = None
            sys.settrace(self._on_call)

    def path_of(self, filename: str) -> str | None:
        """The file's path in the project. None if it is not the project's."""
        is_library = filename.startswith(_LIBRARIES) and not inside(filename, self._root)
        return None if is_library else project_path(filename)

    def mark_signature(self, function: Any) -> None:
        if isinstance(function, FunctionType):
            self._mark(_SIGNATURES, function.__code__.co_filename, function.__code__.co_firstlineno)

    def mark_file(self, filename: str) -> None:
        self._mark(_SOURCES, filename, 0)

    def drain(self, keeps_marks: bool = False) -> Marks:
        found: Marks = {kind: {} for kind in KINDS}
        at = self._marks.find(b"\1", 0)
        while at >= 0:
            self._marks[at] = keeps_marks
            kind, offset = divmod(at, self._plane)
            number = bisect_right(self._starts, offset) - 1
            found[KINDS[kind]].setdefault(self._paths[number], []).append(offset - self._starts[number])
            at = self._marks.find(b"\1", at + 1)
        return found

    def _mark(self, kind: int, filename: str, line: int) -> None:
        number = self._numbers.get(self.path_of(filename) or "")
        if number is not None and self._starts[number] + line < self._starts[number + 1]:
            self._marks[kind * self._plane + self._starts[number] + line] = 1

    def _call_tracer(self, known: dict[str, Any]) -> TraceFunction:
        """The tracers in `known` get the frame's code as the argument of a call, since reading it is slow."""
        skipped_files: set[Any] = set()

        def on_call(frame: FrameType, event: str, argument: Any) -> Any:
            home = frame.f_globals.get("__file__")
            if type(home) is str and home in skipped_files:
                return None
            code = frame.f_code
            filename = code.co_filename
            if filename not in known:
                known[filename] = self._tracer_for(self.path_of(filename), frame.f_globals.get("__name__"))
            if tracer := known[filename]:
                return tracer(frame, event, code)
            if is_library_frame(filename, home, self._root):
                skipped_files.add(home)
            return None

        return on_call

    def _tracer_for(self, path: str | None, module: object) -> TraceFunction | None:
        if path is None:
            return self._note_library_call if is_small_library(str(module).partition(".")[0]) else None
        return self._line_tracer(self._numbers[path]) if path in self._numbers else self._note_call

    def _note_call(self, frame: FrameType, event: str, code: CodeType) -> None:
        self.codes[_address(code)] = code, frame.f_globals

    def _note_library_call(self, frame: FrameType, event: str, code: CodeType) -> None:
        self.library_codes[_address(code)] = code, frame.f_globals

    def _line_tracer(self, number: int) -> TraceFunction:
        marks, codes, start = self._marks, self.codes, self._starts[number]
        size, calls, most_calls = self._starts[number + 1] - start, self._calls, self._most_calls

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "line":
                line = frame.f_lineno or 0
                if 0 < line < size:
                    marks[start + line] = 1
            elif event == "call":
                address = _address(argument)
                if most_calls:
                    count = calls[address] = calls.get(address, 0) + 1
                    if count > most_calls:
                        return None
                codes[address] = argument, frame.f_globals
            return on_line

        return on_line

    def _on_source_read(self, frame: FrameType, event: str, code: CodeType) -> None:
        """Note code that is read through `inspect` or `dis`, as TorchScript, torch.compile and Numba do."""
        if code.co_name in ("findsource", cpython.DIS_FRAME):
            subject = frame.f_locals.get(code.co_varnames[0])
            # `findsource` of a frame or a code object is only somebody printing a traceback.
            if code.co_name != "findsource" or not isinstance(subject, (CodeType, FrameType)):
                self._mark_source(subject, set())

    def _mark_source(self, subject: Any, seen: set[int]) -> None:
        if id(subject) in seen:
            return
        seen.add(id(subject))
        if isinstance(subject, CodeType):
            self._mark(_SOURCES, subject.co_filename, subject.co_firstlineno)
        elif issubclass(type(subject), ModuleType):
            self.mark_file(module_attributes(subject).get("__file__") or "<none>")
        elif isinstance(subject, type):
            for member in list(vars(subject).values()):
                if not isinstance(member, (type, ModuleType)):
                    self._mark_source(member, seen)
        elif isinstance(subject, property):
            for accessor in (subject.fget, subject.fset):
                self._mark_source(accessor, seen)
        elif isinstance(subject, FunctionType):
            self._mark_source(subject.__code__, seen)
            self._mark_source(vars(subject).get("__wrapped__"), seen)
        elif inspect.ismethod(subject) or isinstance(subject, (classmethod, staticmethod)):
            self._mark_source(subject.__func__, seen)
