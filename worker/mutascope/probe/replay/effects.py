"""Detects a call's side effects, such as file writes, subprocesses and network use, and can forbid them."""

from __future__ import annotations

import contextlib
import fcntl
import os
import socket
import stat
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any

from ..compat import cpython, torch_internals
from ..system import inside

_FILES, _PROCESS, _NETWORK = "it writes files", "it starts or signals a process", "it uses the network"
ENVIRONMENT = "it changes the process's environment"
_EVENTS = {
    **{
        f"os.{name}": _FILES for name in ("remove", "rename", "mkdir", "rmdir", "truncate", "link", "symlink")
    },
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "sqlite3.connect"), _FILES),
    **{
        f"os.{name}": _PROCESS
        for name in ("system", "exec", "fork", "forkpty", "posix_spawn", "kill", "killpg")
    },
    **dict.fromkeys(("subprocess.Popen", "_posixsubprocess.fork_exec"), _PROCESS),
    **{f"socket.{name}": _NETWORK for name in ("connect", "bind", "sendto", "getaddrinfo", "gethostbyname")},
    **dict.fromkeys(("os.putenv", "os.unsetenv", "os.chdir"), ENVIRONMENT),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class Forbidden(BaseException):
    """A replayed call had a side effect. It is a BaseException, so `except Exception` cannot swallow it."""


class Effects:
    def __init__(self, root: str) -> None:
        #: A description of the last side effect.
        self.found = ""
        self._root, self._forbids, self._forbids_on_import = root, False, False
        places = (root, sys.prefix, sys.base_prefix, "/dev", *filter(None, sys.path))
        self._readable = [os.path.realpath(each) for each in places]
        self._sink: IO[bytes] | None = None
        #: The threads that ran before the first call whose effects were forbidden.
        self._threads: set[int | None] | None = None
        for name in ("mkfifo", "mknod"):
            if hasattr(os, name):
                setattr(os, name, self._audited(getattr(os, name)))
        sys.addaudithook(self._audit)

    @contextlib.contextmanager
    def forbidden(self, on_import: bool = False) -> Iterator[None]:
        """With `on_import`, the top level of the project's modules may have no effects either."""
        self.found, self._forbids, self._forbids_on_import = "", True, on_import
        self._threads = self._threads or {each.ident for each in threading.enumerate()}
        self.watch_torch()
        try:
            yield
        finally:
            self._forbids = self._forbids_on_import = False
        if self._sink and self._sink.tell():
            self._sink.truncate(self._sink.seek(0))
            raise Forbidden(_FILES)

    def divert_open_files(self) -> None:
        """Redirect open files, such as logs, because writing to them raises no audit event."""
        self._sink = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        for number in map(int, os.listdir("/dev/fd")):
            with contextlib.suppress(OSError):
                status = os.fstat(number)
                is_own = any(os.path.samestat(status, os.fstat(each)) for each in (1, 2))
                is_written = fcntl.fcntl(number, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR)
                if stat.S_ISREG(status.st_mode) and status.st_nlink and is_written and not is_own:
                    os.dup2(self._sink.fileno(), number)

    @contextlib.contextmanager
    def sockets_diverted(self) -> Iterator[None]:
        """Set open connections aside, such as a database's, because sending raises no audit event."""
        with contextlib.ExitStack() as stack, open(os.devnull, "rb") as nothing:
            for number in map(int, os.listdir("/dev/fd")):
                with contextlib.suppress(OSError):
                    if stat.S_ISSOCK(os.fstat(number).st_mode):
                        copy = stack.enter_context(socket.socket(fileno=os.dup(number)))
                        if copy.getpeername():  # the probe's own channel has no address
                            stack.callback(os.dup2, copy.fileno(), number, os.get_inheritable(number))
                            os.dup2(nothing.fileno(), number)
            yield

    def watch_torch(self) -> None:
        torch_internals.wrap_file_writer(self._audited)

    def _audited(self, original: Any) -> Any:
        def writer(target: Any, *rest: Any, **options: Any) -> Any:
            if isinstance(target, (str, bytes, os.PathLike)):
                self._note(_FILES, target)
            return original(target, *rest, **options)

        return writer

    def _is_outside(self, target: Any) -> bool:
        if not self._forbids or not isinstance(target, (str, bytes, os.PathLike)):
            return False
        path = os.path.realpath(os.fsdecode(target))
        return not path.endswith(".py") and not any(inside(path, each) for each in self._readable)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        effect = _FILES if event == "open" and arguments[2] & _WRITING else _EVENTS.get(event)
        target = arguments[0] if arguments else ""
        if effect is None and event in ("open", "os.listdir", "os.scandir") and self._is_outside(target):
            effect = "it reads files outside the project"
        if effect is _NETWORK and sys._getframe(1).f_globals.get("__name__") == "multiprocessing.forkserver":
            effect = _PROCESS  # the fork server starts processes on requests over a socket
        if effect:
            self._note(effect, target)

    def _note(self, effect: str, target: Any) -> None:
        if effect is _FILES and (isinstance(target, int) or target in (os.devnull, ":memory:")):
            return
        # Effects during an import are allowed, since the project's own tests cause them too.
        is_allowed = is_importing() and not (self._forbids_on_import and self._is_in_own_module())
        if not is_allowed and not (effect is _FILES and "__pycache__" in str(target)):
            # pytest sets a variable for each test, which must not hide an earlier effect.
            if not (self.found and effect is ENVIRONMENT):
                self.found = effect
            # A thread that a call has started may go on after it.
            is_left_over = self._threads is not None and threading.get_ident() not in self._threads
            if self._forbids or is_left_over:
                raise Forbidden(effect)

    def _is_in_own_module(self) -> bool:
        """Whether the innermost import is running the top level of one of the project's modules."""
        frame: Any = sys._getframe()
        while frame.f_code.co_name != cpython.IMPORT_FRAME:
            if frame.f_code.co_name == "<module>":
                return inside(os.path.realpath(frame.f_code.co_filename), self._root)
            frame = frame.f_back
        return False


def is_importing() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename != "<replay>":
        if frame.f_code.co_name == cpython.IMPORT_FRAME:
            return True
        frame = frame.f_back
    return False
