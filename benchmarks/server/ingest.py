"""Time and memory of uploads to a real server, on SQLite and on a private Postgres.

python -m benchmarks.server.ingest [--mutants 100000] [--factor 10]
"""

import argparse
import contextlib
import gzip
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.support.postgres import find_binaries, private_postgres

COMMAND = [sys.executable, "-m", "mutascope"]
PER_FILE = 500
PARALLEL = 20


def report(mutants: int, seed: int, shift: int = 0) -> bytes:
    """Makes a report with one mutant per line and five covering tests each. Lines vary as in real code."""
    chance, files = random.Random(seed), []
    tests = [f"tests/test_module_{number // 20}.py::test_behaviour_{number}" for number in range(2000)]
    for file in range(mutants // PER_FILE):
        lines, entries = ["\n"] * shift, []
        for number in range(PER_FILE):
            lines += [f"def step_{number}(a, b):\n"] if number % 10 == 0 else []
            lines.append(f"    a = a + b * {chance.randrange(10**6)}\n")
            covering = chance.sample(tests, 5)
            is_killed = chance.random() < 0.7
            entries.append(
                {
                    "id": f"{chance.getrandbits(64):016x}",
                    "mutatorName": "arithmetic",
                    "location": {
                        key: {"line": len(lines), "column": at} for key, at in (("start", 11), ("end", 12))
                    },
                    "replacement": "-",
                    "status": "Killed" if is_killed else "Survived",
                    "coveredBy": covering,
                    "killedBy": covering[:is_killed],
                }
            )
        entry = {"language": "python", "source": "".join(lines), "mutants": entries}
        files.append(f'"pkg/module_{file}.py":{json.dumps(entry, separators=(",", ":"))}')
    return (
        f'{{"schemaVersion":"2","thresholds":{{"high":80,"low":60}},"files":{{{",".join(files)}}}}}'.encode()
    )


@contextlib.contextmanager
def serving(url: str, folder: str) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    options: dict[str, Any] = {
        "env": os.environ | {"MUTASCOPE_DATABASE_URL": url},
        "cwd": folder,
        "text": True,
    }
    token = subprocess.check_output(
        [*COMMAND, "project", "add", "bench"], stderr=subprocess.DEVNULL, **options
    )
    with subprocess.Popen([*COMMAND, "serve", "--port=0"], stdout=subprocess.PIPE, **options) as server:
        try:
            assert server.stdout
            site = re.findall(r"(http://\S+)/", server.stdout.readline())[0]
            headers = {"Authorization": f"Bearer {token.strip()}"}
            with httpx.Client(
                base_url=f"{site}/api/v1", headers=headers, timeout=1800, trust_env=False
            ) as client:
                client.get("/projects").raise_for_status()
                yield client, psutil.Process(server.pid)
        finally:
            server.terminate()


def measure(name: str, client: httpx.Client, server: psutil.Process, work: Callable[[], object]) -> float:
    """Times `work` while another client lists the runs ten times a second."""
    done, waits, peaks = threading.Event(), [], []

    def watch() -> None:
        while not done.is_set():
            began = time.monotonic()
            client.get("/projects/bench/runs").raise_for_status()
            waits.append(time.monotonic() - began)
            with contextlib.suppress(psutil.Error):
                peaks.append(sum(each.memory_info().rss for each in (server, *server.children())))
            done.wait(0.1)

    with ThreadPoolExecutor(1) as pool:
        watcher, began = pool.submit(watch), time.monotonic()
        try:
            work()
        finally:
            seconds = time.monotonic() - began
            done.set()
        watcher.result()
    print(f"  {name:34} {seconds:6.1f} s {max(peaks) / 2**20:6.0f} MiB  others wait {max(waits):.2f} s")
    return seconds


def bench(client: httpx.Client, server: psutil.Process, mutants: int, factor: int) -> None:
    def upload(body: bytes, count: int) -> int:
        # Send chunks, since httpx copies the rest of one large body after every send.
        pieces = (body[at : at + 2**18] for at in range(0, len(body), 2**18))
        run = client.post("/projects/bench/runs", content=pieces).raise_for_status().json()
        assert sum(run["counts"].values()) == count
        return int(run["id"])

    def timed_upload(count: int) -> float:
        body = report(count, seed=count)
        return measure(
            f"{count:,} mutants, {len(body) / 1e6:.0f} MB", client, server, lambda: upload(body, count)
        )

    small, large = timed_upload(mutants), timed_upload(mutants * factor)
    print(f"  {factor} times the size takes {large / small:.1f} times as long")

    share = mutants // PARALLEL
    ids: list[int] = []
    bodies = [gzip.compress(report(share, seed), 1) for seed in range(PARALLEL)]
    with ThreadPoolExecutor(PARALLEL) as pool:
        name = f"{PARALLEL} at once, {share:,} each"
        measure(name, client, server, lambda: ids.extend(pool.map(upload, bodies, [share] * PARALLEL)))
    stored = (client.get(f"/runs/{id}/report").json()["files"].values() for id in set(ids))
    print(f"  {sum(len(file['mutants']) for files in stored for file in files):,} of their mutants come back")

    head = upload(report(mutants, seed=mutants, shift=2), mutants)

    def compare() -> None:
        counts = client.get(f"/runs/{head}/compare/1").json()["counts"]
        assert counts["unchanged"] == sum(counts.values()) > 0

    measure(f"comparing {mutants:,}, all shifted", client, server, compare)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mutants", type=int, default=100_000, help=f"a multiple of {PER_FILE * PARALLEL:,}")
    parser.add_argument("--factor", type=int, default=10)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        urls = {"SQLite": f"sqlite:///{Path(folder, 'bench.db')}"}
        if binaries := find_binaries():
            postgres = stack.enter_context(private_postgres(binaries))
            urls["Postgres"] = postgres.new_database().render_as_string(hide_password=False)
        else:
            print("Postgres is not installed, and is left out.")
        for name, url in urls.items():
            print(name)
            with serving(url, folder) as (client, server):
                bench(client, server, options.mutants, options.factor)


if __name__ == "__main__":
    main()
