"""What causes and findings add to the time of a run: the same run with and without them, in turns.

Both get the same mutants, 2 workers and no cache. The time is that of the whole process.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import corpus
from benchmarks.support.timing import JOBS, make_interpreter, timed


def compare(name: str, project: Path, python: Path, rounds: int) -> str:
    workload = corpus.WORKLOADS[name]
    corpus.unpack(workload, project)
    report = project.with_suffix(".json")
    command: list[str | Path] = [sys.executable, "-m", "mutascope", "run", "--no-cache", f"--jobs={JOBS}"]
    command += [
        f"--python={python}",
        f"--report={report}",
        *(f"--mutate={each}" for each in workload["mutate"]),
    ]
    times: dict[bool, list[float]] = {False: [], True: []}
    verdicts = []
    for number in range(rounds):
        for is_diagnosed in list(times)[:: -1 if number % 2 else 1]:
            flags = [] if is_diagnosed else ["--no-diagnosis"]
            seconds = timed([*command, *flags, "--", *corpus.pytest_arguments(workload)], project)
            print(f"{name} {' '.join(flags)}: {seconds:.1f} s", file=sys.stderr)
            times[is_diagnosed].append(seconds)
            files = json.loads(report.read_text())["files"].values()
            verdicts.append([mutant["status"] for file in files for mutant in file["mutants"]])
    plain, diagnosed = map(statistics.median, times.values())
    varied = sum(len(set(each)) > 1 for each in zip(*verdicts, strict=True))
    return f"| {name} | {plain:.1f} | {diagnosed:.1f} | {100 * (diagnosed / plain - 1):+.0f}% | {varied} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(corpus.WORKLOADS), help=", ".join(corpus.WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.names) - corpus.WORKLOADS.keys():
        parser.error(f"no such workload: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(prefix="diagnosis-") as folder:
        python = make_interpreter(Path(folder, "venv"), [corpus.WORKLOADS[name] for name in options.names])
        rows = [compare(name, Path(folder, name), python, options.rounds) for name in options.names]
    print(
        "| Workload | Without, s | With, s | Added | Verdicts that varied |",
        "|---|---:|---:|---:|---:|",
        *rows,
        sep="\n",
    )


if __name__ == "__main__":
    main()
