"""What can still fail a run after its last test: the project's closing hooks, and the interpreter's exit."""

from __future__ import annotations

import threading
import warnings
from typing import Any

from ..compat import cpython, pytest_internals
from ..system import inside

_PATIENCE_SECONDS = 2
_HOOKS = ("pytest_sessionfinish", "pytest_terminal_summary", "pytest_unconfigure")


class SessionEnds(BaseException):
    """Unwinds a warm fork into pytest's normal shutdown, where plugins can still fail the session."""


def has_closing_hooks(config: Any, root: str) -> bool:
    hooks = (hook for name in _HOOKS for hook in getattr(config.hook, name).get_hookimpls())
    codes = (getattr(hook.function, "__code__", None) for hook in hooks)
    return any(code and inside(code.co_filename, root) for code in codes)


def _unfinished() -> list[Any]:
    """Threads or processes that the interpreter would wait for."""
    children = cpython.started_processes()
    others = (each for each in (*threading.enumerate(), *children) if each is not threading.main_thread())
    return [each for each in others if not each.daemon and each.is_alive()]


def others_end(dismiss_pools: bool) -> bool:
    """Wait briefly for non-daemon threads and child processes, and return whether all have ended."""

    def wait() -> None:
        if dismiss_pools:
            cpython.dismiss_pools()
        for each in _unfinished():
            each.join()

    if _unfinished():
        waiter = threading.Thread(target=wait, daemon=True)
        waiter.start()
        waiter.join(_PATIENCE_SECONDS)
    return not _unfinished()


def await_others() -> None:
    """Wait for the other threads and processes, as the interpreter does at exit."""
    if _unfinished():
        cpython.join_as_at_exit()


def leak(config: Any) -> str:
    """Collect garbage as pytest 8.4 and later does at exit. Returns a finalizer's error, or ""."""
    if any(action == "error" for action, *_ in warnings.filters):
        try:
            pytest_internals.raise_unraisable(config)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
    return ""
