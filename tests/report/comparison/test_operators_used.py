"""Comparison of runs that did not use the same operators."""

import pytest

from mutascope.engine.project import catalogue
from mutascope.report.comparison import compare
from mutascope.report.model import Report, Status
from mutascope.settings import load_settings

#: One mutant that a general and an ML operator both make, one of an ML operator, and one of a general one.
CODE = "def f(optimizer, x):\n    optimizer.zero_grad()\n    y = x.detach()\n    z = 1\n"


@pytest.fixture
def run(tmp_path):
    def make(*operators, code=CODE, status=Status.SURVIVED):
        (tmp_path / "a.py").write_text(code)
        report, found = Report(), catalogue.find_mutants(load_settings(tmp_path, {"operator": operators}))
        catalogue.fill(report, found, found.candidates)
        for _, mutant in report.mutants():
            mutant.status = status
        return report

    return make


def counts(base, head):
    return {change: count for change, count in compare(base, head).counts.items() if count}


def test_mutants_that_one_side_left_out_are_unknown(run):
    assert counts(run(), run("ml", status=Status.KILLED)) == {"fixed": 2, "unknown": 1}
    assert counts(run("ml"), run()) == {"unchanged": 2, "unknown": 1}
    assert counts(run("ml"), run("general")) == {"unchanged": 1, "unknown": 2}


def test_runs_that_are_narrowed_alike_still_tell_new_from_removed(run):
    edited = run("ml", code=CODE.replace("x.detach()", "x.t().detach()"))
    assert counts(run("ml"), edited) == {"unchanged": 1, "removed": 1, "new": 2}


def test_run_from_before_the_ml_operators_pairs_with_a_later_one(run):
    older = run("general")
    older.scope, older.engine = {}, {}
    assert counts(older, run(code=f"# moved\n{CODE}    w = 5\n")) == {"unchanged": 2, "unknown": 1, "new": 1}
