"""Mutants and runs that hang, crash, or exceed a limit on memory or output."""

import os
import signal

import pytest

from harness.projects import ADD, ADD_VERDICTS, by_line, set_aside, wait_until

SWITCH = {"pkg/__init__.py": "", "pkg/core.py": "def is_on():\n    return False\n"}
STUBBORN = """
    import subprocess, sys, time
    from pkg import core

    CHILD = "import signal, time; signal.signal(15, signal.SIG_IGN); open({mark!r}, 'w'); time.sleep(600)"

    def test_switch():
        if core.is_on():
            subprocess.Popen([sys.executable, "-c", CHILD], start_new_session=True, env={{}})
            time.sleep(600)
    """


def when_on(project, statement):
    test = f"""
        from pkg import core

        def test_switch():
            held = []
            while core.is_on():
                {statement}
        """
    return project.write({**SWITCH, "test_core.py": test})


@pytest.mark.parametrize(
    ("statement", "limit", "status", "reason"),
    [
        ("pass", "--timeout=1", "Timeout", "Stopped after 1 s in test_core.py::test_switch"),
        (
            "__import__('time').sleep(9)",
            "--timeout=1",
            "Timeout",
            "Stopped after 1 s in test_core.py::test_switch",
        ),
        ("held.append(b'x' * 2**23)", "--max-memory=300M", "Killed", "MiB of memory"),
        ("print('x' * 2**20)", "--timeout=60", "Killed", "MiB of output"),
        ("__import__('os')._exit(0)", "--timeout=60", "Killed", "exited with code 0"),
        ("__import__('ctypes').string_at(0)", "--timeout=60", "Killed", "SIGSEGV"),
    ],
)
def test_runaway_is_stopped_with_a_reason(project, statement, limit, status, reason):
    (mutant,) = when_on(project, statement).run(limit).files["pkg/core.py"].mutants
    assert mutant.status == status
    assert reason in mutant.reason
    assert not project.leftovers()


def test_reserved_address_space_is_not_memory(project):
    test = """
        import mmap, time
        from pkg import core

        def test_reserves_like_cuda():
            with mmap.mmap(-1, 2**36, mmap.MAP_PRIVATE, prot=0):
                core.is_on()
                time.sleep(0.3)
        """
    assert by_line(project.write({**SWITCH, "test_core.py": test}).run("--max-memory=300M")) == {
        2: {"Survived"}
    }


def test_slower_mutant_is_no_timeout(project):
    test = "import time\nfrom pkg import core\n\ndef test_waits():\n    time.sleep(1.5 * core.is_on())\n"
    assert by_line(project.write({**SWITCH, "test_core.py": test}).run()) == {2: {"Survived"}}


def test_loop_that_ends_after_a_while_is_no_timeout(project):
    code = """
        def round_up(n, k):
            if k > 64:
                return -(-n // k) * k
            while n % k:
                n += 1
            return n
        """
    test = "from pkg import core\ndef test_large():\n    assert core.round_up(1, 2**24) == 2**24\n"
    project.write({**SWITCH, "pkg/core.py": code, "test_core.py": test})
    assert by_line(project.run("--operator=condition"))[2] == {"Survived"}


@pytest.mark.parametrize("mode", ["auto", "fresh"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_outlives_the_engine(project, tmp_path, number, mode):
    mark = tmp_path / "started"
    before = project.write({**SWITCH, "test_core.py": STUBBORN.format(mark=str(mark))}).snapshot()
    with project.start(*project.run_arguments("--timeout=600", f"--mode={mode}")) as engine:
        wait_until(mark.exists)
        assert project.leftovers()
        engine.send_signal(number)
    wait_until(lambda: not project.leftovers(), 20)
    assert project.snapshot() == before


def test_test_that_hangs_or_crashes_unmutated_is_set_aside(project):
    bad = "import os, time\n\ndef test_hangs():\n    time.sleep(600)\n\ndef test_crashes():\n    os.abort()\n"
    report = project.write({**ADD, "tests/test_bad.py": bad}).run("--baseline-timeout=3")
    assert [finding["test"] for finding in set_aside(report)] == [
        "tests/test_bad.py::test_hangs",
        "tests/test_bad.py::test_crashes",
    ]
    assert by_line(report) == ADD_VERDICTS


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="looks into /dev/shm")
def test_shared_memory_is_freed_as_under_plain_pytest(project):
    name = f"mutascope-test-{os.getpid()}"
    test = f"""
        from multiprocessing.shared_memory import SharedMemory
        from pkg import core

        def test_shares():
            SharedMemory({name!r}, create=True, size=1)
            while core.is_on():
                pass
        """
    report = project.write({**SWITCH, "test_core.py": test}).run("--timeout=1", "--jobs=1")
    assert by_line(report) == {2: {"Timeout"}} and not set_aside(report)
    assert name not in os.listdir("/dev/shm")
