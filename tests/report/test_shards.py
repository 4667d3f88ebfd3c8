"""Tests merging the reports of a run's shards."""

import pytest

from harness.reports import make_report, shard
from harness.reviews import file_of
from harness.reviews import whole as report_of
from mutascope.report import model
from mutascope.report.shards import merge_shards, whole_run


def tolerance(line, used):
    place = {"test": "t.py::a", "path": "t.py", "line": line, "code": ""}
    return place | {"tolerance": "abs=1", "used": used, "seeds": 1}


def two_shards():
    report = make_report({"a.py": "x = f(1, 2, 3, 4)\n"})
    return shard(report, 1, 2), shard(report, 2, 2)


def test_notes_tolerances_and_test_results_come_from_every_shard():
    first, second = two_shards()
    first.notes, second.notes = ["Both."], ["Both.", "The second."]
    first.tolerances, second.tolerances = [tolerance(1, 0.1)], [tolerance(1, 0.5), tolerance(2, 0.2)]
    first.test_results = [model.TestResult("t.py::a", "passed")]
    second.test_results = [model.TestResult("t.py::a", "failed"), model.TestResult("t.py::b", "passed")]
    whole = whole_run([first, second])
    assert whole.notes == ["Both.", "The second."]
    assert whole.tolerances == [tolerance(1, 0.5), tolerance(2, 0.2)]
    assert whole.test_results == second.test_results


def test_what_a_later_shard_does_not_list_still_counts():
    first, second = two_shards()
    second.unlisted, second.files["a.py"].unlisted = {"Survived": 2}, {"Killed": 3}
    second.survivors_only, first.engine = True, {"matrix": True}
    whole = whole_run([first, second])
    assert whole.counts == first.counts + second.counts
    assert whole.survivors_only and "matrix" not in whole.engine


def test_one_shard_with_uncommitted_changes_marks_the_run():
    first, second = two_shards()
    assert not whole_run([first, second]).uncommitted
    second.uncommitted = True
    assert whole_run([first, second]).uncommitted


@pytest.mark.parametrize(
    ("mutants", "engine", "drawn", "sample"),
    [
        ("a:KPP", {"sample": 1}, 3, 3),
        ("a:KPP", {"sample": 2}, 4, None),  # stopped within its sample
        ("a:KSI", {}, 4, 4),  # small enough to be tested whole
        ("a:KSP", {}, 5, None),  # stopped, and no sample
        ("a:KSP", {"sample": "2"}, 5, None),
    ],
)
def test_shards_add_their_samples(mutants, engine, drawn, sample):
    first = report_of("a:KSP b:PI", complete=False, engine={"sample": 2})
    second = report_of(complete="P" not in mutants, engine=engine)
    second.files = {"b.py": file_of(mutants, "b")}
    for parts in [first, second], [second, first]:
        whole = merge_shards(parts)
        assert (whole.engine["sample"], whole.sample) == (drawn, sample)
