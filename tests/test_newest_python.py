"""Mutascope itself on the newest Python that it supports."""

import subprocess

import httpx

from harness import ROOT, projects
from harness.interpreters import find_python
from harness.projects import ADD, ADD_VERDICTS, by_id, by_line
from harness.server.processes import serving


def test_a_clean_install_runs_and_serves(project, tmp_path, monkeypatch):
    ours = by_id(project.write(ADD).run())

    python = tmp_path / "tool" / "bin" / "python"
    subprocess.run([find_python("3.14"), "-m", "venv", tmp_path / "tool"], check=True)
    install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "-c", ROOT / "constraints.txt"]
    subprocess.run([*install, f"{ROOT}[server]"], cwd=tmp_path, check=True)
    monkeypatch.setattr(projects, "COMMAND", [python, "-m", "mutascope"])

    report = project.run("--no-cache")
    assert by_line(report) == ADD_VERDICTS
    assert by_id(report) == ours
    with serving(project) as url:
        page = httpx.get(f"{url}/runs/2/files/pkg/core.py", trust_env=False).raise_for_status().text
    assert all(f"m-{id}" in page for id, status in ours.items() if status == "Survived")
