"""Detects calls whose result depends on the time, the hardware or environment variables."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from collections.abc import Collection, Iterator
from types import FrameType
from typing import Any, Callable

from .callees import LIBRARY, PRODUCT, TESTS, FileOwners

#: Built-in functions whose result changes over time or between machines.
CHANGEABLE = frozenset(
    {"time", "time_ns", "now", "utcnow", "today", "localtime", "gmtime", "getpid", "getcwd", "cpu_count"}
    | {"sched_getaffinity", "gethostname", "uname", "getuid", "get_num_threads", "perf_counter", "monotonic"}
    | {"getlogin", "getpwuid", "mktime", "process_time", "perf_counter_ns", "monotonic_ns"}
)
_READING = frozenset({"open", "listdir", "scandir", "stat"})
_HARDWARE = re.compile(r"(os|platform)$|torch\.(cuda|accelerator|mps|xpu|backends\.\w+)$")
_QUESTIONS = re.compile(
    r"is_(available|built|\w+_supported)|device_count|process_cpu_count|get_device_|system|machine|node|python_"
)
_READING_A_VARIABLE = type(os.environ).__getitem__.__code__
#: Modules that read environment variables for their caller, who counts as the real reader.
_HELPERS = ("os", "collections", "_collections_abc", "posixpath", "pathlib", "getpass", "tempfile")
#: Matches a memory address or an absolute path.
_LOCAL = re.compile(r"0x[0-9a-f]{6}|(?<![\w.)\]])/\w[\w.-]*/")
_SHORTEST_SECRET = 8


@functools.cache
def _values() -> list[str]:
    return [value for value in os.environ.values() if len(value) >= _SHORTEST_SECRET]


def holds_a_variable(text: str) -> bool:
    """Whether the text holds an environment variable's value, which may be a secret."""
    return any(value in text for value in _values())


def is_local(text: str) -> bool:
    """Whether the text seems specific to this process or machine, as an address or a path is."""
    return bool(_LOCAL.search(text)) or holds_a_variable(text) or "{}.{}".format(*sys.version_info) in text


@contextlib.contextmanager
def watching(
    owners: FileOwners,
    found: list[str],
    on_own_call: Callable[[FrameType, str], Any],
    is_strict: bool = False,
) -> Iterator[None]:
    """Note in `found` how the product depends on the machine. `on_own_call` traces the project's frames.

    If `is_strict`, the tests' own calls count too, and so does reading any file.
    """
    askers, builtins = ((PRODUCT, TESTS), CHANGEABLE | _READING) if is_strict else ((PRODUCT,), CHANGEABLE)

    def on_call(frame: FrameType, *_: Any) -> Any:
        whose, path = owners.of(frame.f_globals.get("__file__"))
        if whose != LIBRARY:
            return on_own_call(frame, path)
        found.extend(filter(None, [_asked_in(frame, owners, askers)]))
        return None

    def on_builtin(frame: FrameType, event: str, function: Any) -> None:
        is_changeable = event == "c_call" and function.__name__ in builtins
        if is_changeable and owners.of(frame.f_code.co_filename)[0] in askers:
            found.append(f"it calls `{function.__name__}`, whose result changes between calls")

    sys.settrace(on_call)
    sys.setprofile(on_builtin)
    try:
        yield
    finally:
        sys.setprofile(None)
        sys.settrace(None)


def _asked_in(frame: FrameType, owners: FileOwners, askers: Collection[str]) -> str:
    """Describe how the project's code depends on the machine through this library call, or return ""."""
    module, name, caller = str(frame.f_globals.get("__name__")), frame.f_code.co_name, frame.f_back
    if frame.f_code is _READING_A_VARIABLE and frame.f_locals["key"] in os.environ:
        said = f"it reads the environment variable {frame.f_locals['key']}"
        while caller and str(caller.f_globals.get("__name__")).partition(".")[0] in _HELPERS:
            caller = caller.f_back
    elif TESTS in askers and module.partition(".")[0] == "pathlib" and name.startswith(("read_", "open")):
        said = "it reads a file"
    elif _QUESTIONS.match(name) and _HARDWARE.match(module):
        said = f"it calls `{module}.{name}`, whose result depends on the machine"
    else:
        return ""
    return said if caller and owners.of(caller.f_code.co_filename)[0] in askers else ""
