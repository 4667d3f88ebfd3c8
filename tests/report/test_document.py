import contextlib
import json
import subprocess

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from harness import ROOT
from harness.documents import put_somewhere
from harness.projects import ADD
from harness.reports import make_report
from mutascope.errors import BadInput
from mutascope.mutate.generate import generate
from mutascope.report import diff, model
from mutascope.report.decoder import from_json
from mutascope.report.document import read_report, to_json
from mutascope.report.lines import Lines
from mutascope.report.model import Coverage, FileReport, Lack, Mutant, Position, Report, Status, percent
from mutascope.report.sections import tolerances
from mutascope.syntax.source import SourceFile

SCHEMA = ROOT.parent / "shared/public/stryker-schema/mutation-testing-report-schema.json"
REPORT = make_report(
    {"a.py": '"""Text."""\nx = "é𝄞" + f(1, 2)\n'},
    findings=[{"rule": "red", "test": "t.py::a", "message": "No."}],
    skipped_files={"b.py": "line 1"},
    scope={"shard": "1/2"},
    commit="abc",
)
MUTANT = Mutant(
    *("1", "op", Position(1, 1), Position(1, 2), "y", Status.SURVIVED, "why", True, ["t.py::a"], ["t.py::a"]),
    tests_completed=1,
    duration_ms=2.5,
    description="x to y",
    reused=True,
    function="f",
    ignored_by="rule",
    by_seed={"1": "Killed"},
    cause="unchecked",
    hunk="-x\n+y",
    lacks=(Lack.COLUMNS,),
)
TOLERANCE = {"test": "t", "path": "t.py", "line": 3, "code": "", "tolerance": "abs=1", "seeds": 1}
FULL = replace(
    REPORT,
    files={"a.js": FileReport("x", [MUTANT], "javascript", partial=True, unlisted={"Killed": 2})},
    tests=["t.py::a"],
    pull_request=7,
    tool="mutmut 2",
    survivors_only=True,
    stated_score=0.0,
    unlisted={"Killed": 1, "Timeout": 3},
    other_files=["c.py"],
    golden=[{"case": "a", "status": "failed", "worst": [0.5]}],
    optimizers=[{"target": "m:O", "checks": [{"name": "resume", "status": "warned", "steps": 3}]}],
    test_results=[model.TestResult("t.py::a", "failed", 0.0, "No."), model.TestResult("b", "passed")],
    coverage={"a.js": Coverage([1], [2], 2, 1)},
    tolerances=[TOLERANCE, TOLERANCE | {"used": 0.0, "needed": "abs=0.1"}],
)


def test_every_field_reads_back():
    document = json.loads(json.dumps(to_json(FULL)))
    assert from_json(document) == FULL
    assert document["mutascope"]["counts"] == {"Killed": 3, "Survived": 1, "Timeout": 3}
    assert document["files"]["a.js"]["mutascope"] == {"partial": True, "unlisted": {"Killed": 2}}


def test_empty_fields_are_left_out_and_no_score_is_null():
    ours = to_json(Report())["mutascope"]
    assert ours["score"] is None
    assert not ours.keys() & {"tool", "golden", "coverage", "survivorsOnly", "pullRequest"}


def test_numbers_that_json_lacks_become_text():
    report = Report(golden=[{"case": "a", "status": "failed", "worst": [float("nan"), -1e400]}])
    assert to_json(report)["mutascope"]["golden"][0]["worst"] == ["NaN", "-Infinity"]


def test_a_few_of_our_fields_are_enough():
    ours = {"counts": {"Killed": 21}, "findings": [{"rule": "no-assertion", "test": "t", "line": 3}]}
    report = from_json({"files": {}, "mutascope": ours})
    assert (report.unlisted, report.complete) == ({"Killed": 21}, True)
    assert report.findings == [{"rule": "no-assertion", "test": "t", "line": 3, "message": ""}]


@pytest.mark.parametrize(
    ("ours", "message"),
    [
        ({"counts": {"Killed": 1, "Survived": 1}}, "says 1 Killed, but its files hold 2"),
        ({"golden": [{"case": "a", "status": "fine"}]}, "not one of passed"),
        ({"optimizers": [{"target": "m:O", "checks": [{"status": "passed"}]}]}, "'name' is missing"),
        ({"tolerances": [TOLERANCE | {"used": -1}]}, "'used' is out of range"),
        ({"tolerances": [TOLERANCE | {"used": float("nan")}]}, "'used' is out of range"),
        ({"findings": [{"rule": "red"}]}, "'test' is missing"),
        ({"engine": {"a": json.loads("[" * 99 + "]" * 99)}}, "nested too deeply"),
    ],
)
def test_wrong_field_of_ours_is_named(ours, message):
    with pytest.raises(ValueError, match=message):
        from_json(to_json(FULL) | {"mutascope": ours})


def test_a_comparison_keeps_only_its_loosest_tolerance():
    loop = [TOLERANCE | {"tolerance": f"abs={number}"} for number in range(tolerances.LIMIT + 1)]
    digits = [TOLERANCE | {"tolerance": f"places={number}"} for number in (0, 3)]
    kept = tolerances.merge_tolerances([*loop, *digits, other := TOLERANCE | {"line": 9}])
    assert kept == [loop[-1], digits[0], other]


def test_unknown_and_exact_tolerances_are_dropped_and_any_other_text_is_kept():
    texts = "", "rtol=0, atol=0", "rtol=0, atol=0.1", "<b>=x"
    entries = [TOLERANCE | {"line": line, "tolerance": text} for line, text in enumerate(texts, 1)]
    assert tolerances.merge_tolerances(entries) == entries[2:]


def test_the_tolerances_have_a_limit():
    entries = [TOLERANCE | {"line": line} for line in range(1, tolerances.LIMIT + 2)]
    assert tolerances.merge_tolerances(entries) == entries[:-1]


def test_mentions_of_a_test_share_one_string():
    report = from_json(json.loads(json.dumps(to_json(FULL))))
    assert report.files["a.js"].mutants[0].covered_by[0] is report.tests[0]


@pytest.mark.skipif(not SCHEMA.exists(), reason="needs Stryker's schema")
def test_reports_follow_strykers_schema(project, tmp_path):
    validator = jsonschema.Draft7Validator(json.loads(SCHEMA.read_text()))
    project.write({**ADD, "pkg/more.py": '"""Text."""', "tests/test_red.py": "def test_red(): 1 / 0"}).run()
    project.command("list", f"--report={tmp_path / 'list.json'}")
    validator.validate(project.last_document())
    validator.validate(to_json(FULL))
    validator.validate(json.loads((tmp_path / "list.json").read_text()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_report_reads_back_however_it_is_saved(tmp_path, encoding):
    text = json.dumps(to_json(REPORT), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "r.json").write_bytes(text.encode(encoding))
    assert read_report(tmp_path / "r.json") == REPORT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Expecting value"),
        ("[]", "'files' is missing"),
        ("[" * 100_000, "nested too deeply"),
        ('{"mutascope": {"formatVersion": 99}}', "format 99"),
    ],
    ids=["empty", "list", "deep", "newer"],
)
def test_unreadable_report_names_the_cause(tmp_path, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(BadInput, match=message):
        read_report(tmp_path / "r.json")


@given(st.data(), st.sampled_from([None, -1, 1e400, "x", [], [1], {}, {"a": 1}, True]))
def test_any_wrong_field_is_refused_or_harmless(data, value):
    document = json.loads(json.dumps(to_json(FULL)))
    put_somewhere(document, value, data)
    with contextlib.suppress(ValueError):
        assert json.dumps(to_json(from_json(document)), allow_nan=False)


@given(st.text("a\n\r\f\u2028é𝄞", max_size=12), st.data())
def test_position_and_offset_are_inverses(text, data):
    offset = data.draw(st.integers(0, len(text)))
    assert Lines(text).offset(Lines(text).position(offset)) == offset


def test_columns_count_utf16_units():
    assert Lines("a\r\n𝄞é+").position(5) == Position(2, 4)


@pytest.mark.parametrize("text", ["@cache\ndef f(a):\n    return g(\n        a + 1)\n", "x = 1\r\ny = 2"])
def test_git_applies_each_diff(tmp_path, text):
    for candidate in generate(SourceFile("a.py", text)):
        (tmp_path / "a.py").write_bytes(text.encode())
        mutant, lines = candidate.mutant, Lines(text)
        patch = diff.unified("a.py", lines, diff.hunk(lines, mutant.start, mutant.end, mutant.replacement))
        subprocess.run(
            ["git", "apply", "--whitespace=nowarn"], input=patch.encode(), cwd=tmp_path, check=True
        )
        assert (tmp_path / "a.py").read_bytes() == candidate.content()


def test_score_is_rounded_down():
    assert [percent(value) for value in (99.99, 100 * 0.29, None)] == ["99.9%", "29.0%", "n/a"]
