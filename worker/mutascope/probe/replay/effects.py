"""Notices what a call does outside its process, and what it reads of the machine."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

_FILES, _PROCESS, _NETWORK = "it writes files", "it starts or signals a process", "it uses the network"
_EVENTS = {
    **{
        f"os.{name}": _FILES for name in ("remove", "rename", "mkdir", "rmdir", "truncate", "link", "symlink")
    },
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "sqlite3.connect", "torch.save"), _FILES),
    **{
        f"os.{name}": _PROCESS
        for name in ("system", "exec", "fork", "forkpty", "posix_spawn", "kill", "killpg")
    },
    "subprocess.Popen": _PROCESS,
    **{f"socket.{name}": _NETWORK for name in ("connect", "bind", "sendto", "getaddrinfo", "gethostbyname")},
    **dict.fromkeys(("os.putenv", "os.unsetenv", "os.chdir"), "it changes the process's environment"),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
#: Built-in functions whose answer is another one tomorrow, or on another machine.
CHANGEABLE = frozenset(
    {"time", "time_ns", "now", "utcnow", "today", "localtime", "gmtime", "getpid", "getcwd", "cpu_count"}
    | {"sched_getaffinity", "gethostname", "uname", "getuid", "get_num_threads", "perf_counter", "monotonic"}
)


class Forbidden(BaseException):
    """No `except Exception` of the product's may go on after it."""


class Effects:
    def __init__(self) -> None:
        #: The last one, in words.
        self.found = ""
        self._forbids = False
        sys.addaudithook(self._audit)

    @contextlib.contextmanager
    def forbidden(self) -> Iterator[None]:
        self.found, self._forbids = "", True
        self.watch_torch()
        try:
            yield
        finally:
            self._forbids = False

    def watch_torch(self) -> None:
        """`torch.save` opens its file where no audit event is raised."""
        native = sys.modules.get("torch._C")
        original = getattr(native, "PyTorchFileWriter", None)
        if isinstance(original, type):

            def writer(target: Any, *rest: Any) -> Any:
                if isinstance(target, str):
                    self._audit("torch.save", (target,))
                return original(target, *rest)

            vars(native)["PyTorchFileWriter"] = writer

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        effect = _FILES if event == "open" and arguments[2] & _WRITING else _EVENTS.get(event)
        if effect is None:
            return
        target = arguments[0] if arguments else ""
        if effect is _FILES and (isinstance(target, int) or target in (os.devnull, ":memory:")):
            return
        if "__pycache__" not in str(target) and not _is_importing():
            self.found = effect
            if self._forbids:
                raise Forbidden(effect)


def _is_importing() -> bool:
    """What a library does when it is first imported, the tests have already let it do."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename != "<replay>":
        if frame.f_code.co_name == "_find_and_load":
            return True
        frame = frame.f_back
    return False
