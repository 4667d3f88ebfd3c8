"""The paths that Python code is about to write, as its audit events name them."""

from __future__ import annotations

from typing import Any

from .system import os

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
#: Maps each audit event that can write to the positions of its path arguments.
EVENTS = {
    **dict.fromkeys(("open", "os.chmod", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"), (0,)),
    **dict.fromkeys(("os.utime", "shutil.rmtree", "sqlite3.connect"), (0,)),
    **dict.fromkeys(("os.link", "os.symlink"), (1,)),
    "os.rename": (0, 1),
}


def written_paths(event: str, arguments: tuple[Any, ...]) -> list[str]:
    """The paths that an audit event in `EVENTS` is about to write."""
    if event == "open" and not arguments[2] & _WRITING:
        return []
    paths = [absolute(arguments[position]) for position in EVENTS[event]]
    return [path for path in paths if path and not (event == "os.mkdir" and os.path.isdir(path))]


def absolute(target: Any) -> str:
    """The absolute path of an ordinary file. Empty for devices, bytecode and descriptors."""
    try:
        path = os.path.abspath(os.fsdecode(target))
    except (OSError, TypeError, ValueError):
        return ""
    is_device = f"{path}/".startswith(("/dev/", "/proc/", "/sys/")) and not path.startswith("/dev/shm/")
    return "" if is_device or "\0" in path or "__pycache__" in path or path.endswith(":memory:") else path
