"""The private APIs of CPython, pytest and torch do what the probe expects."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.interpreters import find_python
from mutascope.probe import compat


@pytest.mark.parametrize(
    ("version", "needs"),
    [("3.9", "pytest-7"), ("3.10", "pytest-8"), *((f"3.{minor}", "pytest") for minor in range(11, 15))],
)
def test_contracts_hold(project, interpreter, version, needs):
    shutil.copytree(Path(compat.__file__).parent, project.root / "compat")
    shutil.copy(Path(__file__).with_name("contracts.py"), project.root)
    python = interpreter(needs, base=find_python(version))
    command = [python, "-m", "pytest", "-q", "-p", "pytester", "contracts.py"]
    done = subprocess.run(
        command, cwd=project.root, env=project.environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_contracts_of_torch_hold():
    """They run in a process of their own, since they patch torch."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--noconftest",
        "-c",
        os.devnull,
        "-p",
        "no:cacheprovider",
    ]
    contracts = Path(__file__).with_name("torch_contracts.py")
    done = subprocess.run([*command, contracts], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_probe_starts_without_importing_pytest():
    """The project may be one of pytest's own dependencies, which must come from the workspace."""
    code = "import sys, mutascope.probe.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pytest", "_pytest", "pluggy"}.isdisjoint(loaded)
