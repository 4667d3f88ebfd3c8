"""Tests the ways to run the checks: `mutascope optim`, declared suites, `checks_for`, and a mutation run."""

import shutil
import subprocess
import sys

from harness import ROOT
from harness.optimizers import checks_of, declare, optim, with_status
from mutascope.report.model import DETECTED


def suite(bug, *checks, **more):
    return {"target": "optimizers:Adam", "arguments": {"bug": bug}, "checks": list(checks), **more}


def test_a_crash_or_a_hang_spoils_no_other_check(zoo):
    bugs = {"segfault": "SIGSEGV", "hang": "within 3.0 s", "exit": "SystemExit"}
    suites = {bug: suite(bug, "closure", "resume", "counters") for bug in (*bugs, "stuck")}
    for bug in ("hang", "stuck"):
        suites[bug]["timeout"] = 3
    found = optim(declare(zoo, {"first": suite("", "closure")} | suites), "--jobs=1", code=1)
    for bug, words in bugs.items():
        assert [check["status"] for check in found[bug].values()] == ["passed", "passed", "failed", "passed"]
        assert words in found[bug]["resume"]["message"] and repr(bug) in found[bug]["resume"]["script"]
    assert [check["status"] for check in found["stuck"].values()] == ["failed", *["skipped"] * 3]
    assert not zoo.leftovers()


def test_a_hang_that_ignores_signals_is_ended_from_outside(zoo):
    found = optim(declare(zoo, {"deaf": suite("deaf-hang", "resume", "counters", timeout=3)}), code=1)
    assert with_status(found, "failed") == {("deaf", "resume"): "It did not end within 8.0 s."}
    assert not zoo.leftovers()


def test_flags_goldens_and_waivers(zoo):
    flags = "optimizers.py:Adam", "kin:Warmup", "--golden=goldens", "--check=golden", "--jobs=1"
    assert optim(zoo, *flags, "--update")["kin:Warmup"]["golden"]["change"] == "recorded"
    before = zoo.snapshot()
    zoo.replace("optimizers.py", "eps=1e-8", "eps=1e-7")
    zoo.replace("kin.py", "(t + 1) /", "(t + 2) /")
    found = optim(zoo, *flags, "--waive=Warmup/golden=a new warm-up", code=1)
    assert (
        "At step 1, `weights[2]` differs from the golden file" in zoo.output
        and "def trajectory(" in zoo.output
    )
    waived = found["kin:Warmup"]["golden"]
    assert (waived["status"], waived["waived"]) == ("skipped", "a new warm-up")
    assert "After 0 steps, the rate is 0.04, and the recorded one 0.02" in waived["message"]
    assert all(data == before[path] for path, data in zoo.snapshot().items() if "goldens" in path.parts)


def test_plain_pytest_runs_suites_and_one_line_tests(zoo):
    test = """
        from mutascope.optim import checks_for
        from optimizers import Adam

        test_lazy = checks_for(lambda params: Adam(params, bug="drops-loss"), checks="closure")

        class TestAdam:
            test_known = checks_for(Adam, arguments={"bug": "log"}, checks="state", waive={"state": "a log"})
        """
    declare(zoo, {"odd": suite("odd-state", "weights-only", devices=["cpu", "cuda"])})
    zoo.write({"tests/test_adam.py": test, "pytest.ini": "[pytest]\ntestpaths = tests\npythonpath = ."})
    zoo.environment |= {"CUDA_VISIBLE_DEVICES": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "mutascope", "--strict-markers", "-m", "optim"]
    said = subprocess.run(
        command, cwd=zoo.root, env=zoo.environment, capture_output=True, text=True, check=False
    ).stdout
    assert "1 failed, 4 passed, 2 skipped, 1 xfailed" in said
    assert "step() returned None" in said and "weights-only: The state holds a optimizers.Odd" in said

    zoo.python = sys.executable
    optim(zoo, code=1)
    report = zoo.last_report()
    assert [(entry["target"], entry["device"]) for entry in report.optimizers] == [
        ("test_adam:lambda", "cpu"),
        ("optimizers:Adam", "cpu"),
        ("optimizers:Adam", "cpu"),
        ("optimizers:Adam", "cuda"),
    ]
    assert report.engine["testsWithoutGpu"] == 2 and report.scope == {"only": "optim"}


def test_a_trajectory_kills_the_mutants_of_an_update_rule(project, interpreter):
    source = (ROOT / "examples/halfstep/halfstep/optimizer.py").read_text()
    project.python = interpreter("torch", "numpy")
    fields = {"target": "pkg.core:AdamW", "reference": "torch.optim:AdamW", "checks": "reference"}
    report = declare(project.write({"pkg/__init__.py": "", "pkg/core.py": source}), {"adamw": fields}).run()
    rule = [
        mutant.status in DETECTED for _, mutant in report.mutants() if mutant.function.endswith("_update")
    ]
    assert len(rule) >= 25 and sum(rule) >= 0.9 * len(rule)
    assert checks_of(report)["adamw"]["reference"]["status"] == "passed"
    again = project.run()
    assert again.optimizers == report.optimizers and all(
        each.reused for _, each in again.mutants() if each.status in DETECTED
    )


def test_the_example_has_a_suite_of_each_kind(project, interpreter):
    shutil.copytree(
        ROOT / "examples/halfstep", project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*")
    )
    project.python = interpreter("torch", "numpy")
    optim(project)
    assert {entry["kind"] for entry in project.last_report().optimizers} == {
        "optimizer",
        "scaler",
        "averager",
    }
