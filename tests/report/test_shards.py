"""Tests merging the reports of a run's shards."""

from harness.reports import make_report, shard
from mutascope.report import model
from mutascope.report.shards import whole_run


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
