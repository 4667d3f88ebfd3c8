"""Tests `mutascope run --upload`, which sends the report after the run."""

import shlex

import pytest
from click.testing import CliRunner

from harness.projects import ADD, ADD_VERDICTS, by_line, set_aside
from harness.uploads import TOKEN, refusal
from mutascope.cli.main import main
from mutascope.report import folder

PRYING = "import os\n\ndef test_no_token():\n    assert 'MUTASCOPE_TOKEN' not in os.environ\n"


def test_run_is_sent_and_its_tests_never_meet_the_token(project, server):
    project.write(
        {**ADD, "tests/test_prying.py": PRYING, "pyproject.toml": "[project]\nname = 'pkg'\n"}
    ).commit()
    project.environment["MUTASCOPE_TOKEN"] = TOKEN
    report = project.run("--upload", f"--url={server.url}", "--project=demo")
    assert by_line(report) == ADD_VERDICTS and not set_aside(report)
    assert project.output.endswith(f"\n{server.url}/runs/1\n")
    assert server.requests[0].document == project.last_document()
    assert server.requests[0].query == {"commit": project.git("rev-parse", "HEAD"), "branch": "main"}

    # The token and the server affect no verdict. Variables override the settings file, and the gate applies.
    table = f"[tool.mutascope]\nupload = true\nurl = '{server.url}/file'\nproject = 'other'\n"
    project.write({"pyproject.toml": "[project]\nname = 'pkg'\n" + table})
    project.environment |= {"MUTASCOPE_TOKEN": "another-token", "MUTASCOPE_URL": server.url}
    assert all(mutant.reused for _, mutant in project.run("--fail-under=90", code=1).mutants())
    assert server.requests[1].path == "/api/v1/projects/other/runs"

    server.script += [refusal(403, "Read-only.")] * 2
    project.run("--fail-under=90", code=1)
    assert "Read-only." in project.output and "under the required 90%" in project.output
    project.run(code=2)
    later = shlex.split(project.output.splitlines()[-1])
    assert later[:3] == ["mutascope", "upload", str(folder.run_paths(project.root)[-1])]
    project.command(*later[1:])
    assert server.requests[-1][:2] == server.requests[-2][:2]
    assert server.requests[-1].document == project.last_document()

    sent = len(server.requests)
    project.run("--no-upload")
    assert len(server.requests) == sent


@pytest.mark.parametrize("absent", ["MUTASCOPE_TOKEN", "MUTASCOPE_URL", "MUTASCOPE_PROJECT"])
def test_what_an_upload_lacks_is_found_before_the_run(tmp_path, server, absent):
    variables = {"MUTASCOPE_TOKEN": TOKEN, "MUTASCOPE_URL": server.url, "MUTASCOPE_PROJECT": "demo"}
    result = CliRunner().invoke(main, ["run", str(tmp_path), "--upload"], env=variables | {absent: None})
    assert result.exit_code == 2 and absent in result.stderr
    assert not list(tmp_path.iterdir())
