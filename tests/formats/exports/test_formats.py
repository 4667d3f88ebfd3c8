"""What each export says about a whole report of our own."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.reports import diagnosed, make_report, with_records
from mutascope.formats.exports import FORMATS, sarif
from mutascope.formats.exports.badge import badge
from mutascope.formats.exports.entries import Excerpts
from mutascope.report.decoder import from_json
from mutascope.report.lines import Lines
from mutascope.report.model import SURVIVORS, FileReport, Mutant, Position, Report, Status

SOURCE = "def f(a, b):\n    return '😀', a + b * 2\n"


def render(name, report):
    return FORMATS[name].render(with_records(report)).decode()


def one(source, start, end, replacement, path="a.py"):
    mutant = Mutant("m1", "arithmetic", Position(*start), Position(*end), replacement, Status.SURVIVED)
    return Report({path: FileReport(source, [mutant])})


def many(count):
    return make_report({"a.py": "def f(a):\n" + "    a = a + a\n" * count}, [Status.SURVIVED])


def test_report_export_reads_back():
    report = make_report({"a.py": SOURCE})
    assert from_json(json.loads(render("report", report))) == report


def test_sarif_points_at_the_survivor_in_utf16_columns():
    [run] = json.loads(render("sarif", one(SOURCE, (2, 20), (2, 21), "-", "my pkg/ü#%.py")))["runs"]
    [result], [rule] = run["results"], run["tool"]["driver"]["rules"]
    assert run["columnKind"] == "utf16CodeUnits" and result["ruleId"] == rule["id"]
    assert result["message"]["text"] == "This mutant survived: `+` changed to `-`. Id: m1"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20pkg/%C3%BC%23%25.py"},
        "region": {"startLine": 2, "startColumn": 20, "endLine": 2, "endColumn": 21},
    }


def test_code_in_a_sarif_message_is_no_placeholder_or_link():
    [result] = json.loads(render("sarif", one("x", (1, 1), (1, 2), "{0} | f[0](1)")))["runs"][0]["results"]
    assert r"{{0}} | f\[0\](1)" in result["message"]["text"]


def test_sarif_says_when_it_is_cut(monkeypatch):
    monkeypatch.setattr(sarif, "MAX_RESULTS", 5)
    report = many(10)
    report.files["a.py"].mutants[0].status = Status.NO_COVERAGE
    [run] = json.loads(render("sarif", report))["runs"]
    note = run["results"][-1]["message"]
    assert f"Only 4 of {report.counts.total()} survivors" in note["text"]
    assert [result["level"] for result in run["results"]] == ["warning"] * 5
    assert run["invocations"][0]["toolExecutionNotifications"][0]["message"] == note


def test_code_quality_lists_each_survivor_once():
    report = make_report({"a.py": SOURCE, "b.py": SOURCE})
    issues = json.loads(render("codequality", report))
    count = sum(mutant.status in SURVIVORS for _, mutant in report.mutants())
    assert len(issues) == len({issue["fingerprint"] for issue in issues}) == count
    assert {issue["severity"] for issue in issues} == {"major", "minor"}
    assert issues[0]["location"] == {"path": "a.py", "lines": {"begin": 2}}


def test_only_survivors_fail_in_junit():
    report = many(8)
    del report.files["a.py"].mutants[8:]
    for mutant, status in zip(report.files["a.py"].mutants, Status, strict=True):
        mutant.status = status
    root = ElementTree.fromstring(render("junit", report))
    outcomes = [[child.tag for child in case] for case in root.iter("testcase")]
    assert outcomes == [[]] * 2 + [["failure"]] * 2 + [["skipped"]] * 4
    assert [root[0].get(name) for name in ("tests", "failures", "skipped")] == ["8", "2", "4"]
    assert (root.get("tests"), root.get("failures")) == ("8", "2")


def test_an_optimizer_is_exported_with_its_suite_device_effect_and_waiver():
    failed = {"name": "resume", "status": "failed", "message": "off", "effect": "It jumps."}
    waived = failed | {"status": "skipped", "waived": "known"}
    entries = [
        {"target": "m:O", "device": "cpu", "checks": [failed]},
        {"target": "m:O", "suite": "all", "device": "cuda", "checks": [waived]},
    ]
    root = ElementTree.fromstring(render("junit", Report(optimizers=entries)))
    assert [suite.get("name") for suite in root] == ["m:O", "m:O in all on cuda"]
    assert root.find(".//failure").text == "off\nEffect: It jumps."
    assert root.find(".//skipped").get("message").startswith("Waived: known")


def test_golden_cases_and_optimizer_checks_are_exported():
    checks = [{"name": "resume", "status": status} for status in ("passed", "failed", "warned", "skipped")]
    golden = [{"case": "tiny", "status": "failed", "message": "off by 0.1"}]
    report = Report(golden=golden, optimizers=[{"target": "torch.optim:Adam", "checks": checks}])
    root = ElementTree.fromstring(render("junit", report))
    suites = [(suite.get("name"), suite.get("failures"), suite.get("skipped")) for suite in root]
    assert suites == [("golden", "1", "0"), ("torch.optim:Adam", "1", "1")]
    assert len({case.get("name") for case in root.iter("testcase")}) == 5
    text = render("markdown", report)
    assert "Optimizer checks: 1 passed, 1 failed, 1 warned, 1 skipped" in text and "`off by 0.1`" in text


def test_markdown_shows_the_score_the_files_and_the_diffs():
    report = one(SOURCE, (2, 20), (2, 21), "-")
    report.complete, report.scope = False, {"shard": "2/4"}
    text = render("markdown", report)
    assert text.startswith("## Mutation score: 0.0%\n") and "| `a.py` | 1 | 0.0% |" in text
    assert "```diff\n-    return '😀', a + b * 2\n+    return '😀', a - b * 2\n```" in text
    assert "incomplete" in text and "only shard `2/4`" in text and "Left out" not in text


@pytest.mark.parametrize("name", ["sarif", "junit", "codequality"])
def test_a_survivor_is_exported_with_its_cause_and_next_step(name):
    told = (
        "Cause: within-tolerance. The value moved by 0.004. Next step: Tighten the tolerance in `test_one`."
    )
    assert told in render(name, diagnosed({"a.py": SOURCE}))


def test_markdown_ranks_groups_and_gives_each_rule_its_room():
    idle = [{"rule": "no-assertion", "test": f"t.py::test_{n}", "message": f"{n} Idle."} for n in range(5000)]
    text = render("markdown", diagnosed({"a.py": "x = f(1, 2, 3, 4)\n"}, findings=idle))
    assert (
        "| 2 | `within-tolerance` | Tighten the tolerance in `test_one`. |\n"
        "| 1 | `skipped-tests` | Run `test_cuda` on a GPU. |\n"
    ) in text
    assert f"room: {5000 - text.count('Idle.'):,} other messages." in text
    assert "**1 warning** of `loose-tolerance`" in text and "`tests/test_a.py::test_one`, line 7" in text
    assert "**Why:** Only skipped tests name it.\n\n**Next step:** Run `test_cuda` on a GPU." in text


def test_markdown_fits_a_comment_and_counts_what_it_left_out():
    long = "😀" * 300
    file = one(long * 9, (1, 401), (1, 4001), long * 9).files["a.py"]
    report = Report({f"{number}{long}.py": file for number in range(200)})
    report.golden = [{"case": long, "status": "failed", "message": long}] * 100
    report.findings = [{"rule": "flaky", "test": long, "message": f"{n}{long}"} for n in range(100)]
    text = render("markdown", report)
    assert len(text.encode()) < 65_536 and text.endswith("</details>\n")
    assert 0 < (shown := text.count("**Survived**")) < 200 and f"room: {200 - shown} survivors." in text
    assert f"room: {200 - text.count('| 0.0% |')} files." in text and text.count("Left out") == 4


@pytest.mark.parametrize(
    ("score", "shown"), [(None, "unknown"), (float("nan"), "unknown"), (0, "0.0%"), (99.99, "99.9%")]
)
def test_badge_says_the_score_in_words_and_has_no_style(score, shown):
    root = ElementTree.fromstring(badge(score))
    assert root.get("aria-label") == f"mutation score: {shown}" and shown in root.itertext()
    assert b"style" not in badge(score) and b"script" not in badge(score)


def test_badge_changes_colour_at_the_thresholds():
    fills = [ElementTree.fromstring(badge(score))[1].get("fill") for score in (None, 59.9, 60, 79.9, 80)]
    assert fills[2] == fills[3] and len(set(fills)) == 4


@given(st.text("aü😀\r\n", max_size=12), st.data())
def test_excerpts_read_positions_as_the_report_writes_them(text, data):
    low, high = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    start, end = map(Lines(text).position, (low, high))
    assert Excerpts(text).old(Mutant("", "", start, end, "")) == text[low:high]


def test_markdown_fits_a_comment_with_any_number_of_causes_and_rules():
    report, long = many(300), "😀" * 600
    for number, (_, mutant) in enumerate(report.mutants()):
        mutant.cause, mutant.next_step = f"{number}{long}", long
    report.findings = [{"rule": f"{number}{long}", "test": "t", "message": ""} for number in range(1000)]
    text = render("markdown", report)
    assert len(text.encode()) < 65_536 and "room: 988 findings." in text and "**Survived**" in text
