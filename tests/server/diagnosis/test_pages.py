"""Causes, groups, findings and kills, from the upload to the API and the pages."""

import html
import re
from collections import Counter

from msgspec.structs import replace
from sqlalchemy import event

from harness.reports import ASSERTION, TESTS, diagnosed, make_report, shard
from mutascope.report.decoder import from_json
from mutascope.report.document import to_json
from mutascope.report.model import SURVIVORS, Report, Status
from mutascope_server.diagnosis import pages as diagnosis_pages
from mutascope_server.runs.pages import annotated_source

SOURCES = {"a.py": "x = f(1, 2, 3, 4)\n", "pkg/b.py": "y = f(1, 2, 3, 4, 5, 6, 7)\n"}
IDLE = {"rule": "no-assertion", "test": TESTS[0], "message": "It checks nothing.", "line": 3}


def text_of(api, path, status=200):
    answer = api.client.get(path)
    assert answer.status_code == status, answer.text
    return " ".join(html.unescape(re.sub("<[^>]*>", "", answer.text)).split())


def ids(report, cause):
    return [mutant.id for _, mutant in report.mutants() if mutant.cause == cause]


def summed_up(api):
    run = api.get("/runs/1")
    lists = (api.get(f"/runs/1/{name}")["items"] for name in ("groups", "kills"))
    hidden = [(each["rule"], set(each.get("mutants", ()))) for each in api.get("/runs/1/findings")["items"]]
    return run["causes"], run["killed_how"], *lists, hidden


def test_a_diagnosed_report_comes_back_whole_and_is_summed_up(api):
    report = diagnosed(SOURCES, project="demo", findings=[IDLE])
    run = api.upload(report)
    assert from_json(api.get("/runs/1/report")) == report
    assert run["causes"] == {"within-tolerance": 5, "skipped-tests": 3} and run["has_matrix"]
    assert run["killed_how"] == {"assertion": 2, "crash": 1}
    assert api.get("/runs/1/kills")["items"] == [
        {"test": TESTS[0], "kills": 3, "unique": 1, "by_assertion": 2, "by_crash": 1},
        {"test": TESTS[1], "kills": 2, "unique": 0, "by_assertion": 0, "by_crash": 2},
    ]
    assert api.get("/runs/1/findings", rule="no-assertion")["items"] == [IDLE | {"severity": "warning"}]
    killed = api.get("/runs/1/mutants", status="Killed")["items"][0]
    assert (killed["killed_how"], killed["crashed_in"], killed["group"]) == ("assertion", TESTS[1:], None)

    first, second = api.get("/runs/1/groups")["items"]
    assert (first["rank"], first["count"], first["files"]) == (1, 5, {"pkg/b.py": 3, "a.py": 2})
    assert api.get("/runs/1/groups", cause="skipped-tests")["items"] == [second]
    pages = [api.get("/runs/1/mutants", group=first["id"], per_page=3, page=page) for page in (1, 2)]
    found = [mutant for page in pages for mutant in page["items"]]
    assert [mutant["id"] for mutant in found] == ids(report, "within-tolerance") and pages[0]["total"] == 5
    assert (found[0]["evidence"]["assertion"], found[0]["group"]) == (ASSERTION, first["id"])
    assert api.get("/runs/1/mutants", cause="skipped-tests", path="a.py")["total"] == 1
    assert api.get("/runs/1/mutants", cause="skipped-tests", status="Survived")["total"] == 0


def test_shards_sum_up_as_the_whole_does_and_a_rerun_replaces_its_share(api):
    report = diagnosed(SOURCES, commit="c", findings=[IDLE])
    api.upload(shard(report, 2, 2)), api.upload(shard(report, 1, 2))
    counts, how, groups, kills, hidden = summed_up(api)
    whole = api.upload(report)
    assert (counts, how) == (whole["causes"], whole["killed_how"])
    assert [groups, kills] == [api.get(f"/runs/2/{name}")["items"] for name in ("groups", "kills")]
    assert hidden == [("no-assertion", set()), ("loose-tolerance", set(ids(report, "within-tolerance")))]

    api.upload(shard(make_report(SOURCES, [Status.KILLED], commit="c"), 2, 2))
    left = shard(report, 1, 2)
    counts, _, groups, kills, hidden = summed_up(api)
    assert counts == Counter(mutant.cause for _, mutant in left.mutants() if mutant.cause)
    assert hidden[1][1] == set(ids(left, "within-tolerance")) and groups[0]["count"] == max(counts.values())
    assert not kills, "one of its shards has no matrix"


def test_the_run_page_ranks_groups_without_reading_a_mutant(api):
    red = {"rule": "red", "test": "t.py::test_red", "message": "No data"}
    api.upload(diagnosed(SOURCES, findings=[IDLE, red]))
    statements = []
    event.listen(api.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    text = text_of(api, "/runs/1")
    assert not [each for each in statements if re.search(r"\bmutant\b", each)]
    assert re.search("5 Tighten the tolerance in test_one.* 3 Run test_cuda on a GPU", text)
    aside = text.partition("Excluded tests")[2]
    assert "2 by assertion, 1 by crash" in text and "test_red" in aside and TESTS[0] not in aside


def test_long_lists_are_paged(api, monkeypatch):
    for module, name in (
        (diagnosis_pages, "PER_PAGE"),
        (diagnosis_pages, "FINDINGS_PER_PAGE"),
        (diagnosis_pages, "TESTS_PER_PAGE"),
    ):
        monkeypatch.setattr(module, name, 1)
    monkeypatch.setattr(annotated_source, "PER_PAGE", 2)
    api.upload(report := diagnosed(SOURCES, findings=[IDLE]))
    for route, first, second in [
        ("groups", "Tighten the", "Run test_cuda"),
        ("findings", "It checks nothing.", "lets 5 mutants survive"),
        ("kills", TESTS[0], TESTS[1]),
    ]:
        pages = [text_of(api, f"/runs/1/{route}?page={number}") for number in (1, 2)]
        assert [(first in page, second in page) for page in pages] == [(True, False), (False, True)]
    for route in f"groups/{api.get('/runs/1/groups')['items'][0]['id']}", "findings/1":
        pages = "".join(api.client.get(f"/runs/1/{route}?page={number}").text for number in (1, 2, 3))
        assert sorted(re.findall(r'id="m-(\w+)"', pages)) == sorted(ids(report, "within-tolerance"))
    assert "no group" in text_of(api, "/runs/1/groups/0", 404)
    assert "no finding" in text_of(api, "/runs/1/findings/2", 404)


def test_a_test_with_a_finding_still_counts_as_run_and_many_killers_are_cut_short(api):
    report = make_report(SOURCES, findings=[IDLE, {"rule": "flaky", "test": TESTS[1]}])
    survivor, killed = report.files["a.py"].mutants[:2]
    survivor.static, killed.killed_by = True, [f"t.py::test[{number}]" for number in range(300)]
    del report.files["a.py"].mutants[2:]
    api.upload(report)
    text = text_of(api, "/runs/1/files/a.py")
    assert TESTS[0] in text and TESTS[1] not in text
    text = text_of(api, "/runs/1/files/a.py?show=killed")
    assert "Killed by 300 tests" in text and "and 275 more" in text
    assert "mutascope run --matrix" in text_of(api, "/runs/1/kills")


def test_a_comparison_explains_what_survives_and_says_how_the_rest_was_killed(api):
    api.upload(diagnosed(SOURCES))
    head = diagnosed(SOURCES)
    fixed = head.files["a.py"].mutants[0]
    fixed.status, fixed.killed_how, fixed.cause = Status.KILLED, "crash", ""
    head.files["a.py"].mutants[2].evidence["weakInputs"] = [{"kind": "square", "message": "`w` is square."}]
    api.upload(head)
    assert re.search("by crash .* Its cause in the base: within-tolerance", text_of(api, "/runs/2/compare/1"))
    text = text_of(api, "/runs/2/compare/1?show=unchanged")
    assert (
        "changed the value by0.004" in text
        and "The same without the mutant1e-10 (under 0.1% of tolerance)" in text
    )
    assert "Weak input w is square." in text and "Next step Run test_cuda on a GPU." in text


def test_findings_alone_make_a_run_that_is_not_the_projects_score(api):
    api.upload(make_report(SOURCES, [Status.KILLED]))
    api.upload(
        Report(findings=[IDLE | {"code": "f(x)", "nextStep": "Assert on `f`."}], scope={"only": "lint"})
    )
    assert "100.0%" in text_of(api, "/") and "Findings on tests" in text_of(api, "/projects/demo")
    text = text_of(api, "/runs/2")
    assert "1 warning no-assertion" in text and "no mutants" not in text and "Score" not in text
    for page in text, text_of(api, "/runs/2/findings"):
        assert "line 3 It checks nothing. f(x) Next step Assert on f." in page


def test_findings_without_a_stated_severity_are_ranked_and_grouped_and_stay_as_they_came(api):
    skips = [
        {"rule": "always-skipped", "test": f"t.py::test_{n}_off", "message": "Later."} for n in range(30)
    ]
    found = [*skips, IDLE, {"rule": "cannot-fail", "test": "t.py::test_void", "message": "A tuple."}]
    api.upload(Report(findings=found, scope={"only": "lint"}))
    assert api.get("/runs/1/report")["mutascope"]["findings"] == found
    listed = api.get("/runs/1/findings")["items"]
    assert [each["severity"] for each in listed] == ["error", "warning"] + ["note"] * 30
    assert api.get("/runs/1/findings", severity=["error", "warning"])["items"] == listed[:2]
    for route in "", "/findings", "/tests":
        text = text_of(api, f"/runs/1{route}")
        assert re.search(
            r"A tuple\..*It checks nothing\..*Later\. 29 more findings like it.*and 9 more", text
        )
        assert text.count("Later.") == 1
    assert text_of(api, "/runs/1/findings?view=all").count("Later.") == 30
    errors = text_of(api, "/runs/1/findings?severity=error")
    assert "A tuple." in errors and "Later." not in errors
    assert "no severity 'fatal'" in text_of(api, "/runs/1/findings?severity=fatal", 400)


def test_junk_and_bare_causes_break_no_page(api):
    names = (
        "severity",
        "path",
        "line",
        "code",
        "nextStep",
        "tolerance",
        "proposal",
        "mutants",
        "kills",
        "setAside",
    )
    odd = "<i>`<i>`\0\ud800"
    junk = [None, 10**30, odd, [[], {}, 1, odd], {"a": 1}]
    found = [{"rule": "loose-tolerance", "test": odd} | dict.fromkeys(names, value) for value in junk]
    report = diagnosed(SOURCES, commit="c")
    bare = {"test": odd, "path": odd, "line": 0, "tolerance": "", "used": 10**300}
    evidences = [
        None,
        {"tests": [], "other": [1]},
        {"assertion": bare, "summary": odd},
        {
            "tests": [{"test": odd, "reason": odd}],
            "moreTests": 2.0,
            "weakInputs": [{"kind": "", "message": odd}],
        },
    ]
    survivors = (mutant for _, mutant in report.mutants() if mutant.status in SURVIVORS)
    for mutant, evidence in zip(survivors, evidences, strict=False):
        mutant.cause, mutant.next_step, mutant.evidence = odd, odd * bool(evidence), evidence
    api.upload(to_json(replace(report, findings=found)))
    api.upload(replace(shard(report, 1, 2), findings=found)), api.upload(shard(report, 2, 2))
    routes = [
        "",
        "/groups",
        "/findings",
        "/kills",
        "/files/a.py",
        "/files/pkg/b.py",
        "/compare/2?show=unchanged",
    ]
    routes += [f"/findings/{number}" for number in range(len(junk))]
    routes += [f"/groups/{group['id']}" for group in api.get("/runs/1/groups")["items"]]
    for route in routes:
        assert "<i>" not in api.client.get(f"/runs/1{route}").raise_for_status().text
    for route in ("mutants", "exports/markdown", "exports/junit", "exports/sarif"):
        api.get(f"/runs/1/{route}")
    assert api.get("/runs/1/groups")["items"] == api.get("/runs/2/groups")["items"]
