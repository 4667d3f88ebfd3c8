"""Costs that no workload shows: `--help`, `list`, ignored data and an endless loop. Each beside its like."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks import corpus
from benchmarks.support.timing import JOBS, measured, table, timed
from mutascope.settings import Settings

COMMAND = [sys.executable, "-m", "mutascope"]
_CODE = """
def halvings(n):
    count = 0
    while n > 1:
        n //= 2
        count += 1
    return count
"""
_TEST = "from halving import halvings\n\ndef test_halvings():\n    assert halvings(8) == 3\n"
#: 5 GB in all, as a data set of samples and a few checkpoints.
_DATA = {"samples": (20_000, 50_000), "checkpoints": (8, 500_000_000)}

Row = list[str]


def in_turns(rounds: int, *works: Callable[[], float]) -> list[float]:
    return [median(each) for each in zip(*([work() for work in works] for _ in range(rounds)), strict=True)]


def _row(name: str, value: float, other_name: str, other: float, unit: str = "s") -> Row:
    digits = 2 if unit == "s" else 0
    return [
        name,
        f"{value:,.{digits}f} {unit}",
        other_name,
        f"{other:,.{digits}f} {unit}",
        f"{value / other:.2f}",
    ]


def asking_for_help(scratch: Path, rounds: int) -> list[Row]:
    bare, ours = [sys.executable, "-c", ""], [*COMMAND, "--help"]
    seconds, least = in_turns(3 * rounds, lambda: timed(ours, scratch), lambda: timed(bare, scratch))
    return [_row("`--help`", seconds, "Python's own start", least)]


def listing(scratch: Path, rounds: int) -> list[Row]:
    corpus.unpack(corpus.WORKLOADS["losses"], project := scratch / "listing")
    files = sorted(project.glob("pytorch_optimizer/**/*.py"), key=lambda path: path.stat().st_size)
    found = []
    for chosen in (files, files[4::10]):
        command = [*COMMAND, "list", *(f"--mutate={path}" for path in chosen)]
        count = subprocess.run(command, cwd=project, check=True, capture_output=True).stdout.count(b"\n")
        usages = [measured(command, project, pause=0.25) for _ in range(rounds)]
        found.append((count, *map(median, zip(*usages, strict=True))))
    (count, seconds, memory), (few, short, little) = found
    return [
        _row("`list`, all of pytorch-optimizer", count, "A tenth of its files", few, "mutants"),
        _row("Its time", seconds, "", short),
        _row("Its rate", count / seconds, "", few / short, "a second"),
        _row("Its peak memory", memory, "", little, "MiB"),
    ]


def _small_project(project: Path) -> Path:
    project.mkdir()
    for name, text in {"halving.py": _CODE, "test_halving.py": _TEST, ".gitignore": "data/\n"}.items():
        (project / name).write_text(text)
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    return project


def _run(project: Path, *flags: str) -> float:
    return timed(
        [*COMMAND, "run", "--no-cache", f"--jobs={JOBS}", f"--python={sys.executable}", *flags], project
    )


def ignored_data(scratch: Path, rounds: int) -> list[Row]:
    """Times a run with and without ignored data. The files are sparse, but still cost time to read."""
    plain = _small_project(scratch / "plain")
    heavy = shutil.copytree(plain, scratch / "heavy")
    for name, (count, size) in _DATA.items():
        (heavy / "data" / name).mkdir(parents=True)
        for number in range(count):
            (path := heavy / "data" / name / f"{number}.bin").touch()
            os.truncate(path, size)
    flags = "--operator=return-value", "--", "test_halving.py"
    seconds, without = in_turns(3 * rounds, lambda: _run(heavy, *flags), lambda: _run(plain, *flags))
    return [_row("A tiny run beside 5 GB of ignored data", seconds, "Without it", without)]


def endless_loop(scratch: Path, rounds: int) -> list[Row]:
    project, durations = _small_project(scratch / "loop"), []
    for _ in range(rounds):
        _run(project, "--report=report.json")
        mutants = json.loads((project / "report.json").read_text())["files"]["halving.py"]["mutants"]
        durations += [each["duration"] / 1000 for each in mutants if each["status"] == "Timeout"]
    return [
        _row(
            "An endless loop, judged", median(durations), "The default `--timeout`", Settings(project).timeout
        )
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory(prefix="costs-") as folder:
        parts = asking_for_help, ignored_data, endless_loop, listing
        rows = [row for part in parts for row in part(Path(folder), rounds)]
    print(table(["Work", "Cost", "Beside", "Cost", "Ratio"], *rows))


if __name__ == "__main__":
    main()
