"""Tests `mutascope review` on existing reports."""

import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness.reports import shard
from harness.reviews import change, whole
from mutascope.cli.main import main
from mutascope.report import folder
from mutascope.report.document import write_report


@pytest.fixture(autouse=True)
def reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_report(change("a:S b:S", [2]), Path("head.json"))
    write_report(whole("a:K"), Path("base.json"))


def run(*arguments, code=0, **variables):
    result = CliRunner().invoke(main, ["review", *arguments], env=variables, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_only_a_failed_gate_exits_with_1():
    assert "1 new survivor, 1 regressed survivor" in run("head.json", "--base=base.json").stdout
    run("head.json", "--gates=new-survivors=2")
    failed = run("head.json", "--gates=new-survivors=1", "--base=base.json", "--output=r.md", code=1)
    assert "Gate new-survivors failed" in failed.stdout and Path("r.md").read_text() == failed.stdout


def test_the_default_is_the_last_run_that_is_no_retest():
    for report in (change("a:K", [1]), change("a:S", [1]), change("a:K", scope={"id": "a0"})):
        write_report(report, folder.new_run_path(Path()))
    assert "1 new survivor" in run().stdout


def test_a_base_of_another_commit_is_noted():
    write_report(whole("a:K", commit="a" * 40), Path("old.json"))
    assert "`aaaaaaa`, which is not the merge base" in run("head.json", "--base=old.json").stdout


def test_all_the_shards_are_reviewed_as_one_run():
    for number in (1, 2):
        write_report(shard(change("a:S b:K c:S", [1, 2, 3]), number, 2), Path(f"{number}.json"))
    assert "1 of 3 mutants" in run("1.json", "2.json", "--gates=new-survivors=2").stdout
    assert "only a part" in run("2.json", "--gates=new-survivors=2", code=1).stdout
    assert "1/2, 1/2" in run("1.json", "1.json", code=2).stderr


def test_on_github_it_annotates_from_the_top_of_the_repository_and_adds_to_the_summary():
    subprocess.run(["git", "init", "-q"], check=True)
    Path("sub").mkdir()
    Path("summary.md").write_text("Earlier")
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"}
    lines = run("head.json", "--path=sub", "--gates=new-survivors=0", code=1, **variables).stdout.splitlines()
    assert lines[-3] == f"::{lines[0].removeprefix('::stop-commands::')}::"
    assert lines[-2].startswith("::error file=sub/a.py,line=2,endLine=2,title=New survivor%3A arithmetic::")
    assert lines[-1].startswith("::notice file=sub/a.py,line=1,")
    assert Path("summary.md").read_text().splitlines() == ["Earlier", *lines[1:-3]]


def test_a_full_summary_is_left_as_it_is():
    Path("summary.md").write_text("x" * (2**20 - 10))
    result = run("head.json", GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY="summary.md")
    assert "1 MiB" in result.stderr and Path("summary.md").stat().st_size == 2**20 - 10


def test_code_quality_holds_the_annotations():
    run("head.json", "--base=base.json", "--code-quality=q.json")
    issues = json.loads(Path("q.json").read_text())
    assert [each["location"] for each in issues] == [{"path": "a.py", "lines": {"begin": n}} for n in (1, 2)]
    assert len({each["fingerprint"] for each in issues}) == 2 and issues[0]["severity"] == "major"


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ([], "has no run"),
        (["missing.json"], "missing.json"),
        (["head.json", "--gates=goldn"], "Did you mean 'golden'"),
        (["head.json", "--output=head.json"], "overwritten"),
        (["head.json", "--output=."], "is a folder"),
        (["head.json", "--since=main"], "takes no REPORT"),
        (["head.json", "--", "-j2"], "--since makes"),
        (["--since=main"], "knows no commit 'main'"),
    ],
)
def test_bad_input_exits_with_2(arguments, told):
    assert told in run(*arguments, code=2).stderr


def test_a_damaged_last_run_is_named_and_no_older_run_is_reviewed_in_its_place():
    write_report(whole("a:K"), folder.new_run_path(Path()))
    damaged = folder.new_run_path(Path())
    damaged.write_text('{"files": {')
    told = run("--gates=new-survivors=0", code=2).stderr
    assert f"The last run cannot be used. {damaged} is not a readable report: its JSON is cut short" in told
    assert "delete that file" in told
    damaged.unlink()
    run()
