"""The fix of a pull request's run, and the comment's link to its patch."""

import re

import pytest
from msgspec.structs import replace

from harness.reports import fix_of, make_report
from harness.server.jobs import SOURCES
from harness.server.sites import bearer, form_token
from mutascope.report.document import to_bytes
from mutascope.report.model import Status
from mutascope_server.jobs import claims
from mutascope_server.jobs.steps import fix_step
from mutascope_server.jobs.tables import Job
from mutascope_server.pulls.tables import Push

ONE = pytest.mark.parametrize("site", ["token"], indirect=True)


def opened(site, **options):
    """Returns the head and the merge base, which has a run."""
    base, head = site.commit("main"), site.commit("topic", "main")
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=base, branch="main")
    site.send(site.forge.open_pull(1, "topic", **options), tells=True)
    return head, base


def held(site, node, step, *arguments):
    claim = site.driver.claim(node)
    site.driver.do(lambda session: step(session, *claims.held(session, claim), *arguments))


def test_the_comment_and_the_check_come_first_and_the_comment_then_links_to_the_patch(site):
    site.configure(pull_fix=True)
    head, base = opened(site)
    site.driver.set(Job, 1, base_tip="f" * 40)
    site.run_job(Status.SURVIVED, [base])
    (first,), checks = site.forge.comments(1), site.forge.checks(head)
    assert site.jobs() == [(head, "done"), (head, "queued")] and site.states(head) == ["failure"]
    assert (
        site.all(Job)[1].base_tip == "f" * 40
        and "is making the fix" in site.client.get("/projects/demo/pulls/1").text
    )
    held(site, node := site.driver.node(), fix_step.begin)
    held(site, node, fix_step.store, fix := fix_of(site.driver.report(1)))
    site.work()
    (edited,) = site.forge.comments(1)
    link = re.search(r"A \[patch\]\((\S+)\) for `git apply` kills 1 survivor", edited.removeprefix(first))
    assert edited.startswith(first) and site.client.get(link[1]).content.decode() == fix.patch
    assert site.forge.checks(head) == checks and len(site.all(Push)) == 1
    site.client.post(
        "/api/v1/runs/2/triage",
        json={"mutants": fix.candidates, "state": "equivalent"},
        headers=bearer(site.token),
    )
    site.work()
    assert len(site.all(Push)) == 2 == len(site.jobs()) and "[patch]" in site.forge.comments(1)[0]


@ONE
def test_the_button_starts_it_and_a_push_cancels_it(site):
    head, base = opened(site)
    site.run_job(Status.SURVIVED, [base])
    assert site.jobs() == [(head, "done")]
    page = site.client.get("/projects/demo/pulls/1")
    action = re.search(r'action="([^"]*)"[^\n]*Make a fix', page.text)[1]
    assert site.client.post(action, data={"csrf": form_token(page)}).headers["location"] == "/jobs/2"
    assert "writes tests for the survivors of" in site.client.get("/jobs/2").text
    later = site.commit("topic")
    site.send(site.forge.push(1))
    assert site.jobs() == [(head, "done"), (head, "cancelled"), (later, "queued")]
    assert site.get("/runs/2")["complete"]


@ONE
def test_an_uploaded_fix_edits_the_comment_and_makes_no_new_review(site):
    site.configure(pull_jobs=False)
    head, _ = opened(site)
    site.upload(to_bytes(report := make_report(SOURCES)), commit=head, pull_request=1)
    site.work()
    assert "[patch]" not in site.forge.comments(1)[0]
    site.upload(to_bytes(replace(report, fix=fix_of(report))), commit=head, pull_request=1)
    site.work()
    assert "/runs/2/fix.patch)" in site.forge.comments(1)[0] and len(site.all(Push)) == 1


@ONE
def test_a_forks_uploaded_run_gets_no_job_without_approval(site):
    site.configure(pull_fix=True)
    head, _ = opened(site, fork=True)
    run = site.upload(make_report(SOURCES), commit=head, pull_request=1)["id"]
    site.work()
    answer = site.client.post("/api/v1/projects/demo/jobs", json={"run": run}, headers=bearer(site.token))
    assert "comes from a fork" in answer.text and not site.jobs()
