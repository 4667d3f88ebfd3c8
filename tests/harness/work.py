"""Measures work as processor instructions, whose number does not depend on the machine's load."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import lacking

_SCRIPT = """
import os, sys
exec(sys.argv[1])
for statement in ["pass", *sys.argv[2:]]:
    if not (pid := os.fork()):
        exec(statement)
        os._exit(0)
    assert not os.waitpid(pid, 0)[1], statement
    print(pid, flush=True)
"""


def instructions(setup, statements):
    """Counts each statement's instructions, including those in C, in its own fork after `setup`."""
    if not shutil.which("valgrind"):
        lacking("valgrind on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        counter = [
            "valgrind",
            "-q",
            "--tool=cachegrind",
            "--cache-sim=no",
            f"--cachegrind-out-file={folder}/%p",
        ]
        pids = subprocess.check_output(
            [*counter, sys.executable, "-c", _SCRIPT, setup, *statements],
            env={**os.environ, "PYTHONHASHSEED": "0"},
            text=True,
        )
        summaries = (Path(folder, pid).read_bytes() for pid in pids.split())
        # A fork's count starts at its parent's.
        idle, *counts = (int(re.search(rb"^summary: (\d+)", text, re.MULTILINE)[1]) for text in summaries)
    return [count - idle for count in counts]


def growth(setup, statements, size):
    """Returns the factor by which each statement's work grows when its `size` is quadrupled."""
    counts = instructions(
        setup, [f"size = {each}\n{code}" for code in statements for each in (size, 4 * size)]
    )
    return {
        code: large / small for code, small, large in zip(statements, counts[::2], counts[1::2], strict=True)
    }
