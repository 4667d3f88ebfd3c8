"""Golden cases, optimizer checks and findings in a review."""

from harness.reviews import change, whole
from mutascope.review.annotations import annotations
from mutascope.review.build import review
from mutascope.review.comment import comment
from mutascope.review.gates import Gates
from mutascope.review.model import Review

GATES = Gates(golden=True, optimizer=True)
TESTS = "tests/test_a.py"


def cases(device="cpu", **statuses):
    return [{"suite": "s", "case": name, "status": each, "device": device} for name, each in statuses.items()]


def adam(**statuses):
    waived = {"status": "skipped", "waived": "known"}
    checks = [{"name": name, **(waived if s == "waived" else {"status": s})} for name, s in statuses.items()]
    return [{"target": "Adam", "checks": checks}]


def finding(name, line=None, rule="no-assertion", path=TESTS, **more):
    place = {"path": path, "line": line, "code": f"def {name}():"} if line else {}
    return {"rule": rule, "test": f"{path}::{name}", "message": f"On line {line}.", **place, **more}


def named(found):
    return [each.test.rpartition(":")[2] for each in found.findings]


def test_only_a_failure_that_the_base_lacks_fails_the_gate():
    base = whole(golden=cases(a="passed", b="failed", c="skipped"), optimizers=adam(x="failed", y="passed"))
    head = change(golden=cases(d="failed", a="failed", b="failed"), optimizers=adam(x="failed", y="warned"))
    found = review(head, base, GATES)
    assert [(each.title, each.change) for each in found.golden] == [("s: a", "regressed"), ("s: d", "new")]
    assert [gate.holds for gate in found.gates] == [False, True] and not found.optimizers
    assert found.gates[1].phrase == "no new failure in 2 optimizer checks, and 1 failed at the base too"


def test_without_a_base_any_failure_counts():
    found = review(change(optimizers=adam(x="failed")), None, GATES)
    assert found.passed is False and found.optimizers[0].words == "fails, with no base to compare with"


def test_a_case_that_is_deleted_skipped_or_waived_is_pointed_out():
    base = whole(golden=cases(a="passed", b="failed"), optimizers=adam(x="failed", y="passed", z="waived"))
    found = review(change(optimizers=adam(x="waived", y="skipped", z="waived")), base, GATES)
    assert [each.words for each in found.golden] == ["is gone, and failed at the base", "is gone"]
    assert [each.change for each in found.optimizers] == ["waived", "skipped"]
    assert found.passed and not found.is_clean and "4 checks dropped" in found.headline


def test_nothing_is_lost_where_no_test_ran_or_a_device_is_missing():
    base = whole(golden=cases(a="passed") + cases("cuda", a="passed"))
    idle = review(change(tests=[]), base, GATES)
    assert idle.is_clean and idle.notes == ["No golden case ran.", "No optimizer check ran."]
    assert review(change(golden=cases(a="passed")), base, GATES).is_clean


def test_a_run_that_was_stopped_before_the_cases_fails_their_gate():
    found = review(change(complete=False), whole(golden=cases(a="passed")), GATES)
    assert [(gate.holds, gate.is_judged) for gate in found.gates] == [(False, False), (True, True)]


def test_a_finding_that_has_only_moved_is_not_new():
    base = whole(findings=[finding("old", 3, path="tests/test_was.py")])
    delta = {"lines": {TESTS: [(1, 9)]}, "renamed": {TESTS: "tests/test_was.py"}}
    found = [finding("old", 8), finding("weakened", 20), finding("afar", 2, path="tests/test_b.py")]
    assert named(review(change(delta=delta, findings=found), base, Gates())) == ["weakened"]


def test_without_the_bases_findings_only_those_on_changed_lines_are_new():
    head = change(delta={"lines": {TESTS: [(1, 9)]}}, findings=[finding("near", 8), finding("far", 20)])
    assert named(review(head, None, Gates())) == named(review(head, whole(tests=[]), Gates())) == ["near"]


def test_a_newly_red_test_is_told_wherever_it_is_but_not_twice():
    red = [finding(name, rule="red") for name in ("broken", "shaky", "golden")]
    head = change(findings=red, golden=[{"case": "a", "status": "failed", "test": red[2]["test"]}])
    assert named(review(head, whole(findings=[finding("shaky", rule="flaky")]), Gates())) == ["broken"]


def test_a_finding_on_mutants_needs_a_new_survivor_that_is_not_dismissed():
    found = [finding(name, 5, "loose-tolerance", mutants=[f"{name}0"]) for name in "ab"]
    head, base = change("a:S b:S", findings=found), whole("a:S b:K")
    assert named(review(head, base, Gates())) == ["b"]
    assert review(head, base, Gates(), dismissed={"b0"}).is_clean


def test_a_test_that_has_only_lost_its_assertion_gets_its_finding():
    base = whole("a:K")
    base.files["a.py"].mutants[0].killed_by = [f"{TESTS}::gutted[1]"]
    assert named(review(change("a:S", findings=[finding("gutted", 3)]), base, Gates())) == ["gutted"]


def test_the_most_severe_come_first_and_repeats_share_an_item():
    skips = [finding(f"off{line}", line, "always-skipped", message="Later.") for line in range(1, 7)]
    hidden = finding("hidden", 8, "duplicate-test", severity="error")
    head = change(delta={"lines": {TESTS: [(1, 9)]}}, findings=[*skips, finding("idle", 7), hidden])
    found = review(head, None, Gates())
    assert [each.severity for each in found.findings] == ["error", "warning"] + ["note"] * 6
    assert [each.level for each in annotations(found)] == ["warning"] * 2 + ["notice"] * 6
    items = [line for line in comment(found, "c").splitlines() if line.startswith("- **")]
    assert [item.split("**")[1] for item in items] == ["Error:", "Warning:", "Note:"]
    assert items[2].endswith("::off4`, line 4; and 2 more.")


def test_a_review_that_was_stored_without_severities_has_those_of_its_rules():
    stored = {"version": 1, "headline": "", "findings": [{"rule": "cannot-fail", "test": "t"}]}
    assert Review.from_json(stored).findings[0].severity == "error"
