"""Tests runs that share a GPU or a machine, and tests that need a GPU. A file simulates GPU memory."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.support.services import free_port
from harness.projects import ADD, ADD_VERDICTS, by_line, set_aside
from mutascope.engine.assignment import Assignment
from mutascope.engine.cache.store import Cache
from mutascope.engine.host.host_locks import HostLocks, SharedLock
from mutascope.engine.run import run
from mutascope.settings import Settings

OUT_OF_MEMORY = 'raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")'


def side_by_side(project, tmp_path, shared):
    files = [tmp_path / "room", tmp_path / "door"]
    for file in files:
        file.touch()
    host_locks = HostLocks(**{shared: SharedLock(*map(str, files))})
    settings = Settings(project.root, python=str(project.python), jobs=1, baseline_timeout=120)
    with ThreadPoolExecutor(2) as pool:
        return list(
            pool.map(
                lambda n: run(settings, assignment=Assignment(Cache(tmp_path / n), host_locks=host_locks)),
                "ab",
            )
        )


def with_conftest(tmp_path, fixture):
    head = f"""
        import fcntl, os, pytest, socket, time

        def mark(name):
            open({str(tmp_path)!r} + "/" + name, "a").close()

        def could_enter(kind):
            with open({str(tmp_path / "room")!r}) as room:
                try:
                    fcntl.flock(room, kind | fcntl.LOCK_NB)
                except BlockingIOError:
                    return False
            return True

        @pytest.fixture(autouse=True)"""
    return {**ADD, "conftest.py": head + fixture}


def test_memory_that_a_neighbour_holds_kills_nothing(project, tmp_path):
    """The other run takes the GPU's memory whenever it could be running."""
    fixture = f"""
        def use():
            if could_enter(fcntl.LOCK_SH):
                mark("clashes")
                {OUT_OF_MEMORY}
        """
    for report in side_by_side(project.write(with_conftest(tmp_path, fixture)), tmp_path, "gpu"):
        assert by_line(report) == ADD_VERDICTS and not set_aside(report)
        assert not any("memory" in mutant.reason for _, mutant in report.mutants())
    assert (tmp_path / "clashes").exists()


def test_runs_on_one_machine_take_turns_at_a_port(project, tmp_path):
    """The run that gets the port first keeps it until the other run's baseline has failed to bind it."""
    fixture = f"""
        def use():
            if could_enter(fcntl.LOCK_EX):
                mark("out of turn")
            try:
                listener = socket.create_server(("127.0.0.1", {free_port()}))
            except OSError:
                mark("clashes")
                raise
            with listener:
                while not os.path.exists({str(tmp_path / "clashes")!r}):
                    time.sleep(0.01)
        """
    for report in side_by_side(project.write(with_conftest(tmp_path, fixture)), tmp_path, "host"):
        assert by_line(report) == ADD_VERDICTS and not set_aside(report)
    assert not (tmp_path / "out of turn").exists()


def test_out_of_memory_kills_only_if_the_mutant_causes_it(project, tmp_path):
    """Another process takes the GPU's memory for good when the first mutant of `unchecked` runs."""
    test = f"""
        import os
        from pkg import core

        def allocate():
            {OUT_OF_MEMORY}

        def test_add():
            if core.add(2, 3) != 5:
                try:
                    allocate()
                except RuntimeError as error:
                    raise ValueError("The step failed") from error

        def test_unchecked():
            if core.unchecked(2, 3) != -1:
                open({str(tmp_path / "taken")!r}, "w").close()
            if os.path.exists({str(tmp_path / "taken")!r}):
                allocate()
        """
    report = project.write({**ADD, "tests/test_core.py": test}).run("--jobs=1")
    assert by_line(report) == {2: {"Killed"}, 6: {"RuntimeError"}, 10: {"NoCoverage"}} and not set_aside(
        report
    )
    assert os.path.exists(tmp_path / "taken")


SKIPS = """
    import pytest, unittest
    from helpers import hardware, torch

    READY = torch.cuda.is_available()

    @pytest.mark.skip(reason="needs 2 GPUs")
    def test_by_reason(): ...

    @hardware
    @pytest.mark.parametrize("n", [1, 2])
    def test_by_mark(n): ...

    def test_by_fixture(device): ...

    def test_in_body():
        if not READY:
            pytest.skip()

    @unittest.skipUnless(torch.cuda.is_available(), "not here")
    class TestByClass(unittest.TestCase):
        def test_it(self): ...

    @pytest.mark.xfail(not READY, reason="")
    def test_expected_to_fail(): assert False

    def test_red():
        raise AssertionError("Torch not compiled with CUDA enabled")

    @pytest.mark.skip(reason="slow")
    def test_for_another_reason():
        torch.ones(1).cuda()
    """


def test_tests_that_lack_a_gpu_are_counted_whatever_their_reason_says(project):
    helpers = """
        import pytest, types
        torch = types.SimpleNamespace(cuda=types.SimpleNamespace(is_available=bool))
        hardware = pytest.mark.skipif(not torch.cuda.is_available(), reason="")
        """
    conftest = """
        import pytest
        from helpers import torch

        @pytest.fixture
        def device():
            return "cuda" if torch.cuda.is_available() else pytest.skip("no")
        """
    module = """
        import pytest
        from helpers import torch

        if not torch.cuda.is_available():
            pytest.skip("no", allow_module_level=True)
        """
    files = {
        "helpers.py": helpers,
        "conftest.py": conftest,
        "tests/test_skips.py": SKIPS,
        "tests/test_all.py": module,
    }
    project.write(ADD | files)
    assert [project.run("--mutate=pkg").engine["testsWithoutGpu"] for _ in "ab"] == [9, 9]


@pytest.mark.parametrize("reason", ["needs CUDA", "slow"])
def test_a_suite_that_only_skips_says_whether_it_needs_a_gpu(project, reason):
    project.write({**ADD, "tests/test_core.py": f"import pytest\ndef test_a(): pytest.skip({reason!r})"}).run(
        code=3
    )
    assert ("need a GPU" in project.output) == (reason != "slow")
    skipping = f"import pytest\npytest.skip({reason!r}, allow_module_level=True)"
    project.write({"tests/test_core.py": skipping, "tests/test_other.py": "import absent"}).run(code=3)
    error = project.output.rpartition("without mutants")[2]
    assert "tests/test_other.py: pytest cannot collect it: ModuleNotFoundError" in error
    assert ("need a GPU" in error) == (reason != "slow")
