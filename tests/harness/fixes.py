"""Runs `mutascope fix`, and checks its patch with a new run."""

import re
import subprocess

from harness.projects import by_id


def fix(project, *arguments, code=0):
    """Runs `mutascope fix` and returns the last run's fix. The output is kept in `project.output`."""
    project.output = project.command("fix", "--output", patch_of(project), *arguments, code=code)
    return project.last_report().fix


def patch_of(project):
    return project.root.parent / "fix.patch"


def apply_and_rerun(project, found, *arguments):
    """The patch must apply, pass under plain pytest, and kill all that it claims."""
    project.git("apply", str(patch_of(project)))
    selection = arguments[arguments.index("--") + 1 :] if "--" in arguments else ()
    command = [project.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *selection]
    plain = subprocess.run(
        command, cwd=project.root, env=project.environment, capture_output=True, check=False
    )
    assert plain.returncode == 0, plain.stdout.decode()
    verdicts = by_id(project.run(*arguments))
    assert {verdicts[id] for id in found.killed} == {"Killed"}


def touched(patch):
    return re.findall(r"^\+\+\+ b/(.*)$", patch, re.MULTILINE)


def in_function(report, name, ids):
    return [mutant for _, mutant in report.mutants() if mutant.function == name and mutant.id in ids]


def remedies_for(report, name):
    return [each for each in report.fix.remedies if in_function(report, name, each.mutants)]
