"""The built wheel as users get it: installed by pip into an empty environment, away from the checkout."""

import subprocess
import sys

import httpx
import pytest

from benchmarks.support import fleet as fleets
from benchmarks.support.fleet import Fleet, events
from harness import ROOT, projects
from harness.interpreters import find_python
from harness.projects import ADD, ADD_VERDICTS, by_line
from harness.server.fleets import running_redis
from mutascope.report.decoder import from_json


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    return next(folder.glob("*.whl"))


@pytest.fixture
def install(wheel, tmp_path, monkeypatch, project):
    """Makes the installed command the one that the harness runs."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    project.environment.pop("PYTHONPATH", None)

    def with_extra(extra, version):
        folder = tmp_path / "tool"
        subprocess.run([find_python(version), "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet"]
        subprocess.run([*pip, "-c", ROOT / "constraints.txt", f"{wheel}{extra}"], cwd=tmp_path, check=True)
        for module in (projects, fleets):
            monkeypatch.setattr(module, "COMMAND", [str(folder / "bin/mutascope")])
        return folder / "bin/python"

    return with_extra


OLDEST_AND_NEWEST = pytest.mark.parametrize("version", ["3.11", "3.14"])


@OLDEST_AND_NEWEST
def test_server_extra_runs_a_job_on_postgres_and_redis(project, install, postgres, tmp_path, version):
    install("[server]", version)
    project.write(ADD).commit()
    database = postgres.new_database().render_as_string(hide_password=False)
    with (
        running_redis() as redis,
        Fleet(tmp_path, {"MUTASCOPE_DATABASE_URL": database, "MUTASCOPE_BROKER_URL": redis.url}) as fleet,
    ):
        added = fleet.command("project", "add", "lib", f"--repo={project.root}")
        assert not added.returncode, added.stderr
        server = fleet.start_server()
        # A worker that hears nothing from Redis for a whole lease would do the job without it.
        worker = fleet.start_worker("node", f"--python={project.python}", "--no-gpu", "--lease=3600")
        fleet.await_all()
        id = fleet.submit("lib", added.stdout.strip(), ref="main")
        job = fleet.await_job(id, lambda job: job["ended"] or worker.process.poll() is not None)
        assert job["state"] == "done", fleet.log(id)
        assert by_line(from_json(fleet.http.get(f"/runs/{job['run']}/report").json())) == ADD_VERDICTS
        assert not events(server, "broker_failed")
        for path in (f"/runs/{job['run']}/files/pkg/core.py", "/static/css/source.css"):
            assert "mutant" in httpx.get(fleet.url + path, trust_env=False).raise_for_status().text


@OLDEST_AND_NEWEST
def test_base_install_runs_and_says_what_the_server_needs(project, install, version):
    python = install("", version)
    assert by_line(project.write(ADD).run()) == ADD_VERDICTS
    assert "serve" in project.command("--help")
    assert "`server` extra" in project.command("serve", code=2)
    assert "`server` extra" in project.command("worker", code=2)

    # httpx prepares every proxy of the environment when a client is made, before any connection.
    making = "from mutascope.cli.client.connection import connect; connect('https://example.invalid')"
    variables = project.environment | {"ALL_PROXY": "socks5://127.0.0.1:1"}
    subprocess.run([python, "-c", making], cwd=project.root, env=variables, check=True)
