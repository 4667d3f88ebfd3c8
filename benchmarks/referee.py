"""Check a mutation report's verdicts the slow, obvious way.

Each mutant is written into a copy of the project and pytest is started afresh.
The report follows mutation-testing-report-schema: lines and columns count from 1,
columns in UTF-16 code units, and the end is exclusive.

    python -m benchmarks.referee REPORT PROJECT [--python EXE] [--sample N] [-- PYTEST_ARGS...]

Exits 0 when every checked verdict agrees.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tokenize
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Ending = Literal["passes", "fails", "times out"]
DETECTED = {"Killed", "Timeout"}
UNDETECTED = {"Survived", "NoCoverage"}
ADDRESS_SPACE_KIB = 6 * 1024 * 1024
NOT_COPIED = shutil.ignore_patterns(".git", ".venv", ".mutascope", "__pycache__", ".pytest_cache")


@dataclass(frozen=True)
class Mutant:
    path: str
    line: int
    status: str
    replacement: str
    mutated_source: str


@dataclass(frozen=True)
class Suite:
    project: Path
    python: str
    args: tuple[str, ...]


def offset(source: str, position: dict[str, int]) -> int:
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", source)
    row = position["line"] - 1
    prefix = lines[row].encode("utf-16-le")[: 2 * (position["column"] - 1)]
    return sum(map(len, lines[:row])) + len(prefix.decode("utf-16-le"))


def read_mutants(report: Path) -> list[Mutant]:
    mutants = []
    for path, file in json.loads(report.read_text(encoding="utf-8"))["files"].items():
        source = file["source"]
        for mutant in file["mutants"]:
            start, end = mutant["location"]["start"], mutant["location"]["end"]
            text = mutant.get("replacement", "")
            mutated = source[: offset(source, start)] + text + source[offset(source, end) :]
            mutants.append(Mutant(path, start["line"], mutant["status"], text, mutated))
    return mutants


def write_mutant(root: Path, mutant: Mutant) -> None:
    target = root / mutant.path
    encoding, _ = tokenize.detect_encoding(io.BytesIO(target.read_bytes()).readline)
    target.write_bytes(mutant.mutated_source.removeprefix("\ufeff").encode(encoding))


def run_pytest(suite: Suite, mutant: Mutant | None, limit: float) -> tuple[Ending, str]:
    """Return how pytest ended, and what it printed."""
    with tempfile.TemporaryDirectory(prefix="referee-") as scratch:
        root, junit, log = (Path(scratch, name) for name in ("project", "junit.xml", "log"))
        shutil.copytree(suite.project, root, ignore=NOT_COPIED, symlinks=True)
        if mutant:
            write_mutant(root, mutant)
        capped = ["sh", "-c", f'ulimit -v {ADDRESS_SPACE_KIB}; exec "$@"', "sh"]
        pytest = [suite.python, "-m", "pytest", "-q", "-rfE", f"--junitxml={junit}"]
        search = os.pathsep.join(str(p) for p in (root / "src", root) if p.is_dir())
        # Our own tests run under xdist, and syrupy skips its last check where it sees those variables.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_XDIST")}
        with log.open("w") as output:
            child = subprocess.Popen(
                [*capped, *pytest, *(["-x"] if mutant else []), *suite.args],
                cwd=root,
                # Spinning threads would make runs that share the cores many times slower than the first.
                env={"OMP_WAIT_POLICY": "passive", **variables, "PYTHONPATH": search},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(limit)
        otherwise: Ending = "times out" if child.returncode is None else "fails"
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        # A mutant that calls os._exit(0) exits 0 but never writes the JUnit file.
        passed = child.wait() == 0 and junit.exists()
        return "passes" if passed else otherwise, log.read_text(errors="replace")


def sample(mutants: list[Mutant], size: int, seed: int) -> list[Mutant]:
    """Pick up to `size` mutants, half of them undetected where there are enough."""
    pool = [m for m in mutants if m.status in DETECTED | UNDETECTED]
    random.Random(seed).shuffle(pool)
    missed = [m for m in pool if m.status in UNDETECTED]
    caught = [m for m in pool if m.status in DETECTED]
    missed = missed[: max(size // 2, size - len(caught))]
    return missed + caught[: size - len(missed)]


def disagreements(suite: Suite, mutants: list[Mutant], jobs: int = 2, grace: float = 10) -> list[str]:
    started = time.monotonic()
    ending, output = run_pytest(suite, None, limit=600)
    limit = grace + 4 * (time.monotonic() - started)
    if ending != "passes":
        red = re.findall(r"^(?:FAILED|ERROR) (\S+::\S+)", output, re.MULTILINE)
        suite = Suite(suite.project, suite.python, (*suite.args, *(f"--deselect={t}" for t in red)))
        if run_pytest(suite, None, limit)[0] != "passes":
            raise SystemExit(f"{output[-2000:]}\nthe unmutated suite does not pass")

    def judge(mutant: Mutant) -> str | None:
        where = f"{mutant.path}:{mutant.line} -> {mutant.replacement[:60]!r}"
        try:
            compile(mutant.mutated_source.removeprefix("\ufeff"), mutant.path, "exec")
        except SyntaxError as error:
            return f"{where}: does not compile ({error.msg})"
        ending, _ = run_pytest(suite, mutant, limit)
        if ending == "times out" and mutant.status in UNDETECTED:  # the machine may have been busy
            ending, _ = run_pytest(suite, mutant, 5 * limit)
        if (ending == "passes") == (mutant.status in UNDETECTED):
            return None
        return f"{where}: reported {mutant.status}, but pytest {ending}"

    with ThreadPoolExecutor(jobs) as pool:
        return [fault for fault in pool.map(judge, mutants) if fault]


def main() -> int:
    argv = sys.argv[1:]
    split = argv.index("--") if "--" in argv else len(argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("report", type=Path)
    parser.add_argument("project", type=Path)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--sample", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args(argv[:split])

    mutants = sample(read_mutants(options.report), options.sample, options.seed)
    suite = Suite(options.project, options.python, tuple(argv[split + 1 :]))
    faults = disagreements(suite, mutants, options.jobs)
    print(*faults, f"{len(mutants) - len(faults)} of {len(mutants)} verdicts agree", sep="\n")
    return 0 if mutants and not faults else 1


if __name__ == "__main__":
    sys.exit(main())
