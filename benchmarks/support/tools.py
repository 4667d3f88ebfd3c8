"""Runs each mutation tool on a workload, and counts the mutants that it executed."""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus
from benchmarks.support.timing import JOBS, Command, Usage, Workload, measured, timed

IRRADIATE, MOONBUGGY = "irradiate==0.4.3", "moonbuggy==0.2.0"
#: Seconds after which a peer counts as not running on a workload.
_PATIENCE = 400


class Result(NamedTuple):
    detected: int
    survived: int
    usage: Usage
    #: The report's `engine.time`, which only Mutascope has.
    time: dict[str, float] | None = None

    @property
    def rate(self) -> float:
        return (self.detected + self.survived) / self.usage.seconds


class Setup(NamedTuple):
    python: Path
    #: The folder that holds the tool.
    packages: Path


def mutascope(workload: Workload, project: Path, setup: Setup) -> Result:
    flags = ["--no-cache", f"--jobs={JOBS}", f"--python={setup.python}", "--report=report.json"]
    flags += [f"--mutate={glob}" for glob in workload["mutate"]]
    command = [sys.executable, "-m", "mutascope", "run", *flags, "--", *corpus.pytest_arguments(workload)]
    usage = measured(command, project)
    own = json.loads((project / "report.json").read_text())["mutascope"]
    counts = Counter(own["counts"])
    return Result(counts["Killed"] + counts["Timeout"], counts["Survived"], usage, own["engine"]["time"])


def mutmut(workload: Workload, project: Path, setup: Setup) -> Result:
    settings = {
        "source_paths": _packages(workload),
        "only_mutate": workload["mutate"],
        "also_copy": [name for name in ("scripts", "docs") if (project / name).is_dir()],
        "pytest_add_cli_args": workload.get("options", []),
        "pytest_add_cli_args_test_selection": workload["tests"],
    }
    rows = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    _append(project / "pyproject.toml", f"\n[tool.mutmut]\n{rows}")
    command: Command = [setup.python, "-c", "from mutmut.__main__ import cli; cli()"]
    usage = measured([*command, "run", "--max-children", JOBS], project, patience=_PATIENCE)
    timed([*command, "export-cicd-stats"], project)
    counts = json.loads((project / "mutants" / "mutmut-cicd-stats.json").read_text())
    detected = sum(counts[status] for status in ("killed", "timeout", "suspicious", "segfault"))
    return Result(detected, counts["survived"], usage)


def irradiate(workload: Workload, project: Path, setup: Setup) -> Result:
    """Runs irradiate, tuned with native tracebacks and an early import that each fork would repeat."""
    _append(project / workload["conftest"], "\nimport torch._dynamo\n")
    first, *more = workload["tests"]
    arguments = ["--tb=native", "-opythonpath=.", *workload.get("options", []), *more]
    flags = [f"--python={setup.python}", f"--workers={JOBS}", "--report=json", f"--tests-dir={first}"]
    flags += [f"--pytest-args={each}" for each in arguments]
    command: Command = [setup.packages / "bin" / "irradiate", "run", *_files(workload, project), *flags]
    usage = measured(command, project, patience=_PATIENCE)
    files = json.loads((project / "irradiate-report.json").read_text())["files"].values()
    counts = Counter(mutant["status"] for file in files for mutant in file["mutants"])
    return Result(counts["Killed"] + counts["Timeout"], counts["Survived"], usage)


def moonbuggy(workload: Workload, project: Path, setup: Setup) -> Result:
    flags = [f"--source={_packages(workload)[0]}", f"--jobs={JOBS}", "--no-cache"]
    flags += [f"--include={path}" for path in _files(workload, project)]
    flags += [f"--pytest-arg={each}" for each in corpus.pytest_arguments(workload)]
    command: Command = [setup.python, setup.packages / "bin" / "moonbuggy", *flags]
    variables = {"PYTHONPATH": os.pathsep.join(map(str, (project, setup.packages)))}
    usage = measured(command, project, variables=variables, codes=(0, 1), patience=_PATIENCE)
    counts = json.loads((project / ".moonbuggy" / "summary.json").read_text())["counts"]
    detected = sum(counts[status] for status in ("killed", "killed_by_error", "timeout", "suspicious"))
    return Result(detected, counts["survived"], usage)


def plain_pytest(workload: Workload, project: Path, python: Path) -> Usage:
    """Returns what plain pytest takes, run as many times in parallel as there are workers."""
    script = '"$@" & ' * int(JOBS) + "wait"
    command: Command = ["sh", "-c", script, "sh", python, "-m", "pytest", *corpus.pytest_arguments(workload)]
    return measured(command, project, pause=0.05)


def _packages(workload: Workload) -> list[str]:
    return sorted({glob.partition("/")[0] for glob in workload["mutate"]})


def _files(workload: Workload, project: Path) -> list[str]:
    return sorted(
        str(path.relative_to(project)) for glob in workload["mutate"] for path in project.glob(glob)
    )


def _append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)
