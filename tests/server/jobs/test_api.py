"""The routes of jobs, with no worker."""

from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.server.jobs import LONG_AGO, JobDriver
from harness.server.sites import bearer, browser_for, row_counts
from mutascope import __version__
from mutascope_server.app import create_app
from mutascope_server.db.base import now
from mutascope_server.jobs import submit
from mutascope_server.jobs.steps import results, verdict_cache
from mutascope_server.jobs.tables import LOG_QUOTE, Job, Node
from mutascope_server.projects import store as project_store
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store import retention


@pytest.fixture
def driver(api):
    (driver := JobDriver(api.engine)).set(
        Project, 1, repo="https://me:s3cret@example.org/a.git", repo_token="s3cret"
    )
    return driver


def post(api, route="/projects/demo/jobs", code=202, **options):
    answer = api.client.post(f"/api/v1{route}", headers=bearer(api.token), **options)
    assert answer.status_code == code, answer.text
    return answer.json()


def test_a_job_from_its_start_to_a_retry(api, driver):
    job = post(api, content='\ufeff{"ref": "feature/a"}\r\n'.encode("utf-16-le"))
    assert (job["state"], job["run"], job["ref"], job["kinds"]) == (
        "queued",
        None,
        "feature/a",
        ["mutants", "golden", "optim"],
    )
    assert api.get(f"/jobs/{job['id']}") == job and "No worker is running" in job["waiting"]
    post(api, "/jobs/1/retry", 409)
    assert [post(api, "/jobs/1/cancel", 200)["state"] for _ in "ab"] == ["cancelled"] * 2
    assert (post(api, "/jobs/1/retry")["ref"], post(api)["ref"]) == ("feature/a", "HEAD")
    assert [each["id"] for each in api.get("/projects/demo/jobs", state="queued")["items"]] == [3, 2]
    first, last = api.get("/jobs/1/log")
    assert last["text"] == "Cancelled by a token." and api.get("/jobs/1/log", after=first["id"]) == [last]


def test_bad_requests_are_named_and_store_nothing(api, driver, monkeypatch):
    before = row_counts(api.engine)
    for body, code, message in [
        (b"ref=main", 400, "not JSON"),
        (b"[" * 60000, 400, "nested too deeply"),
        (b"\xff\xfe\xfd", 400, "not JSON"),
        (b" " * 70000, 413, "limit"),
        (b"[]", 422, "The body"),
        (b'{"ref": 1}', 422, "ref: "),
        (b'{"repo": "https://elsewhere"}', 422, "repo: Extra"),
        (b'{"ref": "--upload-pack=id"}', 422, "not a branch"),
        (b'{"ref": "a\\u0000"}', 422, "not a branch"),
        (b'{"ref": ""}', 422, "not a branch"),
        (b'{"kinds": ["mutant"]}', 422, "Did you mean 'mutants'"),
        (b'{"kinds": []}', 422, "Choose from"),
    ]:
        assert message in post(api, code=code, content=body)["error"]["message"]
    assert row_counts(api.engine) == before
    monkeypatch.setattr(submit, "MAX_OPEN_JOBS", 1)
    post(api), post(api, code=429)
    driver.set(Project, 1, repo=None)
    assert "--repo URL" in post(api, code=422)["error"]["message"]


def test_pages_show_a_log_as_text_and_no_credential(api, driver):
    job = driver.planned(node := driver.node("<i>node</i>"), name="demo", ref="<i>")
    driver.set(Project, 1, repo="https://me:s3cret@example.org/a.git")
    driver.do(
        results.record, driver.claim(node), "kind", results.Batch(log="<i>\0\x1b[2J\ud800", activity="<i>")
    )
    for path in "/jobs", f"/jobs/{job}", "/nodes", "/projects/demo":
        text = api.client.get(path).text
        assert "&lt;i&gt;" in text and "<i>" not in text and "s3cret" not in text
    log = api.client.get(f"/jobs/{job}/log")
    assert (
        log.headers["content-type"].startswith("text/plain") and r"shard 1: <i>\x00\x1b[2J\ud800" in log.text
    )


def test_a_public_projects_log_is_not_quoted_to_strangers(api, driver):
    driver.set(Project, 1, public=True)
    job = driver.planned(node := driver.node(), name="demo")
    driver.do(results.record, driver.claim(node), "kind", results.Batch(log="printed by the setup"))
    driver.set(Job, job, state="failed", reason=f"The setup failed.{LOG_QUOTE}printed by the setup")
    paths = "/jobs", f"/jobs/{job}", f"/api/v1/jobs/{job}", "/api/v1/projects/demo/jobs"
    with browser_for(create_app(api.engine, Path("demo"), None)) as stranger:
        for text in (stranger.get(path).text for path in paths):
            assert "The setup failed." in text and "printed by" not in text
        assert all("printed by" in stranger.get(path, headers=bearer(api.token)).text for path in paths[1:])


def test_metrics_need_a_token_off_this_machine(api, monkeypatch):
    assert api.client.get("/metrics", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 401
    with browser_for(create_app(api.engine, Path("demo"), ["proxy.example"])) as proxied:
        assert proxied.get("/metrics", headers={"Host": "proxy.example"}).status_code == 401
    with browser_for(create_app(api.engine, Path("demo"), None)) as remote:
        assert "Set MUTASCOPE_METRICS_TOKEN" in remote.get("/metrics").text
        monkeypatch.setenv("MUTASCOPE_METRICS_TOKEN", "scraper")
        assert "mutascope_jobs" in remote.get("/metrics", headers=bearer("scraper")).text


def test_metrics_count_the_fleet(api, driver, monkeypatch):
    driver.planned(node := driver.node(slots=1))
    driver.judge(driver.claim(node), limit=1)
    driver.submit(gpu="require")
    text = api.client.get("/metrics").text
    found = {
        (sample.name.removeprefix("mutascope_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert found["jobs", "running"] == found["tasks", "gpu", "queued"] == found["slots", "busy", "cpu"] == 1
    assert (
        found["mutants_left", "cpu"] == driver.seen(1).total - 1 and found["oldest_wait_seconds", "gpu"] > 0
    )
    monkeypatch.setenv("MUTASCOPE_METRICS_TOKEN", "scraper")
    assert [api.client.get("/metrics", headers=bearer(each)).status_code for each in ("x", "scraper")] == [
        401,
        200,
    ]


def test_pruning_spares_what_is_in_use(api, driver):
    running, old = driver.planned(driver.node()), driver.submit()
    driver.do(verdict_cache.save, driver.do(submit.cancel, old, "test"), "kind", {("a", 0): {}})
    driver.set(Job, old, ended=LONG_AGO)
    project, tomorrow = driver.do(project_store.named, "p"), now() + timedelta(days=1)
    assert driver.do(retention.expired, project, tomorrow, 0) == []
    retention.delete_old_jobs(api.engine, project, tomorrow)
    counts = row_counts(api.engine)
    assert (counts["job"], counts["known"], driver.seen(running).job.state) == (1, 0, "running")


def test_only_a_node_of_another_release_is_tagged(api, driver):
    node = driver.node("node")
    for version, is_tagged in (__version__, False), ("0.0.1", True):
        driver.set(Node, node.id, version=version)
        assert ("the server has" in api.client.get("/nodes").text) == is_tagged
