"""What `fix` gains and costs: a run, the patch, plain pytest before and after it, and a second run."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import corpus
from benchmarks.support.timing import JOBS, Command, Workload, make_interpreter, table, timed
from mutascope.report import folder
from mutascope.report.document import read_report
from mutascope.report.model import DETECTED, Report, Status

COMMAND = [sys.executable, "-m", "mutascope"]
FIVE = ["splines", "losses", "madgrad", "warmup", "layers"]
_ROUNDS = 3


class Result(NamedTuple):
    survived: int
    killed: int
    #: Claimed kills that the second run does not confirm, and mutants that the patch made undetected.
    false_claims: int
    lost: int
    remedies: int
    run_seconds: float
    fix_seconds: float
    #: The seconds that plain pytest takes before and after the patch.
    before: float
    after: float


def _last(project: Path) -> Report:
    return read_report(folder.run_paths(project)[-1])


def measure(workload: Workload, project: Path, python: Path, patch: Path) -> Result:
    corpus.unpack(workload, project)
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    arguments, mutate = corpus.pytest_arguments(workload), [f"--mutate={glob}" for glob in workload["mutate"]]
    run: Command = [
        *COMMAND,
        "run",
        "--no-cache",
        f"--python={python}",
        f"--jobs={JOBS}",
        *mutate,
        "--",
        *arguments,
    ]
    run_seconds = timed(run, project)
    fix_seconds = timed([*COMMAND, "fix", "--output", patch], project)
    first, pytest = _last(project), [str(python), "-m", "pytest", "-q", *arguments]
    assert first.fix
    rounds = []
    for _ in range(_ROUNDS + 1):  # the first round only compiles bytecode
        before = timed(pytest, project)
        subprocess.run(["git", "apply", patch], cwd=project, check=True)
        rounds.append((before, timed(pytest, project)))
        subprocess.run(["git", "apply", "--reverse", patch], cwd=project, check=True)
    subprocess.run(["git", "apply", patch], cwd=project, check=True)
    timed(run, project)
    detected = {mutant.id for _, mutant in _last(project).mutants() if mutant.status in DETECTED}
    survived = {mutant.id for _, mutant in first.mutants() if mutant.status is Status.SURVIVED}
    lost = {mutant.id for _, mutant in first.mutants() if mutant.status in DETECTED} - detected
    counts = map(len, (survived, survived & detected, first.fix.killed - detected, lost, first.fix.remedies))
    times = map(median, zip(*rounds[1:], strict=True))
    return Result._make((*counts, run_seconds, fix_seconds, *times))


def _row(name: str, result: Result) -> list[object]:
    return [
        name,
        result.survived,
        f"{result.killed} ({result.killed / result.survived:.0%})",
        result.false_claims,
        result.lost,
        result.remedies,
        f"{result.run_seconds:.0f} s",
        f"{result.fix_seconds:.0f} s ({result.fix_seconds / result.run_seconds:.1f} times)",
        f"{result.before:.1f} s",
        f"{result.after - result.before:+.1f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=FIVE, metavar="WORKLOAD")
    parser.add_argument("--patches", type=Path, help="A folder to keep the patches in.")
    options = parser.parse_args()
    workloads = {name: corpus.WORKLOADS[name] for name in options.names}
    with tempfile.TemporaryDirectory() as temp:
        python = make_interpreter(Path(temp, "venv"), list(workloads.values()))
        patches = (options.patches or Path(temp)).resolve()
        results = {
            name: measure(workload, Path(temp, name), python, patches / f"{name}.patch")
            for name, workload in workloads.items()
        }
    results["All"] = Result._make(map(sum, zip(*results.values(), strict=True)))
    heading = ["Workload", "Survived", "Now killed", "False claims", "Lost kills", "Tests"]
    print(
        table(
            [*heading, "Run", "`fix`", "pytest", "With the patch"], *(_row(*each) for each in results.items())
        )
    )


if __name__ == "__main__":
    main()
