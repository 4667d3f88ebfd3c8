"""A suite that passes under pytest passes under Mutascope, and a mutant that fails pytest is killed."""

import pytest

from harness.projects import ADD, ADD_VERDICTS, by_line, set_aside
from mutascope.engine.project.interpreter import NEWEST
from mutascope.engine.run import run
from mutascope.settings import Settings

WITH_UNUSED = {**ADD_VERDICTS, 10: {"Killed"}}
UNUSED = "from pkg import core\n{}\n    assert core.unused(2, 3) == 6\n"


def install(project, tmp_path, files):
    for name, text in files.items():
        (path := tmp_path / "site-packages" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    project.environment["PYTHONPATH"] = str(tmp_path / "site-packages")


@pytest.mark.parametrize(
    "target",
    ["os.listdir", "os.path.join", "os.path.abspath", "os.stat", "os.getpid", "os.fspath", "builtins.open"],
)
def test_probe_calls_nothing_that_a_test_has_mocked(project, target):
    test = f"""
        import io
        from unittest import mock
        from pkg import core

        def test_mocked(tmp_path):
            name = str(tmp_path / "file")
            with mock.patch({target!r}) as mocked:
                io.FileIO(name, "w").close()
                assert core.unused(2, 3) == 6
            mocked.assert_not_called()
        """
    report = project.write({**ADD, "tests/test_a.py": test}).run()
    assert by_line(report) == WITH_UNUSED and not set_aside(report) and not report.notes


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_a.py": UNUSED.format("import random\ndef test_a():\n    assert random.seed.__self__")},
        {
            "conftest.py": "import sys\nassert sys.gettrace() is None",
            "test_a.py": UNUSED.format("def test_a():"),
        },
        {
            "tests/test_a.py": UNUSED.format(
                "import sys, pytest\n@pytest.mark.skipif(bool(sys.gettrace()), reason='slow')\ndef test_a():"
            )
        },
        {
            "tests/test_a.py": UNUSED.format(
                "import os\ndef test_a():\n    assert 'MKL_NUM_THREADS' not in os.environ"
            )
        },
        {
            "conftest.py": """
                def pytest_runtestloop(session):
                    for item in session.items:
                        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
                    return True
                """,
            "tests/test_a.py": UNUSED.format("def test_a():"),
        },
    ],
    ids=["red", "not collected", "skipped", "threads", "own loop"],
)
def test_plain_pytest_takes_over_where_the_probe_is_in_the_way(project, files):
    project.environment = {
        name: value for name, value in project.environment.items() if "THREADS" not in name
    }
    report = project.write(ADD | files).run()
    assert by_line(report) == WITH_UNUSED and not set_aside(report)
    assert report.engine["mode"] == "plain" and "ran under plain pytest" in project.output


def test_plain_mode_finds_the_same_verdicts_and_coverage(project):
    red = "def test_red():\n    assert False\n"
    report = project.write({**ADD, "tests/test_red.py": red}).run("--mode=plain")
    assert by_line(report) == ADD_VERDICTS and not report.notes
    assert [finding["test"] for finding in set_aside(report)] == ["tests/test_red.py::test_red"]
    assert report.files["pkg/core.py"].mutants[2].covered_by == ["tests/test_core.py::test_unchecked"]
    project.write({"mutascope.toml": "mode = 'plain'"})
    assert "cannot here" in project.command("fix", "--output=fix.patch", code=3)


def test_test_that_fails_under_our_seed_only_is_not_called_red(project):
    test = "import random\ndef test_draws():\n    assert random.random() != {}\n"
    project.write(
        {**ADD, "tests/test_a.py": "import random\ndef test_draws():\n    raise ValueError(random.random())"}
    )
    number = set_aside(project.run())[0]["message"].removeprefix("ValueError: ")
    report = project.write({"tests/test_a.py": test.format(number)}).run()
    assert report.engine["mode"] == "warm" and by_line(report) == ADD_VERDICTS
    assert [(each["rule"], each["message"][:20]) for each in set_aside(report)] == [
        ("flaky", "It fails with seed 0")
    ]


def test_testmon_leaves_out_no_test(project, interpreter):
    project.python = interpreter("testmon")
    project.write({**ADD, "pytest.ini": "[pytest]\naddopts = --testmon\n"}).pytest()
    report = project.run()
    assert by_line(report) == ADD_VERDICTS and report.engine["mode"] == "warm"


BRANCH = "def sign(n):\n    if n < 0:\n        n = -n\n    return n\n"
CALLS = "from pkg import core\ndef test_sign():\n    core.sign(-1)\n"


def statuses(report):
    return {each.replacement: each.status for _, each in report.mutants()}


def test_coverage_gate_kills(project, interpreter):
    project.python = interpreter("plugins")
    settings = "[pytest]\naddopts = --cov=pkg --cov-fail-under=100\n"
    project.write({"pkg/__init__.py": "", "pkg/core.py": BRANCH, "test_a.py": CALLS, "pytest.ini": settings})
    found = statuses(project.run("--operator=comparison"))
    assert (found[">="], found["<="]) == ("Killed", "Survived")
    assert "the coverage gate" in project.output


def test_handler_that_fails_at_exit_kills(project):
    handler = (
        "import atexit, os\nfrom pkg import core\natexit.register(lambda: core.sign(-1) < 0 and os._exit(1))"
    )
    project.write({"pkg/__init__.py": "", "pkg/core.py": BRANCH, "test_a.py": CALLS, "conftest.py": handler})
    found = statuses(project.run("--operator=condition"))
    assert (found["False"], found["True"]) == ("Killed", "Survived")


def test_mutant_that_skips_an_import_meets_no_fork_that_has_it(project, tmp_path):
    install(project, tmp_path, {"codec.py": "import builtins\nbuiltins.CODEC = 1\n"})
    code = "def load(is_needed):\n    if is_needed:\n        import codec\n"
    test = "from pkg import core\ndef test_load():\n    core.load(True)\n    assert CODEC\n"
    project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_a.py": test})
    found = statuses(project.run("--operator=condition"))
    assert (found["False"], found["True"]) == ("Killed", "Survived")


def test_mutant_that_leaves_the_threads_unlimited_is_killed(project):
    project.environment = {
        name: value for name, value in project.environment.items() if "THREADS" not in name
    }
    code = (
        "import os\ndef limit(is_wanted):\n    if is_wanted:\n        os.environ['OMP_NUM_THREADS'] = '1'\n"
    )
    test = "import os\nfrom pkg import core\ndef test_limit():\n    core.limit(True)\n"
    test += "    assert os.environ.get('OMP_NUM_THREADS') == '1'\n"
    project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_a.py": test})
    assert statuses(project.run("--operator=condition"))["False"] == "Killed"


def test_mock_in_place_of_torch_has_no_cuda(project):
    conftest = "import sys\nfrom unittest.mock import MagicMock\n"
    conftest += "sys.modules['torch'] = sys.modules['torch.cuda'] = MagicMock()\n"
    report = project.write({**ADD, "conftest.py": conftest}).run()
    assert by_line(report) == ADD_VERDICTS and report.engine["mode"] == "warm" and not report.notes


@pytest.mark.parametrize(("through_nvml", "mode"), [(True, "warm"), (False, "fresh")])
def test_tests_get_the_true_answer_about_cuda(project, tmp_path, through_nvml, mode):
    cuda = "from os import environ\ndef is_available():\n"
    cuda += f"    return {through_nvml} or 'PYTORCH_NVML_BASED_CUDA_CHECK' not in environ"
    install(project, tmp_path, {"torch/__init__.py": "from . import cuda", "torch/cuda.py": cuda})
    head = (
        "import pytest, torch\n@pytest.mark.skipif(not torch.cuda.is_available(), reason='')\ndef test_a():"
    )
    report = project.write({**ADD, "tests/test_a.py": UNUSED.format(head)}).run()
    assert by_line(report) == WITH_UNUSED and report.engine["mode"] == mode


@pytest.mark.parametrize("name", ["Python", "pytest"])
def test_newer_release_than_the_tested_ones_gets_the_safe_path(project, monkeypatch, name):
    monkeypatch.setitem(NEWEST, name, (3, 0))
    report = run(Settings(project.write(ADD).root, python=str(project.python), jobs=2))
    assert by_line(report) == ADD_VERDICTS and report.engine["mode"] == "cold"
    assert f"has not been tested with {name}" in report.notes[0]


@pytest.mark.parametrize("mode", ["plain", "auto"])
def test_coverage_check_that_cannot_collect_is_not_blamed_on_a_process(project, mode):
    """The check edits the source, which this project refuses."""
    guard = "from pkg.idle import idle\nassert not idle.__code__.co_names\n"
    project.write({**ADD, "conftest.py": guard, "pkg/idle.py": "def idle(a):\n    return a - 1\n"})
    report = project.run(f"--mode={mode}", "--operator=arithmetic")
    (note,) = (note for note in report.notes if "the whole suite" in note)
    assert "could not collect" in note and "process" not in note
    assert by_line(report) == {2: {"Killed"}, 6: {"Survived"}, 10: {"Survived"}}
    again = project.run(f"--mode={mode}", "--operator=arithmetic")
    assert again.notes == report.notes and "mode" not in again.engine, "it should need no test"
