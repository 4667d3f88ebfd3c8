"""Seconds from a pull request's event to its comment, for 20 changed lines of `losses` on a warm worker.

No verdict is reused. The ratio is to a job on the whole of `losses`.
"""

import argparse
import contextlib
import functools
import itertools
import operator
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import corpus
from benchmarks.forges import StandIn
from benchmarks.server.jobs import CORES, make_repository
from benchmarks.support.fleet import Fleet
from benchmarks.support.postgres import find_binaries, private_postgres
from benchmarks.support.services import private_redis
from benchmarks.support.timing import make_interpreter

CODE, TESTS = "pytorch_optimizer/loss/focal.py", "tests/test_loss_functions.py"
#: Renaming these rewrites every line of arithmetic in three losses.
_NAMES = re.compile(r"\b(self\.alpha|focal_loss|b?ce_loss|cosine_loss|pt|alpha_t)\b")
_TEST = """

def test_focal_loss_is_positive():
    assert FocalLoss()(torch.tensor([0.3, -1.0]), torch.tensor([1.0, 0.0])) > 0
"""
#: Whether a test is added too, and whether the merge base has a run.
CASES = {
    "20 lines of code": (False, True),
    "And a new test": (True, True),
    "20 lines, on a base without a run": (False, False),
}


class Bench:
    def __init__(self, fleet: Fleet, forge: StandIn, project: Path) -> None:
        self.fleet, self.forge, self._project = fleet, forge, project
        self._numbers, self._tested = itertools.count(1), self._git("rev-parse", "main")
        self.answers: list[float] = []

    def _git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", *arguments]
        return subprocess.check_output(command, cwd=self._project, text=True).strip()

    def baseline(self) -> float:
        token = self.fleet.command("project", "add", "bench", f"--repo={self._project}").stdout.strip()
        began, id = time.monotonic(), self.fleet.submit("bench", token, ref="main")
        if self.fleet.await_job(id, seconds=3600)["reason"]:
            raise SystemExit(self.fleet.log(id))
        return time.monotonic() - began

    def review(self, change: Callable[[Path, int], object], has_base: bool = True) -> tuple[float, int]:
        """Returns the seconds until the review's comment, and the number of mutants that were tested.

        `change` edits the project, given the pull request's number.
        """
        number = next(self._numbers)
        self._git("checkout", "-qB", base := f"base-{number}", self._tested)
        if not has_base:
            self._git("commit", "--allow-empty", "-qm", base)
        self._git("checkout", "-qB", branch := f"topic-{number}")
        change(self._project, number)
        self._git("commit", "-qam", "Change")
        hook, began = self.forge.open_pull(number, branch, base), time.monotonic()
        hook.send(self.fleet.url).raise_for_status()
        self.answers.append(time.monotonic() - began)
        while not self.forge.comments(number) and time.monotonic() - began < 600:
            time.sleep(0.05)
        seconds = time.monotonic() - began
        pull = self.fleet.http.get(f"/projects/bench/pulls/{number}").json()
        if not pull["review"] or not pull["current"]["base_run"] or self.forge.violations:
            raise SystemExit(f"There is no proper review: {pull} {self.forge.violations}")
        return seconds, sum(self.fleet.http.get(f"/runs/{pull['current']['run']}").json()["counts"].values())


@contextlib.contextmanager
def open_bench(folder: Path, project: Path, python: object) -> Iterator[Bench]:
    """Starts a server with one worker, and a stand-in forge that hosts the repository `project`."""
    if not (binaries := find_binaries()):
        raise SystemExit("Needs Postgres.")
    with private_postgres(binaries) as postgres, private_redis() as redis:
        database = postgres.new_database().render_as_string(hide_password=False)
        services = {"MUTASCOPE_DATABASE_URL": database, "MUTASCOPE_BROKER_URL": redis.url}
        with (
            StandIn("github", project, as_app=True) as forge,
            Fleet(folder, services | forge.variables, shows_logs=False) as fleet,
        ):
            fleet.start_server()
            fleet.start_worker("node", f"--python={python}", f"--jobs={CORES}", "--no-gpu")
            fleet.await_all()
            yield Bench(fleet, forge, project)


def rename(adds_test: bool, project: Path, number: int) -> None:
    code, tests = project / CODE, project / TESTS
    before = code.read_text()
    code.write_text(after := _NAMES.sub(rf"\1_{number}", before))
    if (lines := sum(map(operator.ne, before.splitlines(), after.splitlines()))) != 20:
        raise SystemExit(f"The change has {lines} lines.")
    tests.write_text(tests.read_text() + _TEST * adds_test)


def measure(bench: Bench, rounds: int) -> None:
    whole = bench.baseline()
    found: dict[str, list[tuple[float, int]]] = {label: [] for label in CASES}
    for _ in range(rounds):
        for label, (adds_test, has_base) in CASES.items():
            found[label].append(bench.review(functools.partial(rename, adds_test), has_base))
            print(f"{label}: {found[label][-1][0]:.1f} s", file=sys.stderr)
    print("| Change | Mutants | Seconds | Slowest | Ratio |\n|---|---:|---:|---:|---:|")
    for label, each in found.items():
        median, (slowest, mutants) = statistics.median(seconds for seconds, _ in each), max(each)
        print(f"| {label} | {mutants} | {median:.1f} | {slowest:.1f} | {median / whole:.2f} |")
    print(f"\nThe whole job took {whole:.0f} s. The webhook answered within {max(bench.answers):.2f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--show", action="store_true", help="Also print the first round's comments")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="pulls-") as name:
        folder = Path(name)
        python = make_interpreter(folder / "venv", [corpus.WORKLOADS["losses"]])
        make_repository("losses", project := folder / "losses")
        with open_bench(folder, project, python) as bench:
            measure(bench, options.rounds)
            for number in range(1, len(CASES) + 1) if options.show else ():
                print("", *bench.forge.comments(number), sep="\n")


if __name__ == "__main__":
    main()
