"""A change of the gates reaches the pull requests that are open."""

import pytest

from harness.reports import make_report
from harness.server.jobs import SOURCES
from harness.server.sites import form_token
from mutascope.report.model import Status
from mutascope_server.pulls.reviews import builder, refresh
from mutascope_server.runs.store import retention

ONE = pytest.mark.parametrize("site", ["token"], indirect=True)


def failed(site, number=1):
    base = site.commit("main")
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=base, branch="main")
    head = site.commit(f"topic-{number}", "main")
    site.send(site.forge.open_pull(number, f"topic-{number}"))
    site.run_job(Status.SURVIVED, [base])
    assert site.states(head) == ["failure"]
    return head, base


def test_the_check_and_the_comment_follow_the_gates_without_a_job(site):
    (head, _), (closed, _) = failed(site), failed(site, 2)
    site.send(site.forge.close(2))
    form = {"csrf": form_token(site.client.get("/projects/demo/settings")), "new-survivors": "99"}
    assert site.client.post("/projects/demo/settings/gates", data=form).status_code == 303
    site.work()
    assert [site.states(head), site.states(closed)] == [["success"], ["failure"]]
    assert "failed" not in site.forge.comments(1)[0]

    site.configure(gates="changed-score=50")
    site.gates = refresh.GateWatcher(site.engine)  # as if no server had run meanwhile
    site.work()
    assert site.states(head) == ["failure"] and "changed-score" in site.forge.comments(1)[0]
    site.gates = refresh.GateWatcher(site.engine)
    site.work()
    assert len(site.pull()["pushes"]) == 3 and len(site.jobs()) == 2


@pytest.mark.parametrize("site", ["github", "gitlab"], indirect=True)
def test_a_head_without_a_review_blocks_once_there_is_a_gate(site):
    site.configure(gates="")
    head = site.commit("topic", "main")
    site.send(site.forge.open_pull(1, "topic", fork=True), tells=True)
    assert site.states(head) in (["neutral"], ["skipped"])
    site.configure(gates="golden")
    site.work()
    assert site.states(head) in (["action_required"], ["pending"])


@ONE
def test_a_head_whose_run_was_deleted_is_tested_again(site):
    head, base = failed(site)
    retention.delete_runs(site.engine, [site.pull()["current"]["run"]])
    site.configure(gates="new-survivors=99")
    site.work()
    assert site.states(head) == ["pending"]
    site.run_job(Status.SURVIVED, [base])
    assert site.states(head) == ["success"]


@ONE
def test_gates_that_change_while_a_review_is_built_count_for_it(site, monkeypatch):
    def change_gates_and_load(session, run, **options):
        site.configure(gates="new-survivors=99")
        site.gates.follow()
        return load(session, run, **options)

    load, base = builder.with_checks, site.commit("main")
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=base, branch="main")
    head = site.commit("topic", "main")
    site.send(site.forge.open_pull(1, "topic"))
    monkeypatch.setattr(builder, "with_checks", change_gates_and_load)
    site.run_job(Status.SURVIVED, [base])
    assert site.states(head) == ["success"]
