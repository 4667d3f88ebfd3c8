"""The check reaches the commit or the pipeline that decides on the merge."""

import pytest

from harness.reports import make_report
from harness.server.jobs import SOURCES
from mutascope.report.model import Status
from mutascope_server.pulls.tables import Delivery
from mutascope_server.pulls.webhooks import inbox

GITHUB = pytest.mark.parametrize("site", ["github", "token"], indirect=True)
TOKEN = pytest.mark.parametrize("site", ["token"], indirect=True)
GITLAB = pytest.mark.parametrize("site", ["gitlab"], indirect=True)


def with_base(site):
    base = site.commit("main")
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=base, branch="main")
    return base


def reviewed(site, number, status, base):
    head = site.commit(f"topic-{number}", "main")
    site.send(site.forge.open_pull(number, f"topic-{number}"))
    site.run_job(status, [base])
    return head


@GITHUB
def test_a_merge_queues_commit_gets_the_verdict_of_its_pull_request(site):
    base = with_base(site)
    head = reviewed(site, 1, Status.KILLED, base)
    reviewed(site, 2, Status.SURVIVED, base)
    (good, group, _), (bad, _, push) = site.forge.enqueue(1), site.forge.enqueue(2)
    site.send(group, push, tells=True)
    assert [site.states(good), site.states(bad)] == [["success"], ["failure"]]
    assert site.pull(1)["current"]["commit"] == head and len(site.jobs()) == 2
    assert "merge queue" in site.client.get("/projects/demo/pulls/1").text

    site.send(site.forge.rerun(head), tells=True)
    assert site.states(good) == ["pending"]
    site.run_job(Status.SURVIVED, [base])
    assert site.states(good) == ["failure"]


@TOKEN
def test_a_queued_pull_request_that_was_never_heard_of_is_reviewed_first(site):
    base = with_base(site)
    site.commit("topic", "main")
    site.forge.open_pull(1, "topic")
    commit, group, push = site.forge.enqueue(1)
    site.send(push, group, tells=True)
    assert site.states(commit) == ["pending"]
    site.run_job(Status.KILLED, [base])
    assert site.states(commit) == ["success"] and len(site.pull()["pushes"]) == 2


@TOKEN
def test_a_branch_that_is_named_like_a_queues_clears_no_failure(site):
    base = with_base(site)
    reviewed(site, 1, Status.KILLED, base)
    failed = reviewed(site, 2, Status.SURVIVED, base)
    site.repository.git("branch", branch := f"gh-readonly-queue/main/pr-1-{base}", failed)
    site.send(site.forge.push_branch(branch), tells=True)
    assert site.states(failed) == ["failure"]


@TOKEN
def test_without_a_webhook_the_upload_from_the_queue_brings_the_check(site):
    site.configure(forge="github", forge_repo=site.forge.path)
    base, head = with_base(site), site.commit("topic", "main")
    site.forge.open_pull(1, "topic")
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=head, pull_request=1)
    site.work()
    commit, *_ = site.forge.enqueue(1)
    site.upload(make_report(SOURCES), commit=commit, branch=f"gh-readonly-queue/main/pr-1-{base}")
    site.work()
    assert site.states(commit) == ["success"] and not site.jobs()


@GITLAB
def test_another_pipeline_does_not_shed_a_failed_status(site):
    reviewed(site, 1, Status.SURVIVED, with_base(site))
    for kind in "head", "merge":
        started = site.forge.run_pipeline(1, kind)
        assert not site.forge.blocking(1)
        site.send(started, tells=True)
        assert site.forge.blocking(1) == ["failed"]
    stored = site.driver.do(lambda session: inbox.payload_of(session.get(Delivery, 2)))
    assert b"pipeline" in stored and site.forge.state.secret.encode() not in stored


@GITLAB
@pytest.mark.parametrize("is_uploaded_first", [True, False])
def test_a_branchs_upload_that_names_no_merge_request_gives_its_review(site, is_uploaded_first):
    site.configure(pull_jobs=False)
    with_base(site)
    head, sources = site.commit("topic", "main"), {"b.py": "x = 1 + 2\n"}
    steps = [
        lambda: site.send(site.forge.open_pull(1, "topic")),
        lambda: site.upload(make_report(sources, [Status.SURVIVED]), commit=head, branch="topic"),
    ]
    for step in steps[::-1] if is_uploaded_first else steps:
        step()
    site.work()
    assert site.forge.blocking(1) == ["failed"]
