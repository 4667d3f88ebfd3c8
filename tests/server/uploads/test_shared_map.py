"""The test map, as jobs store it and as CI uploads it."""

import gzip
from datetime import timedelta
from unittest.mock import Mock

import pytest
from sqlalchemy import select, update

from harness.server.jobs import LONG_AGO, JobDriver
from harness.server.sites import bearer, row_counts
from mutascope_server.db.base import now
from mutascope_server.jobs.steps import results, verdict_cache
from mutascope_server.jobs.steps.verdict_cache import BASELINE, TEST_MAP
from mutascope_server.jobs.tables import CacheRow
from mutascope_server.projects import store as project_store
from mutascope_server.runs.store import retention
from mutascope_server.uploads import map_api
from mutascope_worker import task_runner

ROUTE = "/projects/demo/test-map"


@pytest.fixture
def driver(api):
    return JobDriver(api.engine)


def put(api, content, code=200, **headers):
    response = api.client.put(f"/api/v1{ROUTE}", content=content, headers=bearer(api.token) | headers)
    assert response.status_code == code, response.text
    return response.json()


def job_of(driver, name="demo", **wish):
    return driver.seen(driver.submit(name, **wish)).job


def save(driver, job, by, node_kind="kind"):
    driver.do(verdict_cache.save, job, node_kind, {TEST_MAP: {"by": by}, BASELINE: {}})


def test_a_pull_requests_map_overrides_the_shared_one_only_for_itself(driver):
    main, pull, other = (job_of(driver, pull_request=number) for number in (None, 7, 8))
    save(driver, main, "main")
    save(driver, pull, "pull")
    for job, by in (main, "main"), (pull, "pull"), (other, "main"):
        assert driver.do(verdict_cache.load, job, "kind", ["a"]) == {TEST_MAP: {"by": by}, BASELINE: {}}
        assert driver.do(verdict_cache.load, job, "kind", []) == {TEST_MAP: {"by": by}}


def test_a_plan_gets_the_map(driver, monkeypatch, tmp_path):
    job = job_of(driver)
    config = Mock(engine=driver.engine, passed={})
    runner = task_runner.TaskRunner(config, Mock(), driver.claim(driver.node()))
    save(driver, job, "main", runner._node_kind)
    monkeypatch.setattr(runner, "_check_out", Mock())
    monkeypatch.setattr(task_runner, "Mirror", Mock())
    monkeypatch.setattr(task_runner, "task_launch", launch := Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        runner._work(tmp_path)
    assert launch.call_args.args[-1].known == [(*TEST_MAP, {"by": "main"})]


def test_the_map_that_a_plan_sends_is_saved(api, driver):
    driver.submit("demo")
    claim = driver.claim(driver.node())
    assert claim.step == "plan"
    driver.do(results.record, claim, "kind", results.Batch(entries={TEST_MAP: {"by": "plan"}}))
    assert api.get(ROUTE) == {"by": "plan"}


def test_an_uploaded_map_goes_before_the_newest_of_a_job_and_never_reaches_one(api, driver):
    main = job_of(driver)
    save(driver, job_of(driver, pull_request=7), "pull")
    save(driver, job_of(driver, "other"), "other project")
    assert "has no test map" in api.get(ROUTE, 404)["error"]["message"]
    save(driver, main, "older", "a")
    driver.do(lambda session: session.execute(update(CacheRow).filter_by(shelf="a").values(saved=LONG_AGO)))
    save(driver, main, "newer \0\udc80")
    assert api.get(ROUTE) == {"by": "newer \0\udc80"}
    assert put(api, b'{"by": "ci"}') == {"size": 12}
    put(api, gzip.compress(b'{"by": "later \\udc80"}'))
    assert api.get(ROUTE) == {"by": "later \udc80"}
    assert driver.do(verdict_cache.load, main, "kind", []) == {TEST_MAP: {"by": "newer \0\udc80"}}


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"null", b'{"a": 1', b'{"a": "\xff"}', b"[" * 10**5, gzip.compress(b"{}", mtime=0)[:-4]],
    ids=["empty", "list", "null", "cut", "not UTF-8", "deep", "cut gzip"],
)
def test_only_a_json_object_replaces_the_map(api, content):
    put(api, b'{"by": "ci"}')
    assert put(api, content, 422)["error"]["message"].startswith("The test map is not")
    assert api.get(ROUTE) == {"by": "ci"}


def test_a_large_map_is_refused(api, monkeypatch):
    monkeypatch.setattr(map_api, "MAX_BYTES", 100)
    put(api, b"{}", 413, **{"Content-Length": "101"})  # before the body is read
    put(api, iter([b"{}", b" " * 99]), 413)
    put(api, gzip.compress(b"{}".ljust(101)), 413)
    api.get(ROUTE, 404)
    put(api, b"{}".ljust(100))


def test_pruning_keeps_each_projects_newest_map(api, driver):
    main = job_of(driver)
    save(driver, main, "older", "a")
    driver.do(lambda session: session.execute(update(CacheRow).values(saved=LONG_AGO)))
    save(driver, main, "newer")
    save(driver, job_of(driver, pull_request=7), "pull")
    put(api, b'{"by": "ci"}')
    project = driver.do(project_store.named, "demo")
    retention.delete_old_jobs(api.engine, project, now() + timedelta(days=1))
    assert driver.do(lambda session: session.scalars(select(CacheRow.body)).all()) == [{"by": "newer"}]
    assert api.get(ROUTE) == {"by": "ci"}
    retention.delete_project(api.engine, project)
    assert row_counts(api.engine)["uploaded_map"] == 0
