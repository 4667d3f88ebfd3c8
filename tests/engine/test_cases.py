"""Small projects that trip mutation engines. Each `case.json` says what its project is about."""

import json
import shutil

import pytest

from benchmarks import referee
from harness import ROOT
from harness.interpreters import find_python
from harness.projects import by_id, by_line
from mutascope.report import folder
from mutascope.report.model import SURVIVORS

CASES = {
    path.parent.name: json.loads(path.read_text()) for path in sorted(ROOT.glob("tests/cases/*/case.json"))
}
#: A new interpreter for each mutant is slow. These cases depend on how a process starts or ends.
ALSO_FRESH = {
    "called_at_import",
    "crashes",
    "exit_zero",
    "hangs_at_exit",
    "mp_spawn",
    "order_dependent",
    "red_baseline",
    "session_gate",
    "src_layout",
    "subprocess_only",
}
ARGUMENTS = ("--timeout=2", "--max-memory=2G")


def run_case(project, interpreter, name, *arguments, python=None):
    shutil.copytree(ROOT / "tests" / "cases" / name, project.root, dirs_exist_ok=True)
    project.python = python or interpreter(*CASES[name].get("needs", ()))
    before = project.snapshot()
    report = project.run(*ARGUMENTS, *arguments, *(f"--mutate={path}" for path in CASES[name]["mutate"]))

    for expected in CASES[name]["expect"]:
        statuses = by_line(report, expected["file"])[expected["line"]] - {"Ignored"}
        if expected["verdict"] == "detected":
            assert statuses and statuses <= referee.DETECTED, expected
        else:
            assert statuses & referee.UNDETECTED, expected
    assert report.complete and "RuntimeError" not in report.counts
    assert all(
        mutant.evidence and mutant.next_step for _, mutant in report.mutants() if mutant.status in SURVIVORS
    )
    assert not [note for note in report.notes if note.startswith(("Recording", "Some causes"))]
    assert project.snapshot() == before
    assert not project.leftovers()
    return report


def disagreements(project, jobs):
    mutants = referee.read_mutants(folder.run_paths(project.root)[-1])
    suite = referee.Suite(project.root, str(project.python), ())
    return referee.disagreements(suite, referee.sample(mutants, len(mutants), seed=0), jobs, grace=2)


@pytest.mark.parametrize("name", CASES)
def test_every_mode_agrees_with_a_fresh_pytest(project, interpreter, name):
    forked = run_case(project, interpreter, name)
    assert (forked.engine["mode"] == "plain") == CASES[name].get("plain", False)
    assert not disagreements(project, jobs=1 if CASES[name].get("serial") else 2)
    for mode in ("cold", "fresh") if name in ALSO_FRESH else ("cold",):
        report = run_case(project, interpreter, name, f"--mode={mode}")
        assert report.engine["mode"] in (mode, "fresh", forked.engine["mode"])
        assert not any(mutant.reused for _, mutant in report.mutants())
        assert by_id(report) == by_id(forked)


@pytest.mark.parametrize(
    ("version", "needs"),
    [
        ("3.9", "pytest-7"),
        ("3.10", "pytest-8"),
        ("3.11", "pytest-7"),
        ("3.12", "pytest-8"),
        ("3.13", "pytest"),
        ("3.14", "pytest"),
    ],
)
@pytest.mark.parametrize(
    "name", ["missing_clean_up", "dropped_super", "shared_settings_object", "restored_library_patch"]
)
def test_other_versions_of_python_and_pytest(project, interpreter, version, needs, name):
    report = run_case(project, interpreter, name, python=interpreter(needs, base=find_python(version)))
    assert report.engine["mode"] == "warm" and report.engine["pythonVersion"].startswith(version)
