"""Uploads of reports and of the test map, against a real `mutascope serve`."""

import json

import httpx
import pytest
from click.testing import CliRunner

from harness.projects import ADD
from harness.reports import make_report
from harness.server.processes import serving
from mutascope.cli.client.connection import UploadFailed
from mutascope.cli.client.destination import Destination
from mutascope.cli.client.shared_map import fetch_map, send_map
from mutascope.cli.main import main
from mutascope.report.document import write_report

JUNIT = '<testsuite name="pytest" tests="1"><testcase classname="test_a" name="test_b"/></testsuite>'


def test_shards_and_test_results_become_one_run(project, monkeypatch):
    monkeypatch.chdir(project.write({"junit.xml": JUNIT}).root)
    for number in (1, 2):
        sources = {f"pkg/m{number}.py": "def f(a, b):\n    return a + b\n"}
        write_report(make_report(sources, scope={"shard": f"{number}/2"}), project.root / f"{number}.json")
    token = project.command("project", "add", "demo").splitlines()[-1]
    with serving(project) as url:

        def upload(*files, token=token, code=0):
            flags = (
                f"--url={url}",
                "--project=demo",
                f"--commit={'a' * 40}",
                "--branch=ada:fix",
                "--pull-request=7",
            )
            result = CliRunner().invoke(main, ["upload", *files, *flags], env={"MUTASCOPE_TOKEN": token})
            assert result.exit_code == code, result.output
            return result

        first, again = upload("1.json"), upload("1.json")
        assert "waits for 1 shard: 2." in first.stderr and "already" in again.stderr
        last = upload("junit.xml", "2.json")
        assert first.stdout == again.stdout == last.stdout and "waits" not in last.stderr
        assert "401" in upload("1.json", token="not-the-token", code=2).stderr
        address = f"{url}/api/v1/runs/{last.stdout.strip().rpartition('/')[2]}/report"
        document = httpx.get(address, headers={"Authorization": f"Bearer {token}"}, trust_env=False).json()
    assert list(document["files"]) == ["pkg/m1.py", "pkg/m2.py"]
    assert document["mutascope"]["branch"] == "ada:fix" and "test_b" in str(document)


def test_a_test_map_comes_back_as_it_was_sent(project):
    token = project.command("project", "add", "demo").splitlines()[-1]
    tests = {f"tests/test_é.py::test_{number}": "f" * 100 for number in range(50_000)}
    data = json.dumps(tests, ensure_ascii=False).encode()
    with serving(project) as url:
        demo = Destination(url, "demo", token)
        assert fetch_map(demo) is None
        send_map(demo, data)
        assert fetch_map(demo) == data
        with pytest.raises(UploadFailed, match="not a JSON object"):
            send_map(demo, b"[]")
        with pytest.raises(UploadFailed, match="There is no project dmeo"):
            fetch_map(Destination(url, "dmeo", token))


def test_another_checkout_fetches_the_map_that_was_uploaded_and_runs_no_test(project, tmp_path):
    project.write({**ADD, "tests/test_more.py": "def test_more():\n    pass\n"}).commit()
    project.environment["MUTASCOPE_TOKEN"] = project.command("project", "add", "demo").splitlines()[-1]
    with serving(project) as url:
        command = "map", f"--python={project.python}", f"--url={url}", "--project=demo"
        assert "has no test map" in project.command(*command, "--fetch")
        assert "Uploaded the map" in project.command(*command, "--upload")
        project.git("clone", "-q", ".", str(tmp_path / "other"))
        project.root = tmp_path / "other"
        assert "Fetched the map of 2 test files" in project.command(*command, "--fetch")
    output = project.command(*command[:2])
    assert "in 2 files" in output and "Mapping" not in output
