"""Tests how cgroup limits are read, and how much time counts against a run's limit."""

import contextlib
import os
from types import SimpleNamespace

import psutil
import pytest

from mutascope.engine.execution import attempt
from mutascope.engine.host import cleanup, resources

GIB = 2**30
NO_LIMIT = 2**63 - 4096


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Fakes 64 cores and 256 GiB, with 200 available. A mount is (kind, controllers, root, folder)."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GIB, available=200 * GIB)
    )
    monkeypatch.setattr(resources, "_PROC", tmp_path)

    def describe(groups, mounts, files):
        lines = (
            f"30 20 0:26 {root} {tmp_path}/{folder} rw shared:4 - {kind} cgroup rw,{controllers}\n"
            for kind, controllers, root, folder in mounts
        )
        for name, content in {"cgroup": groups, "mountinfo": "".join(lines), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return describe


def figures():
    memory = resources.total_memory() / GIB, resources.available_memory() / GIB
    return resources.cores(), *memory, resources.default_jobs()


def test_without_control_groups_the_whole_machine_counts(machine):
    assert figures() == (64, 256, 200, 64)


def test_version_2_takes_the_tightest_limit_of_all_ancestors(machine):
    files = {
        "all groups/pod/cpu.max": "650000 100000",
        "all groups/pod/memory.max": 32 * GIB,
        "all groups/pod/memory.current": 30 * GIB,
        "all groups/pod/memory.stat": f"file {9 * GIB}\nactive_file {GIB}\ninactive_file {3 * GIB}",
        "all groups/pod/job/cpu.max": "max 100000",
        "all groups/pod/job/memory.max": "max",
        "all groups/pod/job/memory.high": 16 * GIB,
        "all groups/pod/job/memory.current": GIB,
        "all groups/pod/other/cpu.max": "100000 100000",
    }
    machine("0::/pod/job", [("cgroup2", "nsdelegate", "/", r"all\040groups")], files)
    assert figures() == (7, 16, 6, 3)


@pytest.mark.parametrize(("quota", "cores"), [(20_000, 1), (400_000, 4), (-1, 64), (10**8, 64)])
def test_version_1_in_a_container_that_sees_only_its_own_group(machine, quota, cores):
    files = {
        "cpu/cpu.cfs_quota_us": quota,
        "cpu/cpu.cfs_period_us": 100_000,
        "memory/memory.limit_in_bytes": NO_LIMIT,
        "memory/memory.usage_in_bytes": 7 * GIB,
        "memory/memory.stat": f"inactive_file 0\nhierarchical_memory_limit {8 * GIB}\n"
        f"total_inactive_file {4 * GIB}",
    }
    mounts = [
        ("cgroup", "cpu,cpuacct", "/docker/a", "cpu"),
        ("cgroup", "memory", "/docker/a", "memory"),
        ("cgroup2", "", "/", "unified"),
    ]
    machine("4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n2:cpuset:/\n0::/", mounts, files)
    assert figures() == (cores, 8, 5, min(cores, 2))


def test_a_full_group_still_gets_one_job(machine):
    files = {"memory/a/memory.limit_in_bytes": GIB, "memory/a/memory.usage_in_bytes": 2 * GIB}
    machine("4:memory:/a/b", [("cgroup", "memory", "/", "memory")], files)
    assert figures() == (64, 1, 0, 1)


@pytest.mark.parametrize(
    ("is_macos", "status", "computed", "charged"),
    [
        (True, psutil.STATUS_RUNNING, 0.0, 10),
        (True, psutil.STATUS_RUNNING, 0.1, 10),
        (True, psutil.STATUS_RUNNING, 2.5, 2.5),
        (False, psutil.STATUS_SLEEPING, 0.0, 10),
        (False, psutil.STATUS_RUNNING, 0.0, 0.5),
        (False, psutil.STATUS_RUNNING, 2.5, 2.5),
    ],
)
def test_sleep_is_charged_and_waiting_for_a_core_is_not(monkeypatch, is_macos, status, computed, charged):
    now = 0
    monkeypatch.setattr(attempt, "monotonic", lambda: now)
    monkeypatch.setattr(psutil, "MACOS", is_macos)
    monkeypatch.setattr(cleanup, "descendants", lambda _: [])
    used = attempt.Meter()
    used.process = SimpleNamespace(
        pid=1,
        oneshot=contextlib.nullcontext,
        memory_info=lambda: SimpleNamespace(rss=0),
        cpu_times=lambda: (computed, 0.0),
        status=lambda: status,
    )
    now = 10
    used.sample()
    assert used.seconds == charged
