"""Executed mutants per second, for Mutascope and for mutmut, in turns within one sitting.

Both get a new copy of the workload, the same packages, the same number of workers and one thread
each. The time is that of the whole process.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import corpus

MUTMUT = "mutmut==3.8.1"
JOBS = "2"

Workload = dict[str, Any]
#: Runs a tool in a project with an interpreter, and returns the executed mutants and the seconds.
Tool = Callable[[Workload, Path, Path], tuple[int, float]]


def make_interpreter(folder: Path, workloads: list[Workload]) -> Path:
    """It shares this environment's torch, numpy and pytest, but not its pytest plugins."""
    venv.create(folder, with_pip=True)
    own = Path(sysconfig.get_path("purelib"))
    site = next(folder.glob("lib/*/site-packages"))
    for entry in own.iterdir():
        points = entry / "entry_points.txt"
        is_plugin = points.is_file() and "[pytest11]" in points.read_text()
        is_ours = entry.name.lstrip("_").startswith(("mutascope", "editable", "pip", "setuptools"))
        if not (is_plugin or is_ours or (site / entry.name).exists()):
            (site / entry.name).symlink_to(entry)
    python = folder / "bin" / "python"
    needed = {name for workload in workloads for name in workload.get("requires", ())}
    # A new folder, since pip must never upgrade what is linked.
    install = [str(python), "-m", "pip", "install", "-q", "--dry-run", "--report", "-", MUTMUT, *needed]
    planned = json.loads(subprocess.run(install, check=True, capture_output=True).stdout)["install"]
    pins = ["{name}=={version}".format_map(package["metadata"]) for package in planned]
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "--no-deps", "--target", folder / "more", *pins], check=True
    )
    (site / "more.pth").write_text(str(folder / "more"))
    return python


def timed(command: list[str | Path], project: Path) -> float:
    variables = {**os.environ, "OMP_NUM_THREADS": "1"}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    began = time.monotonic()
    done = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.monotonic() - began


def mutascope(workload: Workload, project: Path, python: Path) -> tuple[int, float]:
    flags = ["--no-cache", f"--jobs={JOBS}", f"--python={python}", "--report=report.json"]
    flags += [f"--mutate={glob}" for glob in workload["mutate"]]
    seconds = timed(
        [sys.executable, "-m", "mutascope", "run", *flags, "--", *corpus.pytest_arguments(workload)], project
    )
    counts = json.loads((project / "report.json").read_text())["mutascope"]["counts"]
    return sum(counts.get(status, 0) for status in ("Killed", "Timeout", "Survived")), seconds


def mutmut(workload: Workload, project: Path, python: Path) -> tuple[int, float]:
    settings = {
        "source_paths": sorted({glob.partition("/")[0] for glob in workload["mutate"]}),
        "only_mutate": workload["mutate"],
        "pytest_add_cli_args": workload.get("options", []),
        "pytest_add_cli_args_test_selection": workload["tests"],
    }
    with (project / "pyproject.toml").open("a") as file:
        file.write(
            "\n[tool.mutmut]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        )
    command: list[str | Path] = [python, "-c", "from mutmut.__main__ import cli; cli()"]
    seconds = timed([*command, "run", "--max-children", JOBS], project)
    timed([*command, "export-cicd-stats"], project)
    counts = json.loads((project / "mutants" / "mutmut-cicd-stats.json").read_text())
    return sum(
        counts[status] for status in ("killed", "survived", "timeout", "suspicious", "segfault")
    ), seconds


def compare(name: str, scratch: Path, python: Path, rounds: int) -> str:
    workload, pristine = corpus.WORKLOADS[name], scratch / name
    corpus.unpack(workload, pristine)
    rates: dict[Tool, list[float]] = {mutascope: [], mutmut: []}
    for number in range(rounds):
        for tool in list(rates)[:: -1 if number % 2 else 1]:
            project = shutil.copytree(pristine, scratch / f"{name}-{tool.__name__}-{number}")
            count, seconds = tool(workload, project, python)
            print(f"{name}, {tool.__name__}: {count} mutants in {seconds:.1f} s", file=sys.stderr)
            rates[tool].append(count / seconds)
    ours, theirs = map(statistics.median, rates.values())
    return f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["splines", "losses"], help=", ".join(corpus.WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.names) - corpus.WORKLOADS.keys():
        parser.error(f"no such workload: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(prefix="speed-") as folder:
        scratch = Path(folder)
        python = make_interpreter(scratch / "venv", [corpus.WORKLOADS[name] for name in options.names])
        rows = [compare(name, scratch, python, options.rounds) for name in options.names]
    print("| Workload | Mutascope | mutmut | Ratio |", "|---|---:|---:|---:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
