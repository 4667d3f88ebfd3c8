"""Exports of an imported report must not present its ids as stable, or its placeholders as real values."""

import json
from xml.etree import ElementTree

import pytest

from harness.reports import make_report
from mutascope.formats.exports import FORMATS
from mutascope.report.model import FileReport, Lack, Mutant, Position, Report, Status

TWINS = "def f(a):\n    a = a + a + a\n    a = a + a + a\n    return a\n"
HUNK = " def f(a):\n-    return a + 1\n+    return a - 1\n"


def render(name, report):
    return FORMATS[name].render(report).decode()


def fingerprints(report):
    found = [issue["fingerprint"] for issue in json.loads(render("codequality", report))]
    results = json.loads(render("sarif", report))["runs"][0]["results"]
    assert [each["partialFingerprints"] for each in results] == [{"mutascope/v1": each} for each in found]
    assert len(set(found)) == len(found)
    return found


def partial(*lines, lacks=(Lack.COLUMNS, Lack.REPLACEMENT, Lack.OPERATOR), hunk=HUNK, **fields):
    mutants = [
        Mutant(str(line), "PLACEHOLDER", Position(line, 1), Position(line, 2), "PLACEHOLDER", Status.SURVIVED)
        for line in lines
    ]
    for mutant in mutants:
        mutant.hunk, mutant.lacks = hunk, lacks
    return Report(
        {"a.py": FileReport("PLACEHOLDER\n" * 50, mutants, partial=True)}, tool="mutmut 2", **fields
    )


@pytest.mark.parametrize("tool", ["", "Stryker"])
def test_fingerprints_outlast_line_shifts_and_a_killed_twin(tool):
    sources = TWINS, "import os\n\n\n" + TWINS.replace("    ", "\t")
    before, after = (make_report({"a.py": text}, [Status.SURVIVED], tool=tool) for text in sources)
    for number, (_, mutant) in enumerate(after.mutants() if tool else ()):
        mutant.id = str(number)
    assert fingerprints(after) == fingerprints(before)
    after.files["a.py"].mutants[0].status = Status.KILLED
    assert fingerprints(after) == fingerprints(before)[1:]
    del after.files["a.py"].mutants[0]
    assert fingerprints(after) == fingerprints(before)[1:]


def test_fingerprints_of_hunks_outlast_line_shifts():
    assert fingerprints(partial(3, 9)) == fingerprints(partial(20, 30))
    assert fingerprints(partial(3)) != fingerprints(partial(3, hunk=HUNK.replace("a - 1", "a + 2")))


@pytest.mark.parametrize("name", ["sarif", "junit", "codequality", "markdown"])
def test_hunk_is_shown_and_no_placeholder(name):
    text = render(name, partial(7))
    assert "return a - 1" in text and "PLACEHOLDER" not in text and "Column" not in text


def test_unknown_line_is_not_given():
    report = partial(1, lacks=tuple(Lack), hunk="")
    assert "region" not in render("sarif", report) and "line=" not in render("junit", report)
    assert "at `a.py`," in render("markdown", report)
    assert "Its line is not known." in render("codequality", report)


def test_survivors_alone_give_no_score():
    report = partial(3, 9, survivors_only=True)
    text = render("markdown", report)
    assert "%" not in text and "| `a.py` | 2 |\n" in text and "there is no score" in text
    assert "unknown" in render("badge", report)


def test_mutants_counted_without_a_file_leave_the_files_without_a_score():
    text = render("markdown", partial(3, unlisted={"Killed": 3}))
    assert "score: 75.0%" in text and "| `a.py` | 1 |\n" in text


def test_survivors_that_are_only_counted_still_fail():
    report = Report(unlisted={"Killed": 3, "Survived": 2}, tool="mutmut 3")
    assert ElementTree.fromstring(render("junit", report)).get("failures") == "1"
    for name in ("sarif", "junit", "markdown"):
        assert "counts 2 survivors that it does not list" in render(name, report)


def test_edit_at_the_end_of_a_long_line_is_seen():
    start = "total = " + "weight * " * 20
    [issue] = json.loads(render("codequality", partial(3, hunk=f"-{start}a + 1\n+{start}a - 1")))
    assert "a + 1` changed to `…" in issue["description"] and "a - 1`" in issue["description"]
