"""What tested code can see and change on a real worker, under each mechanism."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import make_url

from benchmarks.support.fleet import events
from benchmarks.support.services import Service
from harness import lacking
from harness.interpreters import make_interpreter, public_python, site_packages
from harness.projects import Project
from harness.server.fleets import TestFleet
from harness.systems import prefix_for
from mutascope_worker.sandbox import bubblewrap, landlock

SECRET = "made-up-index-token-4711-for-this-test"
#: This script runs in the setup and in a test, and prints each forbidden action that succeeded.
SPY = """
    import glob, json, os, socket, sys

    def can(action, *arguments):
        try:
            return action(*arguments) is not False
        except OSError:
            return False

    def holds(path, text):
        return text in open(path, "rb").read()

    def change(path):
        if os.stat(path).st_uid != os.getuid():  # under Landlock alone, a user may set the modes of its files
            os.chmod(path, 0o777)
        open(path, "a").close()

    def look():
        facts = json.load(open("facts.json"))
        found = [path for path in facts["files"] if can(open, path)]
        found += [path for path in facts["folders"] if can(lambda: bool(os.listdir(path)))]
        found += [path for path in facts["fixed"] if can(change, path) or can(open, path, "a")]
        found += [path for path in glob.glob("/proc/*/environ") if can(holds, path, b"_DATABASE_URL=")]
        found += ["the worker's process"] * can(os.kill, facts["worker"], 0)
        found += ["the server's port"] * can(socket.create_connection, ("127.0.0.1", facts["port"]))
        found += ["a socket"] * can(socket.socket(socket.AF_UNIX).connect, facts["socket"])
        return found

    if __name__ == "__main__":
        print("The setup could reach", look())
    """
TEST = """
    import multiprocessing, os, pathlib, subprocess
    import spy
    from lib import one

    def test_one(tmp_path):
        assert spy.look() == []
        assert pathlib.Path.home().joinpath("downloaded").read_text() == "data\\n"
        pathlib.Path.home().joinpath("cache").write_text("")
        multiprocessing.Lock()
        subprocess.run(["git", "status"], check=True, stdout=subprocess.DEVNULL)
        assert one() == 1

    def test_shows_the_secret():
        assert os.environ["INDEX_TOKEN"] == "another value of about the same length"
    """


@pytest.fixture(params=["bubblewrap", "landlock", "landlock with users"])
def site(request):
    """The last parameter is the case of Compose: a root worker that may not create namespaces."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (folder := Path(name)).chmod(0o755)
        python, base, flags = sys.executable, sys.executable, []
        if request.param == "bubblewrap" and (obstacle := bubblewrap.obstacle(None)):
            lacking(f"bubblewrap, but {obstacle}")
        if request.param == "landlock" and landlock.version() < landlock.CLOSES_SOCKET_FILES:
            pytest.skip("needs Linux 7.1")
        if request.param == "landlock with users":
            (python, base), flags = public_python(folder), ["--run-as=nobody"]
            if not python or landlock.version() < landlock.MOVES_FILES:
                pytest.skip("needs root and Linux 5.19")
        tests = make_interpreter(folder / "tests", base=base)
        with TestFleet(folder, make_url(f"sqlite:///{folder}/server.db"), INDEX_TOKEN=SECRET) as fleet:
            fleet.shared.chmod(0o777)
            fleet.start_server("--no-worker")
            flags += [f"--python={tests}", "--jobs=1", "--no-gpu", "--pass-env=INDEX_TOKEN"]
            flags += [f"--folder={folder}/nodes", f"--close-port={fleet.url.rpartition(':')[2]}"]
            prefix = [] if request.param == "bubblewrap" else prefix_for("landlock")
            worker = Service(
                [*prefix, str(python), "-m", "mutascope", "worker", *flags],
                folder / "worker.log",
                lambda: bool(events(worker, "node_started")),
                options={"env": fleet.variables, "cwd": folder},
            )
            fleet.services.append(worker)
            worker.start(wait=False)
            fleet.await_all()
            assert events(worker, "node_started")[0]["confinement"] == request.param.split()[0]
            fleet.worker, fleet.python = worker, tests
            yield fleet


def test_a_task_sees_only_its_own_and_a_pull_request_changes_nothing_of_the_default_branch(site):
    folder = site.folder
    other = Project(folder / "other", site.python, folder).write({"private.py": "X = 1"})
    other.commit()
    site.await_job(site.add_project(other.root, repo_token="made-up")(kinds=["golden"]))
    node = folder / "nodes/1"
    others = [*node.glob("*/1-*"), node / "mirrors", other.root]
    assert len(others) == 5
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        facts = {
            "files": [str(folder / name) for name in ("server.db", "server-secret.key", "other/private.py")],
            "folders": list(map(str, others)),
            "fixed": [str(site_packages(site.python).parents[2] / "pyvenv.cfg")],
            "worker": site.worker.process.pid,
            "port": int(site.url.rpartition(":")[2]) if landlock.version() >= landlock.CLOSES_PORTS else 0,
            "socket": str(folder / "socket"),
        }
        assert all(map(os.path.exists, facts["files"] + facts["fixed"]))
        setup = [
            "set -x; test -n $INDEX_TOKEN; python spy.py; echo data > ~/downloaded",
            f"echo {site_packages(site.python)} > $(echo $VIRTUAL_ENV/lib/*/site-packages)/pytest.pth",
        ]
        files = {"lib.py": "def one():\n    return 1", "spy.py": SPY, "test_lib.py": TEST}
        files["mutascope.toml"] = f"setup = {json.dumps(setup)}\nmutate = 'lib.py'\noperator = 'number'"
        project = Project(folder / "project", site.python, folder).write(files)
        project.write({"facts.json": json.dumps(facts)}).commit()
        start = site.add_project(project.root)
        report = site.report(job := start(ref="main"))
        log = site.log(job)
        assert "The setup could reach []" in log and "+ test -n ***\n" in log
        assert report.counts == {"Killed": 1}, report.test_results
        stored = site.http.get(f"/runs/{site.await_job(job)['run']}/report").text
        assert "'***" in stored and not {SECRET[:9], SECRET[-9:]} & {*pieces(stored + log, 9)}

        built = [*node.glob("environments/2-*/*/*/venv/pyvenv.cfg"), *node.glob("homes/2-*/*/downloaded")]
        assert len(built) == 2
        project.git("checkout", "-qb", "change")
        project.write({"facts.json": json.dumps(facts | {"fixed": list(map(str, built))})}).commit()
        report = site.report(job := start(ref="change", pull_request=7, no_cache=True))
        assert report.counts == {"Killed": 1} and "Building" not in site.log(job), report.test_results


def pieces(text, length):
    return (text[start : start + length] for start in range(len(text)))


def test_a_worker_that_cannot_confine_starts_only_when_told_to(tmp_path):
    command = [*prefix_for("bare"), sys.executable, "-m", "mutascope", "worker"]
    options = {"cwd": tmp_path, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    refused = subprocess.run([*command, "--with-parent"], **options, check=False)
    assert refused.returncode == 2 and "cannot confine" in refused.stderr and "--unconfined" in refused.stderr
    told = subprocess.run([*command, "--with-parent", "--unconfined"], **options, check=True)
    assert '"confinement": "none"' in told.stderr
