"""Checks coupled mutants with a new pytest process each, without Mutascope and without forks."""

import random
import subprocess

from benchmarks.real_bugs import coupling, mutants
from benchmarks.real_bugs.libraries import Commit
from benchmarks.real_bugs.selection import tests_of
from benchmarks.real_bugs.workbench import VARIABLES, Workbench


def confirm(bench: Workbench, commit: Commit) -> bool | None:
    """Whether one of the bug's coupled mutants, drawn at random, is confirmed. None if it has none."""
    coupled = sorted(each.key for each in coupling.judge(bench, commit) if each.is_coupled)
    if not coupled:
        return None
    variant = mutants.variants(bench, commit)[random.Random(commit.id).choice(coupled)]
    tests = tests_of(bench, commit)

    def exit_code(selected: list[str], from_parent: list[str]) -> int:
        commit.check_out(from_parent)
        bench.clone.write(variant.path, variant.text)
        return subprocess.run(
            [bench.python, "-m", "pytest", *bench.library.pytest_options, *selected],
            cwd=bench.clone.folder,
            env={**VARIABLES, "PYTHONPATH": bench.import_path},
            capture_output=True,
            check=False,
        ).returncode

    return exit_code(tests.earlier, commit.test_files("M")) == 0 and exit_code(tests.regression, []) == 1
