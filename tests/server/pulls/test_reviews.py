"""What a review is compared with, and how it reaches the forge."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from harness.reports import make_report
from harness.reviews import whole
from harness.server.jobs import LONG_AGO, SOURCES
from harness.server.sites import bearer
from mutascope.report.model import Report, Status
from mutascope.report.sections.delta import Delta
from mutascope_server.jobs import approval, claims, submit
from mutascope_server.jobs.tables import Job, Node
from mutascope_server.jobs.transactions import changing
from mutascope_server.projects.tables import Project
from mutascope_server.pulls.reviews import publisher
from mutascope_server.pulls.tables import PullRequest, Push

ALL = pytest.mark.parametrize("site", ["github", "token", "gitlab"], indirect=True)
ONE = pytest.mark.parametrize("site", ["token"], indirect=True)


def opened(site):
    """Returns the head, and then the merge base and its ancestors."""
    line = [site.commit("main") for _ in range(3)][::-1]
    head = site.commit("topic", "main")
    site.send(site.forge.open_pull(1, "topic"), tells=True)
    return head, line


def clean(base):
    return replace(make_report(SOURCES, [Status.KILLED]), changes=Delta(base))


def shard(number):
    report = make_report(SOURCES, [Status.SURVIVED])
    report.files["a.py"].mutants = report.files["a.py"].mutants[number - 1 :: 2]
    return report


def test_an_ancestor_stands_in_for_a_base_that_cannot_be_tested(site):
    head, line = opened(site)
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=line[2], branch="main")
    site.upload(make_report(SOURCES, [Status.SURVIVED]), commit=line[1], pull_request=9)
    site.upload(make_report(SOURCES, [Status.SURVIVED], uncommitted=True), commit=line[0], branch="main")
    site.driver.set(Job, 1, base_tip="f" * 40)
    site.run_job(Status.SURVIVED, line)
    assert site.jobs()[1] == (line[0], "queued") and site.states(head) == ["pending"]
    assert site.all(Job)[1].base_tip == "f" * 40
    claim = site.driver.claim(site.driver.node())
    site.driver.do(lambda session: claims.fail(session, *claims.held(session, claim), "No tests.", True))
    site.work()
    (comment,) = site.forge.comments(1)
    assert f"could not be tested, so this is compared with its ancestor `{line[2][:7]}`, 2 commits" in comment
    assert site.states(head) == ["failure"]


@ALL
def test_without_gates_nothing_turns_red(site):
    site.configure(gates="")
    head, line = opened(site)
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=line[0])
    site.run_job(Status.SURVIVED, line)
    assert site.states(head) == ["neutral" if site.forge.as_app else "success"]
    assert site.forge.comments(1)[0].count("```diff") == 7


@pytest.mark.parametrize(
    ("has_node", "hours", "why"), [(False, 2, "No CPU worker has been running"), (True, 25, "No worker took")]
)
def test_a_job_that_no_node_takes_resolves_its_check(site, has_node, hours, why):
    head, _ = opened(site)
    node = site.driver.node()
    site.driver.set(Job, 1, created=LONG_AGO)
    site.work()
    assert site.states(head) == ["pending"]
    site.driver.set(Job, 1, created=LONG_AGO - timedelta(hours=hours - 2))
    site.driver.set(Node, node.id, expires=node.expires if has_node else LONG_AGO)
    site.work()
    assert site.jobs() == [(head, "failed")] and site.states(head) in (["failure"], ["error"])
    assert why in site.forge.comments(1)[0]


def test_a_job_that_runs_out_of_time_resolves_its_check(site):
    head, _ = opened(site)
    site.driver.set(Job, 1, spent=1e6)
    site.driver.sweep()
    site.work()
    assert site.states(head) == ["failure"] and "time limit" in site.forge.comments(1)[0]


@ALL
def test_uploads_get_a_review_once_all_shards_are_in(site):
    forge = site.forge
    site.configure(repo=None, forge=forge.forge, forge_repo=forge.path)
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=site.commit("main"), branch="main")
    old = site.commit("topic", "main")
    head = site.commit("topic")
    site.upload(make_report(SOURCES, [Status.SURVIVED]), commit=site.commit("main"), branch="main")
    forge.open_pull(1, "topic")  # without a webhook
    site.upload(shard(1), commit=head, pull_request=1, shard="1/2")
    site.work()
    assert not forge.requests
    site.upload(shard(2), commit=head, pull_request=1, shard="2/2")
    forge.outage()
    site.work()
    assert site.pull()["current"]["state"] == "comparing"
    forge.recover()
    site.driver.set(Push, 1, not_before=None)
    site.work()
    (comment,) = forge.comments(1)
    assert site.states(head) == ["failure"] and site.pull()["review"]["counts"]["regressed"] >= 8

    site.upload(make_report(SOURCES, [Status.KILLED]), commit=old, pull_request=1)  # a slow, older pipeline
    site.work()
    assert forge.comments(1) == [comment] and site.pull()["head"] == head and not site.jobs()
    checks = Report(scope={"only": "golden"}, golden=[{"case": "broken_case", "status": "failed"}])
    site.upload(checks, commit=head, pull_request=1)
    site.work()
    (comment,) = forge.comments(1)
    assert "broken_case" in comment and "```diff" in comment


@pytest.mark.parametrize("has_node", [False, True])
@pytest.mark.parametrize("site", ["gitlab"], indirect=True)
def test_an_upload_replaces_only_a_job_that_no_node_could_take(site, has_node):
    head, _ = opened(site)
    if has_node:
        site.driver.node()
    site.upload(clean("0" * 40), commit=head, pull_request=1)
    site.work()
    assert (site.jobs()[0][1], *site.states(head)) == (
        ("queued", "pending") if has_node else ("cancelled", "success")
    )


@ONE
def test_a_dead_servers_round_is_taken_over_and_can_write_no_more(site):
    forge, forges = site.forge, site.client.app.state.forges
    head = site.commit("topic", "main")
    site.send(forge.open_pull(1, "topic", fork=True))
    frozen = publisher.claim(site.engine, 1)
    assert not publisher.claim(site.engine, 1)
    site.driver.set(PullRequest, 1, lease_ends=LONG_AGO)
    site.work()
    told = len(forge.requests)
    frozen.publish(forges, None)
    assert len(forge.requests) == told and len(forge.comments(1)) == 1 and site.states(head) == ["pending"]


@ONE
def test_a_refusal_and_a_rate_limit_delay_the_comment_and_lose_nothing(site):
    forge, forges = site.forge, site.client.app.state.forges
    site.configure(forge_token="a-wrong-token")
    site.commit("topic", "main")
    site.send(forge.open_pull(1, "topic", fork=True), tells=True)
    assert "401" in (trouble := site.pull()["trouble"]) and "a-wrong-token" not in trouble
    site.configure(forge_token=None)
    site.work()
    assert len(forge.comments(1)) == 1 and not site.pull()["trouble"]

    forge.rate_limit(900)
    site.send(forge.close(1))
    assert 890 < publisher.claim(site.engine, 1).publish(forges, None) < 1000
    with changing(site.engine) as session:
        pull = session.get(PullRequest, 1)
        assert timedelta(seconds=890) < pull.due - pull.touched < timedelta(seconds=1000)


@ALL
def test_no_other_pull_request_clears_a_commits_failure(site):
    head, line = opened(site)
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=line[0])
    site.run_job(Status.SURVIVED, line)
    site.upload(clean(line[0]), commit=head, pull_request=999)
    site.work()
    assert site.states(head)[-1] == "failure"
    site.repository.git("branch", "staging", "topic")
    site.send(site.forge.open_pull(2, "topic", "staging"), tells=True)
    site.run_job(Status.KILLED, [head])
    assert site.pull(2)["current"]["passed"] and set(site.states(head)) == {"failure"}


@ONE
def test_a_green_check_waits_for_a_rival_and_outlasts_a_forks_copy(site):
    head, line = opened(site)
    site.repository.git("branch", "staging", "main")
    site.send(site.forge.open_pull(2, "topic", "staging"), tells=True)
    site.run_job(line=line)
    assert site.states(head) == ["pending"] and "waits for pull request 2" in site.pull()["trouble"]
    site.run_job(line=line)
    site.send(site.forge.open_pull(3, "topic", fork=True), tells=True)
    assert site.states(head) == ["success"] and not site.pull()["trouble"]
    site.send(site.forge.close(3), tells=True)
    assert site.states(head) == ["success"]


@ONE
def test_a_job_by_hand_takes_only_a_forks_approved_head(site):
    def start(ref):
        return site.client.post("/api/v1/projects/demo/jobs", json={"ref": ref}, headers=bearer(site.token))

    head = site.commit("topic", "main")
    site.send(site.forge.open_pull(1, "topic", fork=True))
    assert "comes from a fork" in start("refs/pull/1/head").text and not site.jobs()
    site.driver.set(Push, 1, approved_by="someone")
    assert start("refs/pull/1/merge").is_client_error and start("refs/pull/1/head").is_success
    assert site.jobs() == [(head, "queued")]


@ONE
def test_a_forks_bare_commit_needs_the_approval_of_that_commit(site):
    def start(**wish):
        return site.client.post("/api/v1/projects/demo/jobs", json=wish, headers=bearer(site.token))

    earlier = site.commit("topic", "main")
    site.send(site.forge.open_pull(1, "topic", fork=True))
    head = site.commit("topic")
    site.send(site.forge.push(1))
    wishes = [{"ref": name} for name in (head, head[:7], head.upper(), earlier)]
    wishes += [
        {"ref": head, "pull_request": 2},
        {"run": site.upload(make_report(SOURCES), commit=head)["id"]},
    ]
    assert all("comes from a fork" in start(**wish).text for wish in wishes) and not site.jobs()
    assert "no worker has run" in site.client.get("/projects/demo/pulls/1").text
    site.driver.set(Push, 2, approved_by="someone")
    assert start(ref=head[:7]).is_success and start(ref=earlier).is_client_error


@ONE
def test_a_fork_that_offers_a_commit_of_the_repository_holds_up_no_job_on_it(site):
    own = site.commit("main")
    site.driver.do(lambda session: submit.submit(session, session.get(Project, 1), "test", "main"))
    site.driver.set(Job, 1, commit=own, branch="main")
    site.run_job()
    site.send(site.forge.open_pull(1, "main", fork=True))
    assert "job 1</a> has run its code" in site.client.get("/projects/demo/pulls/1").text
    site.driver.do(lambda session: submit.submit(session, session.get(Project, 1), "test", own))


@ONE
def test_an_upload_cannot_pass_a_commit_off_as_a_pull_requests_own(site):
    head, _ = opened(site)
    site.upload(make_report(SOURCES), commit="f" * 40, pull_request=1)
    assert [site.driver.do(approval.is_cleared, 1, commit) for commit in (head, "f" * 40)] == [True, False]


@ONE
def test_an_expired_token_leaves_no_replaced_check_pending(site):
    old, _ = opened(site)
    site.configure(forge_token="expired")
    site.commit("topic")
    site.send(site.forge.push(1), tells=True)
    site.configure(forge_token=None)
    site.work()
    assert site.states(old) == ["error"]


@ONE
def test_an_upload_waits_for_a_good_token_rather_than_guess_its_base(site):
    forge = site.forge
    site.configure(repo=None, forge=forge.forge, forge_repo=forge.path, forge_token="expired")
    site.upload(whole("a:K"), commit=site.commit("main"), branch="main")
    head = site.commit("topic", "main")
    site.upload(whole("a:S"), commit=site.commit("main"), branch="main")
    forge.open_pull(1, "topic")
    site.upload(whole("a:S"), commit=head, pull_request=1)
    site.work()
    site.configure(forge_token=None)
    site.driver.set(Push, 1, not_before=None)
    site.work()
    assert site.states(head) == ["failure"]


@ONE
def test_a_trial_merge_is_not_blamed_for_what_the_base_branch_has_gained(site):
    forge = site.forge
    site.configure(repo=None, forge=forge.forge, forge_repo=forge.path)
    site.upload(whole("a:K"), commit=site.commit("main"), branch="main")
    head, tip = site.commit("topic", "main"), site.commit("main")
    site.upload(whole("a:K theirs:S"), commit=tip, branch="main")
    forge.open_pull(1, "topic")
    site.upload(
        whole("a:K theirs:S mine:S", changes=Delta(tip, has_lines=False)), commit=head, pull_request=1
    )
    site.work()
    assert [each["id"] for each in site.pull()["review"]["survivors"]] == ["mine0"]


@pytest.mark.parametrize("has_node", [False, True])
@ONE
def test_an_upload_before_the_event_keeps_no_node_from_its_job(site, has_node):
    head = site.commit("topic", "main")
    hook = site.forge.open_pull(1, "topic")
    if has_node:
        site.driver.node()
    site.upload(clean("0" * 40), commit=head, pull_request=1)
    site.send(hook, tells=True)
    assert (site.jobs(), site.states(head)) == (
        ([(head, "queued")], ["pending"]) if has_node else ([], ["success"])
    )


@ONE
def test_checks_wait_for_the_mutants_and_being_ready_keeps_their_review(site):
    site.configure(pull_jobs=False)
    head = site.commit("topic", "main")
    site.send(site.forge.open_pull(1, "topic", draft=True), tells=True)
    checks = Report(scope={"only": "golden"}, golden=[{"case": "broken_case", "status": "failed"}])
    site.upload(checks, commit=head, pull_request=1)
    site.work()
    assert site.states(head) == []
    site.upload(clean("0" * 40), commit=head, pull_request=1)
    site.work()
    site.send(site.forge.ready(1), tells=True)
    assert site.states(head) == ["success"] and site.pull()["review"]["counts"]["golden"] == 1


@ALL
def test_triage_turns_the_check_green_without_a_job_and_an_undo_red_again(site):
    head, line = opened(site)
    site.upload(make_report(SOURCES, [Status.KILLED]), commit=line[0])
    site.run_job(Status.SURVIVED, line)
    run = site.all(Push)[-1].run_id
    ids = [each["id"] for each in site.get(f"/runs/{run}/mutants")["items"]]
    for route, asked, state in [
        (f"/runs/{run}/triage", {"mutants": ids, "state": "accepted"}, "success"),
        ("/projects/demo/triage/1/undo", None, "failure"),
    ]:
        site.client.post(f"/api/v1{route}", json=asked, headers=bearer(site.token)).raise_for_status()
        site.work()
        (comment,) = site.forge.comments(1)
        assert site.states(head)[-1] == state and ("```diff" in comment) == (state == "failure")
    assert len(site.jobs()) == 1


@ONE
def test_a_run_with_uncommitted_changes_never_decides_a_commits_gates(site):
    site.configure(pull_jobs=False)
    head, line = opened(site)
    edited = replace(clean(line[0]), uncommitted=True, engine={"uncommittedFiles": ["a.py"]})
    site.upload(edited, commit=head, pull_request=1)
    site.work()
    assert site.states(head) == ["error"] and "a.py" in site.forge.comments(1)[0]
    failing = replace(make_report(SOURCES, [Status.SURVIVED]), changes=Delta(line[0], [], {"a.py": [(1, 9)]}))
    for report in failing, replace(edited, seconds=1):
        site.upload(report, commit=head, pull_request=1)
        site.work()
        assert site.states(head) == ["failure"]


@ONE
def test_a_later_upload_of_one_golden_suite_hides_no_failure_from_the_gate(site):
    site.configure(pull_jobs=False, gates="golden")
    head, line = opened(site)
    site.upload(clean(line[0]), commit=head, pull_request=1)
    for suite, status in ("a", "failed"), ("b", "passed"):
        cases = [{"suite": suite, "case": "c", "status": status}]
        report = whole(scope={"only": "golden"}, golden=cases, uncommitted=suite == "a")
        site.upload(report, commit=head, pull_request=1)
        site.work()
        assert site.states(head) == ["failure"]
