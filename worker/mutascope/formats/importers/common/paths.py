"""Paths as other tools write them, made relative to the project."""

import os.path
import re
from collections.abc import Iterable, Sequence

MAX_PATH_BYTES = 1024

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_FORBIDDEN = re.compile(r"[\0-\x1f\x7f-\x9f\ud800-\udfff]")
#: Where GitHub Actions checks a project out, and where Python installs one.
_KNOWN_ROOT = re.compile(
    r"(?:/home/runner/work|/Users/runner/work|/__w|\w:/a)/([^/]+)/\1/|/github/workspace/|.*/site-packages/"
)


def relative_paths(paths: Iterable[str], roots: Sequence[str] = ()) -> dict[str, str]:
    """Maps each path to a relative one. An absolute path is made relative to the first root that holds it."""
    found = {path: _tidy(path) for path in paths}
    prefixes = [root.replace("\\", "/").rstrip("/") + "/" for root in roots]
    outside = {}
    for path, tidy in found.items():
        if _ABSOLUTE.match(tidy):
            found[path] = _within(tidy, prefixes)
            if found[path] == tidy:
                outside[path] = tidy.split("/")[1:]
    if outside:
        skip = _shared_folders(list(outside.values()))
        found |= {path: "/".join(parts[skip:]) for path, parts in outside.items()}
    for path, relative in found.items():
        if not relative:
            raise ValueError(f"the path {path[:200]!r} names no file")
        if len(relative.encode()) > MAX_PATH_BYTES:
            raise ValueError(f"the path {path[:60]!r}... is longer than {MAX_PATH_BYTES:,} bytes")
    return found


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path.replace("\\", "/")))


def _tidy(path: str) -> str:
    if _FORBIDDEN.search(path):
        raise ValueError(f"the path {path[:200]!r} has a control character or is not valid Unicode")
    slashed = path.replace("\\", "/").removeprefix("//?/")
    parts = [part for part in slashed.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError(f"the path {path[:200]!r} has '..' in it")
    return ("/" if slashed.startswith("/") else "") + "/".join(parts)


def _within(path: str, prefixes: list[str]) -> str:
    for prefix in prefixes:
        start = path[: len(prefix)]
        if start == prefix or (prefix[1:2] == ":" and start.lower() == prefix.lower()):
            return path[len(prefix) :]
    known = _KNOWN_ROOT.match(path)
    return path[known.end() :] if known else path


def _shared_folders(paths: list[list[str]]) -> int:
    """Returns how many leading folders to drop: those before `src`, or else all shared ones but the last."""
    shared = os.path.commonprefix([parts[:-1] for parts in paths])  # noqa: RUF071 (of lists)
    for index in range(len(shared) - 1, max(len(shared) - 4, 0), -1):
        if shared[index] == "src" and shared[index - 1] != "usr":
            return index
    return max(len(shared) - 1, 0)
