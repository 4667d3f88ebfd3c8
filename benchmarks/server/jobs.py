"""A job on warm workers against a local run, and how long a dead worker holds a job up.

Both get the same cores and reuse no verdict. A warm worker is running, and has fetched the repository.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import corpus
from benchmarks.support.fleet import Fleet
from benchmarks.support.postgres import find_binaries, private_postgres
from benchmarks.support.services import Service, private_redis
from benchmarks.support.timing import make_interpreter
from mutascope.report.decoder import from_json
from mutascope.report.document import read_report
from mutascope.report.model import Report

CORES = 2


def make_repository(name: str, project: Path) -> None:
    workload = corpus.WORKLOADS[name]
    corpus.unpack(workload, project)
    settings = {
        "mutate": workload["mutate"],
        "pytest-args": corpus.pytest_arguments(workload),
        "no-cache": True,
    }
    (project / "mutascope.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    )
    for command in (
        "init -qb main",
        "add -Af",
        "-c user.name=Bench -c user.email=bench@example.invalid commit -qm Start",
    ):
        subprocess.run(["git", *command.split()], cwd=project, check=True)


def verdicts(report: Report) -> dict[str, str]:
    return {mutant.id: mutant.status for _, mutant in report.mutants()}


class Bench:
    def __init__(self, fleet: Fleet, project: Path, python: Path) -> None:
        self._fleet, self._project, self._python = fleet, project, python
        self._token = fleet.command("project", "add", "bench", f"--repo={project}").stdout.strip()
        self._workers: list[Service] = []
        self._expected: dict[str, str] = {}

    def local(self, report: Path) -> float:
        began = time.monotonic()
        flags = f"--python={self._python}", f"--jobs={CORES}", f"--report={report}"
        if (done := self._fleet.command("run", str(self._project), *flags, timeout=None)).returncode:
            raise SystemExit(done.stderr)
        seconds, self._expected = time.monotonic() - began, verdicts(read_report(report))
        return seconds

    def use_workers(self, count: int) -> None:
        for worker in self._workers:
            worker.stop()
        flags = f"--python={self._python}", f"--jobs={CORES // count}", "--no-gpu"
        self._workers = [self._fleet.start_worker(f"node-{number}", *flags) for number in range(count)]
        for worker in self._workers:
            worker.await_answer()

    def job(self) -> float:
        began = time.monotonic()
        return self._end(self._fleet.submit("bench", self._token, ref="main")) - began

    def _end(self, id: int) -> float:
        job, ended = self._fleet.await_job(id, seconds=3600), time.monotonic()
        found = verdicts(from_json(self._fleet.http.get(f"/runs/{job['run']}/report").json()))
        if differing := set(found.items()) ^ set(self._expected.items()):
            raise SystemExit(f"The job's verdicts are not the local run's: {sorted(differing)}")
        return ended

    def recovery(self) -> float:
        """Seconds from SIGKILL until the other worker has the shard."""
        id = self._fleet.submit("bench", self._token, ref="main")
        self._fleet.await_job(id, lambda job: sum(task["judged"] > 0 for task in job["tasks"]) == 2)
        self._workers[0].stop(signal.SIGKILL)
        killed = time.monotonic()
        self._fleet.await_job(id, lambda job: any(task["tries"] > 1 for task in job["tasks"]), seconds=3600)
        seconds = time.monotonic() - killed
        self._end(id)
        return seconds


def measure(bench: Bench, rounds: int, reports: Path) -> None:
    times: dict[str, list[float]] = {}
    for number in range(rounds + 1):  # the first round only fills the git mirrors
        found = {"Local run": bench.local(reports / f"local-{number}.json")}
        for count, label in (
            (1, f"Job, 1 worker with {CORES} lanes"),
            (CORES, f"Job, {CORES} workers with 1 lane"),
        ):
            bench.use_workers(count)
            found[label] = bench.job()
        print(f"Round {number}: {', '.join(f'{each:.1f} s' for each in found.values())}", file=sys.stderr)
        for label, seconds in found.items() if number else ():
            times.setdefault(label, []).append(seconds)
    print("| | Seconds | Ratio |\n|---|---:|---:|")
    for label, each in times.items():
        ratio = statistics.median(ours / local for ours, local in zip(each, times["Local run"], strict=True))
        print(f"| {label} | {statistics.median(each):.1f} | {ratio:.2f} |")
    print(f"\nA killed worker's shard started again after {bench.recovery():.0f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="losses", choices=corpus.WORKLOADS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--reports", type=Path, help="A folder in which to keep the local runs' reports")
    options = parser.parse_args()
    if not (binaries := find_binaries()):
        raise SystemExit("Needs Postgres.")
    with (
        tempfile.TemporaryDirectory(prefix="jobs-") as name,
        private_postgres(binaries) as postgres,
        private_redis() as redis,
    ):
        folder, database = Path(name), postgres.new_database().render_as_string(hide_password=False)
        python = make_interpreter(folder / "venv", [corpus.WORKLOADS[options.name]])
        make_repository(options.name, folder / options.name)
        with Fleet(
            folder, {"MUTASCOPE_DATABASE_URL": database, "MUTASCOPE_BROKER_URL": redis.url}, shows_logs=False
        ) as fleet:
            fleet.start_server().await_answer()
            measure(
                Bench(fleet, folder / options.name, python),
                options.rounds,
                (options.reports or folder).resolve(),
            )


if __name__ == "__main__":
    main()
