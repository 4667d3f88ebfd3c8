"""Has Linux say whether anything in some folders was changed, which spares looking at each file."""

import contextlib
import ctypes
import os
import sys

#: inotify's MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE, DELETE_SELF and MOVE_SELF.
_CHANGES = 0xFCE
_DONT_FOLLOW = 0x2000000
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


class Alterations:
    """Where the system cannot tell, or has no watches left, the answer is always yes."""

    def __init__(self) -> None:
        self._descriptor: int = _LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if _LIBC else -1

    def watch(self, folder: os.PathLike[str]) -> None:
        mask = _CHANGES | _DONT_FOLLOW
        if _LIBC and _LIBC.inotify_add_watch(self._descriptor, os.fsencode(folder), mask) < 0:
            self.close()

    def happened(self) -> bool:
        """Since the last call."""
        found = self._descriptor < 0
        with contextlib.suppress(BlockingIOError):
            while self._descriptor >= 0 and os.read(self._descriptor, 2**16):
                found = True
        return found

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1
