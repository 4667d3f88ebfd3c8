"""A script that makes a mount namespace, mounts a workspace in it, and ends when its input does.

It runs in a process of its own, since only a process with one thread can enter a user namespace.
"""

import ctypes
import json
import os
import sys
from pathlib import Path
from typing import TypedDict

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000


class Mount(TypedDict):
    """An overlay. Without an `upper` and a `work` folder it is read-only."""

    lowers: list[str]
    upper: str
    work: str
    target: str


def _call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name} failed: {os.strerror(ctypes.get_errno())}")


def _unshare() -> list[str]:
    """Enter new namespaces and return their kinds. Root skips the user namespace, which would limit it."""
    try:
        _call("unshare", _NEW_MOUNTS)
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        _call("unshare", _NEW_USER | _NEW_MOUNTS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        return ["user", "mnt"]
    return ["mnt"]


def _mount(source: str, target: str, kind: bytes | None, flags: int, options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options.encode())


def _overlay(mount: Mount) -> None:
    def named(folder: str) -> str:  # a path may hold the commas and colons that separate options
        return f"/proc/self/fd/{os.open(folder, os.O_PATH)}"

    options = f"userxattr,lowerdir={':'.join(map(named, mount['lowers']))}"
    if mount["upper"]:  # `volatile` spares a sync of the whole disk at the end
        options += f",upperdir={named(mount['upper'])},workdir={named(mount['work'])},volatile"
    _mount("overlay", mount["target"], b"overlay", 0, options)


def main() -> None:
    order = json.loads(sys.stdin.readline())
    try:
        namespaces = _unshare()
        _mount("none", "/", None, _RECURSIVE | _SLAVE)
        for mount in order["overlays"]:
            _overlay(mount)
        _mount(order["workspace"], order["original"], None, _BIND)
    except OSError as error:
        print(json.dumps({"error": error.strerror}), flush=True)
    else:
        print(json.dumps({"namespaces": namespaces}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
