"""What `fix` gains and costs: a run, the patch, a second run, and its tests under other conditions."""

import argparse
import random
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus
from benchmarks.support.timing import JOBS, Command, Workload, make_interpreter, measured, table, timed
from mutascope.lint.linter import Linter
from mutascope.report import folder
from mutascope.report.document import read_report
from mutascope.report.model import DETECTED, SURVIVORS, Report
from mutascope.report.sections.remedies import Fix, changed_files

COMMAND = [sys.executable, "-m", "mutascope"]
_MODULES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
WORKLOADS = corpus.WORKLOADS | _MODULES
_USUAL = [*_MODULES, "splines", "losses", "warmup", "layers", "madgrad"]
_SEEDS, _SAMPLE = 5, 30
#: A pytest plugin that seeds each test after its fixtures have, and notes the tests that pass.
_PLUGIN = """
import os, random, numpy, pytest, torch

@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    seed = int(os.environ["PYTHONHASHSEED"])
    random.seed(seed), numpy.random.seed(seed), torch.manual_seed(seed)

def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        with open(os.environ["PASSED"], "a") as file:
            print(report.nodeid.partition("[")[0], file=file)
"""


class Result(NamedTuple):
    #: The survivors that a CPU can reach, with or without coverage, and how many of them the patch kills.
    survivors: int
    killed: int
    #: Claimed kills that the second run does not confirm, and mutants that the patch made undetected.
    false_claims: int
    lost: int
    remedies: int
    #: The new or edited tests that fail under another seed, or with another release of torch.
    unsteady: int
    unportable: int
    findings: int
    run_seconds: float
    fix_seconds: float


def _last(project: Path) -> Report:
    return read_report(folder.run_paths(project)[-1])


def measure(
    workload: Workload, project: Path, python: Path, options: argparse.Namespace
) -> tuple[Result, Fix]:
    if "github" in workload:
        corpus.clone(workload, project, options.clones)
    else:
        corpus.unpack(workload, project)
        subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    patch = options.patches / f"{project.name}.patch"
    flags = [f"--python={python}", f"--jobs={JOBS}", *(f"--mutate={glob}" for glob in workload["mutate"])]
    run: Command = [*COMMAND, "run", *flags, "--", *corpus.pytest_arguments(workload)]
    seconds = timed(run, project), timed([*COMMAND, "fix", "--output", patch], project)
    first = _last(project)
    assert first.fix
    findings = -_findings(project, first.fix)
    subprocess.run(["git", "apply", patch], cwd=project, check=True)
    findings += _findings(project, first.fix)
    timed(run, project)
    detected = {mutant.id for _, mutant in _last(project).mutants() if mutant.status in DETECTED}
    survivors = _reachable_survivors(first, workload)
    lost = {mutant.id for _, mutant in first.mutants() if mutant.status in DETECTED} - detected
    tests = sorted({each.test for each in first.fix.remedies})
    pytest: Command = [python, "-m", "pytest", "-p", "reseeding", *workload.get("options", ()), *tests]
    unsteady = {
        test for seed in range(1, _SEEDS + 1) for test in set(tests) - _passing(pytest, project, seed)
    }
    unportable = (
        set(tests) - _passing(pytest, project, 0, options.other_torch) if options.other_torch else set()
    )
    for test in sorted(unsteady | unportable):
        print(f"{test} does not pass {'under every seed' if test in unsteady else 'with the other torch'}.")
    sets = (
        survivors,
        survivors & detected,
        first.fix.killed - detected,
        lost,
        first.fix.remedies,
        unsteady,
        unportable,
    )
    return Result._make((*map(len, sets), findings, *seconds)), first.fix


def _reachable_survivors(report: Report, workload: Workload) -> set[str]:
    ranges = [range(first, last + 1) for first, last in workload.get("needs_gpu", ())]
    survivors = (mutant for _, mutant in report.mutants() if mutant.status in SURVIVORS)
    return {mutant.id for mutant in survivors if not any(mutant.start.line in each for each in ranges)}


def _findings(project: Path, fix: Fix) -> int:
    files = {path.relative_to(project).as_posix(): path.read_bytes() for path in project.rglob("*.py")}
    linter = Linter(files)
    return sum(len(linter.findings(path)) for path in changed_files(fix.patch) if path in files)


def _passing(pytest: Command, project: Path, seed: int, torch: Path | None = None) -> set[str]:
    with tempfile.TemporaryDirectory() as temp:
        Path(temp, "reseeding.py").write_text(_PLUGIN)
        (passed := Path(temp, "passed")).touch()
        path = f"{temp}:{torch.resolve()}" if torch else temp
        variables = {"PYTHONPATH": path, "PYTHONHASHSEED": str(seed), "PASSED": str(passed)}
        measured(pytest, project, variables=variables, codes=range(6), pause=60)
        return set(passed.read_text().splitlines())


def _row(name: str, result: Result) -> list[object]:
    return [
        name,
        result.survivors,
        f"{result.killed} ({result.killed / result.survivors:.0%})",
        result.remedies,
        f"{result.run_seconds:.0f} s",
        f"{result.fix_seconds / result.run_seconds:.1f}",
        *result[2:4],
        *result[5:8],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=_USUAL, metavar="WORKLOAD")
    parser.add_argument("--patches", type=Path, help="A folder to keep the patches in.")
    parser.add_argument(
        "--clones", type=Path, help="A folder with a clone of each library, in place of GitHub."
    )
    parser.add_argument(
        "--other-torch",
        type=Path,
        help="A folder with another release of torch, from `pip install --target`.",
    )
    options = parser.parse_args()
    workloads, results, tests = {name: WORKLOADS[name] for name in options.names}, {}, []
    heading = [
        "Workload",
        "Survivors",
        "Killed",
        "Tests",
        "Run",
        "`fix` to run",
        "False claims",
        "Lost kills",
    ]
    heading += ["Fail under a seed", "Fail with the other torch", "Findings"]
    with tempfile.TemporaryDirectory() as temp:
        python = make_interpreter(Path(temp, "venv"), list(workloads.values()))
        options.patches = (options.patches or Path(temp)).resolve()
        for name, workload in workloads.items():
            results[name], fix = measure(workload, Path(temp, name), python, options)
            tests += [f"{name}: {each.test}" for each in fix.remedies]
            print(*_row(name, results[name]), sep=" | ", file=sys.stderr)
    results["All"] = Result._make(map(sum, zip(*results.values(), strict=True)))
    print(table(heading, *(_row(*each) for each in results.items())))
    print("A random sample of the tests, for a reader to judge:")
    print(*sorted(random.Random(0).sample(tests, min(_SAMPLE, len(tests)))), sep="\n")


if __name__ == "__main__":
    main()
