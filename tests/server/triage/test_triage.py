"""Marks on the server: what they apply to, their record, and their file."""

import pytest

from harness import ROOT
from harness.server.pages import CLIP, SCALE, cards, commit, survivors, words
from harness.server.sites import bearer, form_token
from mutascope.report.triage import file as triage_file
from mutascope_server.triage import marks

FILES = {"a.py": f"{SCALE}\n\n{CLIP}"}
BOTH = {"scale", "clip"}
ON_SQLITE = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def post(api, route, code=200, **content):
    answer = api.client.post(f"/api/v1{route}", headers=bearer(api.token), **content)
    assert answer.status_code == code, answer.text
    return answer.json()


def mark(api, run, ids, state="accepted", code=200, **more):
    return post(api, f"/runs/{run}/triage", code, json={"mutants": ids, "state": state, **more})


def states(api, run):
    found = api.get(f"/runs/{run}/triage")["items"]
    return {each["id"]: "lapsed" if each["lapsed"] else each["state"] for each in found}


def test_a_mark_follows_its_mutant_and_lapses_with_its_function(api):
    api.upload(first := commit(1, FILES, {"scale"}))
    (default,) = [each.id for _, each in first.mutants() if each.operator == "default-argument"]
    assert mark(api, 1, [default], "equivalent", note=" no\nmatter ")["count"] == 1
    assert mark(api, 1, [default], "equivalent", note="no matter") == {"action": None, "count": 0}
    run, judged = api.get("/runs/1"), sum(first.counts.values())
    assert api.get("/runs/1/triage")["adjusted_score"] == pytest.approx(run["score"] * judged / (judged - 1))

    api.upload(commit(2, {"a.py": f"# Moved.\n{CLIP.replace('1', '3')}\n{SCALE}"}, BOTH))
    api.upload(commit(3, {"a.py": SCALE.replace("+ 1", "+ 3")}, BOTH))
    api.upload(renamed := commit(4, {"b.py": SCALE}, BOTH))
    api.upload(commit(5, FILES, ()))
    assert [states(api, run) for run in (2, 3, 5)] == [{default: "equivalent"}, {default: "lapsed"}, {}]
    assert api.get("/runs/3/triage")["adjusted_score"] == api.get("/runs/3")["score"]
    assert "has changed since it was marked by a token" in words(api.client.get("/runs/3/files/a.py"))
    ((moved, state),) = states(api, 4).items()
    assert state == "equivalent" and moved in survivors(renamed)
    assert mark(api, 3, [default], "none")["count"] == 0
    assert mark(api, 4, [moved], "accepted")["count"] == 1
    mark(api, 4, [moved], "none")
    assert states(api, 4) == states(api, 1) == {}


def test_undo_puts_back_what_nobody_has_changed_since(api):
    api.upload(report := commit(1, FILES, BOTH))
    one, two, three = survivors(report)[:3]
    first = mark(api, 1, [one], "to-fix", note="soon")["action"]
    bulk = mark(api, 1, [one, two, three])["action"]
    mark(api, 1, [three], "equivalent")
    undone = post(api, f"/projects/demo/triage/{bulk}/undo")
    assert undone["count"] == 2 and states(api, 1) == {one: "to-fix", three: "equivalent"}
    post(api, f"/projects/demo/triage/{bulk}/undo", 409)
    last = post(api, f"/projects/demo/triage/{first}/undo")
    assert states(api, 1) == {three: "equivalent"}
    for each in last, undone:
        post(api, f"/projects/demo/triage/{each['action']}/undo")
    assert states(api, 1) == {one: "accepted", two: "accepted", three: "equivalent"}
    record = words(api.client.get("/projects/demo/triage?view=record"))
    assert "Marked 3 survivors as accepted a.py:1 in scale" in record
    assert "as to fix undone or replaced soon a.py:1 in scale" in record
    assert "Marked as to fix by a token" in words(api.client.get(f"/runs/1/mutants/{one}"))


def test_all_that_the_filters_leave_are_marked_and_leave_the_next_steps(api):
    api.upload(report := commit(1, FILES, BOTH))
    page = api.client.get("/runs/1/mutants?q=scale")
    form = {
        "csrf": form_token(page),
        "all": "on",
        "query": "q=scale",
        "state": "accepted",
        "back": "//else.where",
    }
    assert api.client.post("/runs/1/triage", data=form).headers["location"] == "/runs/1/mutants?triaged=1"
    assert sorted(states(api, 1)) == sorted(cards(page)) == sorted(survivors(report, "scale"))
    assert set(cards(api.client.get("/runs/1/mutants?triage=untriaged"))) == set(survivors(report, "clip"))
    home = words(api.client.get("/projects/demo"))
    assert "Assert on clip" in home and "Assert on scale" not in home and "Adjusted score" in home
    results = api.get("/runs/1/exports/sarif")["runs"][0]["results"]
    assert sum(each["ruleId"].startswith("mutant/") for each in results) == len(survivors(report, "clip"))


@ON_SQLITE
def test_bad_requests_change_nothing(api, monkeypatch):
    api.upload(report := commit(1, FILES, {"scale"}))
    one, *others = survivors(report)
    killed = next(each.id for _, each in report.mutants() if each.killed_by)
    for ids, more, said in [
        ([one, killed], {}, "has no survivor"),
        ([one, "\0"], {}, "has no survivor"),
        ([one], {"state": "fine"}, "state"),
        ([one], {"note": "x" * 2001}, "at most 2,000"),
    ]:
        assert said in mark(api, 1, ids, code=422, **more)["error"]["message"]
    assert "not a readable" in post(api, "/projects/demo/triage", 422, content=b"{")["error"]["message"]
    post(api, "/projects/demo/triage/7/undo", 422)
    monkeypatch.setattr(marks, "MAX_MARKS", 1)
    mark(api, 1, [one, *others], code=413)
    assert states(api, 1) == {} and "No survivor is triaged" in api.client.get("/projects/demo/triage").text


def test_an_import_does_not_overrule_a_later_decision(api):
    api.upload(report := commit(1, FILES, BOTH))
    one, two = survivors(report)[:2]
    mark(api, 1, [one, two], note="é <b>")
    data = api.client.get("/api/v1/projects/demo/triage").content
    mark(api, 1, [one], "none")
    mark(api, 1, [two], "to-fix")
    earlier = [each._replace(at="2001-01-01T00:00:00Z") for each in triage_file.parse(data, "it")]
    assert post(api, "/projects/demo/triage", content=triage_file.dump(earlier))["count"] == 0
    later = [each._replace(at="2999-01-01T00:00:00Z") for each in triage_file.parse(data, "it")]
    saved_on_windows = triage_file.dump(later).decode().replace("\n", "\r\n").encode("utf-16")
    assert post(api, "/projects/demo/triage", content=saved_on_windows)["count"] == 2
    assert {(each["state"], each["note"]) for each in api.get("/runs/1/triage")["items"]} == {
        ("accepted", "é <b>")
    }


@ON_SQLITE
def test_the_served_folders_file_is_followed_but_leaves_other_marks_alone(api, tmp_path):
    api.client.app.state.local_reports.name = "demo"
    api.upload(report := commit(1, FILES, BOTH))
    one, two, three = survivors(report)[:3]
    mark(api, 1, [one, two])
    held = triage_file.parse(api.client.get("/api/v1/projects/demo/triage").content, "it")
    held = sorted(
        (each._replace(at="2999-01-01T00:00:00Z") for each in held), key=lambda each: each.mutant != one
    )
    mark(api, 1, [one, two], "none")
    mark(api, 1, [three], "to-fix")
    for kept, expected in (held, {one, two}), (held[:1], {one}), (held, {one, two}):
        triage_file.write(tmp_path, kept)
        assert set(states(api, 1)) == {*expected, three}
    form = {"csrf": form_token(api.client.get("/new"))}
    api.client.post("/projects/demo/triage/save", data=form, follow_redirects=True).raise_for_status()
    by_id = {each.mutant: each for each in triage_file.read(tmp_path)}
    triage_file.write(tmp_path, [by_id[one]._replace(state="to-fix"), by_id[two]])
    assert states(api, 1) == {one: "to-fix", two: "accepted"}
    (tmp_path / triage_file.NAME).write_text("<<<<<<< HEAD\n")
    page = api.client.get("/projects/demo")
    assert "conflict marker" in page.text and len(states(api, 1)) == 2
    assert api.client.post(
        "/projects/demo/triage/save", data={"csrf": form_token(api.client.get("/new"))}
    ).is_error
    assert (tmp_path / triage_file.NAME).read_text() == "<<<<<<< HEAD\n"


@ON_SQLITE
def test_an_import_without_source_keeps_a_mark_only_while_its_diff_is_the_same(api):
    text = (ROOT / "tests/samples/shop/mutmut3/show.txt").read_text()
    for each in text, text.replace("self.currency = currency", "self.currency = checked(currency)"):
        api.upload(each.encode())
    found = api.get("/runs/1/mutants", status="Survived")["items"]
    id = next(each["id"] for each in found if "self.currency = currency" in each["hunk"])
    mark(api, 1, [id])
    assert (states(api, 2), states(api, 1)) == ({}, {id: "accepted"})
    run = api.upload((ROOT / "tests/samples/shop/mutmut3/results-all.txt").read_bytes())["id"]
    id = api.get(f"/runs/{run}/mutants", status="Survived")["items"][0]["id"]
    assert "cannot be marked" in mark(api, run, [id], code=422)["error"]["message"]
