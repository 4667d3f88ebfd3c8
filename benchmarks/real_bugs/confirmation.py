"""Checks coupled mutants with a new pytest process each, without Mutascope and without forks."""

import random
import subprocess
from functools import partial

from benchmarks.real_bugs import coupling, mutants
from benchmarks.real_bugs.coupling import Judged
from benchmarks.real_bugs.libraries import Commit
from benchmarks.real_bugs.selection import tests_of
from benchmarks.real_bugs.workbench import VARIABLES, Workbench


def witnesses(judged: list[Judged], seed: str) -> list[str]:
    """Draws few coupled mutants, so that each tool with a coupled mutant has one among them."""
    coupled = [each for each in judged if each.is_coupled]
    random.Random(seed).shuffle(coupled)
    keys: list[str] = []
    shown: set[str] = set()
    for each in sorted(coupled, key=lambda each: -len(each.tools)):
        if not shown.issuperset(each.tools):
            keys.append(each.key)
            shown.update(each.tools)
    return keys


def confirm(bench: Workbench, commit: Commit) -> list[bool]:
    """Returns for each of a bug's witnesses whether it is confirmed."""
    return [
        bench.cached(commit, f"confirmed-{key}", partial(_is_coupled, bench, commit, key))
        for key in witnesses(coupling.judge(bench, commit), commit.id)
    ]


def _is_coupled(bench: Workbench, commit: Commit, key: str) -> bool:
    variant, tests = mutants.variants(bench, commit)[key], tests_of(bench, commit)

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
