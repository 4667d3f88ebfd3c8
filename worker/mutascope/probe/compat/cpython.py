"""Private details of the interpreter and the standard library."""

from __future__ import annotations

import builtins
import gc
import genericpath
import importlib
import os
import pathlib
import sys
import threading
from opcode import opmap
from types import FrameType
from typing import Any, Callable

#: The names of importlib's functions that are on the stack during every import.
IMPORT_FRAME, INNER_IMPORT_FRAME = "_find_and_load", "_find_and_load_unlocked"
#: The function in `dis` that receives each object to be disassembled.
DIS_FRAME = "_get_code_object"
#: Bits of `type.__flags__`.
IMMUTABLE_TYPE, HEAP_TYPE = 1 << 8, 1 << 9
#: The audit events for the start of a program.
LAUNCHES = frozenset({"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"})
#: The files that define `os.path.exists`, `Path.exists` and the like.
PATH_FILES = (genericpath.exists.__code__.co_filename, pathlib.Path.is_file.__code__.co_filename)
#: The file that defines `multiprocessing.Process`.
PROCESS_FILE = os.path.join(os.path.dirname(os.__file__), "multiprocessing", "process.py")


def before_each_import(listen: Callable[[str], None]) -> None:
    """Call `listen` with the full name of each module that is asked for, even if it is loaded already."""
    bootstrap = sys.modules["_frozen_importlib"]
    find_and_load = getattr(bootstrap, IMPORT_FRAME)

    def listen_first(name: str, *rest: Any) -> Any:
        listen(name)
        return find_and_load(name, *rest)

    setattr(bootstrap, IMPORT_FRAME, listen_first)
    builtins.__import__ = importlib.__import__  # the version in C returns a loaded module without that call


def shared_generator(random: Any) -> Any:
    """The `Random` instance behind `random.seed` and the like, which bypasses any wrappers on those."""
    return random._inst


def started_processes() -> list[Any]:
    """The processes that multiprocessing has started. Unlike `active_children`, this reaps none."""
    return list(getattr(sys.modules.get("multiprocessing.process"), "_children", ()))


def helper_pids() -> set[int | None]:
    """The ids of multiprocessing's resource tracker and fork server."""
    tracker = getattr(sys.modules.get("multiprocessing.resource_tracker"), "_resource_tracker", None)
    forkserver = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    return {getattr(tracker, "_pid", None), getattr(forkserver, "_forkserver_pid", None)}


def start_method(process: Any) -> str:
    """The start method, such as "spawn". The public `get_start_method()` would lock in the default."""
    context = sys.modules["multiprocessing"].context._default_context
    method = getattr(process, "_start_method", None) or context.get_start_method(allow_none=True)
    return str(method or context.get_all_start_methods()[0])


def starts_interpreter(frame: FrameType) -> bool:
    """Whether this call in `PROCESS_FILE` starts a new interpreter, for which there is no audit event."""
    return frame.f_code.co_name == "start" and start_method(frame.f_locals.get("self")) != "fork"


def sought_path(frame: FrameType) -> Any:
    """The path whose existence this call in one of `PATH_FILES` checks. None for any other call."""
    code = frame.f_code
    is_check = code.co_name in ("exists", "isfile", "isdir", "is_file", "is_dir")
    return frame.f_locals.get(code.co_varnames[0]) if is_check else None


def is_multiprocessing_helper(arguments: list[str]) -> bool:
    """Whether this command line is that of multiprocessing's resource tracker or fork server."""
    helpers = (
        "from multiprocessing.resource_tracker import main",
        "from multiprocessing.forkserver import main",
    )
    return any(helper in word for word in arguments for helper in helpers)


def audited_module() -> str:
    """For an audit hook, the module whose code has raised the event. Empty if the interpreter itself has."""
    frame = sys._getframe(1).f_back
    return str(frame.f_globals.get("__name__")) if frame else ""


def count_thread_states() -> int:
    """How many thread states the interpreter has made so far, including the one that this call makes.

    Each thread gets one when it first runs Python, also a thread that native code has started.
    """
    import ctypes

    def call(name: str, result: Any, *pointers: int) -> Any:
        signature = ctypes.PYFUNCTYPE(result, *[ctypes.c_void_p] * len(pointers))
        return signature((name, ctypes.pythonapi))(*pointers)

    state = call("PyThreadState_New", ctypes.c_void_p, call("PyInterpreterState_Get", ctypes.c_void_p))
    count: int = call("PyThreadState_GetID", ctypes.c_uint64, state)
    call("PyThreadState_Clear", None, state)
    call("PyThreadState_Delete", None, state)
    return count


def dismiss_pools() -> None:
    """Tell the idle executors of `concurrent.futures` to end, as the interpreter does at exit."""
    for dismiss in reversed(getattr(threading, "_threading_atexits", [])):
        dismiss()


def join_as_at_exit() -> None:
    """Wait for all threads and processes, as the interpreter does at exit."""
    threading._shutdown()  # type: ignore[attr-defined]
    if utilities := sys.modules.get("multiprocessing.util"):
        utilities._exit_function()


def cached_values(cache: Any) -> list[Any]:
    """The objects in an `lru_cache`. An unbounded cache keeps a dict, and a bounded one direct references."""
    parts, info = gc.get_referents(cache), cache.cache_info()
    if info.maxsize is None:
        return [value for part in parts if type(part) is dict for value in part.values()]
    return [part for part in parts if not _is_link_table(part)] if info.currsize else []


def _is_link_table(part: Any) -> bool:
    return type(part) is dict and any(type(link).__name__ == "_lru_list_elem" for link in part.values())


def was_raised(trace: Any) -> bool:
    """Whether a traceback ends in a `raise` statement, and not in some operation that failed."""
    while trace.tb_next:
        trace = trace.tb_next
    return bool(trace.tb_frame.f_code.co_code[trace.tb_lasti] == opmap["RAISE_VARARGS"])
