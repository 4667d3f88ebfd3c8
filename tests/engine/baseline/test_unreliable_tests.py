"""Covers failing and flaky tests, randomness, and state that does not survive a fork."""

import os

import pytest

from harness.interpreters import find_python, make_interpreter, site_packages
from harness.projects import ADD, ADD_VERDICTS, by_id, by_line, set_aside

COUNTED = """
    import os
    from pkg import core

    def test_flaky():
        core.unchecked(2, 3)
        with open({counter!r}, "a") as file:
            file.write("x")
        calls = os.path.getsize({counter!r})
        assert not ({fails})
    """
DRAWS = """
    import random, numpy, torch
    from pkg import core

    def test_draws():
        numbers = random.random(), numpy.random.rand(), numpy.random.default_rng().random(), torch.rand(1)
        with open({log!r}, "a") as log:
            print(numbers, random.Random().random(), hash("text"), file=log)
        core.add(2, 3)
    """


def test_red_test_is_listed_and_kills_nothing(project):
    red = "from pkg import core\n\ndef test_red():\n    assert core.unchecked(2, 3) == 0\n"
    report = project.write({**ADD, "tests/test_a.py": red}).run()
    assert [(finding["rule"], finding["test"]) for finding in set_aside(report)] == [
        ("red", "tests/test_a.py::test_red")
    ]
    assert by_line(report) == ADD_VERDICTS
    assert "tests/test_a.py::test_red" in project.output


@pytest.mark.parametrize("fails", ["calls % 2 == 0", "calls % 4 == 0", "calls > 3"])
def test_flaky_test_is_listed_and_kills_nothing(project, tmp_path, fails):
    test = COUNTED.format(counter=str(tmp_path / "counter"), fails=fails)
    report = project.write({**ADD, "tests/test_a.py": test}).run("--timeout=2")
    assert [(finding["rule"], finding["test"]) for finding in set_aside(report)] == [
        ("flaky", "tests/test_a.py::test_flaky")
    ]
    assert by_line(report) == ADD_VERDICTS


def test_test_that_fails_under_a_tracer_still_counts(project):
    test = """
        import sys
        from pkg import core

        def test_untraced():
            assert sys.gettrace() is None
            assert core.unused(2, 3) == 6
        """
    report = project.write({**ADD, "tests/test_a.py": test}).run()
    assert by_line(report)[10] == {"Killed"} and not set_aside(report)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_tracing_goes_on_after_the_import_of_a_numeric_library(project, tmp_path, version):
    project.python = make_interpreter(tmp_path / "venv", base=find_python(version))
    (site_packages(project.python) / "sympy.py").write_text("")
    project.write(ADD).replace("pkg/core.py", "def add(a, b):\n", "def add(a, b):\n    import sympy\n")
    assert by_line(project.run()) == {line + 1: verdicts for line, verdicts in ADD_VERDICTS.items()}


def test_unseeded_suite_draws_the_same_numbers_in_every_process(project, interpreter, tmp_path):
    log, project.python = tmp_path / "log", interpreter("torch", "numpy")
    project.write({**ADD, "tests/test_a.py": DRAWS.format(log=str(log))}).run()
    lines = log.read_text().splitlines()
    assert len(lines) > 2 and len(set(lines)) == 1


def test_workers_draw_other_numbers_than_each_other_and_the_same_in_every_run(project, tmp_path):
    test = f"""
        import multiprocessing, random, subprocess, sys
        from pkg import core

        def draw():
            return random.random()

        def test_draws():
            command = [sys.executable, "-c", "import random; print(random.random())"]
            numbers = [float(subprocess.check_output(command)) for _ in range(2)]
            for method in ("fork", "fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    numbers.append(pool.apply(draw))
            with open({str(tmp_path / "log")!r}, "a") as log:
                print(*numbers, file=log)
        """
    project.write({**ADD, "pkg/core.py": "SIZE = 1", "tests/test_core.py": test}).run()
    lines = (tmp_path / "log").read_text().splitlines()
    assert len(lines) > 2 and len(set(lines)) == 1 and len(set(lines[0].split())) == 5


def test_seeds_show_what_depends_on_the_seed(project):
    test = """
        import random
        from pkg import core

        def test_sometimes_checks():
            value = core.unchecked(2, 3)
            assert random.random() < 0.5 or value == -1

        def test_sometimes_fails():
            assert random.random() < 0.5
        """
    report = project.write({**ADD, "tests/test_a.py": test}).run("--seeds=4")
    assert [(finding["rule"], finding["test"]) for finding in set_aside(report)] == [
        ("flaky", "tests/test_a.py::test_sometimes_fails")
    ]
    varying = [mutant for _, mutant in report.mutants() if mutant.by_seed]
    assert [mutant.start.line for mutant in varying] == [6, 6]
    assert set(varying[0].by_seed.values()) == {"Killed", "Survived"}
    assert "The random seed decides the verdict of 2 mutants" in project.output
    assert by_id(project.run("--no-cache")) == by_id(report)


@pytest.mark.parametrize(
    ("conftest", "reason"),
    [
        (
            "import threading, time\nthreading.Thread(target=time.sleep, args=[60], daemon=True).start()",
            "a thread",
        ),
        ("STREAM = open(__file__)", "a file or socket is open"),
        ("open('made.txt', 'w').close()", "writes files"),
        ("import os\nos.makedirs('a/b', exist_ok=True)\nopen('a/b/made.txt', 'w').close()", "writes files"),
    ],
)
def test_collection_that_cannot_be_forked_falls_back(project, conftest, reason):
    report = project.write({**ADD, "conftest.py": conftest}).run()
    assert report.engine["mode"] == "cold" and reason in report.notes[0]
    assert by_line(report) == ADD_VERDICTS


def test_empty_folders_that_collection_makes_are_there_for_each_fork(project):
    conftest = "import os\nos.makedirs('logs/train')\n"
    test = """
        import os

        def test_saves():
            assert os.listdir("logs/train") == []
            open("logs/train/last.txt", "x").close()
        """
    report = project.write({**ADD, "conftest.py": conftest, "tests/test_saves.py": test}).run("--all-tests")
    assert (report.engine["mode"], by_line(report), set_aside(report)) == ("warm", ADD_VERDICTS, [])
    assert not (project.root / "logs").exists()


def test_tests_on_a_port_that_native_code_opens_take_turns(project, interpreter):
    port = 20000 + os.getpid() % 10000
    test = f"""
        import time, pytest
        from torch.distributed import TCPStore, TCPStore as Renamed
        from pkg import core

        @pytest.fixture
        def store():
            return Renamed("127.0.0.1", {port}, 1, True)

        @pytest.mark.parametrize("n", range(2))
        def test_held(store, n):
            time.sleep(0.1 + 0 * bool(core.unchecked(2, 3)))

        @pytest.mark.parametrize("n", range(2))
        def test_passing(n):
            store = TCPStore("127.0.0.1", {port}, 1, True)
            time.sleep(0.1 + 0 * bool(core.unchecked(2, 3)))
        """
    project.python = interpreter("torch")
    report = project.write({**ADD, "tests/test_a.py": test}).run()
    assert by_line(report) == ADD_VERDICTS and not set_aside(report)


@pytest.mark.parametrize("arguments", [[], ["--all-tests"]])
def test_dependency_that_no_probe_sees_is_found(project, arguments):
    test = """
        import ctypes
        from pkg import core

        LIBC = ctypes.CDLL(None)

        def test_spoils():
            if core.unused(2, 3) != 6:
                LIBC.setenv(b"SPOILT", b"1", 1)

        def test_notices():
            assert not LIBC.getenv(b"SPOILT")
        """
    report = project.write({**ADD, "tests/test_a.py": test, "pkg/idle.py": "SIZE = 1"}).run(*arguments)
    assert by_line(report) == {**ADD_VERDICTS, 10: {"Killed"}}
    assert by_line(report, "pkg/idle.py") == {1: {"NoCoverage"}}


@pytest.mark.gpu
@pytest.mark.parametrize("conftest", ["", "import torch\ntorch.ones(1).cuda()"])
def test_cuda_gives_the_same_verdicts(project, interpreter, conftest):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    test = """
        import torch
        from pkg import core

        def test_on_device():
            x = torch.tensor(2.0, device="cuda", requires_grad=True)
            core.unchecked(x, x)
            core.add(torch.ones_like(x), x).backward()
            assert x.grad.item() == 1
        """
    project.python = interpreter("torch")
    report = project.write({**ADD, "conftest.py": conftest, "tests/test_core.py": test}).run()
    assert by_line(report) == ADD_VERDICTS and not set_aside(report)


@pytest.mark.parametrize(
    "options",
    [
        "-p no:cacheprovider --strict-config -W error",
        "--import-mode=importlib -s -x -vv --tb=native --junitxml=out.xml",
        "--ff --stepwise --capture=sys --basetemp=temp --assert=plain",
        "-p no:warnings -p no:logging -p no:tmpdir -p no:terminal",
    ],
)
def test_pytest_options_leave_the_verdicts_alone(project, options):
    report = project.write(ADD).run("--", *options.split())
    assert by_line(report) == ADD_VERDICTS and report.engine["mode"] == "warm"
