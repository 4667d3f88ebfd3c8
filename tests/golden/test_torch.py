"""Tests ranks, parity and recorded tensors. They run in a separate pytest process, because they fork."""

import json
import shutil

import psutil
import pytest

from harness import ROOT
from harness.projects import Project

CHECKS = ROOT / "tests/cases/golden_torch"


def run_checks(folder, python, *arguments, **variables):
    project = Project(shutil.copytree(CHECKS, folder / "project"), python, folder)
    project.environment |= variables
    project.command("golden", f"--python={python}", "--update", "--", "-k", "recorded")
    project.environment["BUGGY"] = "1"
    project.command("golden", f"--python={python}", "--", *arguments, code=1)
    return project, {case["case"]: case for case in project.last_report().golden}


@pytest.fixture(scope="module")
def found(tmp_path_factory, interpreter):
    project, cases = run_checks(
        tmp_path_factory.mktemp("torch"),
        interpreter("torch", "numpy"),
        "-k",
        "not cuda",
        CUDA_VISIBLE_DEVICES="",
    )
    assert not any(map(psutil.pid_exists, map(int, (project.root / "pids").read_text().split())))
    assert len(list(project.root.rglob("*.safetensors"))) == 1
    return cases


def test_the_cases_end_as_they_should(found):
    """This is a single test, so that the inner pytest runs only once under xdist."""
    wrong = {
        name: (found[name]["status"], found[name].get("message"))
        for name, (status, message) in json.loads((CHECKS / "expected.json").read_text()).items()
        if found[name]["status"] != status or message not in found[name].get("message", "")
    }
    assert not wrong


@pytest.mark.gpu
def test_on_a_gpu(tmp_path, interpreter):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    cases = run_checks(tmp_path, interpreter("torch", "numpy"), "-k", "cuda or recorded")[1]
    assert {case["status"] for case in cases.values() if case["device"] == "cuda"} == {"passed"}
