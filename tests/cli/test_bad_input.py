"""Bad input gives one clear message and the documented exit code."""

import subprocess
import sys

import pytest

from harness.projects import ADD
from mutascope.report import folder

TEST = "tests/test_core.py"


@pytest.mark.parametrize(
    ("files", "arguments", "code", "message"),
    [
        ({TEST: ""}, [], 3, "found no tests"),
        ({}, ["--", "-k", "nothing"], 3, "found no tests"),
        ({TEST: "import absent"}, [], 3, "No module named 'absent'"),
        ({TEST: "def test_a(:"}, [], 3, "cannot collect tests/test_core.py"),
        ({"conftest.py": "import absent"}, [], 3, "No module named 'absent'"),
        ({"conftest.py": "import os; os._exit(5)"}, [], 3, "exited with code 5"),
        ({TEST: "def test_a(): assert False"}, [], 3, "Every test fails"),
        ({TEST: "import pytest\ndef test_a(): pytest.skip()"}, [], 3, "Every test is skipped"),
        ({}, ["--", "--no-such-flag"], 2, "--no-such-flag"),
        ({}, ["--", "tests/absent.py"], 2, "tests/absent.py"),
        ({}, ["--python=/absent/python"], 2, "/absent/python does not exist"),
        ({}, ["--python=true"], 2, "not a working Python"),
        ({}, ["--mutate=absent/*.py"], 2, "'absent/*.py' matches no Python file"),
        ({}, ["--mutate=../*.py"], 2, "outside the project"),
        ({}, ["absent"], 2, "absent is not a project folder"),
        ({}, ["--jobs=0"], 2, "--jobs"),
        ({}, ["--shard=3/2"], 2, "K/N"),
        ({}, ["--max-time=soon"], 2, "90s"),
        ({}, ["--no-ignore=loging"], 2, "Did you mean 'logging'?"),
        ({}, ["--since=main"], 2, "not in a git repository"),
        ({}, ["--id=ffff"], 2, "no mutant 'ffff'"),
        ({}, ["--report=pkg"], 2, "is a folder"),
        ({}, ["--report=pkg/core.py"], 2, "names a Python file"),
        ({"mutascope.toml": "fail_under = 5"}, [], 2, "Did you mean 'fail-under'?"),
        ({"pyproject.toml": "[tool.mutascope]\nmutat = []"}, [], 2, "Did you mean 'mutate'?"),
        ({"pyproject.toml": "[tool.Mutascope]\nfail-under = 90"}, [], 2, "[tool.Mutascope] would be ignored"),
        ({"mutascope.toml": "jobs = "}, [], 2, "not valid TOML"),
    ],
)
def test_run_refuses(project, files, arguments, code, message):
    project.write(ADD | files).run(*arguments, code=code)
    assert message in project.output
    assert "Error: " in project.output and "Traceback" not in project.output
    assert not folder.run_paths(project.root) and not project.leftovers()


def test_interpreter_without_pytest_is_named(project, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    project.write(ADD).run(f"--python={tmp_path / 'bare'}", code=2)
    assert "bare/bin/python has no pytest" in project.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "abc"], "no runs yet"),
        (["lst"], "Did you mean 'list'?"),
        (["list"], "Found no Python package"),
    ],
)
def test_other_commands_refuse(project, arguments, message):
    assert message in project.command(*arguments, code=2)
