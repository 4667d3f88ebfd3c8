import json

import pytest

from formats.importers.samples import BANK, SHOP, applied
from mutascope.formats.importers import read_any
from mutascope.report.model import Position

DUMP = SHOP / "cosmic-ray/dump.jsonl"


def xml(marks, **totals):
    cases = (
        f'<testcase><mutation classname="{n}" line="1" file="a.py"/>{mark}</testcase>'
        for n, mark in enumerate(marks)
    )
    attributes = " ".join(f'{name}="{number}"' for name, number in totals.items())
    return f'<testsuite tests="{len(marks)}" {attributes}>{"".join(cases)}</testsuite>'


@pytest.mark.parametrize("project", [SHOP, BANK], ids=["shop", "bank"])
def test_location_and_replacement_give_the_tested_file(project):
    mutants = list(read_any(project / "cosmic-ray/dump.jsonl").mutants())
    assert len(mutants) > 20
    for path, mutant in mutants:
        source = (project / "project" / path).read_text("utf-8")
        old, new = ("\n".join(row[1:] for row in mutant.hunk.split("\n") if row[0] != sign) for sign in "+-")
        assert applied(source, mutant).rstrip() == source.replace(old, new).rstrip()
        assert mutant.lacks == ()


def test_session_and_dump_are_the_same_report():
    report = read_any(DUMP)
    assert read_any(SHOP / "cosmic-ray/session.sqlite") == report
    mutant = next(each for _, each in report.mutants() if each.operator.endswith("_Sub_Add"))
    assert (mutant.start, mutant.end, mutant.replacement) == (Position(25, 24), Position(25, 25), "+")
    assert mutant.function == "shrinkage"


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (None, "Pending"),
        ({"worker_outcome": "skipped"}, "Ignored"),
        ({"worker_outcome": "no-test"}, "RuntimeError"),
        ({"worker_outcome": "exception", "test_outcome": "incompetent"}, "RuntimeError"),
        ({"worker_outcome": "normal", "test_outcome": "incompetent"}, "RuntimeError"),
    ],
)
def test_mutant_that_never_ran_is_not_killed(read, result, status):
    item, _ = json.loads(DUMP.read_text().partition("\n")[0])
    assert read([item, result]).counts == {status: 1}


def test_xml_totals_reveal_pending_and_skipped_mutants(read):
    marks = ["", "<failure>\x07passed</failure>", "<error/>", "", ""]
    report = read(xml(marks, errors=1, failures=3, skips=0))
    assert [each.status for _, each in report.mutants()] == [
        "Killed",
        "Survived",
        "RuntimeError",
        "Killed",
        "Pending",
    ]
    report = read(xml(marks, errors=1, failures=4, skips=1))
    assert report.unlisted == {"Killed": 2, "Ignored": 1}


def test_text_of_survivors_counts_the_rest(read):
    job = "[job-id] 1\nmy pkg/a.py core/AddNot 0\nworker outcome: normal, test outcome: survived\n"
    report = read(job + "total jobs: 5\ncomplete: 4 (80.00%)\nsurviving mutants: 1 (25.00%)\n")
    assert report.files["my pkg/a.py"].mutants[0].operator == "core/AddNot"
    assert (report.unlisted, report.complete) == ({"Killed": 3, "Pending": 1}, False)
