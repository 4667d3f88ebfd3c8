"""Which survivors marks apply to, and what reports and exports then say."""

import json
from xml.etree import ElementTree

import pytest

from harness import ROOT
from harness.triage import marks_on, report_of
from mutascope.errors import BadInput
from mutascope.formats.exports import FORMATS
from mutascope.formats.importers import read_many
from mutascope.report.decoder import from_json
from mutascope.report.document import to_json
from mutascope.report.model import SURVIVORS, Status, Triage
from mutascope.report.triage import file
from mutascope.report.triage.marks import apply, dismissed, match_report
from mutascope.review.build import review
from mutascope.review.gates import Gates

ADD, CONSTANT = "def add(a, b):\n    c = a\n    return c + b\n", "FLAG = True\n"
WITHOUT_DIFFS = {"report.txt", ".mutmut-cache", "results.txt", "results-all.txt"}
NOTE = "<b>same</b> & [so](http://a.invalid) \x1b[31m"


def states(sources, marks, **fields):
    report = report_of(sources, **fields)
    found = match_report(report, marks)
    return {(path, found[each.id].state) for path, each in report.mutants() if each.id in found}


def test_a_mark_lapses_with_its_function_and_then_sets_nothing_aside():
    marks = marks_on(report_of({"a.py": ADD}))
    assert states({"a.py": f"import os\n{ADD}"}, marks) == {("a.py", "equivalent")}
    changed = report_of({"a.py": ADD.replace("c = a", "c = abs(a)")})
    found = match_report(changed, marks)
    assert {each.state for each in found.values()} == {"lapsed"} and not dismissed(found)


def test_a_mark_follows_a_renamed_file_but_no_copy():
    marks = marks_on(report_of({"a.py": ADD}))
    assert states({"b.py": ADD}, marks) == {("b.py", "equivalent")}
    assert states({"a.py": ADD, "b.py": ADD}, marks) == {("a.py", "equivalent")}
    assert not states({"b.py": ADD}, marks, other_files=["a.py"])
    assert not states({"b.py": ADD, "c.py": ADD}, marks)


def test_a_mark_outside_of_functions_needs_a_second_sign_of_a_rename():
    marks = marks_on(report_of({"a.py": CONSTANT + ADD}))
    assert not states({"b.py": CONSTANT}, marks)
    assert states({"new/a.py": CONSTANT}, marks)
    moved = report_of({"b.py": CONSTANT + ADD})
    assert len(match_report(moved, marks)) == len(marks)


def test_a_mark_of_the_file_itself_goes_before_one_that_has_moved():
    marks = marks_on(report_of({"b.py": ADD}), "to-fix") + marks_on(report_of({"a.py": ADD}))
    assert states({"b.py": ADD}, marks) == {("b.py", "to-fix")}


@pytest.mark.parametrize(
    "sample",
    sorted(ROOT.glob("tests/samples/shop/[cm][ou][st]*/*")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_each_survivor_of_an_import_is_marked_alone_or_refused(sample):
    [report] = read_many([sample], root=ROOT / "tests/samples/shop/project")
    survivors = [mutant for _, mutant in report.mutants() if mutant.status in SURVIVORS]
    chosen = {mutant.id for mutant in survivors[::2]}
    if sample.name in WITHOUT_DIFFS:
        with pytest.raises(BadInput, match="no source or diff"):
            marks_on(report, where=lambda mutant: mutant.id in chosen)
        return
    marks = file.parse(file.dump(marks_on(report, where=lambda mutant: mutant.id in chosen)), "file")
    assert dismissed(match_report(report, marks)) == chosen


@pytest.fixture
def report():
    """Makes a report of five mutants, of which one is killed and two are dismissed."""
    report = report_of({"a.py": "".join(f"{name} = True\n" for name in "ABCDE")})
    mutants = report.files["a.py"].mutants
    said = zip(mutants, ["equivalent", "equivalent", "accepted", "to-fix"], strict=False)
    marks = [
        marks_on(report, state, lambda each, own=mutant: each is own, note=NOTE, by="Ada")[0]
        for mutant, state in said
    ]
    mutants[0].status = Status.KILLED
    for mutant in mutants[1:]:
        mutant.cause, mutant.next_step = "unchecked", f"Check line {mutant.start.line}."
    mutants[4].triage = Triage("equivalent")
    apply(report, match_report(report, marks))
    return report


def render(name, report):
    return FORMATS[name].render(report).decode()


def test_marks_replace_what_a_report_said_and_change_only_the_adjusted_score(report):
    assert [each.triage and each.triage.state for _, each in report.mutants()] == [
        None,
        "equivalent",
        "accepted",
        "to-fix",
        None,
    ]
    ours = to_json(report)["mutascope"]
    assert (ours["counts"], ours["score"], ours["adjustedScore"]) == (
        {"Killed": 1, "Survived": 4},
        20,
        100 / 3,
    )


def test_a_report_keeps_its_marks_and_says_which_have_lapsed(report):
    report.files["a.py"].mutants[1].triage = Triage("equivalent", "Why", "Ada", "2026-01-02T03:04:05Z", True)
    document = to_json(report)
    assert document["files"]["a.py"]["mutants"][1]["mutascope"]["triage"]["lapsed"] is True
    assert from_json(document) == report and report.adjusted_score == 25


def test_a_review_does_not_take_a_reports_word(report):
    assert review(report, report_of({"a.py": ""}), Gates(0)).counts.new == 4


def test_sarif_leaves_them_out_since_github_ignores_suppressions(report):
    results = json.loads(render("sarif", report))["runs"][0]["results"]
    issues = json.loads(render("codequality", report))
    assert [each["partialFingerprints"]["mutascope/v1"] for each in results] == [
        each["fingerprint"] for each in issues
    ]
    assert len(results) == 2


def test_code_quality_leaves_them_out(report):
    assert [each["location"]["lines"]["begin"] for each in json.loads(render("codequality", report))] == [
        4,
        5,
    ]


def test_junit_skips_them_with_the_note_as_text(report):
    suite = ElementTree.fromstring(render("junit", report))[0]
    assert (suite.get("failures"), suite.get("skipped")) == ("2", "2")
    assert suite[1][0].get("message") == "Marked as equivalent by Ada: " + NOTE.replace("\x1b", "\\x1b")


def test_markdown_counts_them_and_lists_the_rest(report):
    text = render("markdown", report)
    assert (
        "score: 20.0%" in text
        and "2 survivors are marked as" in text
        and "an adjusted score of 33.3%" in text
    )
    assert "<summary>2 survivors" in text and "mark `to-fix`" in text and "line 4" in text
    assert "a.py:2" not in text and "line 2" not in text and "Left out" not in text
