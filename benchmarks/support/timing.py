"""What the benchmarks share: an interpreter for the workloads, and the timing of a whole process."""

import concurrent.futures
import contextlib
import json
import os
import subprocess
import sysconfig
import tempfile
import time
import venv
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

MUTMUT = "mutmut==3.8.1"
JOBS = "2"

Workload = dict[str, Any]
Command = Sequence[str | Path]


class Usage(NamedTuple):
    seconds: float
    #: The peak of all its processes together, in MiB. A page that several share counts once.
    memory: float


class Failed(SystemExit):
    pass


def make_interpreter(folder: Path, workloads: list[Workload], tool: str = MUTMUT) -> Path:
    """Creates a venv that shares this environment's torch, numpy and pytest, but not its pytest plugins."""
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
    add_packages(python, folder / "more", workloads, tool)
    (site / "more.pth").write_text(str(folder / "more"))
    return python


def add_packages(python: Path, folder: Path, workloads: list[Workload], tool: str) -> None:
    """Installs missing packages into a new folder, so that pip never upgrades the linked ones."""
    needed = {name for workload in workloads for name in workload.get("requires", ())}
    install: Command = [python, "-m", "pip", "install", "-q"]
    planned = subprocess.run(
        [*install, "--dry-run", "--report=-", tool, *needed], check=True, capture_output=True
    )
    pins = [
        "{name}=={version}".format_map(each["metadata"]) for each in json.loads(planned.stdout)["install"]
    ]
    subprocess.run(
        [*install, "--no-deps", "--target", folder, *{tool, *pins}], check=True, capture_output=True
    )


def measured(
    command: Command,
    project: Path,
    *,
    variables: Mapping[str, str] | None = None,
    codes: Collection[int] = (0,),
    pause: float = 0.5,
    patience: float = 3600,
) -> Usage:
    """Runs the command. Samples its memory every `pause` seconds, which takes a few milliseconds."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **(variables or {})}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    memory, began = 0, time.monotonic()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, cwd=project, env=environment, stdout=log, stderr=log) as process,
        concurrent.futures.ThreadPoolExecutor(1) as waiter,
    ):
        end = waiter.submit(lambda: (process.wait(), time.monotonic()))
        while not concurrent.futures.wait([end], pause).done:
            family = _family(process.pid)
            memory = max(memory, sum(map(_memory, family)))
            for member in family if time.monotonic() - began > patience else ():
                with contextlib.suppress(psutil.Error):
                    member.kill()
        code, ended = end.result()
        if code not in codes:
            log.seek(0)
            raise Failed(f"{command} failed:\n{log.read()[-3000:].decode(errors='replace')}")
    return Usage(ended - began, memory / 2**20)


def timed(command: Command, project: Path) -> float:
    return measured(command, project, pause=60).seconds


def _family(pid: int) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    return []


def _memory(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        found = process.memory_full_info()
        return int(getattr(found, "pss", found.uss))
    return 0


def table(*rows: Sequence[object]) -> str:
    """Returns a Markdown table whose heading is the first row."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|---|" + "---:|" * (len(rows[0]) - 1), *lines[1:], ""])
