"""Tests `mutascope upload` from the command line."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness.reports import make_report
from harness.uploads import TOKEN, refusal
from mutascope.cli.main import main
from mutascope.report.document import write_report
from mutascope.report.model import Coverage, Report

SOURCES = {"pkg/a.py": "def f(a, b):\n    return a + b\n"}


@pytest.fixture
def upload(tmp_path, monkeypatch, server, waits):
    monkeypatch.chdir(tmp_path)
    write_report(make_report(SOURCES, commit="c" * 40, branch="main"), Path("report.json"))

    def invoke(*arguments, code=0, **variables):
        usual = {"MUTASCOPE_TOKEN": TOKEN, "MUTASCOPE_URL": server.url, "MUTASCOPE_PROJECT": "demo"}
        result = CliRunner().invoke(
            main, ["upload", *arguments], env=usual | variables, catch_exceptions=False
        )
        assert result.exit_code == code and TOKEN not in result.output, result.output
        return result

    return invoke


def test_report_is_sent_gzipped_and_its_url_printed(upload, server):
    flags = f"--url={server.url}/prefix/", "--project=my lib"
    result = upload("report.json", *flags, MUTASCOPE_TOKEN=TOKEN + "\n")
    assert result.stdout == f"{server.url}/runs/1\n"
    upload("report.json", *flags)
    first, second = server.requests
    assert first.path == "/prefix/api/v1/projects/my%20lib/runs"
    assert first.query == {"commit": "c" * 40, "branch": "main"}
    assert (first.headers["Authorization"], first.headers["Content-Encoding"]) == (f"Bearer {TOKEN}", "gzip")
    assert first.document == json.loads(Path("report.json").read_text()) and first.body == second.body


def test_flags_name_the_revision_and_missing_shards_are_told(upload, server):
    server.script.append((200, {"id": 1, "url": f"{server.url}/runs/1", "missing_shards": [1, 3]}, {}))
    result = upload(
        "report.json", "--commit=abc1234", "--branch=fix/a&b=ü#", "--pull-request=7", "--shard=2/3"
    )
    expected = {"commit": "abc1234", "branch": "fix/a&b=ü#", "pull_request": "7", "shard": "2/3"}
    assert server.requests[0].query == expected
    assert "waits for 2 shards: 1, 3." in result.stderr and "already" in result.stderr


@pytest.mark.parametrize(("name", "warns"), [("pull_request", False), ("pull_request_target", True)])
def test_pull_requests_head_replaces_the_reports_commit(upload, server, name, warns):
    head = {"sha": "a" * 40, "ref": "fix"}
    Path("event.json").write_text(json.dumps({"pull_request": {"number": 7, "head": head}}))
    job = {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": "event.json"}
    result = upload("report.json", GITHUB_SHA="c" * 40, **job)
    [request] = server.requests
    assert request.query == {"commit": "a" * 40, "branch": "fix", "pull_request": "7"}
    assert request.document["mutascope"]["commit"] == "a" * 40
    assert ("Warning: the report was made at" in result.stderr) == warns


def test_a_trial_merge_names_what_it_merged_into(upload, server, project, monkeypatch):
    project.write({"a": ""}).commit()
    project.git("checkout", "-qb", "topic")
    project.write({"b": ""}).commit()
    project.git("checkout", "-q", "--detach", "main")
    project.git("merge", "-q", "--no-ff", "--no-edit", "topic")
    tip, head, merge = project.git("rev-parse", "main", "topic", "HEAD").split()
    monkeypatch.chdir(project.root)
    for tested in (merge, head):
        write_report(make_report(SOURCES, commit=tested), Path("report.json"))
        upload("report.json", f"--commit={head}", "--pull-request=7")
    assert [each.document["mutascope"].get("changes") for each in server.requests] == [{"base": tip}, None]


def test_attachment_goes_last_and_names_its_run(upload, server):
    write_report(Report(coverage={"pkg/a.py": Coverage([1], [2])}), Path("lines.json"))
    upload("lines.json", "report.json")
    run, attachment = server.requests
    assert run.document["files"] and not attachment.document["files"]
    assert attachment.query == run.query | {"run": "1"}
    upload("lines.json", "--commit=abc1234")
    assert server.requests[2].query == {"commit": "abc1234"}


def test_settings_file_is_the_last_resort(upload, server):
    Path("mutascope.toml").write_text(f'url = "{server.url}/file"\nproject = "filed"')
    upload("report.json", MUTASCOPE_PROJECT=None)
    upload("report.json", MUTASCOPE_URL=None)
    paths = [request.path for request in server.requests]
    assert paths == ["/api/v1/projects/filed/runs", "/file/api/v1/projects/demo/runs"]


def test_refusal_exits_with_2(upload, server):
    server.script.append(refusal(404, "No project is named demo."))
    result = upload("report.json", code=2)
    assert "No project is named demo." in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ([], {"MUTASCOPE_TOKEN": ""}, "needs a token in MUTASCOPE_TOKEN"),
        ([], {"MUTASCOPE_TOKEN": f"{TOKEN}\nü"}, "characters that no token has"),
        ([], {"MUTASCOPE_URL": None}, "--url"),
        ([], {"MUTASCOPE_PROJECT": None}, "--project"),
        ([], {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": "pull_request"}, "GITHUB_EVENT_PATH"),
        (["--url=localhost:8000"], {}, "not a server's URL"),
        (["--url=http://localhost:port"], {}, "not a server's URL"),
        (["--url=http://a..invalid"], {}, "not a server's URL"),
        ([f"--url=http://me:{TOKEN}@localhost"], {}, "must not hold a user"),
        (["--project=.."], {}, "not a project's name"),
        (["--shard=3/2"], {}, "K/N"),
        (["absent.json"], {}, "absent.json"),
    ],
)
def test_nothing_is_sent_when_anything_is_wrong(upload, server, arguments, variables, message):
    assert message in upload("report.json", *arguments, code=2, **variables).stderr
    assert not server.requests
