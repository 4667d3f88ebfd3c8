"""docker-compose.yml: checked by Compose itself, and its commands run as plain processes."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from benchmarks.support.fleet import Fleet
from benchmarks.support.services import Service, free_port
from harness import ROOT, lacking
from harness.interpreters import make_interpreter, public_python
from harness.projects import ADD, ADD_VERDICTS, Project, by_line
from harness.systems import prefix_for
from mutascope.report.decoder import from_json

PASSWORDS = {"POSTGRES_PASSWORD": "0a1b2c3d", "REDIS_PASSWORD": "4e5f6a7b"}
SPY = """
    import glob, os, pytest

    def readable(path):
        try:
            return open(path, "rb").read()
        except OSError:
            return b""

    def test_is_kept_out():
        assert os.geteuid() != 0
        assert not any(b"MUTASCOPE_DATABASE" in readable(path) for path in glob.glob("/proc/*/environ"))
        assert os.path.exists("FOLDER/key/key") and not readable("FOLDER/key/key")
        with pytest.raises(PermissionError):
            os.listdir("FOLDER/1/mirrors")
    """


def configuration(variables):
    program = shutil.which("docker-compose") or lacking("docker-compose on the PATH")
    with tempfile.NamedTemporaryFile() as empty:  # in place of a developer's .env
        command = [program, "--env-file", empty.name, "--profile", "gpu", "config"]
        variables = {"PATH": os.environ["PATH"], **variables}
        return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def services():
    done = configuration(PASSWORDS)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_default_secret(missing):
    done = configuration({**PASSWORDS, missing: ""})
    assert done.returncode and "Set it in .env" in done.stderr


def test_only_the_web_port_is_published(services):
    def having(key):
        return {name for name, service in services.items() if service.get(key)}

    assert having("ports") == {"web"} and having("profiles") == {"gpu-worker"}
    assert having("healthcheck") == services.keys() - {"migrate"}
    assert having("volumes") == services.keys()
    stages = (ROOT / "Dockerfile").read_text()
    assert all(f" AS {services[name]['build']['target']}\n" in stages for name in having("build"))


def test_the_proxy_can_be_named_and_torch_is_pinned(services):
    behind = yaml.safe_load(configuration({**PASSWORDS, "FORWARDED_ALLOW_IPS": "172.18.0.1"}).stdout)
    assert behind["services"]["web"]["environment"]["FORWARDED_ALLOW_IPS"] == "172.18.0.1"
    packages = services["worker"]["build"]["args"]["TEST_PACKAGES"]
    assert packages.split()[0] in (ROOT / "constraints.txt").read_text().split()
    assert f'TEST_PACKAGES="{packages}"' in (ROOT / "Dockerfile").read_text()


def test_its_commands_do_a_job(services, postgres):
    with tempfile.TemporaryDirectory(dir="/tmp") as name, Fleet(folder := Path(name), {}) as fleet:
        folder.chmod(0o755)
        python, base = public_python(folder)
        project = Project(folder / "project", make_interpreter(folder / "tests", base=base), folder).write(
            ADD
        )
        project.write({"tests/test_spy.py": SPY.replace("FOLDER", name)} if python else {}).commit()
        postgres.execute(
            "CREATE USER {POSTGRES_USER} PASSWORD '{POSTGRES_PASSWORD}'".format(
                **services["postgres"]["environment"]
            )
        )
        postgres.execute(
            "CREATE DATABASE {POSTGRES_DB} OWNER {POSTGRES_USER}".format(
                **services["postgres"]["environment"]
            )
        )
        # Replace the containers' hosts, ports and paths with local ones.
        here = {"@postgres:": "@127.0.0.1:", "@redis:": "@127.0.0.1:", "0.0.0.0": "127.0.0.1"}
        ports = {"5432": postgres.url.port, "6379": free_port(), "8000": fleet.url.rpartition(":")[2]}
        here |= {"/opt/tests/bin/python": project.python, "/var/lib/mutascope": name, "/data": name}
        here["/var/lib/secret-key"] = folder / "key"

        def local(text):
            for old, new in here.items():
                text = text.replace(old, str(new))
            return re.sub(rf"\b({'|'.join(ports)})\b", lambda port: str(ports[port[0]]), text)

        def command(words):
            programs = {
                "mutascope": [
                    *(prefix_for("landlock") if python else ()),
                    python or sys.executable,
                    "-m",
                    "mutascope",
                ],
                "python": [sys.executable],
            }
            programs |= {"redis-server": ["redis-server", "--bind", "127.0.0.1"], "CMD-SHELL": ["sh", "-c"]}
            programs["pg_isready"] = [postgres.binaries / "pg_isready"]
            words = [local(word) for word in words if word != "CMD"]
            if "--run-as" in words:
                words[(at := words.index("--run-as")) : at + 2] = ["--run-as", "nobody"] if python else []
            return programs[words[0]] + words[1:]

        def options(service):
            variables = {
                key: local(value or "") for key, value in services[service].get("environment", {}).items()
            }
            return {"env": fleet.variables | variables, "cwd": folder}

        def is_healthy(service):
            check = command(services[service]["healthcheck"]["test"])
            return not subprocess.run(check, **options(service), capture_output=True, check=False).returncode

        assert is_healthy("postgres") and not any(map(is_healthy, ("redis", "web", "worker")))
        subprocess.run(command(services["migrate"]["command"]), **options("migrate"), check=True)
        for service in "redis", "web", "worker", "gpu-worker":
            check = functools.partial(is_healthy, service)
            fleet.services.append(
                Service(
                    command(services[service]["command"]),
                    folder / f"{service}.log",
                    check,
                    options=options(service),
                )
            )
            fleet.services[-1].start(wait=False)
        fleet.await_all()
        token = fleet.command(
            "project",
            "add",
            "demo",
            f"--repo={project.root}",
            "--repo-token=-",
            input="made-up",
            **options("web"),
        ).stdout.strip()
        job = fleet.await_job(fleet.submit("demo", token, ref="main"))
        assert job["state"] == "done", fleet.log(job["id"])
        report = from_json(fleet.http.get(f"/runs/{job['run']}/report").json())
        assert by_line(report) == ADD_VERDICTS and not any(
            finding.is_set_aside for finding in report.findings
        )
        assert ("tests/test_spy.py::test_is_kept_out" in report.tests) == bool(python)
        assert fleet.http.get("/nodes").json()["total"] == 2
        assert list(folder.glob("appendonly*")), "Redis keeps its data"
        print("Tested code ran as nobody" if python else "Without root, --run-as was left out")
