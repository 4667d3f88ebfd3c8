"""Whether a test that is written from a survivor's advice alone kills it.

    python -m benchmarks.advice draw FOLDER     runs the workloads, and draws survivors into FOLDER/advice.md
    python -m benchmarks.advice judge FOLDER    runs FOLDER/tests/test_N.py on the original and on survivor N

In between, someone who has not seen the mutants writes one test file for each piece of advice. They may read
FOLDER/advice.md and the libraries in FOLDER, and nothing in FOLDER/mutants.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks import corpus
from benchmarks.support.timing import JOBS, make_interpreter
from mutascope.report.document import read_report
from mutascope.report.lines import Lines
from mutascope.report.model import SURVIVORS

WORKLOADS = ("warmup", "layers", "parsing", "filters")
_TEST_SECONDS = 120


def draw(folder: Path, names: list[str], count: int, seed: int, sample: int) -> None:
    """Takes the same number of survivors from each library."""
    python = make_interpreter(folder / "venv", [corpus.WORKLOADS[name] for name in names])
    (folder / "mutants").mkdir()
    drawn: list[dict[str, Any]] = []
    for name in names:
        workload, stored = corpus.WORKLOADS[name], folder / "mutants" / f"{name}.json"
        corpus.unpack(workload, folder / name)
        command = [sys.executable, "-m", "mutascope", "run", f"--python={python}", f"--jobs={JOBS}"]
        command += [f"--report={stored}", f"--seed={seed}", *([f"--sample={sample}"] if sample else [])]
        command += [f"--mutate={each}" for each in workload["mutate"]]
        arguments = corpus.pytest_arguments(workload)
        subprocess.run([*command, "--", *arguments], cwd=folder / name, check=True, stdout=subprocess.DEVNULL)
        shutil.rmtree(folder / name / ".mutascope")  # it would show the mutants
        report = read_report(stored)
        survivors = [(path, mutant) for path, mutant in report.mutants() if mutant.status in SURVIVORS]
        for path, mutant in random.Random(seed).sample(survivors, count // len(names)):
            source = Lines(report.files[path].source)
            start, end = source.offset(mutant.start), source.offset(mutant.end)
            text = source.text[:start] + mutant.replacement + source.text[end:]
            advice = {"summary": (mutant.evidence or {})["summary"], "step": mutant.next_step}
            drawn.append(
                {"name": name, "path": path, "id": mutant.id, "cause": mutant.cause, "text": text, **advice}
            )
    (folder / "mutants" / "drawn.json").write_text(json.dumps(drawn))
    entries = (
        f"{n}. In {each['name']}: {each['summary']}\n   Next step: {each['step']}\n"
        for n, each in enumerate(drawn, 1)
    )
    (folder / "advice.md").write_text("".join(entries))


def _passes(folder: Path, project: Path, test: Path) -> bool:
    command = [
        str(folder / "venv/bin/python"),
        "-B",
        "-m",
        "pytest",
        "-qx",
        "-p",
        "no:cacheprovider",
        str(test),
    ]
    try:
        done = subprocess.run(command, cwd=project, capture_output=True, timeout=_TEST_SECONDS, check=False)
        return done.returncode == 0
    except subprocess.TimeoutExpired:
        return False


def _outcome(folder: Path, number: int, survivor: dict[str, Any]) -> str:
    project, test = folder / survivor["name"], folder / "tests" / f"test_{number}.py"
    if not test.exists() or not _passes(folder, project, test):
        return "no passing test"
    file = project / survivor["path"]
    original = file.read_bytes()
    for cache in file.parent.glob("__pycache__"):
        shutil.rmtree(cache)
    try:
        file.write_bytes(survivor["text"].encode())
        return "survived" if _passes(folder, project, test) else "killed"
    finally:
        file.write_bytes(original)


def judge(folder: Path) -> None:
    drawn = json.loads((folder / "mutants" / "drawn.json").read_text())
    totals: Counter[str] = Counter()
    kills: Counter[str] = Counter()
    for number, survivor in enumerate(drawn, 1):
        outcome = _outcome(folder, number, survivor)
        print(number, survivor["name"], survivor["id"], survivor["cause"], outcome, file=sys.stderr)
        totals.update((survivor["cause"], "All"))
        kills.update((survivor["cause"], "All") if outcome == "killed" else ())
    print("| Cause | Survivors | Killed |\n|---|--:|--:|")
    for cause, total in totals.most_common():
        print(f"| {cause} | {total} | {kills[cause]} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("draw", "judge"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), choices=list(corpus.WORKLOADS))
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sample", type=int, default=0, help="judge only this many mutants of each library")
    options = parser.parse_args()
    if options.action == "draw":
        draw(options.folder.resolve(), options.workloads, options.count, options.seed, options.sample)
    else:
        judge(options.folder.resolve())


if __name__ == "__main__":
    main()
