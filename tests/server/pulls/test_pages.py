"""The pages and the API of pull requests, their setup and deliveries."""

import dataclasses
import html
import re
from functools import partial

import pytest
from sqlalchemy import event
from sqlalchemy.orm import Session

from benchmarks.forges import StandIn
from harness.reports import diagnosed, make_report
from harness.server.jobs import set_columns
from harness.server.pull_rows import EARLIER, HEAD, add_delivery, add_pull, reviewed
from harness.server.sites import add_project, bearer, form_token
from mutascope.report.model import Status
from mutascope.report.sections.delta import Pragma
from mutascope.review.build import review
from mutascope.review.gates import Gates
from mutascope.review.model import (
    GateResult,
    Regression,
    Review,
    ReviewCounts,
    ReviewFinding,
    ReviewSurvivor,
)
from mutascope_server.auth import csrf
from mutascope_server.auth.logins import LIFETIME
from mutascope_server.auth.tables import Account, Login, Membership
from mutascope_server.auth.tokens import hashed
from mutascope_server.db.base import now
from mutascope_server.db.database import writing
from mutascope_server.forges.connections import Forges
from mutascope_server.forges.credentials import Credentials
from mutascope_server.jobs import submit
from mutascope_server.projects import credentials
from mutascope_server.projects import store as project_store
from mutascope_server.pulls import pages as pull_pages
from mutascope_server.pulls.webhooks import pages as webhook_pages
from mutascope_server.runs.store import retention

SOURCES = {"a.py": "x = f(1, 2)\ny = x + 3\n"}
PULLS, SETUP = "/projects/demo/pulls", "/projects/demo/setup"
MARKUP = '<img src=x onerror="a()">'
#: To save time, each test uses only one database. Postgres is stricter about queries.
ON_POSTGRES = pytest.mark.parametrize("url", ["postgres"], indirect=True)
ON_SQLITE = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def submit_form(api, page, action="", **fields):
    """Sends a form as a browser does from `page`, and returns the page that follows."""
    fields["csrf"] = form_token(api.client.get(SETUP))
    headers = {"Referer": f"http://localhost{page}"}
    return api.client.post(page + action, data=fields, headers=headers, follow_redirects=True)


def text_of(page, status=200):
    assert page.status_code == status, page.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.text)).split())


def post(api, path, **fields):
    return api.client.post(path, data={"csrf": form_token(api.client.get(SETUP)), **fields})


def set_project(api, **values):
    with writing(api.engine) as session:
        set_columns(project_store.named(session, "demo"), **values)


def log_in_as(api, role):
    """Logs in with this role, and returns the CSRF header."""
    with writing(api.engine) as session:
        session.add(account := Account(name=role, password_hash="", is_admin=role == "root"))
        session.flush()
        session.add(Login(hash=hashed(role), account_id=account.id, expires=now() + LIFETIME))
        if role != "root":
            session.add(Membership(account_id=account.id, project_id=1, role=role))
    api.client.cookies.clear()
    api.client.cookies.set(csrf.COOKIE, role)
    return {csrf.HEADER: hashed(role, "csrf")}


@ON_POSTGRES
def test_the_list_shows_the_newest_push_of_each_head(api, monkeypatch):
    assert "No pull requests yet" in text_of(api.client.get(PULLS))
    older, newer = ({"headline": text, "passed": text == "Mended"} for text in ("Broken", "Mended"))
    add_pull(api.engine, 1, older, newer, {"commit": EARLIER, "headline": "Came late"}, title="First")
    held, enqueued = {"state": "unapproved"}, {"state": "enqueued"}
    add_pull(api.engine, 2, held, enqueued, title="Second", is_fork=True, is_draft=True)
    add_pull(api.engine, 3, title="Third", state="merged")
    text = text_of(api.client.get(PULLS))
    assert re.search(
        "Open 2 Closed 1 .*#2 Second fork draft .* Needs approval #1 First .* Mended.*Passed$", text
    )
    assert not re.search("Broken|Came late|Third", text)
    assert "#3 Third merged" in text_of(api.client.get(f"{PULLS}?state=closed"))
    assert api.client.get(f"{PULLS}?state=odd").status_code == 400
    monkeypatch.setattr(pull_pages, "PULLS_PER_PAGE", 2)
    assert re.findall(r"#\d", text_of(api.client.get(f"{PULLS}?state=all&page=2"))) == ["#1"]
    listed = api.get(PULLS, state="all", per_page=2, page=2)
    assert (listed["total"], [each["current"]["headline"] for each in listed["items"]]) == (3, ["Mended"])
    assert [each["id"] for each in api.get(f"{PULLS}/1")["pushes"]] == [3, 2, 1]
    assert "no pull request 4" in api.get(f"{PULLS}/4", 404)["error"]["message"]


@ON_SQLITE
def test_a_review_links_to_its_mutants_and_outlives_its_runs(api):
    base, head = make_report(SOURCES, [Status.KILLED]), diagnosed(SOURCES)
    made = review(head, base, Gates.parse("new-survivors=0"))
    runs = {"base_run_id": api.upload(base)["id"], "run_id": api.upload(head, pull_request=7)["id"]}
    add_pull(api.engine, 7, reviewed(made, **runs))
    page = api.client.get(f"{PULLS}/7")
    path, anchor = re.search(r'class="id" href="([^"#]*)#([^"]*)"', page.text).groups()
    assert f'id="{anchor}"' in api.client.get(path).text
    assert 'href="/runs/2/compare/1"' in page.text
    retention.delete_runs(api.engine, [1, 2])
    pruned = api.client.get(f"{PULLS}/7")
    assert "/runs/" not in pruned.text and "<del" in pruned.text and "<ins" in pruned.text
    for words in made.headline, "Gate new-survivorsFailed", "Regressed survivor", "Next step Tighten the":
        assert words in text_of(page) and words in text_of(pruned)
    assert Review.from_json(api.get(f"{PULLS}/7")["review"]) == made
    add_pull(api.engine, 8, {"review": {"version": 99}, "headline": "All is well."})
    assert "All is well. The review has version 99" in text_of(api.client.get(f"{PULLS}/8"))


@ON_SQLITE
def test_runs_and_jobs_link_to_the_pull_requests_that_have_a_page(api):
    set_project(api, repo="/r")
    with writing(api.engine) as session:
        for number in (7, 8):
            submit.submit(session, project_store.named(session, "demo"), "test", pull_request=number)
    add_pull(api.engine, 7, {"state": "testing", "job_id": 1, "base_job_id": 2})
    page = api.client.get(f"{PULLS}/7")
    assert "data-live" in page.text and re.search(
        "Job 1 this commit Queued.* Job 2 the base to compare with Queued", text_of(page)
    )
    api.upload(make_report(SOURCES), pull_request=7)
    for path in "/projects/demo", "/runs/1", "/jobs", "/jobs/1":
        assert set(re.findall(rf"{PULLS}/(\d+)", api.client.get(path).text)) == {"7"}, path
    assert "#8" in text_of(api.client.get("/jobs"))


@ON_SQLITE
def test_an_approval_counts_only_for_the_commit_on_the_page(api):
    set_project(api, repo="/r")
    add_pull(api.engine, 1, {"state": "unapproved"}, is_fork=True)
    page = api.client.get(f"{PULLS}/1")
    assert f'name="commit" value="{HEAD}"' in page.text and "on your team's workers" in text_of(page)
    assert "data-live" not in page.text and "/run-again" not in page.text
    assert api.client.post(f"{PULLS}/1/approve", data={"commit": HEAD}).status_code == 403
    stale = post(api, f"{PULLS}/1/approve", commit=EARLIER)
    assert HEAD[:7] in text_of(stale, 409)
    assert f"is now {HEAD[:7]}" in text_of(submit_form(api, f"{PULLS}/1", "/approve", commit=EARLIER))
    assert post(api, f"{PULLS}/1/run-again").status_code == 409
    assert api.get(f"{PULLS}/1")["current"]["state"] == "unapproved"
    assert post(api, f"{PULLS}/1/approve", commit=HEAD).headers["location"] == f"{PULLS}/1"
    assert "approved by the local user" in text_of(api.client.get(f"{PULLS}/1"))


@ON_POSTGRES
def test_the_api_approves_for_a_login_and_runs_again_for_a_token(api):
    set_project(api, repo="/r")
    add_pull(api.engine, 1, {"state": "unapproved"}, is_fork=True)
    add_pull(api.engine, 2, {"state": "failed"})
    proof, approve = log_in_as(api, "member"), f"/api/v1{PULLS}/1/approve"
    for headers, commit, status in [
        (bearer(api.token), HEAD, 403),
        ({}, HEAD, 403),
        (proof, HEAD[:7], 422),
        (proof, EARLIER, 409),
        (proof, HEAD, 202),
    ]:
        answer = api.client.post(approve, json={"commit": commit}, headers=headers)
        assert answer.status_code == status, answer.text
    assert answer.json()["current"]["approved_by"] == "member"
    again = api.client.post(f"/api/v1{PULLS}/2/run-again", headers=bearer(api.token)).json()
    assert [each["occasion"] for each in again["pushes"]] == ["run again by a token", "pushed"]


@ON_SQLITE
def test_trouble_with_the_forge_is_not_for_viewers(api):
    add_pull(api.engine, 1, {}, forge="github", trouble="Bad credentials.", due=now())
    for role, is_told in ("member", True), ("viewer", False):
        log_in_as(api, role)
        for path in f"{PULLS}/1", f"/api/v1{PULLS}/1":
            assert ("Bad credentials." in text_of(api.client.get(path))) == is_told


@ON_SQLITE
def test_markup_stays_text(api):
    def marked(kind, **others):
        texts = {each.name: MARKUP for each in dataclasses.fields(kind) if each.type is str}
        return kind(**texts | others)

    place = {"line": 1, "end_line": 1, "is_on_changed_line": True, "change": "new", "status": "Survived"}
    survivors = [marked(ReviewSurvivor, **place, diff=diff) for diff in ("", f"- {MARKUP}\n+ {MARKUP}")]
    made = Review(
        MARKUP,
        ReviewCounts(),
        [marked(GateResult, holds=False)],
        **dict.fromkeys(("survivors", "suspects"), survivors),
        **dict.fromkeys(("golden", "optimizers"), (marked(Regression, change="new"),)),
        **dict.fromkeys(("overruled", "gaps", "notes"), (MARKUP,)),
        findings=[marked(ReviewFinding, line=1)],
        pragmas=[Pragma(MARKUP, 1, MARKUP)],
    )
    push = dict.fromkeys(("occasion", "reason", "approved_by", "base_branch"), MARKUP)
    fields = dict.fromkeys(("title", "author", "branch", "base_branch", "trouble"), MARKUP)
    run = api.upload(make_report(SOURCES))["id"]
    add_pull(api.engine, 1, reviewed(made, **push, run_id=run), **fields, url="javascript:a()")
    add_pull(api.engine, 2, push | {"state": "failed"}, url=f"https://forge.example/{MARKUP}")
    texts = dict.fromkeys(("key", "event", "repository", "outcome"), MARKUP)
    add_delivery(api.engine, payload=b"</pre>\xff" + MARKUP.encode(), **texts)
    paths = PULLS, f"{PULLS}/1", f"{PULLS}/2", SETUP, "/deliveries", "/deliveries/1"
    for page in *map(api.client.get, paths), submit_form(api, SETUP, forge_repo=MARKUP, gates=MARKUP):
        assert "&lt;img src=x" in page.text, page.url
        assert not re.search('<img src=x|onerror="|javascript:', page.text), page.url


@ON_SQLITE
def test_the_setup_form_keeps_the_token_and_never_shows_it(api):
    def stored():
        with Session(api.engine) as session:
            project = project_store.named(session, "demo")
            return credentials.load(project, "forge_token"), project.gates, project.pull_jobs

    text = text_of(api.client.get(SETUP))
    for words in (
        "http://localhost/webhooks/gitlab",
        "not linked to GitHub or GitLab",
        "No job can start",
        "No worker is running",
    ):
        assert words in text
    assert "nothing to test yet" in text_of(submit_form(api, SETUP, "/test"))
    form = {"forge": "github", "forge_repo": "ml/demo", "gates": "golden"}
    assert post(api, SETUP, **form, forge_token="ghp_secret", pull_jobs="on").status_code == 303
    refused = submit_form(api, SETUP, **form | {"gates": "goldn"}, forge_token="ghp_secret2")
    assert "not a gate" in text_of(refused) and 'value="goldn"' in refused.text
    assert stored() == ("ghp_secret", "golden", True)
    add_pull(api.engine, 1, {})
    paths = SETUP, "/projects/demo/settings", f"{PULLS}/1", f"/api/v1{PULLS}/1", "/api/v1/projects/demo"
    assert not [page.url for page in (refused, *map(api.client.get, paths)) if "ghp_secret" in page.text]
    post(api, SETUP, **form, forge_token="")
    assert stored() == ("ghp_secret", "golden", False)
    post(api, SETUP, **form, forge_token="", clear_token="on")
    assert stored() == (None, "golden", False)


@ON_SQLITE
def test_the_connection_test_shows_no_secret_and_holds_no_connection(api, tmp_path):
    def watched(held, handle, request):
        held.append(api.engine.pool.checkedout())
        return handle(request)

    for name, as_app in ("github", True), ("gitlab", False):
        with StandIn(name, tmp_path, as_app=as_app) as forge:
            forges = api.client.app.state.forges = Forges(Credentials.from_environment(forge.variables))
            held = []
            forge.handle = partial(watched, held, forge.handle)
            set_project(api, forge=name, forge_repo=forge.path, forge_token=None)
            fine = submit_form(api, SETUP, "/test")
            set_project(api, forge_token="not-the-token")
            refused = submit_form(api, SETUP, "/test")
            forges.close()
        assert "Fine" in text_of(fine) and "Failed" not in text_of(fine) and "Failed" in text_of(refused)
        assert set(held) == {0}
        for secret in forge.state.secret, forge.state.token, "not-the-token", "PRIVATE KEY":
            assert secret not in fine.text + refused.text


@ON_SQLITE
def test_only_the_servers_admin_may_claim_another_repository(api):
    log_in_as(api, "admin")
    for repo in "https://forge.example/ml/Demo.git", "git@forge.example:ml/demo":
        set_project(api, repo=repo, forge_repo=None)
        assert post(api, SETUP, forge="github", forge_repo="ml/demo").status_code == 303
    assert "Only an admin of the server" in text_of(post(api, SETUP, forge_repo="other/private"), 422)
    log_in_as(api, "root")
    assert post(api, SETUP, forge_repo="other/private").status_code == 303


@ON_POSTGRES
def test_a_projects_admin_sees_and_replays_only_its_deliveries(api, monkeypatch):
    add_project(api.engine, "other")
    for project in "demo", "other", None:
        add_delivery(api.engine, project, b'{"zen":"0123456789"}', state="failed")
    for role, seen in ("admin", [1]), ("root", [3, 2, 1]):
        proof = log_in_as(api, role)
        assert re.findall(r'/deliveries/(\d)"', api.client.get("/deliveries").text) == list(map(str, seen))
        assert [each["id"] for each in api.client.get("/api/v1/deliveries").json()["items"]] == seen
        for id in (1, 2, 3):
            assert api.client.get(f"/deliveries/{id}").status_code == (200 if id in seen else 404)
            answer = api.client.post(f"/api/v1/deliveries/{id}/replay", headers=proof)
            assert answer.status_code == (202 if id in seen else 404)
    assert post(api, f"/deliveries/{add_delivery(api.engine)}/replay").headers["location"] == "/deliveries/4"
    assert api.client.get("/api/v1/deliveries?project=demo&state=waiting").json()["total"] == 2
    assert '{ "zen": "0123456789" }' in text_of(api.client.get("/deliveries/1"))
    monkeypatch.setattr(webhook_pages, "PAYLOAD_BYTES", 10)
    assert re.search('the first 10 of 20 bytes.*{"zen":"01$', text_of(api.client.get("/deliveries/1")))
    assert api.client.get("/api/v1/deliveries/1").json()["payload"] == '{"zen":"0123456789"}'


@ON_SQLITE
def test_queries_do_not_grow_with_pulls_pushes_or_deliveries(api):
    statements, counts = [], []
    event.listen(api.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    for size in (1, 4):
        for number in range(size, 2 * size):
            add_pull(api.engine, number, *[reviewed(Review("Fine."))] * size)
            add_project(api.engine, f"p{number}")
            for project in "demo", f"p{number}":
                add_delivery(api.engine, project)
            api.upload(make_report(SOURCES), pull_request=number, commit=HEAD)
        api.client.cookies.clear()
        statements.clear()
        for path in PULLS, f"{PULLS}/{size}", "/deliveries":
            assert api.client.get(f"/api/v1{path}").is_success
        for path in PULLS, f"{PULLS}/{size}", "/deliveries", SETUP, "/projects/demo":
            api.client.cookies.clear()
            assert api.client.get(path).is_success
        counts.append(len(statements))
    assert counts[0] == counts[1]
