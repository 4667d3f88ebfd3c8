"""The cores and memory that this process may use, within the limits of its control groups."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_PROC = Path("/proc/self")
_MEMORY_PER_JOB = 2 * 2**30


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _groups("cpu"):
        # cgroup v2 has quota and period in one file. "No limit" is `max` in v2, and -1 in v1.
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota and period:
                count = min(count, math.ceil(quota / period))
    return count


def total_memory() -> int:
    limits = [limit for group in _groups("memory") for limit in _memory_limits(group)]
    return min([psutil.virtual_memory().total, *limits])


def available_memory() -> int:
    """Page cache counts as available, since the kernel drops it before it refuses memory."""
    available = psutil.virtual_memory().available
    for group in _groups("memory"):
        stat = _memory_stat(group)
        # In cgroup v1, only the `total_` figures include child groups.
        cache = sum(stat.get(f"total_{kind}", stat.get(kind, 0)) for kind in ("active_file", "inactive_file"))
        used = max(0, sum(_numbers(group, "memory.current", "memory.usage_in_bytes")) - cache)
        available = min([available, *(limit - used for limit in _memory_limits(group))])
    return max(0, available)


def default_jobs() -> int:
    return max(1, min(cores(), available_memory() // _MEMORY_PER_JOB))


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups and of their visible ancestors, whose limits also apply."""
    memberships = {}
    for line in _read(_PROC / "cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controller in controllers.split(","):
            memberships["cgroup"] = PurePosixPath(path)
        elif not controllers:
            memberships["cgroup2"] = PurePosixPath(path)
    for line in _read(_PROC / "mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, options = filesystem.partition(" ")[0], filesystem.rpartition(" ")[2].split(",")
        if kind not in memberships or (kind == "cgroup" and controller not in options):
            continue
        # A container mounts only its own part of the tree, which starts at `root`.
        root, folder = map(_unescaped, mount.split(" ")[3:5])
        if memberships[kind].is_relative_to(root):
            inner = memberships[kind].relative_to(root)
            yield from (Path(folder, each) for each in (inner, *inner.parents))


def _memory_limits(group: Path) -> list[int]:
    """Past `memory.high` a process is not killed, but slowed so much that its tests would time out."""
    limits = _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    # cgroup v1 also reports the limit inherited from ancestors that a container cannot see.
    inherited = _memory_stat(group).get("hierarchical_memory_limit")
    return [*limits, inherited] if inherited else limits


def _memory_stat(group: Path) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(\w+) (\d+)", _read(group / "memory.stat"))}


def _numbers(group: Path, *names: str) -> list[int]:
    return [int(word) for name in names for word in _read(group / name).split() if word.isdigit()]


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
