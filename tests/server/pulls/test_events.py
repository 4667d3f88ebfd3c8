"""Which events start and cancel jobs, in whatever order they come."""

import dataclasses
import itertools

import pytest

from harness.server.jobs import LONG_AGO
from mutascope_server.db.database import Conflict
from mutascope_server.forges.webhooks import read_event
from mutascope_server.jobs import submit
from mutascope_server.jobs.tables import Job
from mutascope_server.jobs.transactions import changing
from mutascope_server.projects.tables import Project
from mutascope_server.pulls import forge_sync, pushes
from mutascope_server.pulls.tables import PullRequest, Push


def test_each_step_of_a_pull_requests_life_starts_or_cancels_a_job(site):
    forge, base = site.forge, site.commit("release", "main")
    first = site.commit("topic", "main")
    site.send(forge.open_pull(1, "topic", draft=True), tells=True)
    assert site.states(first) == ["pending"] and not forge.comments(1)
    site.run_job(line=[base])
    site.send(forge.ready(1))
    second = site.commit("topic")
    site.send(forge.push(1), forge.retarget(1, "release"), forge.close(1))
    site.work()
    assert site.states(first) == site.states(second) == ["cancelled"]
    site.send(forge.reopen(1), tells=True)
    assert site.jobs() == [
        (first, "done"),
        (first, "cancelled"),
        *[(second, "cancelled")] * 2,
        (second, "queued"),
    ]
    assert [job.base_ref.rpartition("/")[2] for job in site.all(Job)] == ["main"] * 3 + ["release"] * 2
    assert site.states(second) == ["pending"]


@pytest.mark.parametrize("site", ["github"], indirect=True)
@pytest.mark.parametrize("is_in_one_second", [False, True])
def test_the_last_push_wins_in_any_order(site, is_in_one_second):
    site.commit("topic", "main")
    hooks = [site.forge.open_pull(1, "topic")]
    for _ in range(2):
        head = site.commit("topic", "main")
        hooks.append(site.forge.push(1))
    events = [read_event("github", "pull_request", hook.body) for hook in hooks]
    for number, order in enumerate(itertools.permutations(events), 1):
        for event in order:
            updated = LONG_AGO if is_in_one_second else event.pull.updated
            pull = dataclasses.replace(event.pull, number=number, updated=updated)
            with changing(site.engine) as session:
                forge_sync.apply_event(
                    session, session.get(Project, 1), "github", dataclasses.replace(event, pull=pull), ""
                )
    site.work(tells=False)
    assert [pull.head for pull in site.all(PullRequest)] == [head] * 6
    assert site.jobs() == [(head, "queued")] * 6


def test_a_late_event_does_not_reopen_and_a_lost_one_is_made_up_for(site):
    forge, base = site.forge, site.commit("main")
    site.commit("topic", "main")
    opened = forge.open_pull(1, "topic")
    site.send(forge.close(1, merged=True), opened, tells=True)
    assert not site.jobs() and site.pull()["state"] == "merged"

    site.send(forge.open_pull(2, "topic"), tells=True)
    head = site.commit("topic")
    forge.push(2)  # this webhook is never delivered
    site.run_job(line=[base])
    assert not forge.comments(2) and site.jobs()[1:] == [(head, "queued")]


def test_pushes_to_the_default_branch_share_a_job_until_it_starts(site):
    forge = site.forge
    for _ in range(2):
        head = site.commit("main")
        site.send(forge.push_branch("main"))
    assert [(job.ref, job.pull_request) for job in site.all(Job)] == [("refs/heads/main", None)]
    site.driver.set(Job, 1, commit=head)
    site.run_job()
    site.send(forge.push_branch("main"))
    assert site.jobs() == [(head, "done")]


@pytest.mark.parametrize("site", ["github"], indirect=True)
def test_a_rerun_tests_the_head_again_but_is_no_approval(site):
    forge, base = site.forge, site.commit("main")
    head = site.commit("topic", "main")
    site.send(forge.open_pull(1, "topic", fork=True), forge.rerun(head), tells=True)
    assert not site.jobs() and site.states(head) == ["action_required"]
    site.driver.do(pushes.approve, 1, head, "someone")
    site.send(forge.rerun(head), tells=True)
    assert site.states(head) == ["pending"]
    site.run_job(line=[base])
    site.send(forge.rerun(head, "another/check"), forge.rerun(head, "mutascope/demo"), tells=True)
    assert site.jobs() == [(head, "done"), (head, "queued")] and site.states(head) == ["pending"]

    later = site.commit("topic")
    site.send(forge.push(1), forge.rerun(later), forge.rerun(head), forge.close(1), forge.reopen(1))
    with pytest.raises(Conflict, match="needs approval"):
        site.driver.do(pushes.run_again, 1, "someone")
    assert site.jobs() == [(head, "done"), (head, "cancelled")]
    assert site.all(Push)[-1].state == "unapproved"


def test_a_job_that_someone_repeats_gives_the_next_review(site):
    base, head = site.commit("main"), site.commit("topic", "main")
    site.send(site.forge.open_pull(1, "topic"))
    site.driver.do(submit.cancel, 1, "someone")
    site.work()
    assert site.states(head) == ["cancelled"]
    site.driver.do(submit.retry, 1, "someone")
    site.work()
    site.run_job(line=[base])
    assert site.states(head) == ["success"] and [push.job_id for push in site.all(Push)] == [1, 2]
