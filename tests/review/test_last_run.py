"""Tests what `mutascope review` takes from the run that has just been made."""

import shlex

import pytest

from harness.projects import ADD


@pytest.fixture
def changed(project):
    project.write(ADD).commit()
    project.replace("pkg/core.py", "a + b", "b + a")
    return project


@pytest.fixture
def wrapper(project, tmp_path):
    """An interpreter that no run would find by itself."""
    path = tmp_path / "wrapped-python"
    path.write_text(f'#!/bin/sh\nexec {shlex.quote(str(project.python))} "$@"\n')
    path.chmod(0o755)
    return path


def review(project, *arguments):
    project.output = project.command("review", "--since=main", "--no-base-run", *arguments)
    return project.last_report()


def test_a_review_reuses_the_run_with_its_interpreter_and_arguments(changed, wrapper):
    changed.run("--since=main", f"--python={wrapper}", "--", "-k", "add")
    assert "2 of 2 mutants on changed lines killed" in changed.command("review")
    report = review(changed, "--gates=new-survivors=0")
    assert (report.engine["python"], report.engine["pytestArgs"]) == (str(wrapper), ["-k", "add"])
    assert [mutant.reused for _, mutant in report.mutants()] == [True, True]
    assert "without mutants" not in changed.output and "the last run: `-k add`" in changed.output
    wrapper.unlink()
    report = review(changed, "--gates=golden")
    assert report.engine["python"] != str(wrapper) and report.engine["pytestArgs"] == []


def test_flags_come_first(changed, wrapper):
    changed.run("--since=main", f"--python={wrapper}", "--", "-k", "add")
    report = review(changed, "--", f"--python={changed.python}", "--")
    assert (report.engine["python"], report.engine["pytestArgs"]) == (str(changed.python), [])


def test_the_changes_own_settings_are_not_inherited(changed, wrapper):
    changed.write({"mutascope.toml": f'python = "{wrapper}"\npytest-args = "-k add"\n'})
    changed.command("run", "--since=main")
    assert changed.last_report().engine["python"] == str(wrapper)
    report = review(changed)
    assert report.engine["python"] != str(wrapper) and report.engine["pytestArgs"] == []


def test_a_run_that_the_change_commits_is_not_inherited(changed, wrapper):
    changed.run("--since=main", f"--python={wrapper}", "--", "-k", "add")
    changed.git("add", "--force", ".mutascope/runs")
    report = review(changed)
    assert report.engine["python"] != str(wrapper) and report.engine["pytestArgs"] == []
