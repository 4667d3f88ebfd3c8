"""The built wheel, away from the checkout."""

import subprocess
import sys
import zipfile

import httpx
import pytest

from harness import ROOT, projects
from harness.interpreters import make_interpreter, site_packages
from harness.projects import ADD, ADD_VERDICTS, by_line
from harness.servers import serving

BASE = ("click", "defusedxml", "httpx", "libcst", "psutil", "pyyaml", "rich")
SERVER = (
    "alembic",
    "argon2-cffi",
    "celery",
    "cryptography",
    "fastapi",
    "fastapi-offline",
    "jinja2",
    "pyjwt",
    "nvidia-ml-py",
    "prometheus-client",
    "psycopg",
    "psycopg-binary",
    "redis",
    "sqlalchemy",
    "uvicorn",
)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    return next(folder.glob("*.whl"))


@pytest.fixture
def install(wheel, tmp_path, monkeypatch):
    def with_packages(*needs):
        python = make_interpreter(tmp_path / "tool", needs)
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site_packages(python))
        monkeypatch.setattr(projects, "COMMAND", [python, "-m", "mutascope"])

    return with_packages


def test_wheel_runs_and_serves(project, install):
    install(*BASE, *SERVER)
    assert by_line(project.write(ADD).run()) == ADD_VERDICTS
    with serving(project) as url:
        for path in ("/runs/1/files/pkg/core.py", "/static/source.css"):
            assert "mutant" in httpx.get(url + path, trust_env=False).raise_for_status().text


def test_base_install_says_what_serve_needs(project, install):
    install(*BASE)
    assert "serve" in project.command("--help")
    assert "`server` extra" in project.command("serve", code=2)
    assert "`server` extra" in project.command("worker", code=2)
