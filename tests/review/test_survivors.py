"""Tests which survivors count as a change's own, and how the gates judge them."""

import json

import pytest

from harness.reports import with_records
from harness.reviews import change, file_of, whole
from mutascope.errors import BadInput
from mutascope.report.model import Lack, Mutant, Position, Report, Status
from mutascope.report.sections.delta import Pragma
from mutascope.review.annotations import annotations
from mutascope.review.build import review
from mutascope.review.gates import Gates
from mutascope.review.model import Review

STRICT = Gates(0, 100)


def told(found):
    return [(each.id, each.change) for each in found.survivors]


def holding(found):
    return [gate.holds for gate in found.gates]


def test_regressed_survivors_come_before_new_ones_and_old_ones_stay_out():
    found = review(change("n:S a:S b:S c:K", [1]), whole("a:K b:S c:S"), Gates(1))
    assert told(found) == [("a0", "regressed"), ("n0", "new")]
    assert (found.counts.unchanged, found.counts.fixed, found.score, found.passed) == (1, 1, 0, False)
    assert found.headline.startswith("Gate new-survivors failed: 1 new survivor, 1 regressed survivor")
    assert found.survivors[0].diff == "- a = x + y\n+ a = x - y"


def test_without_gates_nothing_passes_or_fails():
    found = review(change("a:S", [1]), None, Gates())
    assert found.passed is None and not found.is_clean
    assert [each.level for each in annotations(found)] == ["warning"]


def test_without_a_base_only_changed_lines_count_and_the_rest_are_suspects():
    found = review(change("a:S b:K", [2]), None, STRICT)
    assert (told(found), found.gates[0].is_judged, found.is_clean) == ([], False, False)
    assert [each.id for each in found.suspects] == ["a0"]
    assert [each.level for each in annotations(found)] == ["notice"]
    assert review(change("a:S b:K", [2]), None, Gates(1)).passed


def test_one_function_does_not_crowd_out_another():
    head = change(" ".join(f"v{n}:S" for n in range(9)) + " new:N", range(1, 11))
    head.files["a.py"].mutants[-1].function = "untested"
    assert [each.id for each in review(head, None, Gates()).survivors][5:] == ["v50", "new0"]


def test_suspects_share_a_files_seven_places():
    found = review(change(" ".join(f"v{n}:S" for n in range(20)), range(1, 6)), None, Gates())
    assert (len(found.survivors), len(found.suspects)) == (5, 2)


def test_changed_lines_under_an_older_pragma_are_pointed_out():
    head = change("a:I b:I", [2])
    for _, mutant in head.mutants():
        mutant.ignored_by = "pragma"
    assert review(head, None, Gates()).gaps == [
        "An older `no mutate` comment hides 1 mutant on changed lines of `a.py`."
    ]


def test_what_the_base_did_not_judge_is_new_only_on_a_changed_line():
    found = review(change("a:S b:S", [1]), whole("a:P b:P", complete=False), Gates(1))
    assert (told(found), [each.id for each in found.suspects]) == ([("a0", "new")], ["b0"])
    assert found.passed is False and "no finished base run" in found.gates[0].phrase


@pytest.mark.parametrize(
    ("commit", "new"), [("b" * 40, ["m0", "n0"]), ("b" * 8, ["m0", "n0"]), ("a" * 40, ["n0"])]
)
def test_what_came_after_an_older_base_is_not_the_changes(commit, new):
    found = review(change("a:K m:S n:S", [3]), whole("a:K", commit=commit), Gates())
    assert [each.id for each in found.survivors] == new


def test_dismissed_and_ignored_mutants_are_neither_shown_nor_held_against_a_gate():
    found = review(change("a:SK b:I c:E", [1, 2, 3]), None, STRICT, dismissed=["a0", "c0"])
    assert found.is_clean and found.passed and (found.score, found.counts.dismissed) == (100, 1)


def test_a_score_gate_holds_where_no_mutant_is_on_a_changed_line():
    found = review(change(), whole("a:S"), STRICT)
    assert found.passed and found.is_clean and found.score is None


def test_a_failed_score_gate_shows_the_old_survivors_that_it_rests_on():
    head, base = change("a:SK b:S c:S", [1]), whole("a:SK b:K c:S")
    assert told(review(head, base, Gates(None, 50))) == [("b0", "regressed")]
    found = review(head, base, Gates(None, 50.1))
    assert told(found) == [("b0", "regressed"), ("a0", "unchanged")]
    assert [(each.start_line, each.level) for each in annotations(found)] == [(1, "failure"), (2, "warning")]


@pytest.mark.parametrize(
    ("head", "why"),
    [
        (change("a:K", [1], complete=False), "the run is incomplete"),
        (change("a:KP", [1]), "1 mutant on changed lines got no verdict"),
        (change("a:KE", [1]), "1 mutant on changed lines got no verdict"),
        (change("a:K", [1], scope={"since": "main", "shard": "1/2"}), "only a part"),
        (change(scope={"only": "lint"}), "lists no mutants"),
        (change("a:K", [1], unlisted={"Survived": 2}), "does not list all its survivors"),
        (whole("a:S"), "neither the changed lines nor a base"),
    ],
)
def test_a_gate_fails_and_says_why_where_the_run_does_not_show_enough(head, why):
    found = review(head, None, STRICT)
    assert holding(found) == [False, False] and all(why in gate.phrase for gate in found.gates)
    informal = review(head, None, Gates())
    assert why in informal.gaps[0] and not informal.is_clean


def test_unjudged_mutants_fail_no_gate_that_would_hold_if_they_had_survived():
    found = review(change("a:KKE b:C c:E", [1, 2]), None, Gates(1, 66))
    assert found.passed and found.gaps and found.notes == ["1 mutant on changed lines did not compile."]


def test_two_whole_runs_give_the_changed_lines_and_new_pragmas():
    base, head = whole("a:S b:K p:I q:K"), whole("n:SK a:S b:K p:I q:I")
    base.files["a.py"].source = base.files["a.py"].source.replace(
        "p = x + y", "p = x + y  # pragma: no mutate"
    )
    head.files["a.py"].source = "n = x + y\n" + base.files["a.py"].source[:-1] + "  # pragma: no mutate\n"
    head.files |= {"new.py": file_of("u:K v:K", "new"), "left.py": file_of("w:S", "left")}
    base.other_files = ["left.py"]
    found = review(head, base, Gates())
    assert (told(found), found.score, found.counts.unknown) == ([("n0", "new")], 75, 1)
    assert found.pragmas == [Pragma("a.py", 5, "q = x + y # pragma: no mutate")]


def test_an_import_without_source_has_no_score_on_changed_lines():
    base, head = whole("a:K", tool="other"), whole("a:K", tool="other")
    head.files["a.py"].partial = True
    assert holding(review(head, base, STRICT)) == [True, False]


def test_a_survivor_without_a_line_is_on_no_changed_line():
    head = change("a:S", [1])
    head.files["a.py"].mutants[0].lacks = (Lack.LINE,)
    found = review(head, None, STRICT)
    assert told(found) == [] and found.suspects[0].place == "a.py" and annotations(found) == []


def test_one_survivor_a_line_and_seven_a_file_are_shown_the_best_first():
    head = change("a:NSS b:N c:S d:S e:S f:S g:S h:S i:S", range(1, 10))
    mutants = {mutant.id: mutant for _, mutant in head.mutants()}
    mutants["a2"].operator, mutants["c0"].operator = "drop-detach", "string"
    mutants["i0"].cause = "within-tolerance"
    found = review(head, None, Gates())
    assert [each.id for each in found.survivors] == ["i0", "a2", "d0", "e0", "f0", "g0", "h0"]
    assert (found.counts.new, found.more_survivors) == (11, 4)


def test_a_long_edit_shows_the_lines_that_differ():
    source = "x = f(\n" + "".join(f"    a{number},\n" for number in range(30)) + ")\n"
    edits = {"- a20,\n+ None,": source[4:-1].replace("a20", "None"), "- …\n+ x = None": "None"}
    for ending, replacement in edits.items():
        head = change("a:S", [5])
        head.files["a.py"].source = source
        head.files["a.py"].mutants = [
            Mutant("m", "swap", Position(1, 5), Position(32, 2), replacement, Status.SURVIVED)
        ]
        [survivor] = review(head, None, Gates()).survivors
        assert survivor.diff.endswith(ending) and survivor.diff.count("\n") < 8


def test_a_review_stays_small_and_comes_back_from_json():
    names, long = [f"f{number}.py" for number in range(100)], "\0\ud800" + "x" * 5000
    delta = {"lines": {name: [(1, 10)] for name in names}, "overruled": [long] * 100}
    head = change(delta=delta, golden=[{"case": f"{n}{long}", "status": "failed"} for n in range(100)])
    head.changes.pragmas = [Pragma(long, 1, long)] * 100
    head.files = {name: file_of(" ".join(f"v{n}:SN" for n in range(20)), name[:-3]) for name in names}
    head.findings = [{"rule": "red", "test": f"{n}{long}", "message": long} for n in range(100)]
    head.optimizers = [{"target": long, "checks": [{"name": long, "status": "failed"}]}]
    for _, mutant in head.mutants():
        mutant.next_step = mutant.function = long
    found = review(with_records(head), None, Gates(0, 80, True, True), [long] * 100)
    text = json.dumps(found.to_json(), ensure_ascii=False)
    assert len(text.encode()) < 150_000 and "\\u0000" not in text
    assert Review.from_json(json.loads(text)) == found
    assert found.counts.new == 2000 and len(found.headline) < 140
    assert found.headline.startswith(
        "Gates new-survivors, changed-score, golden, optimizer failed: 2,000 new"
    )


def test_a_review_from_a_later_release_is_refused():
    with pytest.raises(BadInput, match="version 2"):
        Review.from_json(review(Report(), None, Gates()).to_json() | {"version": 2})


def test_a_change_whose_survivors_are_all_marked_says_so():
    found = review(change("a:SN b:S", [1]), None, STRICT, dismissed=["a0", "a1", "b0"])
    marked = "marked as equivalent or accepted"
    assert found.passed and found.headline == f"No new survivors, 2 survivors on changed lines {marked}."
    assert [gate.phrase for gate in found.gates[:2]] == [
        f"0 new or regressed survivors, with none allowed, not counting 2 survivors {marked}",
        f"2 survivors on changed lines are {marked}, and no other mutant there was tested",
    ]
    assert f"3 survivors are {marked}." in found.notes


def test_a_score_that_leaves_out_marked_survivors_says_so():
    found = review(change("a:SK", [1]), None, STRICT, dismissed=["a0"])
    assert "1 survivor on changed lines marked as equivalent or accepted, 1 of 1 mutant" in found.headline
    assert found.gates[1].phrase.endswith("not counting 1 survivor marked as equivalent or accepted")


@pytest.mark.parametrize(("line", "ending"), [(1, " was tested."), (2, " was tested."), (9, ".")])
def test_mutants_that_are_ignored_or_do_not_compile_are_not_called_absent(line, ending):
    found = review(change("a:I b:C", [line]), None, STRICT)
    assert found.headline == f"No new survivors, no mutant on a changed line{ending}"
