"""A run falls back to a slower way only where it has to, and says why."""

import pytest

from harness.projects import ADD, ADD_VERDICTS, by_line
from mutascope.engine.baseline.exit_functions import may_register

IMPORTS = "import atexit, subprocess, sys\n"
PYTHON = "subprocess.run([sys.executable, '-c', ''])"


@pytest.mark.parametrize(
    "conftest",
    [
        "subprocess.run('uname -a 2>/dev/null | head -n 1', shell=True)",
        f"def pytest_report_header():\n    return str({PYTHON})",
        "def never_called():\n    atexit.register(print)",
    ],
    ids=["shell", "header", "atexit"],
)
def test_harmless_conftest_costs_nothing(project, conftest):
    report = project.write({**ADD, "conftest.py": IMPORTS + conftest}).run()
    assert by_line(report) == ADD_VERDICTS and not report.notes


@pytest.mark.parametrize(
    ("path", "code", "cause", "remedy"),
    [
        ("conftest.py", PYTHON, "(python) at conftest.py:2", "into a fixture"),
        (
            "test_a.py",
            "def test_a():\n    subprocess.run('env', shell=True)",
            "(env) at test_a.py:3",
            "`pytest-args`",
        ),
        (
            "test_a.py",
            "def test_a():\n    sys.settrace(None)",
            "(sys.settrace) at test_a.py:3",
            "`pytest-args`",
        ),
    ],
    ids=["collection", "process", "tracer"],
)
def test_note_names_what_cannot_be_traced(project, path, code, cause, remedy):
    report = project.write({**ADD, path: IMPORTS + code}).run("--operator=arithmetic")
    (note,) = (note for note in report.notes if "cannot be traced" in note)
    assert cause in note and remedy in note


@pytest.mark.parametrize(
    ("code", "lines_run", "expected"),
    [
        ("import atexit  # atexit.register(print)", {1}, False),
        ("import atexit\natexit.register(print)", {1, 2}, True),
        ("import atexit\n@atexit.register\ndef end():\n    pass", {1, 2, 3}, True),
        ("from atexit import register as later\nlater(print)", {1, 2}, True),
        ("from atexit import *\nregister(print)", {1, 2}, True),
        ("__import__('atexit').register(print)", {1}, True),
        ("def start():\n    atexit.register(print)", {1}, False),
        ("def start():\n    atexit.register(print)\nif __name__ == '__main__':\n    start()", {1, 3}, False),
        ("def start(x):\n    if x:\n        atexit.register(print)", {1, 2}, True),
        ("def start():\n    atexit.register(print)\ndef work(x):\n    x and start()", {1, 3, 4}, True),
        ("class A:\n  def __init__(_):\n    atexit.register(id)\ndef work(x):\n  x and A()", {4, 5}, True),
    ],
)
def test_exit_function_counts_if_a_mutant_could_get_to_it(code, lines_run, expected):
    assert may_register({"a.py": code.encode()}, {"a.py": lines_run}) == expected


def test_coverage_check_adds_up_its_tries(project, tmp_path):
    """Each test fails in another try with markers, so no single try shows the coverage of both."""
    test = f"""
        import os, pytest
        from pkg import core

        @pytest.mark.parametrize("turn", [1, 2])
        def test_unlucky(turn):
            if core.unused.__code__.co_names:
                with open(path := {str(tmp_path)!r} + f"/{{turn}}", "a") as file:
                    file.write("x")
                assert os.path.getsize(path) != turn
        """
    assert by_line(project.write({**ADD, "tests/test_a.py": test}).run()) == ADD_VERDICTS
    assert (tmp_path / "2").read_text() == "xx"


def test_coverage_check_that_is_cut_short_leaves_a_flaky_test_its_second_try(project, tmp_path):
    test = f"""
        import os
        from pkg import core

        def test_unlucky():
            if core.unused.__code__.co_names:
                with open(path := {str(tmp_path / "tries")!r}, "a") as file:
                    file.write("x")
                assert os.path.getsize(path) != 1
                if os.path.getsize(path) == 2:
                    os._exit(1)
        """
    assert by_line(project.write({**ADD, "tests/test_a.py": test}).run()) == ADD_VERDICTS
    assert (tmp_path / "tries").read_text() == "xxx"
