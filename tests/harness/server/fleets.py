"""Real servers and workers, and a project whose jobs a test can pause halfway."""

import itertools
import shutil
from collections import Counter

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from benchmarks.support.fleet import Fleet
from benchmarks.support.services import private_redis
from harness import lacking
from harness.projects import by_id
from harness.server.jobs import set_columns
from mutascope.report.decoder import from_json
from mutascope_server.auth import tokens
from mutascope_server.db.database import open_database, writing
from mutascope_server.projects import store as project_store
from mutascope_server.runs.tables import FileRow, MutantRow

LEASE = 6
_NUMBERS = itertools.count(1)


def running_redis():
    if not shutil.which("redis-server"):
        lacking("redis-server on the PATH")
    return private_redis()


def gated(folder):
    """While `folder/gate` exists, the fourth failing run in each workspace does not end."""
    functions = "".join(f"def f{n}(a, b):\n    return a + b\n\n\n" for n in range(10))
    return {
        "mutascope.toml": "timeout = 300\n",
        "pkg/__init__.py": "",
        "pkg/core.py": functions
        + "def unchecked(a):\n    return a * 2\n\n\ndef unused(a):\n    return a - 1\n",
        "tests/test_core.py": f"""
            import os, subprocess, time
            from pkg import core

            # In two parts, since no verdict is reused once a file that a test names has gone.
            FOLDER = {str(folder)!r}
            GATE = os.path.join(FOLDER, "gate")

            def hold():
                with open(FOLDER + "/" + os.getcwd().replace("/", "_"), "a") as arrivals:
                    arrivals.write(".")
                    is_held = arrivals.tell() >= 4
                if is_held and os.path.exists(GATE):
                    subprocess.Popen(["sleep", "600"], start_new_session=True, env={{}})
                    while os.path.exists(GATE):
                        time.sleep(0.05)

            def test_sums():
                core.unchecked(1)
                if [getattr(core, f"f{{n}}")(2, 3) for n in range(10)] != [5] * 10:
                    hold()
                    assert False
            """,
    }


def is_halfway(job):
    shards = [task for task in job["tasks"] if task["size"]]
    return shards and all(task["state"] == "running" and 0 < task["judged"] < task["size"] for task in shards)


class TestFleet(Fleet):
    __test__ = False

    def __init__(self, folder, url, broker=None, **variables):
        variables["MUTASCOPE_DATABASE_URL"] = url.render_as_string(hide_password=False)
        variables |= {"MUTASCOPE_LEASE_SECONDS": str(LEASE)} | (
            {"MUTASCOPE_BROKER_URL": broker} if broker else {}
        )
        #: The one folder that both a test and the tested code can write to.
        self.shared = folder / "shared"
        self.shared.mkdir(exist_ok=True)
        super().__init__(folder, {"MUTASCOPE_ALLOW_WRITE": str(self.shared), **variables})
        self.variables.pop("PYTHONDONTWRITEBYTECODE", None)
        self.engine = open_database(url)

    def add_project(self, repo, **columns):
        """Returns a function that starts a job on it."""
        with writing(self.engine) as session:
            project = project_store.add_project(session, name := f"p{next(_NUMBERS)}")
            set_columns(project, repo=str(repo), **columns)
            token = tokens.add_token(session, project, "test")
        return lambda **body: self.submit(name, token, **body)

    def act(self, job, action):
        answer = self.command("job", action, str(job))
        assert answer.returncode == 0, answer.stderr
        return answer.stdout

    def report(self, id, state="done"):
        """Waits for the job to end, checks that its rows and counts agree, and returns its report."""
        job = self.await_job(id)
        assert job["state"] == state, self.log(id)
        report = from_json(self.http.get(f"/runs/{job['run']}/report").json())
        with Session(self.engine) as session:
            rows = session.scalar(
                select(func.count()).select_from(MutantRow).join(FileRow).filter_by(run_id=job["run"])
            )
        assert rows == len(by_id(report)) and not report.unlisted
        assert self.http.get(f"/runs/{job['run']}").json()["counts"] == Counter(by_id(report).values())
        assert report.complete == (state == "done")
        return report

    def __exit__(self, *failure):
        super().__exit__(*failure)
        self.engine.dispose()
