"""How long each page takes on a large project in Postgres, and how many queries it makes.

python -m benchmarks.server.pages [--mutants 100000] [--runs 200] [--database URL]

Each page is asked for in 20 different runs, one request at a time. The same pages of a project with
a hundredth of the mutants and a tenth of the runs give the ratio, and the queries to compare with.
Last come first comparisons of distant runs, as a page and through the API.
"""

import argparse
import contextlib
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import httpx
from fastapi.testclient import TestClient
from sqlalchemy import URL, Engine, event, make_url

from benchmarks.support.large_project import LARGE, fill
from benchmarks.support.postgres import find_binaries, private_postgres
from mutascope_server.app import create_app
from mutascope_server.db.database import open_database

VISITS = 20
_FILE, _COMPARE = f"/runs/{{run}}/files/{LARGE}", "/runs/{run}/compare/{base}"
PAGES = (
    "/",
    *(f"/projects/{{name}}{rest}" for rest in ("", "/runs", "/compare", "/triage", "/pulls", "/settings")),
    *(f"/runs/{{run}}{rest}" for rest in ("", "?cause=unchecked&family=ml", "?q=step_7")),
    *(
        f"/runs/{{run}}/mutants{rest}"
        for rest in ("", "?triage=untriaged&page=80", "?triage=accepted", "/{id}")
    ),
    *(_FILE + rest for rest in ("", "?show=all", "?view=compact", "?show=timeout", "?show=timeout&unfold=1")),
    *(f"/runs/{{run}}/{rest}" for rest in ("groups", "groups/{group}", "tests", "findings", "tolerances")),
    *(
        f"/runs/{{run}}/{rest}"
        for rest in ("unmutated", "goldens", "goldens/0", "optimizers", "optimizers/0")
    ),
    *(_COMPARE + rest for rest in ("", "?view=split", "?show=unchanged")),
)


def addresses(client: httpx.Client, name: str, runs: list[int]) -> list[dict[str, object]]:
    """Returns the values for the placeholders in the pages' URLs, for each of the last runs."""
    found: list[dict[str, object]] = []
    for base, run in list(pairwise(runs))[-VISITS:]:
        # The first survivor is triaged, so its pages show less.
        query = {"path": LARGE, "status": "Survived", "per_page": "1", "page": "2"}
        (mutant,) = client.get(f"/api/v1/runs/{run}/mutants", params=query).json()["items"]
        found.append({"name": name, "run": run, "base": base, "id": mutant["id"], "group": mutant["group"]})
    return found[::-1]


def query_counts(engine: Engine, name: str, runs: list[int], folder: Path) -> dict[str, int]:
    """Counts the SQL queries of each page, with empty caches."""
    counts, made = {}, []

    def note(*_: object) -> None:
        made.append(1)

    app = create_app(engine, folder)
    with TestClient(app, base_url="http://localhost") as client:
        values = addresses(client, name, runs[-2:])[0]
        event.listen(engine, "before_cursor_execute", note)
        for page in PAGES:
            app.state.run_marks, app.state.comparisons = (
                type(app.state.run_marks)(),
                type(app.state.comparisons)(),
            )
            made.clear()
            client.get(page.format(**values)).raise_for_status()
            counts[page] = len(made)
        event.remove(engine, "before_cursor_execute", note)
    return counts


@contextlib.contextmanager
def serving(url: URL, folder: Path) -> Iterator[httpx.Client]:
    environment = os.environ | {"MUTASCOPE_DATABASE_URL": url.render_as_string(hide_password=False)}
    command = [sys.executable, "-m", "mutascope", "serve", "--port=0", "--no-worker"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, cwd=folder, text=True) as server:
        try:
            assert server.stdout
            site = re.findall(r"(http://\S+)/", server.stdout.readline())[0]
            with httpx.Client(base_url=site, timeout=600, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def milliseconds(client: httpx.Client, address: str) -> float:
    began = time.perf_counter()
    client.get(address).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def bench(url: URL, folder: Path, mutants: int, runs: int) -> None:
    engine = open_database(url)
    sizes = {"small": (mutants // 100, max(runs // 10, 2)), "large": (mutants, runs)}
    ids = {name: fill(engine, name, *size) for name, size in sizes.items()}
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("ANALYZE")  # as Postgres does by itself within minutes
    queries = {name: query_counts(engine, name, ids[name], folder) for name in ids}
    engine.dispose()
    with serving(url, folder) as client:
        values = {name: addresses(client, name, ids[name]) for name in ids}
        print(f"{'Page':58} median    p95    max  ratio  queries")
        for page in PAGES:
            large, small = (
                sorted(milliseconds(client, page.format(**each)) for each in values[name])
                for name in ("large", "small")
            )
            median, tail = statistics.median(large), large[math.ceil(0.95 * len(large)) - 1]
            figures = f"{median:6.0f} {tail:6.0f} {large[-1]:6.0f} {median / statistics.median(small):6.1f}"
            print(f"{page:58} {figures}  {queries['small'][page]} and {queries['large'][page]}", flush=True)
        time_first_comparisons(client, ids["large"])


def time_first_comparisons(client: httpx.Client, runs: list[int]) -> None:
    """The API's counts are asked for in reverse, since they share their cached result with the page."""
    for back in sorted({min(back, len(runs) - 1) for back in (10, 50, len(runs))}):
        head, base = runs[-1], runs[-1 - back]
        page = _COMPARE.format(run=head, base=base)
        first, again = milliseconds(client, page), milliseconds(client, page)
        counts = milliseconds(client, f"/api/v1/runs/{base}/compare/{head}")
        # Unlike the other two, this reads the files that are the same in both runs as well.
        listed = milliseconds(client, f"/api/v1{page}/mutants")
        print(
            f"Comparing across {back} commits: {first:.0f} ms, and then {again:.0f} ms. "
            f"Through the API: {counts:.0f} ms for the counts, and {listed:.0f} ms for the survivors."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mutants", type=int, default=100_000, help="at least 20,000")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--database", help="one for this alone, which is filled only once")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        if options.database:
            url = make_url(options.database)
        elif binaries := find_binaries():
            url = stack.enter_context(private_postgres(binaries)).new_database()
        else:
            parser.error("Postgres is not installed")
        bench(url, Path(stack.enter_context(tempfile.TemporaryDirectory())), options.mutants, options.runs)


if __name__ == "__main__":
    main()
