"""Findings on tests in SARIF and JUnit."""

import json
from xml.etree import ElementTree

import pytest

from harness.reports import make_report, with_records
from mutascope.errors import BadInput
from mutascope.formats.exports import FORMATS, sarif
from mutascope.formats.importers import read_any
from mutascope.report.model import Report, Status

RED = {"rule": "red", "test": "tests/test_b.py::test_red[1]", "message": "No data"}


def finding(rule, name, line):
    place = {"path": "tests/test_a.py", "line": line, "code": f"code of {rule}"}
    return {"rule": rule, "test": f"tests/test_a.py::{name}", "message": "Bad.", "nextStep": "Mend.", **place}


def linted(*findings):
    return with_records(Report(findings=list(findings), scope={"only": "lint"}))


def sarif_run(report):
    return json.loads(FORMATS["sarif"].render(report))["runs"][0]


def junit(report):
    return ElementTree.fromstring(FORMATS["junit"].render(report))


def test_sarif_gives_each_finding_its_level_rule_and_place():
    run = sarif_run(linted(finding("always-skipped", "a", 3), finding("always-skipped", "b", 3), RED))
    red, skip = run["results"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [red["ruleId"], skip["ruleId"]]
    assert (red["level"], skip["level"], skip["ruleId"]) == ("error", "note", "finding/always-skipped")
    assert skip["message"]["text"] == "tests/test_a.py::a and 1 more test: Bad. Next step: Mend."
    assert [each["locations"][0]["physicalLocation"] for each in (red, skip)] == [
        {"artifactLocation": {"uri": "tests/test_b.py"}},
        {"artifactLocation": {"uri": "tests/test_a.py"}, "region": {"startLine": 3}},
    ]
    assert run["automationDetails"] == {"id": "mutascope-lint/"}


def test_fingerprints_and_case_names_are_distinct_and_stay_when_lines_move():
    def keys(first):
        report = linted(*(finding("cannot-fail", "a", line) for line in (first, first + 1)))
        prints = [each["partialFingerprints"]["mutascope/v1"] for each in sarif_run(report)["results"]]
        return [*prints, *(case.get("name") for case in junit(report).iter("testcase"))]

    assert keys(3) == keys(30) and len(set(keys(3))) == 4


def test_notes_are_the_first_to_be_cut_from_sarif(monkeypatch):
    found = [*(finding("always-skipped", f"t{line}", line) for line in range(1, 10)), RED]
    report = with_records(make_report({"a.py": "x = a + b\n"}, [Status.SURVIVED], findings=found))
    survivors = report.counts[Status.SURVIVED]
    monkeypatch.setattr(sarif, "MAX_RESULTS", survivors + 2)
    run = sarif_run(report)
    *kept, cut = run["results"]
    assert [each["ruleId"].partition("/")[0] for each in kept] == ["finding"] + ["mutant"] * survivors
    assert f"of {survivors + 10} survivors and findings" in cut["message"]["text"]
    assert "automationDetails" not in run


def test_only_errors_fail_in_junit():
    mild = finding("no-assertion", "a", 1), finding("always-skipped", "b", 2)
    assert [junit(linted(*mild))[0].get(name) for name in ("failures", "skipped")] == ["0", "2"]
    root = junit(linted(*mild, finding("cannot-fail", "c", 3)))
    assert (root.get("failures"), root.find(".//failure").get("type")) == ("1", "cannot-fail")


def test_a_clean_lint_is_one_passed_case():
    assert [len(case) for case in junit(linted()).iter("testcase")] == [0]


def test_an_import_takes_no_finding_for_a_test(tmp_path):
    root, path = junit(linted(RED)), tmp_path / "junit.xml"
    path.write_bytes(ElementTree.tostring(root))
    with pytest.raises(BadInput, match="export of findings"):
        read_any(path)
    root.append(ElementTree.fromstring('<testsuite><testcase classname="test_a" name="test_b"/></testsuite>'))
    path.write_bytes(ElementTree.tostring(root))
    assert [each.name for each in read_any(path).test_results] == ["test_a.py::test_b"]
