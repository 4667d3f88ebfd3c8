"""Uses Linux namespaces or Landlock to stop this process and its children from changing the user's files."""

from __future__ import annotations

import ctypes
import os
import struct
import sys

from .protocol import Confinement

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
#: Landlock's access bits for all kinds of writing, and the subset that is valid for a single file.
_WRITING, _FILE_WRITING = 0x7FF2, 0x4002
#: The first version of Landlock that can refuse to truncate a file (Linux 6.2).
_OLDEST_LANDLOCK = 3
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION = 0x20080522


def confine(confinement: Confinement) -> None:
    """Join the workspace's namespaces, or apply Landlock. The process must have only one thread."""
    if "namespaces" in confinement:
        _enter(confinement["namespaces"])
    elif "protected" in confinement:
        _forbid_writes(confinement["protected"], confinement["writable"], confinement["unlisted"])


def has_landlock() -> bool:
    if sys.platform != "linux":
        return False
    return bool(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, 1) >= _OLDEST_LANDLOCK)


def _call(name: str, *arguments: object) -> int:
    result: int = getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name} failed: {os.strerror(ctypes.get_errno())}")
    return result


def _enter(namespaces: list[str]) -> None:
    for descriptor in [os.open(path, os.O_RDONLY) for path in namespaces]:
        _call("setns", descriptor, 0)
        os.close(descriptor)
    if os.geteuid():  # entering a user namespace grants all capabilities in it, which tests must not have
        _call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0)), bytes(24))


def _forbid_writes(protected: list[str], writable: str, unlisted: list[str]) -> None:
    """Forbid writes to `protected`. Landlock can only allow, so everything else gets a rule."""
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", _WRITING), 8, 0)
    above = {"/".join(path.split("/")[:end]) for path in protected for end in range(1, path.count("/") + 1)}
    beside = {f"{folder}/{name}" for folder in above for name in _names(folder or "/")}
    for path in beside.union(unlisted).difference(above, protected) | {writable}:
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        rights = _WRITING if os.path.isdir(path) and not os.path.islink(path) else _FILE_WRITING
        ctypes.CDLL(None).syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
