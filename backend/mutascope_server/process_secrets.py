"""Keeps a process's secrets from tested code that runs as the same user."""

import contextlib
import ctypes
import sys

_PR_SET_DUMPABLE = 4


def hide_own_variables() -> None:
    """Stop /proc from showing this process's environment and memory to anyone but root."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
